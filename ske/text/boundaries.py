"""Sentence and word boundaries, for matching known triples against a text without a model."""

import re
from bisect import bisect_left
from functools import cached_property, lru_cache

import regex

from ske.data.records import Span, Triple
from ske.data.schema import Relation
from ske.text.alignment import find_nearest_pairs
from ske.text.segmentation import find_word_spans

# Stricter than `find_sentence_spans`, which merges short sentences. Branch 1 skips titles.
TERMINATOR = regex.compile(
    r"《[^《》\n]{0,100}》"
    r"|([。｡！？!?\n\r\v\f\x85\u2028\u2029]|[.．](?=[\s\p{Han}《“\"])|(?<=[\p{Han}》])[.．])"
)
TITLE = re.compile(r"《\s*([^《》]{1,100}?)\s*》")
# Matches with zero width inside an alphabetic word, a number, or a compound such as 约翰·史密斯.
WORD_INTERIOR = regex.compile(
    r"""(?(DEFINE)(?<alphanumeric>[\w--\p{Han}])(?<joiner>[-'’.&])(?<dot>[·•・]))
    (?: (?<=(?&alphanumeric)) (?=(?&joiner)?(?&alphanumeric))
      | (?<=(?&alphanumeric)(?&joiner)) (?=(?&alphanumeric))
      | (?<=\w) (?=(?&dot)\w)
      | (?<=\w(?&dot)) (?=\w) )""",
    regex.VERBOSE | regex.V1,
)
# jieba segments each run of these characters separately. It gets at most 10 on each side.
RUN_BEFORE = regex.compile(r"(?r)[\w+#&.%-]{0,10}")
RUN_AFTER = regex.compile(r"[\w+#&.%-]{0,10}")
BIRTH_DATE_END = re.compile(r"(?<=\d[年月日])(?=生|出生)")  # jieba takes 月生 for a word
MAX_ENTITY_DISTANCE = 100  # characters between the entities of a triple


@lru_cache(maxsize=256)
def _find_word_starts(text: str) -> set[int]:
    return {start for start, _ in find_word_spans(text)}


class TextBoundaries:
    """`entity_spans` are known entities. Like 《titles》, they override word segmentation."""

    def __init__(self, text: str, entity_spans: set[Span]) -> None:
        self.text = text
        self.entity_spans = entity_spans | {match.span(1) for match in TITLE.finditer(text)}
        self._interior_indices = {
            index for start, end in self.entity_spans for index in range(start + 1, end)
        }

    @cached_property
    def _terminator_indices(self) -> list[int]:
        return [match.start() for match in TERMINATOR.finditer(self.text) if match[1]]

    def is_whole_mention(self, span: Span) -> bool:
        """Return False if `span` starts or ends inside a word, a title or a known entity."""
        if not self._interior_indices.isdisjoint(span):
            return False
        if any(WORD_INTERIOR.match(self.text, index) for index in span):
            return False
        return span in self.entity_spans or all(map(self._is_word_edge, span))

    def _is_word_edge(self, index: int) -> bool:
        before = RUN_BEFORE.match(self.text, 0, index)[0]  # type: ignore[index]
        after = RUN_AFTER.match(self.text, index)[0]  # type: ignore[index]
        if not before or not after or BIRTH_DATE_END.match(self.text, index):
            return True
        return len(before) in _find_word_starts(before + after)

    def locate_triples(
        self, relation: Relation, subject_spans: list[Span], object_spans: list[Span]
    ) -> list[Triple]:
        """Return a triple for each two nearby whole mentions in one sentence, nearest first."""
        object_spans = list(filter(self.is_whole_mention, object_spans))
        gap_by_pair = {}
        for subject_span in filter(self.is_whole_mention, subject_spans):
            for pair in find_nearest_pairs([subject_span], object_spans, count=4):
                gap = max(pair)[0] - min(pair)[1]
                if 0 <= gap <= MAX_ENTITY_DISTANCE and self._is_one_sentence(pair):
                    gap_by_pair[pair] = gap
        types, triples = (relation.subject_type, relation.object_type), []
        for pair in sorted(gap_by_pair, key=gap_by_pair.__getitem__):
            subject, object_ = (self.text[start:end] for start, end in pair)
            triples.append(Triple(subject, relation.predicate, object_, *types, *pair))
        return triples

    def _is_one_sentence(self, pair: tuple[Span, Span]) -> bool:
        indices = self._terminator_indices
        return bisect_left(indices, min(pair)[1]) == bisect_left(indices, max(pair)[0])
