"""Fitting the n-in-m vote: a grid search over `n` and both thresholds."""

from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from ske.config import Thresholds, Vote
from ske.evaluation.vote_matrix import Mask, VoteMatrix
from ske.metrics import compute_rates


def fit_hard_votes(matrix: VoteMatrix, recipe_vote: Vote, sentence_mask: Mask) -> tuple[Vote, Vote]:
    """Return the best global settings, and the same with per-predicate thresholds."""
    # Both have shape (grid points, n, predicates).
    correct, predicted = matrix.count_predictions(recipe_vote.get_member_numbers(), sentence_mask)
    correct_total, gold_total = correct.sum(axis=-1), matrix.gold_counts[sentence_mask].sum()
    _, _, f1 = compute_rates(correct_total, predicted.sum(axis=-1), correct_total, gold_total)
    grid_index, n = _find_best_setting(f1.round(12))  # rounding errors must not break ties
    global_vote = Vote(n, recipe_vote.m, *matrix.grid[grid_index], without=recipe_vote.without)

    # Near the optimum, added triples raise F1 if their precision exceeds F1 / 2.
    utilities = correct - f1.max() / 2 * predicted
    gains = utilities - utilities[grid_index, n - 1]
    gains -= 1 + np.sqrt(abs(predicted - predicted[grid_index, n - 1]))  # two standard errors
    overrides = {}
    for predicate_index, predicate in enumerate(matrix.predicates):
        if gains[..., predicate_index].max() > 0:
            grid_index, n = _find_best_setting(gains[..., predicate_index])
            overrides[predicate] = Thresholds(n, *matrix.grid[grid_index])
    return global_vote, replace(global_vote, predicates=overrides)


def _find_best_setting(scores: NDArray[Any]) -> tuple[int, int]:
    """Return the grid index and `n` of the maximum of `scores`, indexed by [grid index, n - 1]."""
    grid_index, n_index = np.unravel_index(scores.argmax(), scores.shape)
    return int(grid_index), int(n_index) + 1
