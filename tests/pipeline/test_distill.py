import shutil
from pathlib import Path

import pytest
import toy
from msgspec.structs import replace
from toy import write_recipe

from ske import Metric, Sentence, Slot, Triple, read_sentences
from ske.storage.manifests import MEMBER_FILE, TOKENIZER_FILE, MemberManifest, read_manifest
from ske.text.tokenizer import Tokenizer
from ske.training import jobs
from ske.tuning.relabelling import relabel_sentence

UNSEEN_SENTENCES = toy.sentences(50, 6)


def parse_triples(lines):
    return [Triple(*line.split()) for line in lines]


@pytest.mark.parametrize(
    ("voted", "candidates", "expected"),
    [
        ([], [], ["甲 p 乙"]),
        (["丙 q 丁"], [], ["甲 p 乙", "丙 q 丁"]),
        (["甲 p 丙"], [], ["甲 p 丙"]),
        (["甲 q 乙"], [], ["甲 q 乙"]),
        (["甲 p 丙"], ["甲 p 乙"], ["甲 p 乙", "甲 p 丙"]),
    ],
    ids=["no-votes", "unrelated", "other-object", "other-predicate", "still-a-candidate"],
)
def test_label_is_removed_only_if_contradicted(voted, candidates, expected):
    voted, candidates, expected = map(parse_triples, (voted, candidates, expected))
    result = relabel_sentence(
        toy.sentence("甲乙丙丁", ("甲", "p", "乙")), voted, voted + candidates
    )
    assert result.sentence.triples == expected


def test_machine_label_is_kept_beside_another_object():
    label, other_object, other_predicate = (
        Triple("甲", "p", "乙"),
        Triple("甲", "p", "丙"),
        Triple("甲", "q", "乙"),
    )
    sentence = Sentence("甲乙丙", [label], machine_labelled_by="known.csv")
    assert relabel_sentence(sentence, [other_object], [other_object]).removed == []
    assert relabel_sentence(sentence, [other_predicate], [other_predicate]).removed == [label]


def test_label_with_slots_is_not_duplicated():
    label = Triple("甲", "p", "乙", slots=(Slot("inWork", "丙"),))
    without_slots = [replace(label, slots=())]
    assert relabel_sentence(
        Sentence("甲乙丙", [label]), without_slots, without_slots
    ).sentence.triples == [label]


def test_distillation_restores_removed_labels(ske, project):
    gold = list({sentence.text: sentence for sentence in toy.sentences(400, 0)}.values())
    damaged = [
        replace(sentence, triples=sentence.triples[index % 8 == 0 :])
        for index, sentence in enumerate(gold)
    ]
    shutil.rmtree("data")
    original = toy.write(Path("data/train.json"), damaged).read_bytes()
    lines = "trunk.tuned_layers = 0", "members.min_steps = 120", "vote = { n = 1, m = 1 }"
    write_recipe("toy", *lines, name="ensemble/folds.toml")
    assert "write it elsewhere" in ske("distill", "-o", "data/new.json", fails=True).stderr
    distilled = list(read_sentences(ske("distill", "--run", "folds").stdout.strip()))
    assert [sentence.text for sentence in distilled] == [sentence.text for sentence in gold]
    assert 1 - Metric()(gold, distilled).f1 < (1 - Metric()(gold, damaged).f1) / 2
    assert "\n  + (" in Path("distilled/changes-train.txt").read_text(encoding="utf-8")
    assert Path("data/train.json").read_bytes() == original

    toy.write(Path("data/dev.json"), UNSEEN_SENTENCES)
    recipe_arguments = write_recipe(
        "toy", "data.distill = true", "trunk.tuned_layers = 0", "vote = { n = 1, m = 1 }"
    )
    assert "all 5 are up to date" in ske("train", *recipe_arguments, "--run", "folds").stderr
    assert list(read_sentences("folds/data/train.json")) == distilled


@pytest.mark.parametrize("tuned_layers", [0, 1], ids=["frozen-trunk", "tuned-trunk"])
def test_texts_are_relabelled_only_by_out_of_fold_members(ske, project, monkeypatch, tuned_layers):
    texts = {sentence.text: sentence for sentence in toy.sentences(40, 0) if sentence.triples}
    shutil.rmtree("data")
    toy.write(Path("data/train.json"), list(texts.values()))
    train_ids_by_job, fit = {}, jobs.fit

    def record_fit(**arguments):
        job_name = arguments["checkpoint_path"].parent.stem
        train_ids_by_job[job_name] = {tuple(example.ids) for example in arguments["examples"]}
        return fit(**arguments)

    monkeypatch.setattr(jobs, "fit", record_fit)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # so that members train in this process
    steps = f"trunk = {{ tuned_layers = {tuned_layers}, min_steps = 2 }}", "members.min_steps = 2"
    ske("distill", *write_recipe("toy", *steps, "vote = { n = 1, m = 2 }"), "--run", "folds")
    relabelled_ids = []
    for candidates in Path("folds/folds/candidates").glob("*/*.json"):
        member = Path("folds/folds/members", candidates.name.rpartition("-")[0])
        trunk = member / read_manifest(member / MEMBER_FILE, MemberManifest).encoder
        train_ids = train_ids_by_job[member.name] | (
            train_ids_by_job[trunk.name] if tuned_layers else set()
        )
        tokenizer = Tokenizer(trunk / TOKENIZER_FILE)
        held_out_ids = {tuple(tokenizer(sentence).ids) for sentence in read_sentences(candidates)}
        assert len(train_ids | held_out_ids) == len(train_ids) + len(held_out_ids) == len(texts)
        relabelled_ids += held_out_ids
    assert len(relabelled_ids) == 2 * len(texts)
