"""The clauses around two entities, in the normalized form that `unstated` rules search."""

import re
from bisect import bisect_right
from collections.abc import Iterable

import regex

from ske.data.records import Span, spans_overlap

FIRST_ENTITY, SECOND_ENTITY, OTHER_NAME = "①", "②", "○"
CLAUSE_SEPARATOR = "，"
SCOPE_LENGTH = 80  # characters on each side of an entity

TITLE = re.compile(r"《((?:[^《》\n]|《[^《》\n]{0,100}》){1,100})》")
FULL_STOP = regex.compile(r"[。｡!！\n\r]|(?<!\b[A-Za-z]{1,2}|\d)[.．](?![A-Za-z\d])")
# Numbered bullets separate clauses, so the placeholders cannot occur in a masked text.
PUNCTUATION = str.maketrans(
    dict.fromkeys(",;；@•●■①②③④⑤⑥⑦⑧⑨", "，") | dict(zip("?():’", "？（）：'", strict=True))
)
SEPARATOR = re.compile("[，。？]")
TERMINATOR = re.compile("[。？]")
# Quotation marks, repeats of `OTHER_NAME`, and spaces other than those between Latin words.
FILLER = re.compile(r'[《》“”「」『』"]|(?<=○)○+|(?<![a-z\s])\s+|\s++(?![a-z])')


class MaskedText:
    """A text with `OTHER_NAME` over its titles and `entity_spans`, at unchanged offsets."""

    def __init__(self, text: str, entity_spans: Iterable[Span] = ()) -> None:
        characters = list(text)
        for start, end in (*entity_spans, *(match.span(1) for match in TITLE.finditer(text))):
            characters[start:end] = OTHER_NAME * (end - start)
        self.text = FULL_STOP.sub("。", "".join(characters)).translate(PUNCTUATION)
        self._clause_ends = [match.end() for match in SEPARATOR.finditer(self.text)]
        self._sentence_ends = [match.end() for match in TERMINATOR.finditer(self.text)]

    def format_scope(self, pair: tuple[Span, Span]) -> str:
        """Return the sentences of `pair` and the text after them, with entity placeholders."""
        (first_start, first_end), (second_start, second_end) = sorted(pair)
        prefix = self.text[max(first_start - SCOPE_LENGTH, 0) : first_start]
        gap = self.text[max(first_end, second_start - SCOPE_LENGTH) : second_start]
        if first_end < second_start - SCOPE_LENGTH:
            gap = CLAUSE_SEPARATOR + gap
        suffix = self.text[second_end : second_end + SCOPE_LENGTH]
        scope = TERMINATOR.split(prefix)[-1] + FIRST_ENTITY + gap + SECOND_ENTITY + suffix
        return FILLER.sub("", scope.lower())

    def select_pairs(
        self, subject_spans: list[Span], object_spans: list[Span]
    ) -> list[tuple[Span, Span]]:
        """Return the pairs of mentions that could state a fact.

        In a sentence, a pair within one clause takes precedence over pairs across clauses. Pairs
        across sentences are returned only if no sentence contains both entities.
        """
        mentions = [(span, 0) for span in subject_spans] + [(span, 1) for span in object_spans]
        last_span_by_role: dict[int, Span] = {}
        pairs = []
        for span, role in sorted(mentions):
            other_span = last_span_by_role.get(1 - role)
            if other_span and not spans_overlap(other_span, span):
                pairs.append((other_span, span))
            last_span_by_role[role] = span
        clause_pairs = [pair for pair in pairs if _is_in_one_segment(pair, self._clause_ends)]
        covered_indices = {bisect_right(self._sentence_ends, pair[0][0]) for pair in clause_pairs}
        sentence_pairs = [
            pair
            for pair in pairs
            if _is_in_one_segment(pair, self._sentence_ends)
            and bisect_right(self._sentence_ends, pair[0][0]) not in covered_indices
        ]
        return clause_pairs + sentence_pairs or pairs


def _is_in_one_segment(pair: tuple[Span, Span], segment_ends: list[int]) -> bool:
    return bisect_right(segment_ends, pair[0][0]) == bisect_right(segment_ends, pair[1][0])


def split_clause(scope: str) -> tuple[str, str]:
    """Return the parts of the second entity's clause up to the first entity, and after it.

    Each part ends with its entity. The first is empty if that entity is in an earlier clause.
    """
    clause = SEPARATOR.split(scope[: scope.index(SECOND_ENTITY) + 1])[-1]
    index = clause.find(FIRST_ENTITY) + 1
    return clause[:index], clause[index:]
