import shutil
from pathlib import Path

import pytest
import toy
from msgspec.structs import replace

from ske import Sentence, Vote, load, read_sentences
from ske.pipeline.rule_inputs import load_rule_inputs
from ske.storage.manifests import RUN_FILE, write_manifest
from ske.workspace.recipes import load_recipe
from ske.workspace.run_directory import open_run

RUN = Path("ensemble/runs/data-default")
COLLAPSED_VOTE = Vote(4, 4, 0.9999, -0.0001)


def set_recipe_vote(vote):
    manifest = open_run(RUN).manifest
    write_manifest(RUN / RUN_FILE, replace(manifest, recipe=replace(manifest.recipe, vote=vote)))


def list_facts(sentences):
    return list(map(toy.facts, sentences))


@pytest.fixture
def collapsed_run(tmp_path):
    """A run whose recipe's vote accepts nothing."""
    shutil.copytree(toy.FORMAT_1, tmp_path, dirs_exist_ok=True)
    set_recipe_vote(replace(COLLAPSED_VOTE, select=True))


def test_every_command_uses_the_selected_vote(ske, collapsed_run):
    result = ske("vote")
    assert "selected on dev" in result.stderr
    assert "recipe's vote     0.0000" in result.stdout
    assert "voted by mean score" in result.stdout
    stored = list(read_sentences(RUN / "predictions/test.json"))
    texts = [sentence.text for sentence in stored]
    assert sum(len(sentence.triples) for sentence in stored) > 10
    ske("export", "-o", "new-export")
    for model in (RUN, "new-export"):
        assert list_facts(load(model).extract(texts)) == list_facts(stored)
        extracted = load(model, all_votes=True).extract(texts)
        assert [row.triples for row in extracted] == [row.triples for row in stored]
        assert not any(list_facts(load(model, n=4).extract(texts)))
    assert any(list_facts(load(open_run(RUN).list_members()[0]).extract(texts)))
    assert any(list_facts(load_rule_inputs([], RUN, None).voted))
    assert 'id="threshold"' in Path(ske("report").stdout.strip()).read_text(encoding="utf-8")
    ske("vote", "--n", 4)
    assert not any(list_facts(read_sentences("submissions/test.json")))


def test_selection_follows_edited_dev_labels(ske, collapsed_run):
    ske("vote")
    assert load(RUN).vote.is_soft
    toy.write(
        RUN / "data/dev.json", [Sentence(s.text) for s in read_sentences(RUN / "data/dev.json")]
    )
    assert not load(RUN).vote.is_soft


@pytest.mark.parametrize(("select", "is_used"), [(None, True), (False, False)])
def test_tune_stores_its_result_unless_selection_is_off(ske, collapsed_run, select, is_used):
    set_recipe_vote(replace(COLLAPSED_VOTE, select=select))
    assert "voted by 4 in 4" in ske("vote").stdout
    assert "soft vote (chosen)" in ske("tune", "-o", "tuned.toml").stdout
    assert ("voted by mean score" in ske("vote").stdout) == is_used
    assert load_recipe("tuned.toml").vote.is_soft
    assert "up to date" in ske("train", "--recipe", "tuned.toml", "--run", RUN).stderr


def test_run_without_dev_set_reuses_an_earlier_selection(ske, collapsed_run):
    ske("vote")
    final_directory = RUN.with_name("final")
    shutil.copytree(RUN, final_directory, ignore=shutil.ignore_patterns("*selection.json*"))
    manifest = open_run(RUN).manifest
    test_sets = tuple(text_set for text_set in manifest.sets if text_set.is_test)
    write_manifest(final_directory / RUN_FILE, replace(manifest, sets=test_sets))
    toy.write(final_directory / "data/train.json", [Sentence("another data set")])
    assert "no earlier run" in ske("vote", "--run", final_directory).stderr
    shutil.copy(RUN / "data/dev.json", final_directory / "data/train.json")
    assert f"the dev set of {RUN}" in ske("vote", "--run", final_directory).stderr
    assert load(final_directory).vote == load(RUN).vote


@pytest.mark.parametrize(
    ("old", "new", "select"),
    [
        ("n = 7", "n = 7", True),
        ("n = 7\nm = 10", "n = 2\nm = 3", True),
        ("n = 7", "n = 5", None),
        ("probability = 0.4", "probability = 0.5", None),
        ("n = 7", "n = 5\nselect = true", True),
        ("n = 7", "n = 7\nselect = false", False),
    ],
)
def test_only_edited_thresholds_turn_the_selection_off(ske, old, new, select):
    ske("init", ".")
    path = Path("ensemble/default.toml")
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
    assert load_recipe().vote.select is load_recipe("quick").vote.select is select
    assert all(load_recipe(name).vote.select is False for name in ("paper", "nyt", "lstm", "folds"))
