import json
import shutil
from pathlib import Path

import pytest
import toy
from msgspec.structs import replace

from ske import export, load, read_sentences, write_sentences
from ske.data.schema import Relation, build_schema
from ske.workspace.dataset import load_dataset

FORMAT_1 = Path(__file__).parents[1] / "fixtures/format-1"
RUN = Path("ensemble/runs/data-default")


@pytest.mark.parametrize(
    ("used", "declared", "expected"),
    [
        (["AA", "AA", "BB"], [], (None, None)),
        (["AD", "BD"], [], (None, "D")),
        (["AD", ""], [], ("A", "D")),
        (["AD"], ["AD", "BD"], ("A", "D")),
        ([""], ["AD", "BD"], (None, "D")),
        ([], ["AD"], ("A", "D")),
        (["AD", "BD"], ["AD"], (None, "D")),
    ],
    ids=[
        "both-ambiguous",
        "subject-ambiguous",
        "untyped-label",
        "labels-decide",
        "declared-ambiguous",
        "declared-only",
        "labels-contradict-declared",
    ],
)
def test_type_is_set_only_if_unambiguous(used, declared, expected):
    labels = [toy.sentence("t", ("s", "p", "o", *types)) for types in used]
    schema = build_schema(labels, [Relation("p", *types) for types in declared])
    assert schema == (Relation("p", *expected),)


def test_stage_names_hash_the_most_frequent_types():
    rows = [("s", "p", "o", *types) for types in ("BD", "AD", "AD")]
    toy.write(
        Path("data/train.json"), [toy.sentence(f"so{index}", row) for index, row in enumerate(rows)]
    )
    assert load_dataset(Path("data")).schema_key == (Relation("p", "A", "D"),)


def test_format_1_run_drops_ambiguous_types(ske, tmp_path):
    shutil.copytree(FORMAT_1, tmp_path, dirs_exist_ok=True)
    for path in [RUN / "facts.json", *RUN.glob("members/*/member.json")]:
        manifest = json.loads(path.read_bytes())
        for relation in manifest["schema"]:
            relation.update(subject_type="A", object_type="D")
        path.write_text(json.dumps(manifest))
    labels = list(read_sentences(RUN / "data/train.json"))
    for index, sentence in enumerate(labels):
        types = {"subject_type": "AB"[index % 2], "object_type": "D"}
        sentence.triples = [replace(triple, **types) for triple in sentence.triples]
    write_sentences(labels, RUN / "data/train.json")

    ske("vote", "--run", RUN)
    texts = [sentence.text for sentence in labels[:20]]
    for sentences, empty in (
        (load(RUN).extract(texts), None),
        (load(export(RUN, "new")).extract(texts), None),
        (read_sentences("submissions/test.json"), ""),
    ):
        triples = [triple for sentence in sentences for triple in sentence.triples]
        assert {(triple.subject_type, triple.object_type) for triple in triples} == {(empty, "D")}


@pytest.mark.reference_data
def test_cmeie_synonyms_have_no_type(shared_data):
    schema = build_schema(read_sentences(shared_data / "cmeie/dev.json"))
    assert Relation("同义词") in schema
    assert Relation("药物治疗", "疾病", "药物") in schema
