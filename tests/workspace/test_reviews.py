import json
import re
import shlex
import shutil
from pathlib import Path

import openpyxl
import pytest
import toy
from hypothesis import given, settings
from hypothesis import strategies as st

from ske import Sentence, SkeError, Triple, Vote, combine, convert, distill, read_sentences
from ske.tuning.relabelling import relabel_sentence
from ske.workspace.dataset import load_dataset

ACCEPTED, DISPUTED, RARE = ("甲", "p", "乙"), ("乙", "q", "甲"), ("甲", "r", "乙")
DOCS_PAGE = Path(__file__).parents[2] / "docs/labelling.md"
TINY_RECIPE = (
    f'[encoder]\nname = "{(toy.FORMAT_1 / "encoder").as_posix()}"\nwindow = 48\n'
    "[trunk]\ntuned_layers = 1\nepochs = 0.01\nmin_steps = 4\n"
    "[members]\nepochs = 0.01\nmin_steps = 2\n[vote]\nn = 1\nm = 1"
)


def list_labels(sentences):
    return {sentence.text: list(map(str, sentence.triples)) for sentence in sentences}


@pytest.fixture
def predictions():
    """Ten members' votes, for a threshold of seven."""
    votes_by_text = {
        "甲乙一": {ACCEPTED: 10, RARE: 1},
        "甲乙二": {ACCEPTED: 8, DISPUTED: 5},
        "甲乙三": {DISPUTED: 2, RARE: 1},
        "甲乙四": {},
    }
    members = [[] for _ in range(10)]
    for index, member in enumerate(members):
        for text, votes in votes_by_text.items():
            member.append(toy.sentence(text, *(fact for fact in votes if index < votes[fact])))
    return combine(members, Vote(7, 10))


def enter_verdicts(path, verdicts, added_rows=()):
    workbook = openpyxl.load_workbook(path)
    for row_number, verdict in verdicts.items():
        workbook.active.cell(row_number, 1, verdict)
    for row in added_rows:
        workbook.active.append(row)
    workbook.save(path)


@pytest.mark.parametrize(
    ("path", "to"), [("a.json", "doccano"), ("a.json", "label-studio"), ("a.xlsx", None)]
)
def test_unreviewed_pre_annotations_are_predictions_but_not_labels(predictions, path, to):
    convert(predictions, path, to)
    assert list_labels(read_sentences(path)) == list_labels(predictions)
    assert not list(read_sentences(path, reviewed_only=True))


def test_tasks_show_disputed_candidates(predictions):
    convert(predictions, "a.json", "doccano")
    tasks = list(map(json.loads, Path("a.json").read_bytes().splitlines()))
    predicates = [[relation["type"] for relation in task["relations"]] for task in tasks]
    assert predicates == [["p", "q"], ["q"], ["p"], []]
    assert tasks[0]["disputed_candidates"] == ["(乙, q, 甲)"]
    convert(predictions, "a.json", "label-studio")
    task = json.loads(Path("a.json").read_bytes())[1]
    assert task["predictions"][0]["result"][-1]["labels"] == ["q"]
    assert task["data"]["disputed_candidates"] == ["(乙, q, 甲)"]


def test_workbook_verdicts_select_the_labels(predictions):
    convert(predictions, "a.xlsx")
    enter_verdicts("a.xlsx", {2: "n"})
    with pytest.raises(SkeError, match=r"a\.xlsx\[triples\]:3: other rows of this text"):
        list(read_sentences("a.xlsx"))
    enter_verdicts("a.xlsx", {3: "maybe"})
    with pytest.raises(SkeError, match=":3: review_verdict must be y, n or empty"):
        list(read_sentences("a.xlsx"))
    enter_verdicts("a.xlsx", {3: "Ｙ ", 4: "否", 6: "y"}, [["y", None, "甲乙二", *RARE]])
    assert list_labels(read_sentences("a.xlsx", reviewed_only=True)) == {
        "甲乙二": ["(乙, q, 甲)", "(甲, r, 乙)"],
        "甲乙三": [],
        "甲乙四": [],
    }


@settings(max_examples=25)
@given(st.lists(st.sampled_from(["=1", "'", "_x0041_", "\x0b", "\n", " ", "😀", "长" * 300])))
def test_workbook_keeps_texts_as_text(parts):
    sentences = [toy.sentence("".join(parts) + "甲=1", ("甲", "p", "=1"))]
    convert(sentences, "a.xlsx")
    assert list_labels(read_sentences("a.xlsx", reviewed_only=True)) == list_labels(sentences)
    rows = openpyxl.load_workbook("a.xlsx").active.iter_rows()
    assert "f" not in {cell.data_type for row in rows for cell in row}


