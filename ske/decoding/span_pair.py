"""Decode the outputs of a span-pair network into candidates, for every backend."""

import math
from collections.abc import Iterator
from itertools import batched
from typing import Any

import numpy as np

from ske.data.records import Span
from ske.decoding.base import LOGIT_FLOOR, DecodedTriple, InferenceNetwork
from ske.text.batching import FloatArray, IntArray

MAX_DECODED_PAIRS = 4096  # per call of `emit`; bounds memory for any number of spans


def decode_span_pairs(
    network: InferenceNetwork, states: Any, lengths: IntArray, threshold: float
) -> Iterator[DecodedTriple]:
    """Yield candidates with the subject's probability, and log p(object) + log p(relation)."""
    context, logits = network.propose(states, lengths)
    for chunk in batched(_pair_spans(logits, lengths, threshold), MAX_DECODED_PAIRS, strict=False):
        proposals = np.array([(pair.row, *pair.subject, *pair.object) for pair in chunk])
        relation_logits = network.emit(context, lengths, proposals)
        for index, relation in np.argwhere(relation_logits > LOGIT_FLOOR).tolist():
            pair, logit = chunk[index], float(relation_logits[index, relation])
            log_likelihood = pair.log_likelihood - math.log1p(math.exp(-logit))
            yield pair._replace(relation=relation, log_likelihood=log_likelihood)


def _pair_spans(logits: FloatArray, lengths: IntArray, threshold: float) -> Iterator[DecodedTriple]:
    """Yield each subject with each object of its row, as a candidate without a relation yet."""
    for row, length in enumerate(lengths.tolist()):
        subjects = _find_spans(logits[row, :length, :length, 0])
        objects = _find_spans(logits[row, :length, :length, 1]) if subjects else []
        for subject, probability in subjects:
            if probability >= threshold:
                for object_, object_probability in objects:
                    log_likelihood = math.log(object_probability)
                    yield DecodedTriple(row, -1, subject, object_, probability, log_likelihood)


def _find_spans(logits: FloatArray) -> list[tuple[Span, float]]:
    """Return the spans above the floor, likeliest first, and no more than there are tokens."""
    firsts, lasts = np.nonzero(logits > LOGIT_FLOOR)
    probabilities = 1 / (1 + np.exp(-logits[firsts, lasts]))
    order = np.argsort(-probabilities, kind="stable")[: len(logits)]
    return [((int(firsts[i]), int(lasts[i]) + 1), float(probabilities[i])) for i in order]
