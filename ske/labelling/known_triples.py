"""Distant supervision: a known triple labels each text that has both entities in one sentence."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import batched, chain, islice

import joblib

from ske.data.records import ROLES, Sentence, Span, Triple, normalize_entity
from ske.data.schema import Relation
from ske.rules.loader import RuleSet
from ske.text.alignment import MentionFinder, normalize_mention
from ske.text.boundaries import TextBoundaries

PREFIX_LENGTH = 2
CONTEXT_LENGTH = 200  # characters on each side of a triple
BATCH_SIZE = 2000  # texts; a single batch is not worth starting workers for
MAX_WORKERS = 4  # the index lookup in the main process cannot feed more

Candidate = tuple[Relation, list[Span], list[Span]]  # with the subject's and object's mentions


class KnownTriples:
    """An index of triples by their normalized entities.

    Entities are found by prefix and length: an automaton for millions of them needs gigabytes.
    """

    def __init__(self, triples: Iterable[Triple]) -> None:
        self._relations_by_pair: dict[str, dict[str, tuple[Relation, ...]]] = defaultdict(dict)
        self._entities: set[str] = set()
        shared_relations: dict[Relation, Relation] = {}
        for triple in triples:
            subject = normalize_mention(normalize_entity(triple.subject))
            object_ = normalize_mention(normalize_entity(triple.object))
            relation = Relation(triple.predicate, triple.subject_type, triple.object_type)
            relation = shared_relations.setdefault(relation, relation)
            relations = self._relations_by_pair[subject].get(object_, ())
            if all(known.predicate != relation.predicate for known in relations):
                self._relations_by_pair[subject][object_] = (*relations, relation)
            self._entities.update((subject, object_))
        self._lengths_by_prefix: dict[str, tuple[int, ...]] = {}
        for entity in self._entities:
            lengths = self._lengths_by_prefix.get(entity[:PREFIX_LENGTH], ())
            if len(entity) not in lengths:
                lengths = tuple(sorted((*lengths, len(entity)), reverse=True))
                self._lengths_by_prefix[entity[:PREFIX_LENGTH]] = lengths

    def find_candidates(self, text: str) -> list[Candidate]:
        """Return the known triples whose entities are both in `text`."""
        spans_by_entity, candidates = self._find_entities(text), []
        for subject, subject_spans in spans_by_entity.items():
            relations_by_object = self._relations_by_pair.get(subject, {})
            for object_ in sorted(relations_by_object.keys() & spans_by_entity.keys()):
                for relation in relations_by_object[object_]:
                    candidates.append((relation, subject_spans, spans_by_entity[object_]))
        return candidates

    def _find_entities(self, text: str) -> dict[str, list[Span]]:
        """Return the mentions that are not inside a mention of a longer known entity."""
        finder = MentionFinder(text)
        normalized_text = finder.normalized_text
        spans_by_entity, covered_end = defaultdict(list), 0
        for start, character in enumerate(normalized_text):
            prefix = normalized_text[start : start + PREFIX_LENGTH]
            entity = character
            for length in self._lengths_by_prefix.get(prefix, ()):  # longest first
                if normalized_text[start : start + length] in self._entities:
                    entity = normalized_text[start : start + length]
                    break
            if start + len(entity) > covered_end and entity in self._entities:
                covered_end = start + len(entity)
                spans_by_entity[entity].append(finder.to_source_span(start, covered_end))
        return spans_by_entity


def label_with_triples(
    sentences: Iterable[Sentence], known_triples: KnownTriples, rules: RuleSet
) -> Iterator[Sentence]:
    """Yield, in order, the texts that have a match. Workers verify, without the large index."""
    pairs = ((sentence, known_triples.find_candidates(sentence.text)) for sentence in sentences)
    batches = batched((pair for pair in pairs if pair[1]), BATCH_SIZE, strict=False)
    head = list(islice(batches, 2))
    worker_count = min(joblib.cpu_count(), MAX_WORKERS) if len(head) > 1 else 1
    jobs = (joblib.delayed(_verify_batch)(batch, rules) for batch in chain(head, batches))
    for labelled in joblib.Parallel(worker_count, return_as="generator", batch_size=1)(jobs):
        yield from labelled


def _verify_batch(
    batch: Iterable[tuple[Sentence, list[Candidate]]], rules: RuleSet
) -> list[Sentence]:
    labelled = []
    for sentence, candidates in batch:
        boundaries, triples = TextBoundaries(sentence.text, set()), []
        for candidate in candidates:
            for triple in boundaries.locate_triples(*candidate):
                if _is_stated(sentence.text, triple, rules):
                    triples.append(triple)
                    break
        if triples:
            labelled.append(Sentence(sentence.text, triples).copy_provenance(sentence))
    return labelled


def _is_stated(text: str, triple: Triple, rules: RuleSet) -> bool:
    """The rules get an excerpt, so that the cost does not grow with the text's length."""
    spans = [span for role in ROLES if (span := triple.get_span(role))]
    offset = max(min(spans)[0] - CONTEXT_LENGTH, 0)
    excerpt = text[offset : max(spans)[1] + CONTEXT_LENGTH]
    subject_span, object_span = ((start - offset, end - offset) for start, end in spans)
    return rules.is_stated(excerpt, subject_span, object_span, triple.predicate)
