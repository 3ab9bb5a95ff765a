"""Data distillation (Liu et al., 2019, section 3.1): corrects labels by cross-validation."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from ske.data.records import Sentence, Triple
from ske.data.slots import flatten_slots
from ske.evaluation.error_analysis import classify_errors
from ske.rules.engine import subtract_triples
from ske.text.alignment import MentionFinder


class RelabelledSentence(NamedTuple):
    sentence: Sentence
    added: list[Triple]
    removed: list[Triple]


def relabel_sentence(
    sentence: Sentence, voted: list[Triple], candidates: list[Triple]
) -> RelabelledSentence:
    """Add the `voted` triples. Remove each label outside `candidates` that a new one contradicts.

    A triple contradicts a label if it differs only in boundaries, predicate, role order or in
    one entity. The last does not apply to machine labels, which often lack part of a list.
    """
    labels = sentence.triples
    added = [
        replace(triple, probability=None, log_likelihood=None, votes=None)
        for triple in subtract_triples(voted, labels + flatten_slots(labels))
    ]
    unsupported = [
        label for label in labels if subtract_triples(flatten_slots([label])[:1], candidates)
    ]
    errors = classify_errors(unsupported, added, MentionFinder(sentence.text))
    contradicted = {error.gold for error in errors if error.predicted}
    added_keys = set()
    if not sentence.machine_labelled_by:
        added_keys = {key for triple in added for key in _list_partial_facts(triple)}
    removed = [
        label
        for label in unsupported
        if label in contradicted or not added_keys.isdisjoint(_list_partial_facts(label))
    ]
    triples = [label for label in labels if label not in removed] + added
    relabelled = Sentence(sentence.text, triples, words=sentence.words)
    relabelled.machine_labelled_by = sentence.machine_labelled_by
    return RelabelledSentence(relabelled, added, removed)


def _list_partial_facts(triple: Triple) -> list[tuple[str | None, ...]]:
    subject, predicate, object_ = triple.to_fact()
    return [(subject, predicate, None), (None, predicate, object_)]


def list_changes(results: Sequence[RelabelledSentence]) -> Iterator[str]:
    """Yield the lines of the change log: counts by predicate, then the changes to each text."""
    added_counts = Counter(triple.predicate for result in results for triple in result.added)
    removed_counts = Counter(triple.predicate for result in results for triple in result.removed)
    yield f"{'added':>7}{'removed':>9}  predicate"
    yield f"{added_counts.total():>7}{removed_counts.total():>9}  (all)"
    for predicate, _ in (added_counts + removed_counts).most_common():
        yield f"{added_counts[predicate]:>7}{removed_counts[predicate]:>9}  {predicate}"
    for result in results:
        if result.added or result.removed:
            yield f"\n{result.sentence.text}"
            yield from (f"  - {triple}" for triple in result.removed)
            yield from (f"  + {triple}" for triple in result.added)
