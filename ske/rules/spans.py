"""Rule kinds that move an entity's boundaries, or split it into several entities."""

import re
from pathlib import Path
from typing import Annotated, Self

from msgspec import Meta
from msgspec.structs import replace

from ske.data.records import Span, spans_overlap, strip_span
from ske.rules.base import RuleValidationError, SpanRule
from ske.rules.patterns import has_match, measure_prefix, measure_suffix
from ske.storage.sources import read_text
from ske.text.emoji import trim_span
from ske.text.segmentation import find_word_spans

# In characters, on each side of an entity.
MAX_EXTENSION_LENGTH = 100
MAX_MARK_DISTANCE = 100
SEGMENTATION_CONTEXT_LENGTH = 20

FREQUENCY_AND_TAG = re.compile(r"\s+\d+(\s+[a-z]+)?$|(?<=[^\x00-\x7f])\s+[a-z]+$")


class Trim(SpanRule, frozen=True, kw_only=True, tag="trim"):
    """Removes a match of `pattern` from each end of the entity."""

    pattern: str

    def transform_span(self, text: str, span: Span) -> list[Span]:
        start, end = span
        start += measure_prefix(self.pattern, text[start:end])
        end -= measure_suffix(self.pattern, text[start:end])
        return strip_span(text, start, end)


class Extend(SpanRule, frozen=True, kw_only=True, tag="extend"):
    """Extends the entity by adjacent matches of `before` and `after`."""

    before: str | None = None
    after: str | None = None
    pattern: str | None = None  # extend only entities that match it

    def validate_and_load(self, rules_directory: Path) -> Self:
        if self.before is None and self.after is None:
            raise RuleValidationError("kind", 'kind "extend" needs `before` or `after`')
        return super().validate_and_load(rules_directory)

    def transform_span(self, text: str, span: Span) -> list[Span]:
        start, end = span
        if self.pattern is None or has_match(self.pattern, text[start:end]):
            if self.before:
                preceding_text = text[max(start - MAX_EXTENSION_LENGTH, 0) : start]
                start -= measure_suffix(self.before, preceding_text)
            if self.after:
                end += measure_prefix(self.after, text[end : end + MAX_EXTENSION_LENGTH])
        return [span] if (start, end) == span else strip_span(text, start, end)


class Split(SpanRule, frozen=True, kw_only=True, tag="split"):
    """Splits the entity at each character of `marks`, except inside 《》."""

    marks: Annotated[str, Meta(min_length=1)] = "、"

    def transform_span(self, text: str, span: Span) -> list[Span]:
        start, end = span
        is_title = text[start - 1 : start] + text[end : end + 1] == "《》"
        if is_title or not any(mark in text[start:end] for mark in self.marks):
            return [span]
        item_pattern = re.compile(f"(?:《[^《》]*》|[^{re.escape(self.marks)}])+")
        item_spans = []
        for match in item_pattern.finditer(text, start, end):
            item_spans += strip_span(text, *match.span())
        return item_spans


class Enclose(SpanRule, frozen=True, kw_only=True, tag="enclose"):
    """The paper's normalization: extends the entity to the innermost pair of `marks` around it."""

    marks: Annotated[str, Meta(min_length=2, max_length=2)] = "《》"

    def transform_span(self, text: str, span: Span) -> list[Span]:
        opening_mark, closing_mark = self.marks[0], self.marks[1]
        start, end = span
        entity = text[start:end]
        if entity[:1] == opening_mark and entity[-1:] == closing_mark:
            return [span]
        mark_balance = entity.count(opening_mark) - entity.count(closing_mark)
        start += mark_balance == 1 and entity[0] == opening_mark
        end -= mark_balance == -1 and entity[-1] == closing_mark
        content_starts: list[int] = []  # a stack, with an item for each unclosed mark
        index = max(start - MAX_MARK_DISTANCE, 0) - 1
        while True:
            indices = [text.find(mark, index + 1, end + MAX_MARK_DISTANCE) for mark in self.marks]
            index = min((next_index for next_index in indices if next_index >= 0), default=-1)
            if index < 0:
                return [span]
            if text[index] == closing_mark and content_starts:
                content_start = content_starts.pop()
                if content_start <= start and end <= index:
                    content_span = trim_span(text, (content_start, index))
                    return [content_span] if content_span else []
            elif text[index] == opening_mark:
                content_starts.append(index + 1)


class Snap(SpanRule, frozen=True, kw_only=True, tag="snap"):
    """Extends the entity to jieba's word boundaries."""

    words: tuple[str, ...] = ()
    dictionary: str | None = None  # the name of a jieba user dictionary in the rules directory

    def validate_and_load(self, rules_directory: Path) -> Self:
        rule = super().validate_and_load(rules_directory)
        if self.dictionary is None:
            return rule
        path = rules_directory / self.dictionary
        if Path(self.dictionary).name != self.dictionary or not path.is_file():
            problem = f"dictionary must name a file in {rules_directory}, got {self.dictionary!r}"
            raise RuleValidationError("dictionary", problem)
        words = (FREQUENCY_AND_TAG.sub("", line.strip()) for line in read_text(path).splitlines())
        return replace(rule, words=(*self.words, *filter(None, words)))

    def list_file_names(self) -> list[str]:
        return [self.dictionary] if self.dictionary else []

    def transform_span(self, text: str, span: Span) -> list[Span]:
        offset = max(span[0] - SEGMENTATION_CONTEXT_LENGTH, 0)
        excerpt = text[offset : span[1] + SEGMENTATION_CONTEXT_LENGTH]
        overlapping_spans = []
        for start, end in find_word_spans(excerpt, self.words):
            if spans_overlap(word_span := (offset + start, offset + end), span):
                overlapping_spans.append(word_span)
        return [(overlapping_spans[0][0], overlapping_spans[-1][1])]
