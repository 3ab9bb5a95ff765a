"""Tokenization for vocabularies that mark a preceding space in a piece, as ▁ or Ġ."""

import copy
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import regex
import tokenizers
from tokenizers import pre_tokenizers

SPACE_MARKERS = ("▁", "Ġ")  # of SentencePiece and of byte-level BPE
CHARACTER = regex.compile(r"\S")
# Punctuation is separate, as an entity can end inside ")," or '."'. A contraction stays whole.
WORD = regex.compile(r"[\p{L}\p{N}\p{M}]+|(?<=\p{L})'(?:s|t|d|m|re|ve|ll)\b|\S")
CACHE_SIZE = 50_000

Token = tuple[int, int, int]  # id, start, end


class MarkedPieceTokenizer:
    """Encodes each character or word separately, with a marker only where the text has a space."""

    def __init__(self, backend: tokenizers.Tokenizer) -> None:
        self.backend = backend
        # SentencePiece marks the start of every input. This copy shares the vocabulary.
        self.unmarked_backend = tokenizers.Tokenizer(backend.model)
        self.unmarked_backend.normalizer = backend.normalizer
        self.unmarked_backend.pre_tokenizer = copy.deepcopy(backend.pre_tokenizer)
        _disable_prefix_marker(self.unmarked_backend.pre_tokenizer)
        self._get_tokens = lru_cache(CACHE_SIZE)(self._encode_segment)

    def __call__(self, text: str, *, by_character: bool) -> Iterator[Token]:
        previous_end = None
        for match in (CHARACTER if by_character else WORD).finditer(text):
            offset = match.start()
            is_first = previous_end is None
            follows_space = not is_first and previous_end != offset
            for token_id, start, end in self._get_tokens(match[0], is_first, follows_space):
                yield token_id, offset + start, offset + end
            previous_end = match.end()

    def _encode_segment(self, segment: str, is_first: bool, follows_space: bool) -> list[Token]:
        """Return offsets relative to `segment`, in which the preceding space has index -1."""
        backend = self.backend if is_first or follows_space else self.unmarked_backend
        prefix = " " * follows_space
        encoding = backend.encode(prefix + segment, add_special_tokens=False)
        tokens: list[Token] = []
        for token_id, piece, (start, end) in zip(
            encoding.ids, encoding.tokens, encoding.offsets, strict=True
        ):
            if follows_space and not tokens and piece in SPACE_MARKERS:
                tokens.append((token_id, -1, 0))
            else:
                start = min(max(start - len(prefix), 0), len(segment) - 1)
                tokens.append((token_id, start, max(end - len(prefix), start + 1)))
        return tokens


def _disable_prefix_marker(pre_tokenizer: Any) -> None:
    if isinstance(pre_tokenizer, pre_tokenizers.Metaspace):
        pre_tokenizer.prepend_scheme = "never"
    elif isinstance(pre_tokenizer, pre_tokenizers.ByteLevel):
        pre_tokenizer.add_prefix_space = False
    elif isinstance(pre_tokenizer, pre_tokenizers.Sequence):
        for step in pre_tokenizer:  # type: ignore[attr-defined]  # it has only __getitem__
            _disable_prefix_marker(step)
