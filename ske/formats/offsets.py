"""Resolve the offsets of labelling tools, which count emoji, line ends and spaces differently."""

import re
from bisect import bisect_left
from functools import cached_property
from itertools import accumulate, product

from ske.data.records import Span, strip_span
from ske.text.alignment import MentionFinder

# (pattern, width of each matched character): CRLF counted as LF, LF as CRLF, spaces as in HTML.
WHITESPACE_CONVENTIONS = (
    (re.compile(r"\r(?=\n)"), 0),
    (re.compile(r"(?<!\r)\n"), 2),
    (re.compile(r"(?<!\S)\s"), 0),
)
# Each of these characters can shift the offsets after it by one.
IRREGULAR_CHARACTER = re.compile(
    r"(?<!\S)\s|[\r\n\u0300-\u036f\u200b-\u200f\ufe00-\ufe0f\ufeff\U00010000-\U0010ffff]"
)
BASE_TOLERANCE = 2  # a byte order mark, offsets that start at 1


def compute_utf16_offsets(text: str) -> list[int]:
    """The UTF-16 offset of each character, and of the end of `text`."""
    return list(accumulate((1 + (character > "\uffff") for character in text), initial=0))


class SpanResolver:
    """Finds the span of one text that a pair of offsets and an entity string refer to."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.finder = MentionFinder(text)

    def resolve_span(self, offsets: Span, entity: str) -> Span:
        """Raise ValueError unless `entity` is at `offsets`, or occurs exactly once near them."""
        if span := self._match_entity(offsets, entity):
            return span
        for table in self._offset_tables:
            converted = bisect_left(table, offsets[0]), bisect_left(table, offsets[1])
            if span := self._match_entity(converted, entity):
                return span
        tolerance = BASE_TOLERANCE + bisect_left(self._irregular_indices, offsets[1])
        nearby_spans = [
            span
            for span in self.finder.find_occurrences(entity)
            if abs(span[0] - offsets[0]) <= tolerance
        ]
        if len(nearby_spans) != 1:
            raise ValueError(
                f"{list(offsets)} is not the span of {entity!r}, "
                f"which occurs {len(nearby_spans)} times near these offsets"
            )
        return nearby_spans[0]

    def _match_entity(self, span: Span, entity: str) -> Span | None:
        start, end = span
        if not 0 <= start < end <= len(self.text):
            return None
        if "".join(self.text[start:end].split()) != "".join(entity.split()):
            return None
        return next(iter(strip_span(self.text, start, end)), None)

    @cached_property
    def _offset_tables(self) -> list[list[int]]:
        """The offset of each character under each counting convention."""
        utf16_widths = [1 + (character > "\uffff") for character in self.text]
        tables = [compute_utf16_offsets(self.text)]
        for base_widths, (pattern, width) in product(
            ([1] * len(self.text), utf16_widths), WHITESPACE_CONVENTIONS
        ):
            widths = base_widths.copy()
            for match in pattern.finditer(self.text):
                widths[match.start()] = width
            tables.append(list(accumulate(widths, initial=0)))
        return tables

    @cached_property
    def _irregular_indices(self) -> list[int]:
        return [match.start() for match in IRREGULAR_CHARACTER.finditer(self.text)]
