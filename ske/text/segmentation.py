"""Segmentation of a text into sentences, encoder windows and words (with jieba)."""

import re
import warnings
from bisect import bisect_right
from functools import cache, lru_cache
from typing import Any

from ske.data.records import Span

# A terminator outside a 《title》 ends a sentence, together with any closing quotes after it.
SENTENCE_PATTERN = re.compile(r"(?:《[^《》\n]{0,100}》|[^。！？\n])+[。！？]*[”’」』）]*")
# In characters. A shorter exclamation or question may be a name, so it joins the next sentence.
MIN_SENTENCE_LENGTH = 30


def find_sentence_spans(text: str) -> list[Span]:
    spans: list[Span] = []
    merges_with_next = False
    for match in SENTENCE_PATTERN.finditer(text):
        start = match.start()
        if merges_with_next and spans[-1][1] == start:
            start = spans.pop()[0]
        spans.append((start, match.end()))
        merges_with_next = "。" not in match[0] and match.end() - start < MIN_SENTENCE_LENGTH
    return spans


def expand_to_sentences(sentence_spans: list[Span], pair: tuple[Span, Span]) -> Span:
    """Return the span of the consecutive sentences that contain both spans of `pair`."""

    def find_sentence(character_index: int) -> Span:
        index = bisect_right(sentence_spans, character_index, key=lambda span: span[0]) - 1
        return sentence_spans[max(index, 0)]

    start, end = min(pair)[0], max(pair[0][1], pair[1][1])
    return find_sentence(start)[0], find_sentence(end - 1)[1]


def compute_window_spans(length: int, size: int) -> list[Span]:
    """Cover `length` tokens with windows of `size`; any span up to `size // 2` fits in one."""
    if length <= size:
        return [(0, length)] if length else []
    starts = [*range(0, length - size, size // 2), length - size]
    return [(start, start + size) for start in starts]


@cache
def _load_segmenter(extra_words: tuple[str, ...]) -> Any:
    with warnings.catch_warnings(action="ignore"):  # jieba's source has invalid escape sequences
        import jieba

    segmenter = jieba.Tokenizer()
    # By default, jieba loads a cache from the temporary directory, which is world-writable.
    segmenter.FREQ, segmenter.total = segmenter.gen_pfdict(segmenter.get_dict_file())
    segmenter.initialized = True
    for word in extra_words:
        segmenter.add_word(word)
    return segmenter


@cache
def _load_tagger() -> Any:
    segmenter = _load_segmenter(())
    with warnings.catch_warnings(action="ignore"):
        from jieba.posseg import POSTokenizer

    return POSTokenizer(segmenter)


def find_word_spans(text: str, extra_words: tuple[str, ...] = ()) -> list[Span]:
    return [(start, end) for _, start, end in _load_segmenter(extra_words).tokenize(text)]


@lru_cache(maxsize=2**16)
def tag_parts_of_speech(text: str) -> tuple[str, ...]:
    return tuple(word.flag for word in _load_tagger().cut(text))
