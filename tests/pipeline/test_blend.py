import json
import random
import re
import shlex
import shutil
from pathlib import Path

import pytest
import toy
import toy_encoders
from msgspec.structs import replace
from synthetic_predictions import GOLD, perturb_gold

from ske import Metric, Sentence, SkeError, Slot, Triple, blend, convert, load, read_sentences

DOCUMENTATION = Path(__file__).parents[2] / "docs/blending.md"
STORED_RUN = Path("ensemble/runs/data-default")
SETS = {"train": slice(0, 100), "dev": slice(100, 400), "test": slice(400, 700)}


def write_sets(directory, sentences):
    for name, rows in SETS.items():
        toy.write(Path(directory, f"{name}.json"), sentences[rows])
    return directory


def simulate_tool(seed, noise):
    def predict_candidates(triple, rng):
        means = ((triple, 0.6), (replace(triple, object="错"), 0.4))
        scores = [(item, min(max(rng.gauss(mean, noise), 0.01), 1)) for item, mean in means]
        return [replace(item, probability=score) for item, score in scores]

    return perturb_gold(predict_candidates, seed)


def score_submission():
    return Metric()(read_sentences("data/test.json"), read_sentences("submissions/test.json")).f1


@pytest.fixture
def tools():
    write_sets("data", GOLD)
    return [write_sets(f"tool-{seed}", simulate_tool(seed, 0.15)) for seed in range(3)]


@pytest.mark.parametrize("has_scores", [True, False])
def test_blend_beats_its_sources_and_a_random_source_costs_nothing(tools, has_scores):
    effects = blend(tools, "blend").sources
    expected = Path("submissions/test.json").read_bytes()
    assert score_submission() > max(effect.f1 for effect in effects) + 0.05
    assert all(effect.removal.change < 0 for effect in effects)

    def draw_triple(triple, rng):
        entities = ("".join(rng.sample(toy.CHARACTERS, 2)) for _ in range(2))
        score = rng.random() if has_scores else None
        return [Triple(next(entities), triple.predicate, next(entities), probability=score)]

    *_, effect = blend([*tools, write_sets("random", perturb_gold(draw_triple))], "blend").sources
    assert (effect.weight, effect.f1, effect.agreement, effect.removal.change) == (0, 0, 0, 0)
    assert Path("submissions/test.json").read_bytes() == expected


def test_ten_copies_do_not_outvote_a_better_source():
    write_sets("data", GOLD)
    copies = [write_sets(f"copy-{index}", simulate_tool(0, 0.3)) for index in range(10)]
    better = write_sets("better", simulate_tool(1, 0.1))
    blend([copies[0], better], "blend")
    expected_f1 = score_submission()
    *_, effect = blend([*copies, better], "blend").sources
    assert effect.weight > 0.7
    assert score_submission() > expected_f1 - 0.01


def test_run_commands_work_on_predictions_in_any_format_and_order(ske, tools):
    Path("table").mkdir()
    for name in ("dev", "test"):
        unscored = [Sentence(row.text, row.triples[:1]) for row in GOLD[SETS[name]]]
        convert(random.Random(0).sample(unscored, len(unscored)), f"table/{name}.csv")
    output = ske("blend", tools[0], "table", "-o", "blend").stdout
    assert output.endswith(ske("vote").stdout)
    assert "soft vote (chosen)" in ske("tune").stdout
    assert "voted by 2 in 2" in ske("vote", "--n", 2).stdout
    assert Path(ske("report").stdout.strip()).is_file()
    ske("rules", "score")
    for command in (["extract", "blend"], ["export"], ["train", "--student"]):
        assert "its source tool-0" in ske(*command, fails=True).stderr
    assert "is a blend" in ske("run", "--run", "blend", fails=True).stderr
    ske("blend", "blend", tools[1], "-o", "nested")
    assert "its source blend" in ske("extract", "nested", fails=True).stderr


