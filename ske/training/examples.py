"""Convert labelled sentences to token windows, with every candidate placement of each triple."""

from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from ske.data.records import ROLES, Role, Sentence, Span, Triple
from ske.data.schema import Schema, has_subject_links
from ske.data.slots import flatten_slots
from ske.models.labels import Label
from ske.text.alignment import MentionFinder, find_nearest_pairs
from ske.text.segmentation import compute_window_spans, find_sentence_spans
from ske.text.tokenizer import Tokenizer, Tokens

MAX_PLACEMENTS = 32
MAX_CROSS_SENTENCE_RATE = 0.005


class Example(NamedTuple):
    ids: list[int]
    labels: list[Label]


@dataclass
class Examples:
    windows: list[Example] = field(default_factory=list)
    sentence_indices: list[int] = field(default_factory=list)  # one per window
    not_found: list[tuple[str, Triple]] = field(default_factory=list)
    too_far_apart: list[tuple[str, Triple]] = field(default_factory=list)
    inside_tokens: list[tuple[str, Triple]] = field(default_factory=list)
    label_count: int = 0
    cross_sentence_count: int = 0

    @property
    def by_sentence(self) -> bool:
        """True if nearly all labels lie within one sentence, so that documents can be split."""
        return self.cross_sentence_count <= MAX_CROSS_SENTENCE_RATE * self.label_count


def make_examples(
    sentences: Iterable[Sentence], schema: Schema, tokenizer: Tokenizer, window: int
) -> Examples:
    relation_indices = {relation.predicate: index for index, relation in enumerate(schema)}
    examples, with_links = Examples(), has_subject_links(schema)
    for sentence_index, sentence in enumerate(sentences):
        tokens = tokenizer(sentence)
        spans_by_triple = _find_entity_spans(sentence, tokens, with_links)
        examples.label_count += len(spans_by_triple)
        examples.cross_sentence_count += _count_cross_sentence_labels(
            sentence.text, tokens, spans_by_triple.values()
        )
        placed_triples = set()
        for start, end in compute_window_spans(len(tokens.ids), window):
            labels = []
            for triple, spans in spans_by_triple.items():
                subjects, objects = (
                    _clip_to_window(role_spans, start, end) for role_spans in spans
                )
                if subjects and objects and triple.predicate in relation_indices:
                    pairs = find_nearest_pairs(subjects, objects, count=MAX_PLACEMENTS)
                    labels.append(Label(relation_indices[triple.predicate], pairs))
                    placed_triples.add(triple)
            examples.windows.append(Example(tokens.ids[start:end], labels))
            examples.sentence_indices.append(sentence_index)
        for triple in spans_by_triple:
            if triple not in placed_triples:
                skipped_labels = (
                    examples.too_far_apart if all(spans_by_triple[triple]) else examples.not_found
                )
                skipped_labels.append((sentence.text, triple))
            elif not all(
                _matches_token_boundaries(sentence.text, tokens, triple, role, spans)
                for role, spans in zip(ROLES, spans_by_triple[triple], strict=True)
            ):
                examples.inside_tokens.append((sentence.text, triple))
    return examples


def _clip_to_window(spans: list[Span], start: int, end: int) -> list[Span]:
    """Return the spans that lie within [start, end), relative to `start`."""
    return [
        (left - start, right - start) for left, right in spans if start <= left and right <= end
    ]


def _matches_token_boundaries(
    text: str, tokens: Tokens, triple: Triple, role: Role, spans: list[Span]
) -> bool:
    covered = text[slice(*tokens.to_character_span(spans[0]))]
    return len(MentionFinder(covered).normalized_text) <= len(
        MentionFinder(triple.get_entity(role)).normalized_text
    )


def _find_entity_spans(
    sentence: Sentence, tokens: Tokens, with_links: bool
) -> dict[Triple, list[list[Span]]]:
    """Return the token spans of each distinct triple's subject and object."""
    finder = MentionFinder(sentence.text)
    mentions_by_triple = {}
    seen_keys = set()
    for triple in flatten_slots(sentence.triples, with_links=with_links):
        spans = [finder(triple, role) for role in ROLES]
        # Duplicate labels would share all their tokens, and so be excluded from the CRF loss.
        key = (triple.predicate, *map(tuple, spans)) if all(spans) else triple
        if key not in seen_keys:
            seen_keys.add(key)
            mentions_by_triple[triple] = spans

    all_mentions = {
        span for spans in mentions_by_triple.values() for role in spans for span in role
    }
    nested_mentions = set()
    for outer in all_mentions:
        for start in range(*outer):
            for end in range(start + 1, outer[1] + 1):
                if (start, end) != outer and (start, end) in all_mentions:
                    nested_mentions.add((start, end))

    def select_token_spans(spans: list[Span]) -> list[Span]:
        # Prefer a standalone mention to a nested one, such as 周明 in 周明远 or 12 in 2012.
        spans = [span for span in spans if span not in nested_mentions] or spans
        token_spans = [
            token_span
            for token_span in map(tokens.to_token_span, spans)
            if token_span[0] < token_span[1]
        ]
        character_spans = set(spans)
        return [
            token_span
            for token_span in token_spans
            if tokens.to_character_span(token_span) in character_spans
        ] or token_spans

    return {
        triple: [select_token_spans(role) for role in spans]
        for triple, spans in mentions_by_triple.items()
    }


def _count_cross_sentence_labels(
    text: str, tokens: Tokens, spans_by_triple: Iterable[list[list[Span]]]
) -> int:
    sentence_ends = [end for _, end in find_sentence_spans(text)]

    def find_sentence_indices(spans: list[Span]) -> set[int]:
        return {bisect_right(sentence_ends, tokens.starts[start]) for start, _ in spans}

    return sum(
        all(roles) and find_sentence_indices(roles[0]).isdisjoint(find_sentence_indices(roles[1]))
        for roles in spans_by_triple
    )
