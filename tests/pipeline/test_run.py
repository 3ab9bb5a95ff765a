import json
import shutil
from pathlib import Path

import pytest
import toy
from msgspec.structs import replace

from ske import Metric, Slot, Triple, load, read_sentences

RUN_COMMAND = ("run", "--recipe", "toy", "--run", "run")


def get_modification_times():
    return {path: path.stat().st_mtime_ns for path in Path("run").rglob("*") if path.is_file()}


def find_rewritten_stages(ske):
    """Call `ske run`, and return the names of the stage directories that it wrote to."""
    before = get_modification_times()
    ske(*RUN_COMMAND)
    written = {
        path.parts[1]
        for path, mtime in get_modification_times().items()
        if before.get(path) != mtime
    }
    return written & {"encoders", "members", "candidates", "votes", "predictions"}


def edit_recipe(old, new):
    path = Path("ensemble/toy.toml")
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_members_have_different_weights(project):
    assert len({p.read_bytes() for p in Path("run/members").glob("*/network.safetensors")}) == 3


def test_rule_edit_rewrites_only_predictions(ske, project):
    assert find_rewritten_stages(ske) == {"predictions"}
    Path("rules").mkdir()
    Path("rules/odd.toml").write_text(
        '[[rule]]\nname = "odd"\nkind = "enclose"\nmarks = "由演"', encoding="utf-8"
    )
    before = Path("submissions/test.json").read_bytes()
    assert find_rewritten_stages(ske) == {"predictions"}
    assert Path("submissions/test.json").read_bytes() != before
    assert [path.name for path in Path("run/rules").glob("*.toml")] == ["odd.toml"]


def test_threshold_edit_recomputes_votes(ske, project):
    edit_recipe("n = 2", "n = 2\nprobability = 0.7")
    assert find_rewritten_stages(ske) == {"votes", "predictions"}


def test_changed_test_texts_recompute_candidates(ske, project):
    toy.write(Path("data/test.json"), toy.sentences(7, 77))
    assert find_rewritten_stages(ske) == {"candidates", "votes", "predictions"}
    assert Metric()(*map(read_sentences, ("data/test.json", "submissions/test.json"))).f1 > 0.8


def test_member_edit_reuses_trunk_and_archives_previous_model(ske, project):
    texts = [sentence.text for sentence in toy.sentences(9, 5)]
    before = load("run").extract(texts)
    edit_recipe("0.1\nmin_steps = 200", "0.1\nmin_steps = 2")
    edit_recipe("n = 2\nm = 3", "n = 1\nm = 1")
    assert find_rewritten_stages(ske) == {"members", "candidates", "votes", "predictions"}
    assert load("run").extract(texts) != before
    earlier = load(next(Path("run/earlier").iterdir())).extract(texts)
    assert [sentence.triples for sentence in earlier] == [
        [replace(triple, confidence=None) for triple in sentence.triples] for sentence in before
    ]


def test_obsolete_trunk_count_trains_no_second_trunk(ske, project):
    edit_recipe("[trunk]", "[trunk]\ncount = 2")
    log = ske(*RUN_COMMAND).stderr
    assert "ske blend" in log
    assert "up to date" in log


def test_changed_labels_train_a_new_trunk(ske, project):
    edit_recipe("0.1\nmin_steps = 200", "0.1\nmin_steps = 2")
    edit_recipe("n = 2\nm = 3", "n = 1\nm = 1")
    toy.write(
        Path("data/train.json"), [*toy.sentences(9, 0), toy.sentence("山", ("海", "作者", "山"))]
    )
    assert "not in the text: 1, such as (海, 作者, 山)" in ske("train", *RUN_COMMAND[1:]).stderr
    assert len(list(Path("run/encoders").glob("tuned-*"))) == 2


@pytest.mark.parametrize(("recipe", "encoders"), [("paper", 2), ("quick", 0)])
def test_packaged_recipe_trains_without_a_tuned_trunk(ske, project, encoder, recipe, encoders):
    Path("mine.toml").write_text(
        f'base = "{recipe}"\n[encoder]\nname = "{encoder.as_posix()}"\n[vote]\nn = 1\nm = 2\n'
        "[data]\ndistill = false\n"
        "[members]\nepochs = 0.1\nmin_steps = 150\nencoder_learning_rate = 1e-3\n"
    )
    ske("run", "--recipe", "mine.toml")
    run = Path("ensemble/runs/data-mine")
    assert len({path.read_bytes() for path in run.glob("members/*/model.safetensors")}) == encoders
    assert not list(run.glob("encoders/tuned-*"))
    assert Metric()(*map(read_sentences, ("data/dev.json", run / "predictions/dev.json"))).f1 > 0.7


@pytest.mark.parametrize(
    ("base", "stage"), [("default", "trunk"), ("paper", "members"), ("lstm", "members")]
)
def test_adversarial_training_changes_losses(ske, project, encoder, base, stage):
    name = "lstm" if base == "lstm" else encoder.as_posix()
    for epsilon in (0, 0.4):
        Path("mine.toml").write_text(
            f'base = "{base}"\nencoder.name = "{name}"\nvote = {{ n = 1, m = 1 }}\n'
            f"data.distill = false\n{stage}.adversarial = {epsilon}\n"
            + "".join(
                f"{table}.{line}\n"
                for table in ("trunk", "members")
                for line in ("epochs = 0.01", "min_steps = 3", "patience = 0")
            )
        )
        ske("train", "--recipe", "mine.toml", "--run", f"by-{epsilon}")
    tuned = "encoders/tuned-*" if stage == "trunk" else "members/*"
    plain, perturbed = (
        json.loads(p.read_bytes()) for p in Path().glob(f"by-*/{tuned}/losses.json")
    )
    assert plain[0] == perturbed[0]  # the same initial weights, and the unperturbed loss
    assert plain[1:] != perturbed[1:]


def test_missing_encoder_error_names_alternatives(ske):
    Path("empty").mkdir()
    Path("mine.toml").write_text('[encoder]\nname = "empty"')
    message = ske("run", "--recipe", "mine.toml", fails=True).stderr
    assert "the bundled sample" in message
    assert "local" in message
    assert "HF_ENDPOINT" in message


def test_insufficient_disk_space_fails_before_training(ske, project, monkeypatch):
    usage = shutil.disk_usage(".")
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=1000))
    assert "not enough space" in ske(*RUN_COMMAND[:3], "--run", "other", fails=True).stderr
    assert not list(Path("other/encoders").glob("tuned-*"))


def test_extract_rejects_output_in_input_directory(ske, project):
    assert "elsewhere" in ske("extract", "run", "data", "-o", "data/out.json", fails=True).stderr


def test_slots_are_learned(ske, project):
    def make_slot_sentences(count, seed):
        rows = [s for s in toy.sentences(count * 6, seed) if "自导自演" in s.text]
        for row in rows:
            title, name = row.triples[0].subject, row.triples[0].object
            row.triples = [Triple(name, "导演", "电影", slots=(Slot("inWork", title),))]
        return rows

    shutil.rmtree("data")
    toy.write(Path("data/train.json"), make_slot_sentences(150, 0))
    toy.write(Path("data/test.json"), make_slot_sentences(20, 1))
    Path("one.toml").write_text('base = "toy"\n[trunk]\ntuned_layers = 0\n[vote]\nn = 1\nm = 1')
    ske("run", "--recipe", "one.toml")
    assert Metric()(make_slot_sentences(20, 1), read_sentences("submissions/test.zip")).f1 > 0.9
    assert b'"object":{"@value":' in Path("submissions/test.json").read_bytes()
