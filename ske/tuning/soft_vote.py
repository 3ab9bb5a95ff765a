"""Fitting the soft vote: a weight for each group of members, and one threshold."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from ske.calibration import fit_logistic_regression
from ske.config import Vote
from ske.evaluation.vote_matrix import THRESHOLDS, Mask, VoteMatrix

MIN_SMOOTHING_WIDTH = 0.01
MIN_RELATIVE_PRECISION = 0.1  # of a group's candidates, against the best group's
SHARED_PRIOR_VARIANCE = 100.0  # of the bias and of the weights' common scale
# Student's t, on a group's deviation from its equal share in logits. It shrinks the deviations that
# noise explains, and leaves large ones, as of a good source among copies of a poor one.
DEVIATION_VARIANCE, DEVIATION_DEGREES, REWEIGHTING_STEPS = 0.5, 3, 4


class MemberGroup(NamedTuple):
    """Members whose scores have one scale, and which therefore share a weight."""

    source: int  # the index of a blend's source; 0 in other runs
    kind: str


def fit_soft_vote(
    matrix: VoteMatrix, groups: Mapping[int, MemberGroup], sentence_mask: Mask
) -> Vote:
    """Return a soft vote of the members in `groups`, whose keys are member numbers."""
    indices_by_group = defaultdict(list)
    for number, group in groups.items():
        indices_by_group[group].append(number - 1)
    row_mask = sentence_mask[matrix.sentence_indices]
    scores_by_group = {}
    for group, indices in indices_by_group.items():
        scores_by_group[group] = matrix.scores[indices].mean(axis=0)[row_mask]
    weights = np.zeros(len(matrix.scores))
    for group, weight in _fit_weights(scores_by_group, matrix.is_correct[row_mask]).items():
        weights[indices_by_group[group]] = weight / len(indices_by_group[group])
    weights = (weights / weights.max()).round(2)
    vote = Vote(
        n=1,
        m=len(weights),
        without=tuple((np.flatnonzero(weights == 0) + 1).tolist()),
        threshold=0.5,
        weights=tuple(weights.tolist()),
    )
    threshold, _ = fit_threshold(matrix, matrix.compute_mean_scores(vote), sentence_mask)
    return replace(vote, threshold=threshold)


def _fit_weights(
    scores_by_group: dict[MemberGroup, NDArray[np.float64]], is_correct: Mask
) -> dict[MemberGroup, float]:
    """Fit a logistic regression whose prior is an equal weight for each source, then each kind.

    Its weights vary far less between samples than those of a search for the best F1.
    """
    # The regression cannot reject a source of junk that stays below the threshold at equal weight.
    precisions = {}
    for group, group_scores in scores_by_group.items():
        precisions[group] = (group_scores**2) @ is_correct / ((group_scores**2).sum() or 1)
    min_precision = MIN_RELATIVE_PRECISION * max(precisions.values())
    groups = [group for group, precision in precisions.items() if precision >= min_precision]
    while len(groups) > 1:
        kind_counts = Counter(group.source for group in groups)
        shares = np.array([1 / kind_counts[group.source] for group in groups]) / len(kind_counts)
        scores = np.stack([scores_by_group[group] for group in groups], axis=1)  # (rows, groups)
        is_listed = scores.any(axis=1)
        scale, deviations = _fit_deviations(scores[is_listed], shares, is_correct[is_listed])
        weights = scale * shares + deviations
        if weights.min() > 0:
            return dict(zip(groups, weights.tolist(), strict=True))
        # The common scale may be negative too, so the deviation identifies the worst group.
        del groups[int(deviations.argmin())]
    return {groups[0]: 1}


def _fit_deviations(
    scores: NDArray[np.float64], shares: NDArray[np.float64], is_correct: Mask
) -> tuple[float, NDArray[np.float64]]:
    """Return the common scale of `shares`, and each group's deviation from its share."""
    features = np.vstack([np.ones(len(scores)), scores @ shares, scores.T]).T  # column-major
    variances = np.array([SHARED_PRIOR_VARIANCE] * 2 + [DEVIATION_VARIANCE] * len(shares))
    coefficients = np.zeros(len(variances))
    for _ in range(REWEIGHTING_STEPS):  # expectation maximization for the t prior
        coefficients = fit_logistic_regression(features, is_correct, 1 / variances, coefficients)
        squares = DEVIATION_DEGREES * DEVIATION_VARIANCE + coefficients[2:] ** 2
        variances[2:] = squares / (DEVIATION_DEGREES + 1)
    return coefficients[1], coefficients[2:]


def fit_threshold(
    matrix: VoteMatrix, scores: NDArray[np.float64], sentence_mask: Mask
) -> tuple[float, float]:
    """Return the threshold on the rows' `scores` that maximizes the smoothed F1, and that F1."""
    _, _, f1 = matrix.compute_rate_curves(scores, sentence_mask)
    correct_scores = scores[sentence_mask[matrix.sentence_indices] & matrix.is_correct]
    spread = correct_scores.std() if len(correct_scores) else 0
    width = max(spread / max(int(sentence_mask.sum()), 1) ** (1 / 3), MIN_SMOOTHING_WIDTH)
    kernel = np.exp(-(((THRESHOLDS[:, None] - THRESHOLDS) / width) ** 2) / 2)
    smoothed_f1 = kernel @ f1 / kernel.sum(axis=1)
    plateau = np.flatnonzero(smoothed_f1 >= smoothed_f1.max() - 1e-9)
    index = plateau[len(plateau) // 2]
    return float(THRESHOLDS[index]), float(smoothed_f1[index])
