"""The fewest members whose soft vote keeps the dev F1 of the best subset."""

from collections.abc import Mapping
from itertools import combinations

import numpy as np

from ske.config import Vote
from ske.evaluation.vote_matrix import VoteMatrix
from ske.tuning.soft_vote import MemberGroup, fit_soft_vote, fit_threshold

MAX_F1_LOSS = 0.002


def select_member_subset(matrix: VoteMatrix, groups: Mapping[int, MemberGroup]) -> Vote:
    """Try every subset of `groups`, which has a few members by number."""
    all_sentences = np.ones(len(matrix.gold), bool)
    results = []
    for size in range(1, len(groups) + 1):
        for numbers in combinations(groups, size):
            subset = {number: groups[number] for number in numbers}
            vote = fit_soft_vote(matrix, subset, all_sentences)
            _, f1 = fit_threshold(matrix, matrix.compute_mean_scores(vote), all_sentences)
            results.append((vote, f1))
    min_f1 = max(f1 for _, f1 in results) - MAX_F1_LOSS
    accurate_results = [(vote, f1) for vote, f1 in results if f1 >= min_f1]
    return min(accurate_results, key=lambda item: (len(item[0].get_member_numbers()), -item[1]))[0]
