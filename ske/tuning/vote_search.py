"""Selection of the vote on dev: several kinds of vote, compared by cross-validation."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from ske.config import Vote
from ske.evaluation.bootstrap import F1Difference, compare_paired
from ske.evaluation.vote_matrix import Mask, VoteMatrix
from ske.metrics import Score, sum_scores
from ske.tuning.hard_vote import fit_hard_votes
from ske.tuning.soft_vote import MemberGroup, fit_soft_vote, fit_threshold

FOLD_COUNT = 5
# In order of preference.
RESULT_NAMES = ("recipe", "soft vote", "n and thresholds", "best member", "and each predicate")
RECIPE, SOFT, HARD, MEMBER, _ = range(len(RESULT_NAMES))


class SearchResult(NamedTuple):
    name: str
    vote: Vote  # fitted to all sentences
    f1: float  # on held-out folds, before the rules
    difference: F1Difference  # relative to the recipe's vote
    chosen: bool = False
    final_f1: float | None = None  # on all sentences, after the rules; set by `ske tune`


def cross_validate(matrix: VoteMatrix, fit: Callable[[Mask], Sequence[Vote]]) -> list[Mask]:
    """For each vote that `fit` returns, return the rows that it accepts in held-out folds."""
    sentence_folds = np.arange(len(matrix.gold)) % FOLD_COUNT
    row_folds = sentence_folds[matrix.sentence_indices]
    accepted_by_fold = []
    for fold in range(FOLD_COUNT):
        votes = fit(sentence_folds != fold)
        accepted_by_fold.append(
            [matrix.find_accepted_rows(vote) & (row_folds == fold) for vote in votes]
        )
    return list(np.any(accepted_by_fold, axis=0))


def search_votes(
    matrix: VoteMatrix,
    recipe_vote: Vote,
    groups: Mapping[int, MemberGroup],
    *,
    is_blend: bool = False,
) -> list[SearchResult]:
    """Return a result for each of `RESULT_NAMES`. `groups` has the voting members by number.

    A blend starts from the soft vote, since its recipe's vote counts every member equally,
    and its best source takes the place of the best member.
    """

    def fit_votes(sentence_mask: Mask) -> list[Vote]:
        hard_vote, predicate_vote = fit_hard_votes(matrix, recipe_vote, sentence_mask)
        fits = [fit_threshold(matrix, scores, sentence_mask) for scores in matrix.scores]
        if is_blend:
            best_groups = _find_best_source(matrix, groups, sentence_mask)
        else:
            best_number = max(groups, key=lambda number: fits[number - 1][1])
            best_groups = {best_number: groups[best_number]}
        soft_vote, member_vote = (
            replace(
                fit_soft_vote(matrix, voters, sentence_mask),
                member_thresholds=tuple(threshold for threshold, _ in fits),
            )
            for voters in (groups, best_groups)
        )
        return [recipe_vote, soft_vote, hard_vote, member_vote, predicate_vote]

    held_out = [matrix.score_sentences(rows) for rows in cross_validate(matrix, fit_votes)]
    votes = fit_votes(np.ones(len(matrix.gold), bool))
    fitted = [matrix.score_sentences(matrix.find_accepted_rows(vote)) for vote in votes]
    chosen_index = _choose_result(held_out, fitted, SOFT if is_blend else RECIPE)
    names = [name.replace("member", "source") if is_blend else name for name in RESULT_NAMES]
    results = []
    for index, (name, vote, scores) in enumerate(zip(names, votes, held_out, strict=True)):
        f1, difference = sum_scores(scores).f1, compare_paired(held_out[RECIPE], scores)
        results.append(SearchResult(name, vote, f1, difference, index == chosen_index))
    return results


def _find_best_source(
    matrix: VoteMatrix, groups: Mapping[int, MemberGroup], sentence_mask: Mask
) -> dict[int, MemberGroup]:
    groups_by_source: dict[int, dict[int, MemberGroup]] = {}
    for number, group in groups.items():
        groups_by_source.setdefault(group.source, {})[number] = group

    def compute_f1(voters: dict[int, MemberGroup]) -> float:
        mean_scores = matrix.compute_mean_scores(fit_soft_vote(matrix, voters, sentence_mask))
        return fit_threshold(matrix, mean_scores, sentence_mask)[1]

    return max(groups_by_source.values(), key=compute_f1)


def _choose_result(held_out: list[list[Score]], fitted: list[list[Score]], first_index: int) -> int:
    """Return the first result that no other beats beyond noise, on held-out folds or on dev."""
    held_out_f1 = [sum_scores(scores).f1 for scores in held_out]

    def is_beaten(index: int, rival: int) -> bool:
        if held_out_f1[rival] <= held_out_f1[index]:
            return False
        if compare_paired(held_out[index], held_out[rival]).low > 0:
            return True
        # Held-out folds of a small set are too noisy to show a loss that all of it shows.
        return (
            rival in (SOFT, HARD, MEMBER) and compare_paired(fitted[index], fitted[rival]).low > 0
        )

    indices = range(first_index, len(held_out))
    unbeaten = [index for index in indices if not any(is_beaten(index, rival) for rival in indices)]
    return next(index for index in unbeaten if held_out_f1[index] >= held_out_f1[first_index])
