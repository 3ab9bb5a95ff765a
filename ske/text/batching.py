"""Length-based batching and padding, for both training and inference."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ske.text.tokenizer import Tokenizer

IntArray = NDArray[np.int64]
FloatArray = NDArray[np.float32]


def batch_by_length(
    lengths: Sequence[int], max_tokens: int, rng: np.random.Generator | None = None
) -> list[list[int]]:
    """Group indices of similar length into batches of at most `max_tokens`, padding included.

    With `rng`, the composition and order of the batches are randomized.
    """
    sort_keys = np.asarray(lengths, dtype=float)
    if rng is not None:
        sort_keys = sort_keys + rng.uniform(0, 3, len(sort_keys))
    batches: list[list[int]] = []
    max_length = 0
    for index in np.argsort(sort_keys, kind="stable").tolist():
        max_length = max(max_length, lengths[index])
        if not batches or max_length * (len(batches[-1]) + 1) > max_tokens:
            batches.append([])
        batches[-1].append(index)
    if rng is not None:
        return [batches[index] for index in rng.permutation(len(batches))]
    return batches


def pad_token_ids(
    sequences: Sequence[Sequence[int]], tokenizer: Tokenizer
) -> tuple[IntArray, IntArray]:
    """Return ids with [CLS] and [SEP], shape (batch, max_length + 2), and the input lengths."""
    lengths = np.array([len(sequence) for sequence in sequences], dtype=np.int64)
    token_ids = np.full((len(sequences), lengths.max() + 2), tokenizer.sep_token_id, dtype=np.int64)
    token_ids[:, 0] = tokenizer.cls_token_id
    for index, sequence in enumerate(sequences):
        token_ids[index, 1 : len(sequence) + 1] = sequence
    return token_ids, lengths
