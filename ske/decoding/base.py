"""The types and limits that all decoders share."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Protocol

import numpy as np

from ske.config import PROBABILITY_FLOOR
from ske.data.records import Span
from ske.text.batching import FloatArray, IntArray

MAX_DECODED_TOKENS = 16_384  # per call of `emit`; bounds memory for any number of proposals
LOGIT_FLOOR = float(np.log(PROBABILITY_FLOOR / (1 - PROBABILITY_FLOOR)))


class InferenceNetwork(Protocol):
    """A trained network in any backend. `states` and `context` use that backend's array type."""

    crf: dict[str, FloatArray]  # pytorch-crf's parameters; empty for a network without a CRF

    def propose(self, states: Any, lengths: IntArray) -> tuple[Any, FloatArray]:
        """Return the context for `emit`, and the first stage's logits (batch, tokens, ...)."""

    def emit(self, context: Any, lengths: IntArray, proposals: IntArray) -> FloatArray:
        """Return the second stage's scores, with a row for each proposal."""


class DecodedTriple(NamedTuple):
    """A candidate in one `row` of a batch, with token spans and an index into the schema."""

    row: int
    relation: int
    subject: Span
    object: Span
    probability: float
    log_likelihood: float


Decoder = Callable[[InferenceNetwork, Any, IntArray, float], Iterator[DecodedTriple]]
"""Maps (network, encoder states, lengths, minimum probability) to candidates."""
