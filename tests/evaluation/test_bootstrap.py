import numpy as np
import pytest

from ske.evaluation import bootstrap
from ske.metrics import Score, sum_scores


def test_interval_matches_naive_resampling():
    rng = np.random.default_rng(1)
    scores = [Score(r, r + p, r, r + g) for r, p, g in rng.integers(0, 3, (300, 3)).tolist()]
    resampled_f1 = [
        sum_scores(scores[i] for i in rng.integers(0, 300, 300)).f1 for _ in range(1000)
    ]
    expected = np.quantile(resampled_f1, [0.025, 0.975])
    assert bootstrap.estimate_intervals(scores)["f1"] == pytest.approx(expected, abs=0.006)
