"""Submissions of a stored run, against the conditions of CBLUE's and DuIE 2.0's checkers."""

import json
import shutil
import zipfile
from pathlib import Path

import pytest
import toy

from ske import Metric, load, read_sentences
from ske.workspace.dataset import load_dataset

RUN = Path("ensemble/runs/data-default")


@pytest.fixture
def stored_project(tmp_path):
    shutil.copytree(toy.FORMAT_1, tmp_path, dirs_exist_ok=True)


@pytest.fixture
def slot_project(tmp_path):
    shutil.copytree(toy.FORMAT_1.with_name("format-1-slots"), tmp_path, dirs_exist_ok=True)
    shutil.copytree(toy.FORMAT_1 / "encoder", "encoder")


def read_rows(path):
    return [json.loads(line) for line in Path(path).read_bytes().splitlines()]


def check_dictionary_rows(rows, test_rows, predicates):
    """Assert the union of both checkers' conditions on the lines of a submission."""
    assert [row["text"] for row in rows] == [row["text"] for row in test_rows]
    triples = [triple for row in rows for triple in row["spo_list"]]
    assert triples
    for triple in triples:
        assert isinstance(triple["subject"], str)
        assert triple["predicate"] in predicates
        assert "@value" in triple["object"]
        assert all(isinstance(value, str) for value in triple["object"].values())


def to_cmeie_row(row):
    triples = []
    for triple in row["spo_list"]:
        triple = {key: value for key, value in triple.items() if key != "slots"}
        for key in triple.keys() & {"object", "object_type"}:
            triple[key] = {"@value": triple[key]}
        triples.append(triple | {"Combined": False})
    return {"text": row["text"], "spo_list": triples}


def test_cblue_download_gives_an_accepted_submission(ske, stored_project):
    predicates = set()
    for split in ("train", "dev", "test"):
        rows = list(map(to_cmeie_row, read_rows(f"data/{split}.json")))
        predicates |= {triple["predicate"] for row in rows for triple in row["spo_list"]}
        if split == "test":
            rows = [{"text": text} for text in [*(row["text"] for row in rows), " ", "a\u2028b"]]
            rows.append(rows[0])
        toy.write(Path(f"CMeIE/CMeIE_{split}.jsonl"), rows)
    for name in ("example_gold.jsonl", "example_pred.jsonl", "README.txt"):
        toy.write(Path("CMeIE", name), rows[:1])
    assert "up to date" in ske("run", "--data", "CMeIE", "--run", RUN).stderr
    path = Path("submissions/CMeIE_test.jsonl")
    check_dictionary_rows(read_rows(path), rows, predicates)
    assert path.read_bytes() == path.with_suffix(".json").read_bytes()
    assert path.read_bytes() == zipfile.ZipFile(path.with_suffix(".zip")).read("result.json")
    path.unlink()
    ske("vote")
    assert path.is_file()


def test_first_word_of_a_name_takes_precedence():
    for name in ("train", "old_train", "duie_dev", "duie_test2", "test", "my_test_predictions"):
        toy.write(Path(f"data/{name}.json"), toy.sentences(3, name))
    dataset = load_dataset(Path("data"))
    assert len(dataset.train) == 3
    assert (list(dataset.dev), list(dataset.tests)) == (["duie_dev"], ["duie_test2", "test"])


@pytest.mark.parametrize(
    ("used", "expected"),
    [("同义词", ["同义词"]), ("同义词-药物", ["同义词-疾病", "同义词-药物"])],
)
def test_schema_predicates_may_have_a_type_suffix(used, expected):
    rows = [{"subject_type": name, "predicate": f"同义词-{name}"} for name in ("药物", "疾病")]
    toy.write(Path("data/53_schemas.jsonl"), rows)
    toy.write(Path("data/CMeIE_train.jsonl"), [toy.sentence("甲即乙", ("甲", used, "乙"))])
    assert [relation.predicate for relation in load_dataset(Path("data")).schema] == expected


