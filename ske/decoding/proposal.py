"""Decode the outputs of a relation-proposal network into candidates, for every backend.

A tag is a pair: outside, begin or inside for the subject, and the same for the object. Five tags
suffice for disjoint entities; nine also represent nested and identical ones.

A constrained CRF splits "outside" into before and after the entity. Its 16 states allow only paths
with one subject and one object, so no probability is lost to other paths as a text gets longer.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ske.data.records import Span
from ske.decoding.base import LOGIT_FLOOR, MAX_DECODED_TOKENS, DecodedTriple, InferenceNetwork
from ske.decoding.viterbi import Transitions, decode_viterbi
from ske.text.batching import FloatArray, IntArray

OUTSIDE, BEGIN, INSIDE, AFTER = range(4)  # for a constrained CRF, OUTSIDE is before the entity
TAG_COUNT = 9
_ROLE_TAGS = np.array([OUTSIDE, BEGIN, INSIDE, OUTSIDE])
TAG_BY_STATE = (3 * _ROLE_TAGS[:, None] + _ROLE_TAGS).ravel()


def encode_state_path(length: int, subject: Span, object_: Span) -> IntArray:
    """Return the states of a constrained CRF. `TAG_BY_STATE` maps them to tags."""
    path = np.zeros(length, dtype=np.int64)
    for (start, end), weight in ((subject, 4), (object_, 1)):
        path[start] += BEGIN * weight
        path[start + 1 : end] += INSIDE * weight
        path[end:] += AFTER * weight
    return path


def decode_tag_paths(paths: IntArray) -> list[tuple[Span, Span] | None]:
    """Return each path's subject and object spans, or None unless it has exactly one of each."""
    roles = np.stack(np.divmod(paths, 3), axis=1)  # (paths, 2, tokens)
    starts = (roles == BEGIN).argmax(axis=2)
    ends = starts + (roles != OUTSIDE).sum(axis=2)
    positions = np.arange(paths.shape[1])
    is_in_span = (positions >= starts[..., None]) & (positions < ends[..., None])
    has_one_begin = (roles == BEGIN).sum(axis=2) == 1
    is_contiguous = ((roles != OUTSIDE) == is_in_span).all(axis=2)
    validity = (has_one_begin & is_contiguous).all(axis=1)
    pairs: list[tuple[Span, Span] | None] = []
    for start, end, is_valid in zip(starts.tolist(), ends.tolist(), validity.tolist(), strict=True):
        pairs.append(((start[0], end[0]), (start[1], end[1])) if is_valid else None)
    return pairs


def decode_proposals(
    network: InferenceNetwork, states: Any, lengths: IntArray, threshold: float
) -> Iterator[DecodedTriple]:
    """Decode the proposals whose probability reaches `threshold`.

    All tokens of an entity propose the same triple, so each round decodes only the most probable
    token of each run of adjacent proposals. Tokens of the run outside the decoded entity stay
    pending. Runs are delimited at the probability floor, so raising `threshold` only filters.
    """
    context, logits = network.propose(states, lengths)
    # (batch, relations, tokens)
    pending = np.ascontiguousarray(logits.transpose(0, 2, 1)) > LOGIT_FLOOR
    pending &= (np.arange(logits.shape[1]) < lengths[:, None])[:, None]
    transitions = Transitions(
        network.crf["start_transitions"], network.crf["transitions"], network.crf["end_transitions"]
    )
    chunk_size = max(MAX_DECODED_TOKENS // logits.shape[1], 1)
    while True:
        proposals, runs, probabilities = _find_run_peaks(pending, logits, threshold)
        if not len(proposals):
            return
        for chunk_start in range(0, len(proposals), chunk_size):
            chunk = slice(chunk_start, chunk_start + chunk_size)
            emissions = network.emit(context, lengths, proposals[chunk])
            paths, scores = decode_viterbi(emissions, lengths[proposals[chunk, 0]], transitions)
            if emissions.shape[2] == len(TAG_BY_STATE):
                paths = TAG_BY_STATE[paths]
            for (row, token, relation), run, probability, pair, score in zip(
                proposals[chunk].tolist(),
                runs[chunk].tolist(),
                probabilities[chunk].tolist(),
                decode_tag_paths(paths),
                scores.tolist(),
                strict=True,
            ):
                proposing_spans = [span for span in pair or () if span[0] <= token < span[1]]
                start, end = proposing_spans[0] if proposing_spans else run
                pending[row, relation, max(start, run[0]) : min(end, run[1])] = False
                if pair:
                    yield DecodedTriple(row, relation, *pair, probability, score)


def _find_run_peaks(
    pending: Any, logits: FloatArray, threshold: float
) -> tuple[IntArray, IntArray, FloatArray]:
    """Return each run's top proposal (row, token, relation), its span and its top probability."""
    flat_indices = np.flatnonzero(pending)
    rows, relations, tokens = np.unravel_index(flat_indices, pending.shape)
    probabilities = 1 / (1 + np.exp(-logits[rows, tokens, relations]))
    is_run_start = (np.diff(flat_indices, prepend=-2) > 1) | (tokens == 0)
    run_starts = np.flatnonzero(is_run_start)
    peaks = np.lexsort((-logits[rows, tokens, relations], is_run_start.cumsum()))[run_starts]
    spans = np.stack(
        [tokens[run_starts], tokens[run_starts] + np.diff(run_starts, append=len(flat_indices))],
        axis=1,
    )
    is_selected = probabilities[peaks] >= threshold
    peaks = peaks[is_selected]
    return (
        np.stack([rows, tokens, relations], axis=1)[peaks],
        spans[is_selected],
        probabilities[peaks],
    )
