"""Training labels: triples as token spans within a window."""

from typing import NamedTuple

import numpy as np

from ske.data.records import Span
from ske.text.batching import FloatArray

SpanPair = tuple[Span, Span]


class Label(NamedTuple):
    relation: int
    placements: list[SpanPair]
    """The candidate pairs of subject and object spans, in order of increasing distance."""


def choose_placement(label: Label, placement: str, logits: FloatArray) -> SpanPair:
    """Select the "first" pair of spans, or the "likeliest" under `logits` (tokens, relations)."""
    if len(label.placements) == 1:
        return label.placements[0]
    if placement == "first":
        return min(label.placements)
    log_probabilities = -np.logaddexp(0, -logits[:, label.relation])
    return max(
        label.placements,
        key=lambda pair: sum(log_probabilities[start:end].mean() for start, end in pair),
    )
