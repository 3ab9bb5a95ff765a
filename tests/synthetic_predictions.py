"""Gold sentences, and predictions with controlled errors."""

import random
from pathlib import Path

import toy
from msgspec.structs import replace

from ske import Sentence, load_rules, resources

GOLD = list({sentence.text: sentence for sentence in toy.sentences(1000, 0)}.values())


DEFAULT_RULES = load_rules(resources.RULES_DIRECTORY)


def perturb_gold(change, seed=0):
    rng = random.Random(seed)
    return [Sentence(s.text, [new for t in s.triples for new in change(t, rng)]) for s in GOLD]


def write_files(*contents):
    return [toy.write(Path(f"{index}.json"), item) for index, item in enumerate(contents)]


def generate_members(correct_probability, incorrect_probability):
    """Return ten members that predict item label and a false positive, at these probabilities."""

    def predict_candidates(triple, rng):
        pairs = (
            (triple, correct_probability(triple, rng)),
            (replace(triple, object="错"), incorrect_probability(triple, rng)),
        )
        return [replace(t, probability=p, log_likelihood=-rng.random() / 20) for t, p in pairs]

    return [perturb_gold(predict_candidates, seed) for seed in range(10)]