def test_last_review_replaces_labels_in_the_split_of_its_text(capsys):
    toy.write(Path("data/train.json"), [toy.sentence(f"甲乙{n}", ACCEPTED) for n in range(3)])
    toy.write(Path("data/dev.json"), [toy.sentence("甲乙dev", ACCEPTED)])
    toy.write(Path("data/test.json"), [toy.sentence("甲乙test", ACCEPTED)])
    toy.write(Path("data/reviews.json"), [Sentence("甲乙2")])
    texts = "甲乙0", " 甲乙1\n", "甲乙dev", "甲乙test", "甲乙new"
    toy.write(Path("data/reviewed-2.json"), [toy.sentence(text, DISPUTED) for text in texts])
    toy.write(Path("data/reviewed-10.json"), [Sentence("甲乙0")])
    dataset = load_dataset(Path("data"))
    old, new = ["(甲, p, 乙)"], ["(乙, q, 甲)"]
    assert list_labels(dataset.train) == {"甲乙0": [], "甲乙1": new, "甲乙2": old, "甲乙new": new}
    assert list_labels(dataset.dev["dev"] + dataset.tests["test"]) == {
        "甲乙dev": new,
        "甲乙test": new,
    }
    assert [relation.predicate for relation in dataset.schema] == ["p", "q"]
    assert "1 new texts; replaces the labels of 4 texts" in capsys.readouterr().err


def test_distillation_keeps_reviewed_labels(monkeypatch):
    def add_wrong_triple(sentence, *_predictions):
        return relabel_sentence(sentence, [Triple(*RARE)], [])

    monkeypatch.setattr("ske.pipeline.distill.relabel_sentence", add_wrong_triple)
    toy.write(Path("data/train.json"), sentences := toy.sentences(10, 0))
    toy.write(Path("data/reviewed.json"), [Sentence(sentences[0].text)])
    Path("tiny.toml").write_text(TINY_RECIPE, encoding="utf-8")
    labels = list_labels(read_sentences(distill("data", "out.json", recipe="tiny.toml")))
    assert labels[sentences[0].text] == []
    assert "(甲, r, 乙)" in labels[sentences[1].text]


def test_review_without_any_verdict_is_an_error(predictions):
    toy.write(Path("data/train.json"), [toy.sentence("甲乙", ACCEPTED)])
    convert(predictions, "data/reviewed.xlsx")
    with pytest.raises(SkeError, match="has no reviewed text"):
        load_dataset(Path("data"))


def test_dev_keeps_its_texts_as_the_data_grows():
    def load_dev_texts(name, numbers, previous=()):
        toy.write(Path("data", name), [toy.sentence(f"甲乙{n}", ACCEPTED) for n in numbers])
        dataset = load_dataset(Path("data"), previous_dev_texts=previous)
        dev_texts = set(list_labels(dataset.dev["dev"]))
        assert dev_texts.isdisjoint(list_labels(dataset.train))
        return dev_texts

    dev_texts = load_dev_texts("train.json", range(100))
    assert load_dev_texts("reviewed.json", range(50, 200)) == dev_texts
    for count in range(210, 400, 10):
        previous, dev_texts = dev_texts, load_dev_texts("train.json", range(count), dev_texts)
        assert previous < dev_texts


def test_commands_of_the_manual_train_on_a_review(ske, monkeypatch):
    sentences = toy.sentences(80, 0)
    Path("texts.txt").write_text("\n".join(row.text for row in sentences), encoding="utf-8")
    convert(sentences, "known.csv")
    Path("empty").mkdir()
    assert "ske label" in ske("run", "--data", "empty", fails=True).stderr
    run_directory, logs, dev_texts = Path("ensemble/runs/data-default"), [], []
    script = re.search(r"```sh\n(.*?)```", DOCS_PAGE.read_text(encoding="utf-8"), re.DOTALL)[1]
    for command in re.split(r"\n| && ", script.strip()):
        match shlex.split(command, comments=True):
            case ["ske", *arguments]:
                logs.append(ske(*arguments).stderr)
            case ["cd", directory]:
                monkeypatch.chdir(directory)
                Path("ensemble/default.toml").write_text(TINY_RECIPE, encoding="utf-8")
            case ["mv", source, target]:
                shutil.move(source, target)
            case []:  # the comment that asks for a review
                relabelled = next(read_sentences(run_directory / "data/train.json"))
                rows = list(openpyxl.load_workbook("review.xlsx").active.values)
                verdicts = {n: "n" for n, row in enumerate(rows, 1) if row[2] == relabelled.text}
                triple = relabelled.text[:1], "新关系", relabelled.text[1:2]
                enter_verdicts("review.xlsx", verdicts, [["y", None, relabelled.text, *triple]])
            case other:
                pytest.fail(f"unknown command {other}")
        if command.startswith("ske run"):
            dev_texts.append(list(list_labels(read_sentences(run_directory / "data/dev.json"))))
    assert "ske label" in logs[0]
    assert "machine-labelled" in logs[-1]
    assert "新关系 (1)" in logs[-1]
    assert dev_texts[0] == dev_texts[1]
    assert f"- {relabelled.triples[0]}" in (run_directory / "reviews.txt").read_text("utf-8")
    trained_labels = list_labels(read_sentences(run_directory / "data/train.json"))
    assert trained_labels[relabelled.text] == ["({}, {}, {})".format(*triple)]
