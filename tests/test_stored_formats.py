import shutil
from pathlib import Path

import pytest

from ske import Metric, SkeError, load, read_sentences
from ske.workspace.recipes import load_recipe

FORMAT_1 = Path(__file__).parent / "fixtures/format-1"
RUN = Path("ensemble/runs/data-default")


@pytest.fixture
def stored_project(tmp_path):
    shutil.copytree(FORMAT_1, tmp_path, dirs_exist_ok=True)


def list_voted_triples(sentences):
    return [
        (sentence.text, str(triple), triple.subject_span, triple.object_span, triple.votes)
        for sentence in sentences
        for triple in sentence.triples
    ]


@pytest.mark.parametrize(
    ("model", "fp32"),
    [(RUN, False), (RUN, True), ("export", False)],
    ids=["run", "run-fp32", "export"],
)
def test_format_1_model_gives_the_same_voted_triples(stored_project, model, fp32):
    expected = list(read_sentences("extracted.json"))
    extractor = load(model, all_votes=True, fp32=fp32)
    predicted = extractor.extract([sentence.text for sentence in expected])
    assert len(list_voted_triples(expected)) > 20
    assert list_voted_triples(predicted) == list_voted_triples(expected)


def test_format_1_run_does_not_retrain(ske, stored_project):
    weights = sorted(RUN.rglob("*.safetensors"))
    assert "up to date" in ske("run").stderr
    assert sorted(RUN.rglob("*.safetensors")) == weights
    submission = "submissions/test.json"
    assert Path(submission).read_bytes() == (FORMAT_1 / submission).read_bytes()


def test_format_1_run_gets_a_student_with_the_packaged_settings(ske, stored_project):
    assert "packaged [student] settings" in ske("train", "--student", "--run", RUN).stderr
    expected = list(read_sentences("extracted.json"))
    assert Metric()(expected, load(RUN / "student").extract(expected)).f1 > 0.9


@pytest.mark.parametrize("name", ["mine", "best"])
def test_recipe_with_retired_base_keeps_its_settings(name):
    Path("ensemble").mkdir()
    Path("ensemble/default.toml").write_text("seed = 5")
    Path(f"ensemble/{name}.toml").write_text('format = 1\nbase = "best"')
    recipe = load_recipe(name)
    assert (recipe.seed, recipe.encoder.layers, recipe.members.epochs) == (5, "all", 1)
    assert (recipe.trunk.epochs, recipe.trunk.adversarial) == (5, 0.4)


def test_retired_recipe_is_not_offered():
    with pytest.raises(SkeError, match="no recipe 'best' among default, folds"):
        load_recipe("best")