@pytest.mark.reference_data
def test_cblue_files_are_read(shared_data):
    source = shared_data / "cmeie-extra"
    Path("data").mkdir()
    shutil.copy(source / "official_dev_200.json", "data/CMeIE_train.jsonl")
    shutil.copy(source / "53_schemas.json", "data/53_schemas.jsonl")
    shutil.copy(source / "CMeIE_test.json.gz", "data/CMeIE_test.jsonl.gz")
    dataset = load_dataset(Path("data"))
    assert (len(dataset.schema), len(dataset.tests["CMeIE_test"])) == (44, 4482)
    assert "同义词" in {relation.predicate for relation in dataset.schema}
    assert (dataset.has_dictionary_objects, dataset.jsonl_tests) == (True, {"CMeIE_test"})


def test_stored_model_keeps_its_slot_encoding(ske, slot_project):
    expected = list(read_sentences("extracted.json"))
    assert Metric()(expected, load(RUN).extract([row.text for row in expected])).f1 == 1
    submission = Path("submissions/test.json").read_bytes()
    assert "up to date" in ske("run").stderr
    assert Path("submissions/test.json").read_bytes() == submission
    assert not Path("submissions/earlier").exists()


def test_new_run_separates_the_slots_of_a_shared_object(ske, slot_project):
    recipe = toy.write_recipe("default", "[network]", 'kinds = ["proposal"]')
    ske("run", *recipe, "--run", "new")
    with zipfile.ZipFile("submissions/test.zip") as archive:
        [name] = archive.namelist()
        rows = [json.loads(line) for line in archive.open(name)]
    check_dictionary_rows(rows, read_rows("data/test.json"), {"获奖"})
    stored, new = json.loads(ske("runs", "--json").stdout)
    assert stored["dev_score"]["precision"] == 0.6
    assert new["dev_score"]["f1"] > 0.9
    assert (stored["data"], stored["training_seconds"]) == (None, None)
    assert (new["run"], new["data"], new["recipe"]) == ("new", "data", "custom.toml")
    assert new["training_seconds"] > 0


def test_each_different_submission_is_kept_once(ske, stored_project):
    original = Path("submissions/test.json").read_bytes()
    ske("vote", "--n", 3)
    assert not Path("submissions/earlier").exists()
    record = json.loads(Path("submissions/test.record.json").read_bytes())
    dev_score = Metric()(*map(read_sentences, ("data/dev.json", RUN / "predictions/dev.json")))
    assert (record["run"], record["vote"]["n"]) == (RUN.as_posix(), 3)
    assert record["dev_score"] == dev_score.rates()

    assert "is kept in" in ske("vote", "--probability", 0.999999).stderr
    [directory] = Path("submissions/earlier").iterdir()
    assert (directory / "test.json").read_bytes() == original
    assert json.loads((directory / "test.record.json").read_bytes()) == record
    for probability in (0.4, 0.999999, 0.999999):
        ske("vote", "--probability", probability)
    assert len(list(Path("submissions/earlier").iterdir())) == 2

    Path("empty").mkdir()
    ske("vote", "--rules", "empty")
    changed_record = json.loads(Path("submissions/test.record.json").read_bytes())
    assert changed_record["rules_hash"] != record["rules_hash"]


def test_runs_lists_the_own_vote_and_skips_a_damaged_run(ske, stored_project):
    listing = ske("runs").stdout
    assert RUN.as_posix() in listing
    ske("vote", "--probability", 0.999999)
    assert ske("runs").stdout == listing
    (RUN / "run.json").write_text("{")
    result = ske("runs", "--json")
    assert (json.loads(result.stdout), "is damaged" in result.stderr) == ([], True)


@pytest.mark.parametrize(
    "arguments",
    [("convert", "-"), ("vote", "a.json", "a.json"), ("rules", "apply", "a.json")],
    ids=["convert", "vote", "rules"],
)
@pytest.mark.parametrize(
    "object_", ["金奖", {"@value": "金奖"}, {"@value": "金奖", "inWork": "山"}]
)
def test_commands_keep_the_shape_of_objects(ske, arguments, object_):
    triple = {"subject": "甲", "predicate": "获奖", "object": object_, "probability": 0.9}
    rows = [{"text": "天晴", "spo_list": []}, {"text": "甲凭山获金奖", "spo_list": [triple]}]
    result = ske(*arguments, input=toy.write(Path("a.json"), rows).read_bytes())
    [output_triple] = json.loads(result.stdout.splitlines()[1])["spo_list"]
    output_triple.pop("votes", None)
    assert output_triple == triple
