"""What each source contributes to a blend, by cross-validation on dev before the rules."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ske.config import Vote
from ske.evaluation.bootstrap import F1Difference, compare_paired
from ske.evaluation.vote_matrix import Mask, VoteMatrix
from ske.metrics import compute_rates, sum_scores
from ske.tuning.soft_vote import MemberGroup, fit_soft_vote
from ske.tuning.vote_search import cross_validate


class SourceEffect(NamedTuple):
    name: str
    member_count: int
    weight: float  # its share of the selected vote
    f1: float  # of its own soft vote
    agreement: float  # the F1 between that and the other sources' soft vote
    removal: F1Difference  # the change in the soft vote's F1 without this source


def measure_source_effects(
    matrix: VoteMatrix, groups: Mapping[int, MemberGroup], names: Sequence[str], vote: Vote
) -> list[SourceEffect]:
    def predict_held_out(source_indices: set[int]) -> Mask:
        voters = {key: group for key, group in groups.items() if group.source in source_indices}
        return cross_validate(matrix, lambda mask: [fit_soft_vote(matrix, voters, mask)])[0]

    all_indices = set(range(len(names)))
    blend_scores = matrix.score_sentences(predict_held_out(all_indices))
    weights = dict(zip(vote.get_member_numbers(), vote.get_weights(), strict=True))
    effects = []
    for index, name in enumerate(names):
        numbers = [number for number, group in groups.items() if group.source == index]
        own_rows, other_rows = predict_held_out({index}), predict_held_out(all_indices - {index})
        shared_count = (own_rows & other_rows).sum()
        _, _, agreement = compute_rates(
            shared_count, own_rows.sum(), shared_count, other_rows.sum()
        )
        effect = SourceEffect(
            name=name,
            member_count=len(numbers),
            weight=float(sum(weights.get(number, 0) for number in numbers)),
            f1=sum_scores(matrix.score_sentences(own_rows)).f1,
            agreement=float(agreement),
            removal=compare_paired(blend_scores, matrix.score_sentences(other_rows)),
        )
        effects.append(effect)
    return effects
