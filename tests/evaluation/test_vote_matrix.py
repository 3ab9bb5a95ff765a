import numpy as np
import pytest
from synthetic_predictions import GOLD, generate_members

from ske import Metric, Sentence, Slot, Triple, Vote, combine
from ske.config import Thresholds
from ske.data.slots import flatten_slots
from ske.evaluation.vote_matrix import VoteMatrix


def test_matrix_counts_equal_vote():
    noisy = generate_members(lambda _, rng: rng.uniform(0.2, 1), lambda _, rng: rng.uniform(0, 0.8))
    vote = Vote(4, 10, 0.45, -0.04, without=(2, 9))
    matrix = VoteMatrix(GOLD, noisy, vote)
    counts = matrix.count_predictions(vote.get_member_numbers(), np.ones(len(GOLD), bool))
    grid_index = matrix.grid.index((0.45, -0.04))
    score = Metric()(GOLD, combine(noisy, vote))
    assert [table[grid_index, vote.n - 1].sum() for table in counts] == [
        score.right,
        score.predicted,
    ]


@pytest.mark.parametrize(
    "vote",
    [
        Vote(1, 4, threshold=0.7, weights=(1, 3, 0, 0.5), without=(3,)),
        Vote(2, 4, predicates={"作者": Thresholds(1, 0.55, -0.02)}),
    ],
    ids=["soft", "per-predicate"],
)
def test_sentence_scores_equal_those_of_the_vote(vote):
    noisy = generate_members(lambda _, rng: rng.uniform(0.2, 1), lambda _, rng: rng.uniform(0, 0.8))
    gold = [*GOLD, Sentence("t", [Triple("a", "p", "b", slots=(Slot("inWork", "c"),))])]
    candidates = flatten_slots([Triple("a", "p", "b", slots=(Slot("inWork", "wrong"),))])
    members = [[*member, Sentence("t", candidates)] for member in noisy[:4]]
    matrix = VoteMatrix(gold, members, vote)
    expected = Metric().score_by_text(gold, combine(members, vote))
    assert matrix.score_sentences(matrix.find_accepted_rows(vote)) == list(expected.values())
