"""The log-likelihood of a pytorch-crf layer, by the forward-backward algorithm in numpy.

pytorch-crf records several autograd operations per token, which dominate a member's training step
on a CPU and synchronize a GPU at every token. The gradients are known in closed form: the gold
path's counts minus the expected counts (Lafferty et al., 2001).
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torchcrf import CRF

from ske.text.batching import IntArray

MIN_RELATIVE_SCORE = -100  # of a tag against the token's best; prevents underflow to zero


def compute_log_likelihood(
    crf: CRF, emissions: Tensor, paths: IntArray, lengths: IntArray
) -> Tensor:
    """Sum log p(path) over `paths` (rows, tokens), given `emissions` (rows, tokens, tags)."""
    parameters = crf.start_transitions, crf.transitions, crf.end_transitions
    total: Tensor = _LogLikelihood.apply(paths, lengths, emissions, *parameters)
    return total


class _LogLikelihood(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, paths: IntArray, lengths: IntArray, *inputs: Tensor) -> Tensor:
        emissions, start, between, end = (tensor.double().numpy(force=True) for tensor in inputs)
        emissions = emissions.transpose(1, 0, 2)  # (tokens, rows, tags)
        emissions = np.maximum(emissions - emissions.max(2, keepdims=True), MIN_RELATIVE_SCORE)
        token_count, row_count, tag_count = emissions.shape
        last_tokens = lengths - 1, np.arange(row_count)
        mask = (np.arange(token_count)[:, None] < lengths)[..., None]
        weights, transition_weights = np.exp(emissions), np.exp(between)

        # Rescaling at each token keeps logarithms out of the loops (Rabiner, 1989).
        forward, scales = weights.copy(), np.empty((token_count, row_count, 1))
        for token in range(token_count):
            forward[token] *= forward[token - 1] @ transition_weights if token else np.exp(start)
            scales[token] = forward[token].sum(1, keepdims=True)
            forward[token] /= scales[token]
        end_scales = forward[last_tokens] @ np.exp(end)
        log_partition = (np.log(scales) * mask).sum() + np.log(end_scales).sum()

        weights /= scales
        backward = np.zeros_like(weights)  # stays zero over padding
        backward[last_tokens] = np.exp(end) / end_scales[:, None]
        for token in range(token_count - 2, -1, -1):
            backward[token] += (backward[token + 1] * weights[token + 1]) @ transition_weights.T

        def count_transitions(sources: Any, targets: Any) -> Any:
            return sources[:-1].reshape(-1, tag_count).T @ targets[1:].reshape(-1, tag_count)

        gold = np.eye(tag_count)[paths.T] * mask
        gold_transitions = count_transitions(gold, gold)
        gold_score = (gold * emissions).sum() + (gold_transitions * between).sum()
        gold_score += (gold[0] @ start).sum() + (gold[last_tokens] @ end).sum()
        residuals = gold - forward * backward
        gradients = (
            residuals.transpose(1, 0, 2),
            residuals[0].sum(0),
            gold_transitions - transition_weights * count_transitions(forward, backward * weights),
            residuals[last_tokens].sum(0),
        )
        context.save_for_backward(*map(Tensor.new_tensor, inputs, gradients, strict=True))
        return inputs[0].new_tensor(gold_score - log_partition)

    @staticmethod
    def backward(context: Any, *output_gradients: Tensor) -> tuple[Tensor | None, ...]:
        return None, None, *(output_gradients[0] * gradient for gradient in context.saved_tensors)
