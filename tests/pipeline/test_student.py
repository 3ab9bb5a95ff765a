import json
import re
import shutil
from pathlib import Path

import toy

from ske import Metric, load, read_sentences
from ske.config import EncoderSettings
from ske.models.encoder import fetch_encoder


def test_student_is_smaller_and_learns_the_ensemble(ske, project):
    submission = Path("submissions/test.json").read_bytes()
    dev_text = next(read_sentences("data/dev.json")).text
    unlabelled = {sentence.text for sentence in toy.sentences(30, 7)}
    Path("texts.txt").write_text("\n".join([dev_text, *unlabelled]), encoding="utf-8")
    result = ske("train", "--student", "--texts", "texts.txt")
    assert result.stdout == "run/student\n"
    for name in ("ensemble", "student"):
        assert re.search(rf"{name}: dev F1 [01]\.\d+, \d+ texts per second", result.stderr)
    teacher_config, config = (
        json.loads(next(Path("run").glob(pattern)).read_text())
        for pattern in ("encoders/tuned-*/config.json", "student/encoders/*/config.json")
    )
    assert config["num_hidden_layers"] == 1 < teacher_config["num_hidden_layers"]
    gold_texts, texts = (
        {sentence.text for sentence in read_sentences(f"{run}/data/train.json")}
        for run in ("run", "run/student")
    )
    assert texts > gold_texts and texts - gold_texts <= unlabelled
    assert dev_text not in texts - gold_texts

    new = toy.sentences(50, 8)
    student = load("run/student")
    assert len(student.ensemble.networks) < 3  # the toy task needs no vote
    assert Metric()(new, student.extract(new)).f1 > 0.95
    assert Path("submissions/test.json").read_bytes() == submission
    assert "up to date" in ske("train", "--student", "--texts", "texts.txt").stderr
    ske("export", "run/student", "-o", "model")
    assert load("model").extract(new) == student.extract(new)


def test_stored_encoder_stays_case_sensitive_when_reused(encoder, tmp_path):
    shutil.copytree(encoder, "cased", ignore=shutil.ignore_patterns("tokenizer_config.json"))
    stored = json.loads(Path("cased/tokenizer.json").read_bytes())
    stored["normalizer"]["lowercase"] = False
    Path("cased/tokenizer.json").write_text(json.dumps(stored))
    fetch_encoder(EncoderSettings("cased", 1, 64), tmp_path / "new")
    assert json.loads(Path("new/tokenizer.json").read_bytes())["normalizer"]["lowercase"] is False
