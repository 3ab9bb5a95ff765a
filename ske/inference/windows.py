"""Split texts into token windows, and map the triples decoded in a window back to its text."""

from collections.abc import Iterator
from typing import NamedTuple

from ske.data.records import Sentence, Triple
from ske.data.schema import Schema
from ske.decoding.base import DecodedTriple
from ske.text.emoji import trim_span
from ske.text.segmentation import compute_window_spans, find_sentence_spans
from ske.text.tokenizer import Tokenizer, Tokens


class TokenWindow(NamedTuple):
    text: str
    tokens: Tokens  # with character offsets into the whole text
    is_split_before: bool
    is_split_after: bool
    is_whole_text: bool = False
    input_index: int = 0  # in `Ensemble.inputs`

    def build_triple(self, decoded: DecodedTriple, schema: Schema) -> Triple | None:
        """Return None if an entity touches a split, where it may be truncated.

        Windows overlap, so an adjacent window contains the whole entity.
        """
        if self.is_split_before and min(decoded.subject[0], decoded.object[0]) == 0:
            return None
        if self.is_split_after and max(decoded.subject[1], decoded.object[1]) == len(
            self.tokens.ids
        ):
            return None
        subject = trim_span(self.text, self.tokens.to_character_span(decoded.subject))
        object_ = trim_span(self.text, self.tokens.to_character_span(decoded.object))
        if subject is None or object_ is None:
            return None
        relation = schema[decoded.relation]
        return Triple(
            self.text[subject[0] : subject[1]],
            relation.predicate,
            self.text[object_[0] : object_[1]],
            relation.subject_type,
            relation.object_type,
            subject,
            object_,
            round(decoded.probability, 4),
            round(decoded.log_likelihood, 4) + 0.0,  # adding 0.0 normalizes -0.0
        )


def split_into_windows(
    sentence: Sentence, tokenizer: Tokenizer, *, window: int, by_sentence: bool
) -> Iterator[TokenWindow]:
    text, tokens = sentence.text, tokenizer(sentence)
    segments = [(0, len(tokens.ids))]
    if by_sentence:
        segments = [tokens.to_token_span(span) for span in find_sentence_spans(text)]
    for segment_start, segment_end in segments:
        for start, end in compute_window_spans(segment_end - segment_start, window):
            window_tokens = Tokens(
                *(column[segment_start + start : segment_start + end] for column in tokens)
            )
            yield TokenWindow(
                text,
                window_tokens,
                is_split_before=start > 0,
                is_split_after=segment_start + end < segment_end,
            )
