"""The candidate filter, the n-in-m vote (Liu et al., 2019, section 3.2) and the soft vote."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice

import msgspec
from msgspec.structs import replace

from ske.config import Vote
from ske.data.records import Fact, Sentence, Triple
from ske.data.slots import attach_slots
from ske.errors import SkeError
from ske.progress import logger

MIN_DISPUTED_FRACTION = 0.25  # of the members; each weaker candidate would cost a reviewer's time


class VotedSentence(Sentence, gc=False):
    """The vote's output to the rules, and a line of a `RUN/votes` file."""

    rejected_triples: list[Triple] = msgspec.field(default_factory=list, name="runners_up")
    """The triples that had a vote, but were not accepted."""


def decode_voted_sentences(json_lines: bytes) -> list[Sentence]:
    """Decode the content of a `RUN/votes` file."""
    return list(msgspec.json.Decoder(VotedSentence).decode_lines(json_lines))


class _VoteAccumulator(msgspec.Struct, gc=False):
    """Running sums for one triple. A file has millions of candidates, too many to keep."""

    first_candidate: Triple  # fixes the spelling and spans, so that later votes cannot change them
    vote_count: int = 0
    probability_sum: float = 0
    probability_count: int = 0
    log_likelihood_sum: float = 0
    log_likelihood_count: int = 0

    def build_triple(self, mean_score: float | None) -> Triple:
        return replace(
            self.first_candidate,
            probability=_compute_mean(self.probability_sum, self.probability_count),
            log_likelihood=_compute_mean(self.log_likelihood_sum, self.log_likelihood_count),
            votes=self.vote_count,
            rule=None,
            confidence=None,
            mean_score=mean_score,
        )


def _compute_mean(total: float, count: int) -> float | None:
    return round(total / count, 4) + 0.0 if count else None  # adding 0.0 normalizes -0.0


def compute_member_score(candidate: Triple) -> float:
    """Return the geometric mean of the two probabilities. A missing one counts as 1."""
    probability = 1 if candidate.probability is None else candidate.probability
    return math.sqrt(probability * math.exp(candidate.log_likelihood or 0))


def _find_best_candidates(candidates: Iterable[Triple]) -> dict[Fact, tuple[float, Triple]]:
    """Return each fact's highest score, with its candidate."""
    best: dict[Fact, tuple[float, Triple]] = {}
    for triple in candidates:
        fact, score = triple.to_fact(), compute_member_score(triple)
        if fact not in best or score > best[fact][0]:
            best[fact] = score, triple
    return best


def filter_candidates(candidates: Iterable[Triple], vote: Vote) -> dict[Fact, Triple]:
    """Return the facts that a member votes for, each with its most probable passing candidate."""
    if vote.is_soft:
        best = _find_best_candidates(candidates)
        return {fact: triple for fact, (score, triple) in best.items() if score > vote.threshold}
    accepted: dict[Fact, Triple] = {}
    overrides = vote.predicates
    for triple in candidates:
        thresholds = overrides.get(triple.predicate, vote) if overrides else vote
        probability, log_likelihood = triple.probability, triple.log_likelihood
        if (probability is None or probability > thresholds.probability) and (
            log_likelihood is None or log_likelihood > thresholds.log_likelihood
        ):
            fact = triple.to_fact()
            if fact not in accepted or (probability or 0) > (accepted[fact].probability or 0):
                accepted[fact] = triple
    return accepted


class Tally:
    """The n-in-m vote on one text, accumulated one member at a time."""

    __slots__ = ("accumulators", "member_count", "vote")

    def __init__(self, vote: Vote) -> None:
        self.vote = vote
        self.member_count = 0
        self.accumulators: dict[Fact, _VoteAccumulator] = {}

    def add_member(self, candidates: Iterable[Triple]) -> None:
        self._add_votes(filter_candidates(candidates, self.vote))

    def skip_members(self, member_count: int) -> None:
        """Advance to `member_count` members; those skipped have no candidates."""
        self.member_count = member_count

    def _add_votes(self, triples: dict[Fact, Triple]) -> None:
        self.member_count += 1
        for fact, triple in triples.items():
            if (accumulator := self.accumulators.get(fact)) is None:
                accumulator = self.accumulators[fact] = _VoteAccumulator(triple)
            accumulator.vote_count += 1
            if triple.probability is not None:
                accumulator.probability_sum += triple.probability
                accumulator.probability_count += 1
            if triple.log_likelihood is not None:
                accumulator.log_likelihood_sum += triple.log_likelihood
                accumulator.log_likelihood_count += 1

    def _count_missing_votes(self, accumulator: _VoteAccumulator) -> int:
        thresholds = self.vote.predicates.get(accumulator.first_candidate.predicate, self.vote)
        return thresholds.n - accumulator.vote_count

    def _is_accepted(self, fact: Fact) -> bool:
        return self._count_missing_votes(self.accumulators[fact]) <= 0

    def _get_mean_score(self, fact: Fact) -> float | None:
        return None

    def is_decided(self) -> bool:
        """Return True if the remaining members cannot change the set of accepted triples."""
        remaining_count = len(self.vote.get_member_numbers()) - self.member_count
        if any(thresholds.n <= remaining_count for thresholds in self.vote.list_thresholds()):
            return False
        missing_counts = map(self._count_missing_votes, self.accumulators.values())
        return not any(0 < count <= remaining_count for count in missing_counts)

    def _select_disputed(self, *, has_accepted: bool) -> list[Triple]:
        """Return the rejected triples with enough votes; if none is accepted, at least one."""
        rejected = [item for item in self.accumulators.items() if not self._is_accepted(item[0])]
        min_votes = self.member_count * MIN_DISPUTED_FRACTION
        if rejected and not has_accepted:
            min_votes = min(min_votes, max(accumulator.vote_count for _, accumulator in rejected))
        disputed = []
        for fact, accumulator in rejected:
            if accumulator.vote_count >= min_votes:
                disputed.append(accumulator.build_triple(self._get_mean_score(fact)))
        return attach_slots(disputed)

    def build_sentence(self, text: str, *, keep_rejected: bool = False) -> Sentence:
        """Return the accepted triples; with `keep_rejected`, as a `VotedSentence`."""
        accepted, rejected, disagreeing_pair_count = [], [], 0
        for fact, accumulator in self.accumulators.items():
            vote_count = accumulator.vote_count
            disagreeing_pair_count += vote_count * (self.member_count - vote_count)
            if self._is_accepted(fact):
                accepted.append(accumulator.build_triple(self._get_mean_score(fact)))
            elif keep_rejected:
                rejected.append(accumulator.build_triple(self._get_mean_score(fact)))
        triples = attach_slots(accepted)
        sentence = (
            VotedSentence(text, triples, rejected_triples=rejected)
            if keep_rejected
            else Sentence(text, triples)
        )
        if disputed := self._select_disputed(has_accepted=bool(triples)):
            sentence.disputed_triples = disputed
        if disagreeing_pair_count:
            sentence.disagreement = round(4 * disagreeing_pair_count / self.member_count**2, 2)
        return sentence