def test_slots_of_other_tools_are_voted_and_submitted():
    slots = (Slot("inWork", "某剧"),)
    gold = perturb_gold(lambda triple, _: [replace(triple, slots=slots)])
    blend(
        [write_sets("first", gold), write_sets("second", gold)],
        "blend",
        data=write_sets("data", gold),
    )
    assert score_submission() == 1


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda rows: rows[:2] + rows[3:], f"lacks text 3, '{GOLD[402].text}'"),
        (lambda rows: [*rows, Sentence("多余")], "has the unknown text '多余'"),
        (
            lambda rows: [
                Sentence(rows[0].text, [Triple("a", "作者", "b", probability=7)]),
                *rows[1:],
            ],
            "probability must be from 0 to 1",
        ),
    ],
    ids=["missing-text", "extra-text", "invalid-score"],
)
def test_invalid_predictions_are_refused_before_writing(ske, tools, edit, message):
    path = Path(tools[1], "test.json")
    toy.write(path, edit(list(read_sentences(path))))
    error = ske("blend", *tools, "-o", "blend", fails=True).stderr
    assert str(path) in error
    assert message in error
    assert not Path("blend").exists()


def test_invalid_paths_are_refused(ske, tools):
    assert "other files" in ske("blend", *tools, "-o", "data", fails=True).stderr
    assert "overwrite the source" in ske("blend", *tools, "-o", tools[0], fails=True).stderr
    assert "more than once" in ske("blend", *tools, tools[0], "-o", "blend", fails=True).stderr
    Path(tools[0], "dev.json").unlink()
    assert "such as dev.json" in ske("blend", *tools, "-o", "blend", fails=True).stderr


def test_run_with_other_texts_or_trained_on_dev_is_refused(tmp_path):
    shutil.copytree(toy.FORMAT_1, tmp_path, dirs_exist_ok=True)
    sources = [STORED_RUN, STORED_RUN / "predictions"]
    toy.write(Path("data/test.json"), [Sentence("别的文本")])
    with pytest.raises(SkeError, match="lacks text 1, '别的文本'"):
        blend(sources, "blend")
    shutil.copy("data/dev.json", STORED_RUN / "data/train.json")
    with pytest.raises(SkeError, match="trained on the blend's dev texts"):
        blend(sources, "blend")


def test_documented_commands_blend_different_tokenizers(ske, tmp_path):
    shutil.copytree(toy.FORMAT_1, tmp_path, dirs_exist_ok=True)
    shutil.copytree(STORED_RUN / "predictions", "other-tool")
    STORED_RUN.rename("ensemble/runs/first")
    Path("xlm").mkdir()
    toy_encoders.save_family("xlm-roberta", Path("xlm"), width=64)
    page = DOCUMENTATION.read_text(encoding="utf-8")
    [recipe] = re.findall(r"```toml\n(.*?)```", page, re.S)
    small_settings = "window = 32\n[trunk]\ntuned_layers = 0\n[vote]\nn = 1\nm = 1\n"
    recipe = recipe.replace("FacebookAI/xlm-roberta-base", "xlm") + small_settings
    Path("ensemble/second.toml").write_text(recipe)
    for block in re.findall(r"```sh\n(.*?)```", page, re.S):
        for line in block.splitlines():
            ske(*shlex.split(line)[1:])

    gold = list(read_sentences("data/test.json"))
    rows = list(map(json.loads, Path("submissions/test.json").read_bytes().splitlines()))
    assert [row["text"] for row in rows] == [sentence.text for sentence in gold]
    assert score_submission() > 0.7
    for name in ("first", "second"):
        shutil.rmtree(f"ensemble/runs/{name}")
    for options in ({}, {"n": 5}):  # the second needs every member of both tokenizers
        ske("vote", *(f"--{key}={value}" for key, value in options.items()))
        expected = list(map(toy.facts, read_sentences("submissions/test.json")))
        assert any(expected)
        for model in ("ensemble/runs/pair", "model"):
            extracted = load(model, **options).extract(sentence.text for sentence in gold)
            assert list(map(toy.facts, extracted)) == expected
