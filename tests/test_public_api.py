"""Each public function, called as docs/extraction.md shows it."""

import shutil
from pathlib import Path

import pytest
import tomlkit
from test_stored_formats import FORMAT_1, RUN

import ske

TEXTS = [sentence.text for sentence in ske.read_sentences(FORMAT_1 / "extracted.json")]


@pytest.fixture(autouse=True)
def _copy_project(tmp_path):
    shutil.copytree(FORMAT_1, tmp_path, dirs_exist_ok=True)


def test_load_extract_and_stream():
    model = ske.load(path="export", confidence=0)
    sentences = model.extract(texts=TEXTS)
    assert list(model.stream(texts=TEXTS)) == sentences
    assert ske.Metric()(gold=ske.read_sentences("extracted.json"), predicted=sentences).f1 == 1


def test_read_write_and_convert():
    sentences = list(ske.read_sentences(path="data/dev.json"))
    ske.write_sentences(sentences=sentences, path="copy.json")
    assert list(ske.read_sentences("copy.json")) == sentences
    ske.convert(sentences=sentences, path="table.csv", to="csv")
    assert ske.Metric()(sentences, ske.read_sentences("table.csv")).f1 == 1


def test_combine_and_apply_rules():
    triple = ske.Triple("青瓷", "作者", "林小舟")
    text = "《青瓷记》是林小舟创作的长篇小说"
    members = [[ske.Sentence(text, [triple] if index < 7 else [])] for index in range(10)]
    assert not ske.combine(members, ske.Vote(n=8, m=10))[0].triples
    [voted] = ske.combine(members, ske.Vote(n=7, m=10))
    [corrected] = ske.load_rules(folder="rules").apply(sentence=voted).triples
    assert (corrected.subject, corrected.votes) == ("青瓷记", 7)


def test_train_run_vote_tune_report_and_export():
    assert ske.train(data="data", recipe="default", folder=RUN) == RUN
    scores = ske.run(data="data", recipe="default", folder=RUN)
    assert scores[0].name == "dev"
    assert ske.vote(folder=RUN) == scores
    assert len(ske.vote(folder=RUN, n=1, m=2)[0].members) == 2
    assert ske.tune(folder=RUN)[0].vote.m == len(scores[0].members)
    assert ske.write_report(folder=RUN) == RUN / "report.html"
    assert ske.export(folder=RUN, output="model") == Path("model")
    assert ske.load("model").extract(TEXTS) == ske.load(RUN).extract(TEXTS)


def test_distill_and_train_student():
    recipe_path = Path("ensemble/default.toml")
    schedule = "epochs = 0.01\nmin_steps = 2\n"
    Path("ensemble/folds.toml").write_text(
        f"[trunk]\ntuned_layers = 0\n[members]\n{schedule}[vote]\nn = 1\nm = 1"
    )
    assert ske.distill(data="data", output="distilled.json") == Path("distilled.json")
    distilled, original = map(ske.read_sentences, ("distilled.json", "data/train.json"))
    assert {sentence.text for sentence in distilled} == {sentence.text for sentence in original}

    recipe = tomlkit.parse(recipe_path.read_text(encoding="utf-8"))
    recipe["student"] = tomlkit.parse(f"layers = 1\n{schedule}").unwrap()
    recipe_path.write_text(tomlkit.dumps(recipe), encoding="utf-8")
    student_directory = ske.train_student(folder=ske.train())
    assert [sentence.text for sentence in ske.load(student_directory).extract(TEXTS)] == TEXTS
