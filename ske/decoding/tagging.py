"""Decode the outputs of a binary tagging network into candidates, for every backend."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from ske.data.records import Span
from ske.decoding.base import LOGIT_FLOOR, MAX_DECODED_TOKENS, DecodedTriple, InferenceNetwork
from ske.text.batching import FloatArray, IntArray


def decode_taggings(
    network: InferenceNetwork, states: Any, lengths: IntArray, threshold: float
) -> Iterator[DecodedTriple]:
    """Yield candidates with the subject's probability and the object's log-probability."""
    context, logits = network.propose(states, lengths)
    subjects = []
    for row, length in enumerate(lengths.tolist()):
        for _, span, probability in match_spans(logits[row, :length]):
            if probability >= threshold:
                subjects.append((row, span, probability))
    chunk_size = max(MAX_DECODED_TOKENS // logits.shape[1], 1)
    for chunk_start in range(0, len(subjects), chunk_size):
        chunk = subjects[chunk_start : chunk_start + chunk_size]
        proposals = np.array([(row, *span) for row, span, _ in chunk])
        emissions = network.emit(context, lengths, proposals)
        for (row, subject, probability), object_logits in zip(chunk, emissions, strict=True):
            for relation, object_, likelihood in match_spans(object_logits[: lengths[row]]):
                yield DecodedTriple(
                    row, relation, subject, object_, probability, math.log(likelihood)
                )


def match_spans(logits: FloatArray) -> Iterator[tuple[int, Span, float]]:
    """Yield (tagger, span, probability) from start and end logits (tokens, 2 × taggers).

    A start is paired with the nearest end of probability above 0.5, as in the paper, or else with
    the most probable end. A span's probability is the minimum of those of its start and its end.
    """
    for start, tagger in np.argwhere(logits[:, 0::2] > LOGIT_FLOOR).tolist():
        end_logits = logits[start:, 2 * tagger + 1]
        end_offset = int(np.minimum(end_logits, 1e-6).argmax())
        min_logit = min(float(logits[start, 2 * tagger]), float(end_logits[end_offset]))
        if min_logit > LOGIT_FLOOR:
            yield tagger, (start, start + end_offset + 1), 1 / (1 + math.exp(-min_logit))
