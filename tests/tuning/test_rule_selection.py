from pathlib import Path

import pytest
import toy
from msgspec.structs import replace
from synthetic_predictions import GOLD, perturb_gold, write_files

from ske import Metric, load_rules


def test_suggested_rules_fix_systematic_errors(ske):
    def inject_systematic_errors(triple, rng):
        if rng.random() < 0.4:
            if triple.predicate == "作者":
                return [replace(triple, object=triple.object + "写的")]
            if triple.predicate == "毕业院校":
                return [replace(triple, object=triple.object.removesuffix("大学"))]
            if triple.predicate == "导演":
                return [triple, replace(triple, object="电影")]
        return [triple]

    gold, predicted = write_files(GOLD, perturb_gold(inject_systematic_errors))
    suggested = ske("rules", "suggest", gold, predicted).stdout
    ske("init", ".")
    Path("rules/90-mine.toml").write_text(suggested, encoding="utf-8")
    ske("rules", "check", "--data", toy.write(Path("toy/train.json"), GOLD).parent)
    assert "example" in suggested
    assert (
        Metric()(GOLD, map(load_rules().apply, perturb_gold(inject_systematic_errors, seed=1))).f1
        == 1
    )


@pytest.mark.parametrize("seed", range(3))
def test_random_errors_give_no_suggestion(ske, seed):
    def inject_random_errors(triple, rng):
        other = rng.choice(rng.choice([s for s in GOLD[:99] if s.triples]).triples)
        return rng.choices([[triple], [], [replace(triple, object=other.object)]], [8, 1, 1])[0]

    assert (
        ske("rules", "suggest", *write_files(GOLD, perturb_gold(inject_random_errors, seed))).stdout
        == ""
    )
