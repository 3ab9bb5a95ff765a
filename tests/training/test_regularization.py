import numpy as np
import pytest
import torch

from ske.training.regularization import NumpyDropout, run_fgm_step


def test_numpy_dropout_matches_rate_and_preserves_mean():
    layer, values = torch.nn.Dropout(0.1), torch.ones(301, 333)
    with NumpyDropout(np.random.default_rng(0)):
        dropped, evaluated = layer(values), layer.eval()(values)
    with NumpyDropout(np.random.default_rng(0)):
        assert torch.equal(layer.train()(values), dropped)
    assert (dropped == 0).float().mean() == pytest.approx(0.1, abs=0.005)
    assert dropped.mean() == pytest.approx(1, abs=0.005)
    assert torch.equal(evaluated, values)


@pytest.mark.parametrize("frozen", [False, True], ids=["trainable", "frozen"])
def test_fgm_perturbs_each_text_by_epsilon_along_gradient(frozen):
    torch.manual_seed(0)
    embeddings = torch.nn.Embedding(5, 4).requires_grad_(not frozen)
    ids, gradients, outputs = torch.tensor([[1, 2, 3], [4, 0, 1]]), torch.randn(2, 3, 4), []
    gradients[1] *= 100
    scale = torch.ones((), requires_grad=True)

    def run_backward():
        outputs.append(embeddings(ids))
        loss = scale * (outputs[-1] * gradients).sum()
        loss.backward()
        return loss.item()

    loss = run_fgm_step(run_backward, embeddings, 0.5)
    original, perturbed = outputs
    assert torch.equal(original, embeddings(ids))
    for perturbation, gradient in zip(perturbed - original, gradients, strict=True):
        torch.testing.assert_close(perturbation, 0.5 * gradient / gradient.norm())
    assert loss == pytest.approx((original * gradients).sum().item())
    torch.testing.assert_close(scale.grad, ((original + perturbed) * gradients).sum())
