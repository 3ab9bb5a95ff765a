"""The members' candidates as arrays, for scoring many vote settings quickly."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ske.config import Vote
from ske.data.records import Fact, Sentence, Triple
from ske.data.slots import SLOT_SEPARATOR, attach_slots, flatten_slots, is_subject_link
from ske.metrics import Metric, Score, compute_rates
from ske.voting import compute_member_score

PROBABILITIES = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8)
LOG_LIKELIHOODS = (-5.0, -3.0, -2.0, -1.0, -0.7, -0.5, -0.3, -0.2, -0.1)
THRESHOLDS = np.arange(1, 100) / 100  # of the soft vote

Mask = NDArray[np.bool_]


class VoteMatrix:
    """One row per sentence and distinct candidate fact. Rules are not applied."""

    def __init__(
        self, gold: Sequence[Sentence], members: Sequence[Sequence[Sentence]], vote: Vote
    ) -> None:
        self.gold = gold
        self.triples: list[Triple] = []  # each row's first candidate
        row_by_key: dict[tuple[int, Fact], int] = {}
        # For each member, shape (4, candidates): row, probability, log-likelihood, score.
        self._candidates = [self._index_member(sentences, row_by_key) for sentences in members]
        # Members with the earlier slot encoding cannot predict subject links.
        with_links = any(map(is_subject_link, {fact[1] for _, fact in row_by_key}))
        gold_facts = [
            set(map(Triple.to_fact, flatten_slots(item.triples, with_links=with_links)))
            for item in gold
        ]
        self.gold_counts = np.array([len(facts) for facts in gold_facts])  # (sentences,)
        # The next three arrays have shape (rows,).
        self.is_correct = np.array([fact in gold_facts[index] for index, fact in row_by_key], bool)
        self.sentence_indices = np.array([index for index, _ in row_by_key], int)
        row_predicates = [fact[1] for _, fact in row_by_key]
        predicates, self.predicate_indices = np.unique(row_predicates, return_inverse=True)
        self.predicates: list[str] = predicates.tolist()
        self.scores = np.zeros((len(members), len(row_by_key)))
        for scores, (rows, _, _, values) in zip(self.scores, self._candidates, strict=True):
            np.maximum.at(scores, rows.astype(int), values)
        all_thresholds = vote.list_thresholds()
        self.grid = list(
            product(
                sorted({*PROBABILITIES, *(item.probability for item in all_thresholds)}),
                sorted({*LOG_LIKELIHOODS, *(item.log_likelihood for item in all_thresholds)}),
            )
        )
        self._vote_counts: dict[tuple[int, ...], NDArray[np.int16]] = {}
        self._rows_by_slot_sentence = self._index_slot_sentences()

    def _index_member(
        self, sentences: Sequence[Sentence], row_by_key: dict[tuple[int, Fact], int]
    ) -> NDArray[np.float64]:
        values: list[float] = []
        for sentence_index, sentence in enumerate(sentences):
            for triple in sentence.triples:
                row = row_by_key.setdefault((sentence_index, triple.to_fact()), len(row_by_key))
                if row == len(self.triples):
                    self.triples.append(triple)
                probability = 1 if triple.probability is None else triple.probability
                values += row, probability, triple.log_likelihood or 0, compute_member_score(triple)
        return np.array(values, float).reshape(-1, 4).T.copy()

    def _index_slot_sentences(self) -> dict[int, list[int]]:
        """Return the rows of each sentence that has a slot in a label or a candidate."""
        row_sentences = self.sentence_indices.tolist()
        rows_by_sentence: dict[int, list[int]] = {}
        for index, sentence in enumerate(self.gold):
            if any(triple.slots for triple in sentence.triples):
                rows_by_sentence[index] = []
        for index, triple in zip(row_sentences, self.triples, strict=True):
            if SLOT_SEPARATOR in triple.predicate:
                rows_by_sentence[index] = []
        for row, index in enumerate(row_sentences):
            if index in rows_by_sentence:
                rows_by_sentence[index].append(row)
        return rows_by_sentence

    def get_votes(self, grid_index: int, member_numbers: Sequence[int]) -> Mask:
        """Return whether each member votes for each row, with shape (members, rows)."""
        min_probability, min_log_likelihood = self.grid[grid_index]
        votes = np.zeros((len(member_numbers), len(self.triples)), bool)
        for member_votes, number in zip(votes, member_numbers, strict=True):
            rows, probabilities, log_likelihoods, _ = self._candidates[number - 1]
            accepted = (probabilities > min_probability) & (log_likelihoods > min_log_likelihood)
            member_votes[rows[accepted].astype(int)] = True
        return votes

    def find_member_predictions(self, vote: Vote) -> Mask:
        """Return the rows that each voting member predicts alone, with shape (members, rows)."""
        numbers = vote.get_member_numbers()
        if vote.is_soft:
            return np.array(
                [self.scores[number - 1] > vote.for_member(number).threshold for number in numbers]
            )
        return self.get_votes(self.grid.index((vote.probability, vote.log_likelihood)), numbers)

    def count_votes(self, grid_index: int, member_numbers: Sequence[int]) -> NDArray[np.int16]:
        key = grid_index, *member_numbers
        if key not in self._vote_counts:
            votes = self.get_votes(grid_index, member_numbers)
            self._vote_counts[key] = votes.sum(axis=0, dtype=np.int16)
        return self._vote_counts[key]

    def compute_mean_scores(self, vote: Vote) -> NDArray[np.float64]:
        mean_scores = np.zeros(len(self.triples))
        for number, weight in zip(vote.get_member_numbers(), vote.get_weights(), strict=True):
            mean_scores += weight * self.scores[number - 1]
        return mean_scores

    def compute_rate_curves(
        self, scores: NDArray[np.float64], sentence_mask: Mask
    ) -> tuple[Any, Any, Any]:
        """Return precision, recall and F1 of the rows whose score exceeds each of `THRESHOLDS`."""
        row_mask = sentence_mask[self.sentence_indices] & (scores > 0)
        exceeded_counts = np.searchsorted(THRESHOLDS, scores[row_mask])
        correct, predicted = (
            np.bincount(exceeded_counts, weights, len(THRESHOLDS) + 1)[::-1].cumsum()[::-1][1:]
            for weights in (self.is_correct[row_mask], None)
        )
        return compute_rates(correct, predicted, correct, self.gold_counts[sentence_mask].sum())

    def find_accepted_rows(self, vote: Vote) -> Mask:
        if vote.is_soft:
            return self.compute_mean_scores(vote) > vote.threshold
        accepted = np.zeros(len(self.triples), bool)
        for predicate, thresholds in zip(
            [None, *vote.predicates], vote.list_thresholds(), strict=True
        ):
            grid_index = self.grid.index((thresholds.probability, thresholds.log_likelihood))
            has_votes = self.count_votes(grid_index, vote.get_member_numbers()) >= thresholds.n
            if predicate is None:
                accepted = has_votes
            elif predicate in self.predicates:
                rows = self.predicate_indices == self.predicates.index(predicate)
                accepted[rows] = has_votes[rows]
        return accepted

    def score_sentences(self, accepted: Mask) -> list[Score]:
        """Return each sentence's score under the official metric, if `accepted` are predicted."""
        correct, predicted = (
            np.bincount(self.sentence_indices[rows], minlength=len(self.gold)).tolist()
            for rows in (accepted & self.is_correct, accepted)
        )
        scores = list(
            map(Score, correct, predicted, correct, self.gold_counts.tolist(), strict=True)
        )
        metric = Metric()
        for index, rows in self._rows_by_slot_sentence.items():  # all slots of a triple must match
            triples = attach_slots([self.triples[row] for row in rows if accepted[row]])
            scores[index] = metric.count_matches(self.gold[index].triples, triples)
        return scores

    def count_predictions(
        self, member_numbers: Sequence[int], sentence_mask: Mask
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        """Return correct and predicted counts, each indexed by [grid index, n - 1, predicate]."""
        row_mask = sentence_mask[self.sentence_indices]
        shape = len(member_numbers) + 1, len(self.predicates), 2  # votes, predicate, is correct
        offsets = (self.predicate_indices * 2 + self.is_correct)[row_mask]
        tables = []
        for grid_index in range(len(self.grid)):
            vote_counts = self.count_votes(grid_index, member_numbers)[row_mask].astype(int)
            histogram = np.bincount(vote_counts * shape[1] * 2 + offsets, minlength=np.prod(shape))
            at_least_n = histogram.reshape(shape)[::-1].cumsum(axis=0)[::-1]
            tables.append(at_least_n[1:])
        counts = np.stack(tables)
        return counts[..., 1], counts.sum(axis=-1)
