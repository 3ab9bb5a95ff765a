"""Classifies a sentence's errors, pairing each false positive with a similar gold triple."""

from collections.abc import Callable
from itertools import product
from typing import NamedTuple

from ske.data.records import ROLES, Role, Span, Triple, normalize_entity, spans_overlap
from ske.text.alignment import MentionFinder

ERROR_DESCRIPTIONS = {
    "boundary": "The predicate is right, but an entity only overlaps the labelled one.",
    "predicate": "Both entities are right, but the label has another predicate.",
    "swapped": "The subject and the object are reversed.",
    "missed": "A label that was not predicted, and has no similar prediction.",
    "extra": "A prediction with no similar label. The labels may be incomplete.",
}
SpansByRole = dict[Role, Span]


class TripleError(NamedTuple):
    kind: str  # a key of ERROR_DESCRIPTIONS
    predicted: Triple | None
    gold: Triple | None


def _is_boundary_error(predicted: Triple, gold: Triple, finder: MentionFinder) -> bool:
    if predicted.predicate != gold.predicate:
        return False
    for role in ROLES:
        if normalize_entity(predicted.get_entity(role)) != normalize_entity(gold.get_entity(role)):
            span_pairs = product(finder(predicted, role), finder(gold, role))
            if not any(spans_overlap(*pair) for pair in span_pairs):
                return False
    return True


ERROR_MATCHERS: dict[str, Callable[[Triple, Triple, MentionFinder], bool]] = {
    "swapped": lambda predicted, gold, _: predicted.to_fact() == gold.to_fact()[::-1],
    "predicate": lambda predicted, gold, _: predicted.to_fact()[::2] == gold.to_fact()[::2],
    "boundary": _is_boundary_error,
}


def classify_errors(
    labels: list[Triple], predictions: list[Triple], finder: MentionFinder
) -> list[TripleError]:
    gold_by_fact = {triple.to_fact(): triple for triple in labels}
    predicted_by_fact = {triple.to_fact(): triple for triple in predictions}
    extra = [triple for fact, triple in predicted_by_fact.items() if fact not in gold_by_fact]
    missed = [triple for fact, triple in gold_by_fact.items() if fact not in predicted_by_fact]
    errors = []
    for kind, is_match in ERROR_MATCHERS.items():
        for predicted in list(extra):
            if match := next((gold for gold in missed if is_match(predicted, gold, finder)), None):
                errors.append(TripleError(kind, predicted, match))
                extra.remove(predicted)
                missed.remove(match)
    errors += [TripleError("extra", predicted, None) for predicted in extra]
    return errors + [TripleError("missed", None, gold) for gold in missed]


def find_error_spans(error: TripleError, finder: MentionFinder) -> tuple[SpansByRole, SpansByRole]:
    """Return the spans of the predicted and the gold triple, for entities that are in the text."""
    predicted_spans = _find_spans(error.predicted, finder) if error.predicted else {}
    if error.gold is None:
        return predicted_spans, {}
    gold_spans = _find_spans(error.gold, finder)
    for role, predicted_span in predicted_spans.items():
        for span in finder(error.gold, role):
            if spans_overlap(span, predicted_span):  # of several mentions, the one to compare
                gold_spans[role] = span
    return predicted_spans, gold_spans


def _find_spans(triple: Triple, finder: MentionFinder) -> SpansByRole:
    if pair := finder.find_pair(triple):
        return dict(zip(ROLES, pair, strict=True))
    return {role: spans[0] for role in ROLES if (spans := finder(triple, role))}
