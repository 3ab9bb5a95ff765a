"""Tokenization, and the mapping between character spans and token spans."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from functools import cache
from itertools import accumulate, pairwise
from pathlib import Path
from typing import NamedTuple

import msgspec
import tokenizers

from ske.data.records import Sentence, Span
from ske.errors import SkeError
from ske.text.emoji import EMOJI, list_non_emoji_indices, remove_emoji
from ske.text.hashed_vocabulary import HASHED_UNKNOWN_TOKEN, hash_word
from ske.text.marked_pieces import MarkedPieceTokenizer
from ske.text.segmentation import find_word_spans

# A stored model keeps its version. Version 1 has no TOKENIZATION_FILE, and encodes SentencePiece
# and BPE vocabularies as if they were WordPiece.
TOKENIZATION_VERSION = 2
TOKENIZATION_FILE = "tokenization.json"  # beside tokenizer.json

HAN = re.compile("[\u3400-\u9fff\uf900-\ufaff\U00020000-\U000323af]")
WORD = re.compile(r"[^\W_]+|\S")
# Maps punctuation that Chinese vocabularies lack to ASCII equivalents.
PUNCTUATION_FALLBACKS = str.maketrans("“”‘’—―–…", "\"\"''---.")


class Tokens(NamedTuple):
    ids: list[int]
    starts: list[int]
    ends: list[int]

    def to_character_span(self, span: Span) -> Span:
        """Convert a token span to the character span that it covers."""
        return self.starts[span[0]], self.ends[span[1] - 1]

    def to_token_span(self, span: Span) -> Span:
        """Convert a character span to the smallest token span that covers it."""
        return bisect_right(self.ends, span[0]), bisect_left(self.starts, span[1])


class _Tokenization(msgspec.Struct):
    format: int


def write_tokenization_version(directory: Path, version: int = TOKENIZATION_VERSION) -> Path:
    path = directory / TOKENIZATION_FILE
    path.write_bytes(msgspec.json.encode(_Tokenization(version)))
    return path


def read_tokenization_version(directory: Path) -> int:
    path = directory / TOKENIZATION_FILE
    if not path.exists():
        return 1
    try:
        version = msgspec.json.decode(path.read_bytes(), type=_Tokenization).format
    except msgspec.DecodeError as error:
        raise SkeError(f"{path} is damaged: {error}") from error
    if version > TOKENIZATION_VERSION:
        raise SkeError(f"{path} has format {version}, from a later ske; upgrade ske to open it")
    return version


def copy_tokenization_version(source: Path, directory: Path) -> Path:
    return write_tokenization_version(directory, read_tokenization_version(source))


def split_words(sentence: Sentence) -> list[Span]:
    """Return word spans: from `sentence.words` if they match the text, else by segmentation."""
    text, words = sentence.text, sentence.words or ()
    if words and "".join(words) == text:
        spans = list(pairwise(accumulate(map(len, words), initial=0)))
    elif HAN.search(text):
        spans = find_word_spans(text)
    else:
        spans = [match.span() for match in WORD.finditer(text)]
    return [(start, end) for start, end in spans if text[start:end].strip()]


class Tokenizer:
    """Tokenizes a text and records the character span of each token.

    A Chinese entity can end at any character (星河2 before 2019年), so a text that contains Chinese
    is tokenized by character. Other text gets subword tokens. Each character or word is encoded
    separately, so a literal `[SEP]` in the text never becomes a special token. Emoji get no
    token.
    """

    def __init__(self, path: Path) -> None:
        self.version = read_tokenization_version(path.parent)
        self.backend = tokenizers.Tokenizer.from_file(str(path))
        self.backend.no_padding()
        self.backend.no_truncation()
        self.cls_token_id, self.sep_token_id = self.backend.encode("").ids
        unknown_token = getattr(self.backend.model, "unk_token", "") or ""
        self.unk_token_id = self.backend.token_to_id(unknown_token)
        self.is_hashed = unknown_token == HASHED_UNKNOWN_TOKEN
        self.by_word = isinstance(self.backend.model, tokenizers.models.WordLevel)
        self.is_uncased = self._encode_text("A").ids == [self.unk_token_id]
        self._get_character_ids = cache(self._encode_character)
        has_markers = isinstance(
            self.backend.model, tokenizers.models.Unigram | tokenizers.models.BPE
        )
        self._marked_pieces = (
            MarkedPieceTokenizer(self.backend) if has_markers and self.version > 1 else None
        )

    def __call__(self, text_or_sentence: str | Sentence) -> Tokens:
        sentence = (
            Sentence(text_or_sentence) if isinstance(text_or_sentence, str) else text_or_sentence
        )
        if not EMOJI.search(sentence.text):
            return self._tokenize_sentence(sentence)
        words = sentence.words and tuple(map(remove_emoji, sentence.words))
        tokens = self._tokenize_sentence(Sentence(remove_emoji(sentence.text), words=words))
        indices = list_non_emoji_indices(sentence.text)
        starts = [indices[start] for start in tokens.starts]
        return Tokens(tokens.ids, starts, [indices[end - 1] + 1 for end in tokens.ends])

    def _tokenize_sentence(self, sentence: Sentence) -> Tokens:
        text = sentence.text
        if self.by_word:
            tokens = Tokens([], [], [])
            for start, end in split_words(sentence):
                self._append_tokens(tokens, self._encode_text(text[start:end]).ids, (start, end))
            return tokens
        if self._marked_pieces:
            tokens = Tokens([], [], [])
            for token_id, start, end in self._marked_pieces(
                text, by_character=bool(HAN.search(text))
            ):
                self._append_tokens(tokens, [token_id], (start, end))
            return tokens
        return (
            self._tokenize_by_character(text)
            if HAN.search(text)
            else self._tokenize_by_subword(text)
        )

    def _encode_text(self, text: str) -> tokenizers.Encoding:
        return self.backend.encode(
            hash_word(text) if self.is_hashed else text, add_special_tokens=False
        )

    def _encode_character(self, character: str, is_continuation: bool) -> list[int]:
        base_character = unicodedata.normalize("NFKD", character.translate(PUNCTUATION_FALLBACKS))[
            0
        ]
        for variant in (character, base_character, base_character.lower()):
            ids: list[int] = self._encode_text(variant).ids
            if ids != [self.unk_token_id]:
                subword_id = self.backend.token_to_id(f"##{variant}") if is_continuation else None
                return ids if subword_id is None else [subword_id]
        return ids

    def _tokenize_by_character(self, text: str) -> Tokens:
        tokens = Tokens([], [], [])
        follows_latin = follows_space = False
        for index, character in enumerate(text):
            if character.isspace():
                follows_space = bool(tokens.ids)
                continue
            is_latin = character.isascii() and character.isalnum()
            # Whitespace is encoded as a comma, except between Latin words.
            if follows_space and not (follows_latin and is_latin):
                self._append_tokens(tokens, self._get_character_ids(",", False), (index - 1, index))
            ids = self._get_character_ids(
                character, follows_latin and is_latin and not follows_space
            )
            self._append_tokens(tokens, ids, (index, index + 1))
            follows_latin, follows_space = is_latin, False
        return tokens

    def _tokenize_by_subword(self, text: str) -> Tokens:
        tokens = Tokens([], [], [])
        for match in WORD.finditer(text):
            word = match[0].translate(PUNCTUATION_FALLBACKS)
            if self.is_uncased and len(word.lower()) == len(word):
                word = word.lower()
            encoding = self._encode_text(word)
            for token_id, (start, end) in zip(encoding.ids, encoding.offsets, strict=True):
                self._append_tokens(
                    tokens, [token_id], (match.start() + start, match.start() + end)
                )
        return tokens

    @staticmethod
    def _append_tokens(tokens: Tokens, ids: list[int], span: Span) -> None:
        for token_id in ids:
            tokens.ids.append(token_id)
            tokens.starts.append(span[0])
            tokens.ends.append(span[1])
