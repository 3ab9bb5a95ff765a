"""Regularization: adversarial training (FGM; Miyato et al., 2017) and fast CPU dropout."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode


def run_fgm_step(backward: Callable[[], float], embeddings: nn.Module, epsilon: float) -> float:
    """Call `backward`, then again with each text's embeddings moved `epsilon` along the gradient.

    The gradients of both calls accumulate. Return the unperturbed loss.
    """
    perturbation = None

    def perturb_embeddings(module: nn.Module, ids: object, vectors: Tensor) -> Tensor:
        nonlocal perturbation
        if perturbation is None:  # a leaf tensor gets a gradient even if embeddings are frozen
            perturbation = torch.zeros_like(vectors, requires_grad=True)
        return vectors + perturbation

    with embeddings.register_forward_hook(perturb_embeddings):
        loss = backward()
        assert perturbation is not None and perturbation.grad is not None
        perturbation = epsilon * functional.normalize(perturbation.grad.flatten(1)).view_as(
            perturbation
        )
        backward()
    return loss


class NumpyDropout(TorchFunctionMode):
    """A context in which CPU dropout draws from `rng`; torch's takes a sixth of a BERT step."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if function is functional.dropout:
            function = self._apply_dropout
        return function(*args, **kwargs or {})

    def _apply_dropout(self, values: Tensor, p: float, training: bool, inplace: bool) -> Tensor:
        if not training or not p:
            return values
        element_count = values.numel()
        random_values = self.rng.bit_generator.random_raw(element_count // 4 + 1).view(np.uint16)[
            :element_count
        ]
        keep_mask = torch.from_numpy((random_values >= round(p * 2**16)).view(np.uint8)).view(
            values.shape
        )
        return values * keep_mask.to(values.dtype).div_(1 - p)
