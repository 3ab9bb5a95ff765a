"""The interface of a network, and construction of the kinds in `ske.config.NETWORKS`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pkgutil import resolve_name
from typing import ClassVar

import numpy as np
from torch import Tensor, nn

from ske.config import NETWORKS, NetworkSettings
from ske.models.device import limit_kernel_caches
from ske.models.labels import Label
from ske.models.layers import LightLayer


class Network(nn.Module, ABC):
    """The layers above the encoder. Attribute names are the keys of stored weights."""

    CONTEXT_NAMES: ClassVar[tuple[str, ...]]  # ONNX names of `propose`'s outputs; "logits" is last
    EXAMPLE_PROPOSAL: ClassVar[tuple[int, ...]]  # a valid row of `proposals`, to trace `emit` with
    emit: Callable[..., Tensor]  # (*context, lengths, proposals) -> scores of each proposal

    def __init__(self, *, projection: nn.Module, light_width: int | None) -> None:
        super().__init__()
        self.projection = projection
        self.light_layer = LightLayer(width=light_width) if light_width else None

    def compute_hidden(self, states: Tensor, lengths: Tensor) -> Tensor:
        hidden: Tensor = self.projection(states)
        return hidden if self.light_layer is None else self.light_layer(hidden, lengths)

    @abstractmethod
    def propose(self, states: Tensor, lengths: Tensor) -> tuple[Tensor, ...]:
        """Return the context for `emit`: tensors of (batch, tokens, ...), the logits last."""

    @abstractmethod
    def compute_loss(
        self,
        states: Tensor,
        lengths: Tensor,
        labels: Sequence[Sequence[Label]],
        rng: np.random.Generator,
    ) -> Tensor:
        """Return the loss, summed over the batch. `labels` has a sequence for each row."""


def build_network(
    settings: NetworkSettings, *, input_width: int, relation_count: int, light_layer: bool
) -> Network:
    limit_kernel_caches()
    kind = settings.kinds[0]
    class_name, _ = NETWORKS[kind]
    network: Network = resolve_name(f"ske.models.{kind}:{class_name}")(
        input_width=input_width,
        relation_count=relation_count,
        settings=settings,
        light_layer=light_layer,
    )
    return network
