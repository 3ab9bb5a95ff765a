"""Batched CRF decoding in numpy, over pytorch-crf's parameters. All inference uses it."""

from typing import NamedTuple

import numpy as np

from ske.text.batching import FloatArray, IntArray


class Transitions(NamedTuple):
    start: FloatArray  # (tags,)
    between: FloatArray  # (from, to)
    end: FloatArray  # (tags,)


def decode_viterbi(
    emissions: FloatArray, lengths: IntArray, crf: Transitions
) -> tuple[IntArray, FloatArray]:
    """Return each sequence's best path, padded with tag 0, and that path's log-probability.

    log p(path) = score(path) - log Σ exp score(any path)    (Lafferty et al., 2001)
    """
    # The batch axis is last, so that each step is a few long vector operations.
    scores = np.ascontiguousarray(emissions.transpose(1, 2, 0), np.float64)  # (tokens, tags, rows)
    scores -= scores.max(axis=1, keepdims=True)
    scores[0] += crf.start[:, None]
    token_count, _, row_count = scores.shape
    between = crf.between.astype(np.float64)

    best_scores = scores.copy()
    forward = np.exp(scores)  # rescaled at each step, so no logarithm is needed in the loop
    scales = np.ones((token_count, row_count))
    transition_weights = np.exp(between.T)
    for step in range(1, token_count):
        best_scores[step] += (best_scores[step - 1][:, None] + between[:, :, None]).max(axis=0)
        scales[step] = forward[step - 1].sum(axis=0)
        forward[step] *= transition_weights @ (forward[step - 1] / scales[step])

    rows, last_indices = np.arange(row_count), lengths - 1
    mask = np.arange(token_count)[:, None] <= last_indices  # (tokens, rows)
    final_scores = best_scores[last_indices, :, rows] + crf.end  # (rows, tags)
    log_partition = np.log(forward[last_indices, :, rows] @ np.exp(crf.end)) + (
        np.log(scales) * mask
    ).sum(0)

    paths = np.empty((token_count, row_count), dtype=np.int64)
    tags = paths[-1] = last_tags = final_scores.argmax(axis=1)
    for step in range(token_count - 2, -1, -1):
        previous_tags = (best_scores[step] + between[:, tags]).argmax(axis=0)
        tags = paths[step] = np.where(step < last_indices, previous_tags, last_tags)
    return (paths * mask).T, np.minimum(final_scores.max(axis=1) - log_partition, 0).astype(
        np.float32
    )