class SoftTally(Tally):
    """The soft vote on one text. A member votes for a triple if its own score passes.

    A weighted mean cannot pass unless one of its terms does, so an accepted triple has a vote.
    """

    __slots__ = ("score_sums", "weights")

    def __init__(self, vote: Vote, weights: list[float]) -> None:
        super().__init__(vote)
        self.weights = weights
        self.score_sums: dict[Fact, float] = {}

    def add_member(self, candidates: Iterable[Triple]) -> None:
        weight, passing = self.weights[self.member_count], {}
        for fact, (score, triple) in _find_best_candidates(candidates).items():
            self.score_sums[fact] = self.score_sums.get(fact, 0) + weight * score
            if score > self.vote.threshold:
                passing[fact] = triple
        self._add_votes(passing)

    def _is_accepted(self, fact: Fact) -> bool:
        return self.score_sums[fact] > self.vote.threshold

    def _get_mean_score(self, fact: Fact) -> float:
        """After an early exit, this is the mean over the members so far."""
        return round(self.score_sums[fact] / (sum(self.weights[: self.member_count]) or 1), 4)

    def is_decided(self) -> bool:
        if self.member_count == len(self.weights):
            return True
        threshold = self.vote.threshold
        max_gain = sum(self.weights[self.member_count :]) + 1e-9  # above any rounding error
        score_sums = (0, *self.score_sums.values())  # 0 is that of a triple not listed yet
        return not any(total <= threshold < total + max_gain for total in score_sums)


def make_tally_factory(vote: Vote) -> Callable[[], Tally]:
    return partial(SoftTally, vote, vote.get_weights()) if vote.is_soft else partial(Tally, vote)


def tally_members(members: Iterable[Iterable[Sentence]], vote: Vote) -> Iterator[tuple[str, Tally]]:
    """Match sentences by text. The order is the first member's lines, then the other texts."""
    texts: list[str] = []
    tallies: dict[str, Tally] = defaultdict(make_tally_factory(vote))
    # A line is counted only once the next member has the text, since a later line overrides it.
    pending: dict[str, tuple[int, list[Triple]]] = {}
    member_number = 0

    def count_pending(text: str) -> Tally:
        tally, (number, candidates) = tallies[text], pending[text]
        tally.skip_members(number - 1)
        tally.add_member(candidates)
        return tally

    for member_number, member in enumerate(members, 1):
        previous_count, shared_count = len(pending), 0
        for sentence in member:
            pending_number, _ = pending.get(sentence.text) or (0, [])
            if member_number == 1 or not pending_number:
                texts.append(sentence.text)
            elif pending_number < member_number:
                count_pending(sentence.text)
                shared_count += 1
            pending[sentence.text] = member_number, sentence.triples
        missing_count, added_count = previous_count - shared_count, len(pending) - previous_count
        if member_number > 1 and (missing_count or added_count):
            logger.warning(
                f"member {member_number} lacks {missing_count:,} texts of the preceding members, "
                f"and adds {added_count:,}"
            )
    for text in pending:
        count_pending(text).skip_members(member_number)
    return ((text, tallies[text]) for text in texts)


def combine(members: Iterable[Iterable[Sentence]], vote: Vote) -> list[Sentence]:
    """Filter and vote over the first `vote.m` members, except those in `vote.without`."""
    first_members = list(islice(members, vote.m))
    if len(first_members) < vote.m:
        raise SkeError(f"vote.m is {vote.m}, but members has {len(first_members)} items")
    voters = [first_members[number - 1] for number in vote.get_member_numbers()]
    return combine_voters(voters, vote)


def combine_voters(
    voters: Iterable[Iterable[Sentence]], vote: Vote, *, keep_rejected: bool = False
) -> list[Sentence]:
    """Like `combine`, for members that are already selected by `vote.get_member_numbers()`."""
    tallies = tally_members(voters, vote)
    return [tally.build_sentence(text, keep_rejected=keep_rejected) for text, tally in tallies]


def filter_member(member: Iterable[Sentence], vote: Vote) -> list[Sentence]:
    """Return one member's predictions after the thresholds, without a vote."""
    sentences = []
    for sentence in member:
        accepted = filter_candidates(sentence.triples, vote)
        sentences.append(Sentence(sentence.text, attach_slots(list(accepted.values()))))
    return sentences
