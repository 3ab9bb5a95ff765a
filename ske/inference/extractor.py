"""The extraction pipeline for a loaded model: members, filter, vote, rules and confidence."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from ske.arguments import check_arguments
from ske.calibration import MIN_CALIBRATION_TRIPLES, apply_calibration
from ske.config import PROBABILITY_FLOOR, Vote
from ske.data.provenance import Text, Texts, iterate_texts, to_unlabelled_sentence
from ske.data.records import Sentence
from ske.errors import SkeError
from ske.inference.ensemble import Candidates, Ensemble
from ske.inference.windows import TokenWindow
from ske.rules.loader import RuleSet
from ske.storage.manifests import Calibration
from ske.voting import Tally, make_tally_factory

CHUNK_CHARACTERS = 100_000  # enough for batches of even length, with bounded memory


def split_into_chunks(texts: Iterable[Text]) -> Iterator[list[Sentence]]:
    chunk: list[Sentence] = []
    character_count = 0
    for text in texts:
        chunk.append(to_unlabelled_sentence(text))
        character_count += len(chunk[-1].text) + 1
        if character_count >= CHUNK_CHARACTERS:
            yield chunk
            chunk, character_count = [], 0
    if chunk:
        yield chunk


def _find_exit_counts(vote: Vote) -> range:
    """Return the member counts after which the others cannot accept a triple by themselves."""
    tally, voter_count = make_tally_factory(vote)(), len(vote.get_member_numbers())
    while not tally.is_decided():
        tally.add_member([])
    return range(tally.member_count, voter_count)


class Extractor:
    """A loaded model, as `ske.load` returns it."""

    @check_arguments
    def __init__(
        self,
        members: Sequence[Path],
        vote: Vote,
        rules: RuleSet,
        calibration: Calibration | None = None,
        *,
        confidence: float = 0,
        all_votes: bool = False,
        fp32: bool = False,
    ) -> None:
        if not 0 <= confidence < 1:
            raise SkeError(f"confidence must be at least 0 and below 1, got {confidence}")
        if confidence and calibration is None:
            raise SkeError(
                f"confidence is {confidence}, but this model has no confidence calibration. "
                f"A run and its exports have one if `ske run` predicts {MIN_CALIBRATION_TRIPLES} "
                "or more triples on dev; add labels or a dev file"
            )
        self.ensemble = Ensemble(members, fp32=fp32)
        self.vote, self.rules = vote, rules
        self.calibration, self.min_confidence = calibration, confidence
        self.all_votes = all_votes or confidence > 0  # confidence uses every member's scores
        self.min_probability = min(thresholds.probability for thresholds in vote.list_thresholds())
        if vote.is_soft:  # the threshold was selected on candidates down to the floor
            self.min_probability = PROBABILITY_FLOOR
        self._make_tally = make_tally_factory(vote)
        self._exit_counts = _find_exit_counts(vote)
        # Everything that determines the output. A member's name contains the hash of its inputs.
        names = [path.resolve().name for path in members]
        self.identity = names, vote, rules.rules, calibration, confidence, all_votes, fp32

    @check_arguments
    def extract(self, texts: Texts) -> list[Sentence]:
        """Return one sentence for each text or record with a `text`, in order."""
        return list(self.stream(texts))

    @check_arguments
    def stream(self, texts: Texts) -> Iterator[Sentence]:
        """Like `extract`, with memory use independent of the number of texts."""
        for chunk in split_into_chunks(iterate_texts(texts)):
            candidates = self.ensemble.predict_candidates(
                chunk, self.min_probability, self._can_exit_early
            )
            yield from map(self.combine_candidates, chunk, candidates, strict=True)

    def predict_windows(self, windows: list[TokenWindow]) -> list[Candidates]:
        return self.ensemble.predict_windows(windows, self.min_probability, self._can_exit_early)

    def combine_candidates(self, sentence: Sentence, candidates: Candidates) -> Sentence:
        """Vote on one text's candidates, apply the rules, and set the confidences."""
        voted = self._count_votes(candidates).build_sentence(sentence.text, keep_rejected=True)
        result = apply_calibration(self.rules.apply(voted), self.calibration, self.min_confidence)
        return result.copy_provenance(sentence)

    def _count_votes(self, candidates: Candidates) -> Tally:
        tally = self._make_tally()
        for member_candidates in candidates:
            tally.add_member(member_candidates)
        return tally

    def _can_exit_early(self, text: str, candidates: Candidates) -> bool:
        """Return True if the remaining members can change neither the vote nor a rule's result."""
        if self.all_votes or len(candidates) not in self._exit_counts:
            return False
        tally = self._count_votes(candidates)
        if not tally.is_decided():
            return False
        voted = tally.build_sentence(text, keep_rejected=True)
        return not self.rules.depends_on_votes(voted)
