"""Approximate linear layers, which train an encoder faster on an x86 CPU without bf16.

The output and the input's gradient are int8 products. The weight's gradient is estimated from a
sample of the tokens, since a few of them carry most of it. Sampling the input's gradient too would
multiply the variance at each layer.
"""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from ske.inference.quantization import MAX_QUANTIZED_WEIGHT, is_quantized_matrix

SAMPLED_FRACTION = 1 / 3
MAX_INPUT, INPUT_ZERO_POINT = 127, 128


def sample_rows(gradient: Tensor) -> tuple[Tensor, Tensor]:
    """Return the sampled indices, and those rows divided by their probability of being sampled.

    This is priority sampling (Duffield et al., 2007) by norm, which is unbiased.
    """
    sample_size = math.ceil(SAMPLED_FRACTION * len(gradient))
    # The extra 0 is the threshold when every row is sampled.
    norms = functional.pad(torch.linalg.vector_norm(gradient, dim=1), (0, 1))
    priorities = norms / (1 - torch.rand_like(norms))
    top_priorities, indices = priorities.topk(sample_size + 1)
    indices = indices[:-1][top_priorities[:-1] != 0]
    scales = (top_priorities[-1] / norms[indices]).clamp(min=1)
    return indices, gradient[indices].mul_(scales[:, None])


def _compute_row_scales(matrix: Tensor, max_value: int) -> Tensor:
    magnitudes = torch.maximum(matrix.amax(1, keepdim=True), -matrix.amin(1, keepdim=True))
    return magnitudes.clamp_(min=1e-30).div_(max_value)


def _multiply_int8(inputs: Tensor, weight: Tensor, weight_scales: Tensor) -> Tensor:
    """Return `inputs @ (weight * weight_scales).T` for an int8 `weight`."""
    scales = _compute_row_scales(inputs, MAX_INPUT)
    offset = torch.tensor(INPUT_ZERO_POINT + 0.5)  # the conversion rounds down
    product: Tensor = torch.ops.onednn.qlinear_pointwise(
        qx=torch.addcmul(offset, inputs, scales.reciprocal()).to(torch.uint8),
        x_scale=1.0,
        x_zero_point=INPUT_ZERO_POINT,
        qw=torch.ops.onednn.qlinear_prepack(weight, None),
        w_scale=weight_scales.flatten(),
        w_zero_point=torch.zeros(len(weight), dtype=torch.long),
        bias=None,
        output_scale=1.0,
        output_zero_point=0,
        output_dtype=torch.float32,
        post_op_name="none",
        post_op_args=[],
        post_op_algorithm="",
    )
    return product.mul_(scales)


class _ApproximateProduct(torch.autograd.Function):
    """`inputs @ weight.T + bias`, for a matrix of `inputs`."""

    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        scales = _compute_row_scales(weight, MAX_QUANTIZED_WEIGHT)
        int8_weight = (weight * scales.reciprocal()).round_().to(torch.int8)
        context.save_for_backward(inputs, int8_weight, scales)
        product = _multiply_int8(inputs, int8_weight, scales)
        return product if bias is None else product.add_(bias)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        inputs, int8_weight, scales = context.saved_tensors
        input_gradient = weight_gradient = bias_gradient = None
        if context.needs_input_grad[0]:
            transposed = int8_weight.T.contiguous()
            input_gradient = _multiply_int8(
                gradient * scales.T, transposed, torch.ones(len(transposed))
            )
        if context.needs_input_grad[1]:
            indices, rows = sample_rows(gradient)
            weight_gradient = rows.T @ inputs[indices]
        if context.needs_input_grad[2]:
            bias_gradient = gradient.sum(0)
        return input_gradient, weight_gradient, bias_gradient


def _apply_linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    if not is_quantized_matrix(weight.shape):
        return functional.linear(input, weight, bias)
    product: Tensor = _ApproximateProduct.apply(input.flatten(end_dim=-2), weight, bias)
    return product.view(*input.shape[:-1], len(weight))


class ApproximateLinear(TorchFunctionMode):
    """A context in which large linear layers are approximate."""

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if function is functional.linear:
            function = _apply_linear
        return function(*args, **kwargs or {})
