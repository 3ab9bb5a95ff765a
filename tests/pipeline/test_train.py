import json
import random
import re
from pathlib import Path

import pytest
import toy
from toy import write_recipe

from ske import Metric, load
from ske.storage.manifests import (
    MEMBER_FILE,
    MemberManifest,
    read_manifest,
)

UNSEEN_SENTENCES = toy.sentences(50, 6)


def compute_f1(model, gold=UNSEEN_SENTENCES):
    return Metric("exact")(gold, load(model).extract(sentence.text for sentence in gold)).f1


def test_changing_network_kinds_retrains_only_affected_members(ske, project):
    log = ske("run", *write_recipe("toy", 'network.kinds = ["proposal"]'), "--run", "run")
    assert re.findall(r"member (\d): trained", log.stderr) == ["2", "3"]


@pytest.mark.parametrize(
    ("index", "kind"), [(0, "proposal"), (1, "tagging")], ids=["proposal", "tagging"]
)
def test_member_is_accurate_in_both_backends(project, index, kind):
    member = Path("run", json.loads(Path("run/run.json").read_bytes())["members"][index])
    assert read_manifest(member / MEMBER_FILE, MemberManifest).network.kinds == (kind,)
    assert compute_f1(member) > 0.85
    assert compute_f1(member, load(member, fp32=True).extract(UNSEEN_SENTENCES)) > 0.97


def generate_english_sentences(count, seed):
    rng = random.Random(seed)
    people, cities = ["Ada Lovelace", "Lin Zhou", "Tom"], ["New York", "Paris", "Sao Paulo"]
    rows = []
    for _ in range(count):
        person, city = rng.choice(people), rng.choice(cities)
        birth_text = f"{person} was born in {city} in {rng.randint(1900, 1999)} ."
        name_text = f"In {rng.randint(1900, 1999)} , {city} kept its name ."
        options = (birth_text, (person, "birthPlace", city)), (name_text, (city, "name", city))
        rows.append(toy.sentence(*rng.choice(options)))
    return rows


@pytest.mark.parametrize("base", ["hbt-lstm", "hbt-random"])
def test_english_recipe_stops_early_and_extracts(ske, encoder, base):
    for seed, name in enumerate(["train", "val"]):
        toy.write(Path(f"data/{name}_triples.json"), generate_english_sentences(120, seed))
    lines = ["members = { epochs = 40, min_steps = 1, patience = 3, encoder_learning_rate = 1e-3 }"]
    lines += [f'encoder.name = "{encoder.as_posix()}"'] * (base == "hbt-random")
    log = ske("run", *write_recipe(base, *lines), "--run", "run").stderr
    scores = [float(score) for score in re.findall(r"dev F1 (\S+)", log)]
    assert len(scores) - 1 - scores.index(max(scores)) == 3
    assert compute_f1("run", generate_english_sentences(30, 9)) > 0.9
    assert not list(Path("run").rglob("checkpoint*"))
