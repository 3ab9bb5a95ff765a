import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from ske.text.batching import batch_by_length


@given(st.lists(st.integers(1, 50)), st.integers(1, 200), st.booleans())
def test_batches_partition_indices_within_max_tokens(lengths, max_tokens, shuffled):
    batches = batch_by_length(lengths, max_tokens, np.random.default_rng(0) if shuffled else None)
    assert sorted(index for batch in batches for index in batch) == list(range(len(lengths)))
    assert all(
        len(batch) == 1 or len(batch) * max(lengths[index] for index in batch) <= max_tokens
        for batch in batches
    )
