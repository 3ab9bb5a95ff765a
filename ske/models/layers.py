"""The layers and the loss that networks share. Their results do not depend on padding."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ske.models.device import copy_to_device
from ske.text.batching import FloatArray

CONTEXT_GAIN = 8  # an LSTM's initial output is far smaller than the normalized residual
MAX_BUCKETED_DISTANCE = 255


def build_token_mask(states: Tensor, lengths: Tensor) -> Tensor:
    return torch.arange(states.shape[1], device=states.device) < lengths[:, None]


def build_projection(input_width: int, width: int) -> nn.Module:
    return nn.Sequential(nn.Linear(input_width, width), nn.Dropout(0.1), nn.LayerNorm(width))


def compute_gaps(start: Tensor, end: Tensor, other_start: Tensor, other_end: Tensor) -> Tensor:
    """Return the signed distance to the other span: 0 if they overlap, and ±1 if adjacent."""
    return (other_start - end + 1).clamp(min=0) - (start - other_end + 1).clamp(min=0)


class DistanceEmbedding(nn.Module):
    """A vector for each signed distance, in two buckets per doubling."""

    buckets: Tensor

    def __init__(self, *, width: int, std: float) -> None:
        super().__init__()
        distances = torch.arange(-MAX_BUCKETED_DISTANCE, MAX_BUCKETED_DISTANCE + 1)
        buckets = distances.sign() * (2 * (distances.abs() + 1).log2()).round().long()
        self.register_buffer("buckets", buckets - buckets[0], persistent=False)
        self.weight = nn.Parameter(std * torch.randn(2 * int(buckets[-1]) + 1, width))

    def forward(self, distances: Tensor) -> Tensor:
        indices = distances.clamp(-MAX_BUCKETED_DISTANCE, MAX_BUCKETED_DISTANCE)
        return functional.embedding(self.buckets[indices + MAX_BUCKETED_DISTANCE], self.weight)


class BiLSTM(nn.Module):
    """Two unidirectional LSTMs; the second reads each row reversed within its length.

    Packed sequences give the same result, but lose the fused CPU kernel and do not export to ONNX.
    """

    def __init__(self, *, width: int) -> None:
        super().__init__()
        self.rightward = nn.LSTM(width, width // 2, batch_first=True)
        self.leftward = nn.LSTM(width, width // 2, batch_first=True)

    def forward(self, inputs: Tensor, lengths: Tensor) -> Tensor:
        row_count, token_count = inputs.shape[0], inputs.shape[1]
        positions = torch.arange(token_count, device=inputs.device)
        reversed_positions = lengths[:, None] - 1 - positions
        order = torch.where(reversed_positions >= 0, reversed_positions, positions)
        order = (
            order + torch.arange(row_count, device=inputs.device)[:, None] * token_count
        ).flatten()

        def reverse_rows(states: Tensor) -> Tensor:
            return states.flatten(0, 1).index_select(0, order).reshape(row_count, token_count, -1)

        backward = reverse_rows(self.leftward(reverse_rows(inputs))[0])
        return torch.cat([self.rightward(inputs)[0], backward], dim=-1)


class LightLayer(nn.Module):
    """A member's trainable layer above the frozen encoder.

    A BiLSTM, then a feed-forward layer gated by the max-pooled text, because the word that
    expresses a relation is often far from its entities.
    """

    def __init__(self, *, width: int) -> None:
        super().__init__()
        self.context = BiLSTM(width=width)
        self.context_norm = nn.LayerNorm(width)
        self.inner = nn.Sequential(nn.Linear(width, width), nn.GELU())
        self.gate = nn.Linear(width, width)
        self.outer = nn.Linear(width, width)
        self.norm = nn.LayerNorm(width)

    def forward(self, hidden: Tensor, lengths: Tensor) -> Tensor:
        hidden = self.context_norm(hidden + CONTEXT_GAIN * self.context(hidden, lengths))
        padding = ~build_token_mask(hidden, lengths)[..., None]
        pooled = hidden.masked_fill(padding, -1e4).amax(dim=1, keepdim=True)  # (batch, 1, width)
        gate = 2 * self.gate(pooled - 2).sigmoid()  # a pooled normalized value is about 2
        output: Tensor = self.norm(hidden + self.outer(self.inner(hidden) * gate))
        return output


def compute_binary_loss(
    logits: Tensor, targets: FloatArray | Tensor, mask: Tensor | None = None
) -> Tensor:
    """Return the summed binary cross-entropy, where `mask`, broadcast to `logits`, is 1."""
    target_tensor = copy_to_device(targets, logits.device)
    losses = functional.binary_cross_entropy_with_logits(logits, target_tensor, reduction="none")
    return (losses if mask is None else losses * mask).sum()
