import copy

import pytest
import torch
import transformers
from torch.nn import functional

from ske.training.approximate_linear import ApproximateLinear, sample_rows

pytestmark = pytest.mark.skipif(
    not torch.backends.cpu.get_cpu_capability().startswith("AVX"), reason="needs an x86 CPU"
)


@pytest.fixture(autouse=True)
def _seed_torch():
    torch.manual_seed(0)


def compute_relative_error(actual, expected):
    return float((actual - expected).detach().norm() / expected.detach().norm())


def estimate_rows(gradient):
    indices, rows = sample_rows(gradient)
    return torch.zeros_like(gradient).index_copy(0, indices, rows)


def test_sample_has_third_of_rows_and_is_unbiased():
    gradient = torch.randn(30, 4) * torch.logspace(-0.5, 0.5, 30)[:, None]
    assert len(sample_rows(gradient)[0]) == 10
    mean = torch.stack([estimate_rows(gradient) for _ in range(3000)]).mean(0)
    assert compute_relative_error(mean, gradient) < 0.04


@pytest.mark.parametrize(("row_count", "nonzero_count"), [(1, 0), (1, 1), (30, 0), (30, 10)])
def test_sample_is_exact_if_it_holds_every_nonzero_row(row_count, nonzero_count):
    gradient = torch.randn(row_count, 4)
    gradient[nonzero_count:] = 0
    assert torch.equal(estimate_rows(gradient), gradient)


def test_nan_gradient_is_not_hidden():
    gradient = torch.randn(30, 4)
    gradient[7, 0] = torch.nan
    assert estimate_rows(gradient).isnan().any()


def test_weight_gradient_is_close_if_few_tokens_carry_it():
    layer = torch.nn.Linear(128, 160)
    inputs, gradient = torch.randn(4, 20, 128), torch.randn(4, 20, 160)
    gradient[:, 5:] *= 0.02
    with ApproximateLinear():
        outputs = layer(inputs)
    outputs.backward(gradient)
    expected = torch.einsum("bto,bti->oi", gradient, inputs)
    assert 0.01 < compute_relative_error(layer.weight.grad, expected) < 0.2


def test_extreme_values_do_not_overflow():
    inputs, weight = torch.ones(3, 256), torch.ones(128, 256)
    inputs[1], inputs[2] = -1e6, 0
    with ApproximateLinear():
        actual = functional.linear(inputs, weight)
    torch.testing.assert_close(actual, inputs @ weight.T)


@pytest.mark.parametrize(("width", "is_exact"), [(32, True), (128, False)])
def test_bert_states_and_gradients_match_exact_ones(width, is_exact, monkeypatch):
    monkeypatch.setattr("ske.training.approximate_linear.SAMPLED_FRACTION", 1)
    config = transformers.BertConfig(
        vocab_size=50,
        hidden_size=width,
        intermediate_size=2 * width,
        num_hidden_layers=2,
        num_attention_heads=2,
    )
    exact = transformers.BertModel(config, add_pooling_layer=False).eval()
    exact.encoder.layer[0].attention.requires_grad_(False)
    approximate = copy.deepcopy(exact)
    ids, state_gradient = torch.randint(50, (4, 20)), torch.randn(4, 20, width)
    expected = exact(ids).last_hidden_state
    with ApproximateLinear():
        actual = approximate(ids).last_hidden_state
    expected.backward(state_gradient)
    actual.backward(state_gradient)
    assert torch.equal(actual, expected) == is_exact
    assert compute_relative_error(actual, expected) < 0.01
    for name, parameter in exact.named_parameters():
        gradient = approximate.get_parameter(name).grad
        if parameter.grad is None:
            assert gradient is None
        elif not name.endswith("key.bias"):  # softmax cancels it, so its gradient is rounding error
            assert compute_relative_error(gradient, parameter.grad) < 0.1, name
