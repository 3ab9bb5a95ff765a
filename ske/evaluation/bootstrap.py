"""Bootstrap confidence intervals and paired tests, by resampling sentences (Koehn, 2004)."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ske.metrics import RATE_NAMES, Score, compute_rates, sum_scores

RESAMPLE_COUNT = 2000
SIGNATURE = f"bootstrap:{RESAMPLE_COUNT}|level:95"
Interval = tuple[float, float]


class F1Difference(NamedTuple):
    """A change in F1, with its 95% confidence interval and two-sided p-value."""

    change: float
    low: float
    high: float
    p: float

    def __str__(self) -> str:
        return f"{self.change:+.4f} [{self.low:+.4f}, {self.high:+.4f}]"


def _resample_rates(*systems: list[Score]) -> NDArray[np.float64]:
    """Return shape (3 rates, resamples, systems). All systems share the resampled sentences."""
    # Few distinct count tuples occur, so a multinomial over them is faster than drawing sentences.
    frequencies = Counter(zip(*systems, strict=True)) or Counter([(Score(),) * len(systems)])
    probabilities = np.array(list(frequencies.values())) / frequencies.total()
    rng = np.random.default_rng(0)
    weights = rng.multinomial(frequencies.total(), probabilities, RESAMPLE_COUNT)
    counts = np.einsum("rt,tsc->crs", weights, np.array(list(frequencies)))
    return np.stack(compute_rates(*counts))


def _compute_interval(values: NDArray[np.float64]) -> Interval:
    low, high = np.quantile(values, [0.025, 0.975]).tolist()
    return low, high


def estimate_intervals(scores: Iterable[Score]) -> dict[str, Interval]:
    rates = _resample_rates(list(scores))
    return dict(zip(RATE_NAMES, map(_compute_interval, rates), strict=True))


def compare_paired(before: Iterable[Score], after: Iterable[Score]) -> F1Difference:
    """Run the paired bootstrap. `before` and `after` score the same sentences in the same order."""
    before, after = list(before), list(after)
    _, _, f1 = _resample_rates(before, after)
    differences = f1[:, 1] - f1[:, 0]
    tail_count = min(int((differences <= 0).sum()), int((differences >= 0).sum()))
    p_value = min(2 * (tail_count + 1) / (RESAMPLE_COUNT + 1), 1.0)
    change = sum_scores(after).f1 - sum_scores(before).f1
    return F1Difference(change, *_compute_interval(differences), p_value)
