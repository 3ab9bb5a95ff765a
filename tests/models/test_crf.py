import numpy as np
import pytest
import torch
from torchcrf import CRF

from ske.decoding.proposal import TAG_BY_STATE, decode_tag_paths, encode_state_path
from ske.decoding.viterbi import Transitions, decode_viterbi
from ske.models.crf import compute_log_likelihood
from ske.models.proposal import build_constrained_crf

LENGTHS = np.array([40, 1, 17, 2])


@pytest.mark.parametrize("scale", [1, 10])
@pytest.mark.parametrize("is_constrained", [False, True], ids=["free", "constrained"])
def test_likelihood_and_gradients_equal_those_of_pytorch_crf(is_constrained, scale):
    torch.manual_seed(0)
    crf = (build_constrained_crf() if is_constrained else CRF(9)).double()
    emissions = (scale * torch.randn(4, 40, crf.num_tags, dtype=torch.float64)).requires_grad_()
    paths = np.stack([encode_state_path(40, (0, 1), (length // 2, length)) for length in LENGTHS])
    paths = paths if is_constrained else TAG_BY_STATE[paths]
    mask = torch.arange(40)[:, None] < torch.from_numpy(LENGTHS)
    expected = crf(emissions.transpose(0, 1), torch.from_numpy(paths.T), mask)
    actual = compute_log_likelihood(crf, emissions, paths, LENGTHS)
    torch.testing.assert_close(actual, expected)
    inputs = [emissions, *crf.parameters()]
    torch.testing.assert_close(
        torch.autograd.grad(3 * actual, inputs), torch.autograd.grad(3 * expected, inputs)
    )


@pytest.mark.parametrize("seed", range(5))
def test_constrained_crf_decodes_one_subject_and_one_object_from_any_emissions(seed):
    crf = build_constrained_crf().requires_grad_(False)
    transitions = Transitions(
        crf.start_transitions.numpy(), crf.transitions.numpy(), crf.end_transitions.numpy()
    )
    emissions = np.random.default_rng(seed).normal(0, 10, (4, 40, 9)).astype(np.float32)
    paths, scores = decode_viterbi(emissions[..., TAG_BY_STATE], LENGTHS, transitions)
    assert all(decode_tag_paths(TAG_BY_STATE[paths]))
    assert np.isfinite(scores).all()
