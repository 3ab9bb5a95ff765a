from itertools import product

import numpy as np
import pytest
import torch
from torchcrf import CRF

from ske.decoding.proposal import TAG_COUNT
from ske.decoding.viterbi import Transitions, decode_viterbi


def create_random_crf(seed, row_count, token_count):
    torch.manual_seed(seed)
    crf = CRF(TAG_COUNT, batch_first=True).requires_grad_(False)
    for parameter in crf.parameters():
        parameter.normal_()
    arrays = (crf.start_transitions, crf.transitions, crf.end_transitions)
    return (
        crf,
        Transitions(*map(np.asarray, arrays)),
        3 * torch.randn(row_count, token_count, TAG_COUNT),
    )


@pytest.mark.parametrize("seed", range(3), ids="seed-{}".format)
def test_viterbi_equals_brute_force(seed):
    _, crf, emissions = create_random_crf(seed, row_count=4, token_count=4)
    emissions, lengths = emissions.numpy(), np.array([4, 1, 3, 2])
    paths, log_likelihoods = decode_viterbi(emissions, lengths, crf)
    for row, length in enumerate(lengths):
        all_paths = np.array(list(product(range(TAG_COUNT), repeat=length)))
        scores = crf.start[all_paths[:, 0]] + crf.end[all_paths[:, -1]]
        scores += emissions[row, np.arange(length), all_paths].sum(1)
        scores += crf.between[all_paths[:, :-1], all_paths[:, 1:]].sum(1)
        assert paths[row].tolist() == [*all_paths[scores.argmax()], *[0] * (4 - length)]
        expected = scores.max() - np.logaddexp.reduce(scores.astype(float))
        assert log_likelihoods[row] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("scale", [1, 40], ids=["small-scores", "large-scores"])
def test_viterbi_equals_pytorch_crf_on_long_sequences(scale):
    crf, transitions, emissions = create_random_crf(0, row_count=12, token_count=300)
    emissions = emissions * scale
    lengths = torch.tensor([300, 1, *torch.randint(2, 300, (10,))])
    mask = torch.arange(300) < lengths[:, None]
    paths, log_likelihoods = decode_viterbi(emissions.numpy(), lengths.numpy(), transitions)
    crf, emissions = crf.double(), emissions.double()
    assert [
        path[:length] for path, length in zip(paths.tolist(), lengths, strict=True)
    ] == crf.decode(emissions, mask)
    expected = crf(emissions, torch.from_numpy(paths), mask, reduction="none")
    np.testing.assert_allclose(log_likelihoods, expected, atol=1e-3)
