"""Alignment of entity strings to character spans of a text."""

import heapq
import unicodedata
from bisect import bisect_left
from collections.abc import Iterable
from functools import cache, cached_property

from ahocorasick_rs import AhoCorasick

from ske.data.records import Role, Span, Triple, normalize_entity, spans_overlap


@cache
def _normalize_character(character: str) -> str:
    if character.isspace() or unicodedata.category(character) == "Cf":
        return ""
    return unicodedata.normalize("NFKC", character).lower().replace(" ", "")


def normalize_mention(text: str) -> str:
    """Apply NFKC and lower-casing, and remove whitespace and format characters."""
    return "".join(map(_normalize_character, text))


def find_nearest_pairs(
    subject_spans: list[Span], object_spans: list[Span], *, count: int
) -> list[tuple[Span, Span]]:
    """Return the `count` closest (subject, object) pairs; overlapping ones only if all overlap."""
    pairs = []
    for subject_span in subject_spans:
        index = bisect_left(object_spans, subject_span)
        for object_span in object_spans[max(index - count - 1, 0) : index + count + 1]:
            pairs.append((subject_span, object_span))
    pairs = [pair for pair in pairs if not spans_overlap(*pair)] or pairs
    return heapq.nsmallest(count, pairs, key=lambda pair: max(pair)[0] - min(pair)[1])


class MentionFinder:
    """Finds entities in one text, ignoring case, width, whitespace and format characters."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._spans_by_entity: dict[str, list[Span]] = {}

    @cached_property
    def normalized_text(self) -> str:
        return normalize_mention(self.text)

    @cached_property
    def _source_indices(self) -> list[int]:
        """The index in `text` of each normalized character."""
        return [
            index
            for index, character in enumerate(self.text)
            for _ in _normalize_character(character)
        ]

    def to_source_span(self, start: int, end: int) -> Span:
        """Convert a span of `normalized_text` to one of `text`."""
        return self._source_indices[start], self._source_indices[end - 1] + 1

    def __call__(self, triple: Triple, role: Role) -> list[Span]:
        """Return the triple's span for `role` if it is valid, else all mentions of the entity."""
        entity, span = triple.get_entity(role), triple.get_span(role)
        if span and entity.strip() and self.text[span[0] : span[1]] == entity:
            return [span]
        return self.find_mentions(entity)

    def find_mentions(self, entity: str) -> list[Span]:
        """Return the occurrences of `entity` or, if there are none, those without its 《》."""
        return self.find_occurrences(entity) or self.find_occurrences(normalize_entity(entity))

    def find_pair(self, triple: Triple) -> tuple[Span, Span] | None:
        """Return the closest subject and object spans, or None if either entity is absent."""
        pairs = find_nearest_pairs(self(triple, "subject"), self(triple, "object"), count=1)
        return pairs[0] if pairs else None

    def index_entities(self, entities: Iterable[str]) -> None:
        """Cache the occurrences of all `entities` in one pass over the text."""
        patterns = {}
        for entity in entities:
            for variant in (entity, normalize_entity(entity)):
                if pattern := normalize_mention(variant):
                    patterns[variant] = pattern
        if not patterns:
            return
        spans: list[list[Span]] = [[] for _ in patterns]
        automaton = AhoCorasick(patterns.values())
        for index, start, end in automaton.find_matches_as_indexes(
            self.normalized_text, overlapping=True
        ):
            spans[index].append(self.to_source_span(start, end))
        self._spans_by_entity.update(zip(patterns, spans, strict=True))

    def find_occurrences(self, entity: str) -> list[Span]:
        if entity in self._spans_by_entity:
            return self._spans_by_entity[entity]
        pattern = normalize_mention(entity)
        spans = self._spans_by_entity[entity] = []
        start = self.normalized_text.find(pattern) if pattern else -1
        while start >= 0:
            spans.append(self.to_source_span(start, start + len(pattern)))
            start = self.normalized_text.find(pattern, start + 1)
        return spans
