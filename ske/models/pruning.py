"""Make an encoder smaller, by removing layers and units of its feed-forward networks."""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from ske.models.encoder import Encoder, select_layers

WIDTH_MULTIPLE = 16  # of the remaining units, for vectorized kernels


def remove_layers(encoder: Encoder, layer_count: int) -> None:
    """Keep `layer_count` evenly spaced layers, from the first to the last."""
    config, layers = encoder.transformer.config, encoder.find_layers()
    total = config.num_hidden_layers
    indices = np.linspace(0, total - 1, min(layer_count, total)).round().astype(int).tolist()
    if layers is not None and len(layers) == total:  # ALBERT repeats one layer instead
        for index in sorted(set(range(total)) - set(indices), reverse=True):
            del layers[index]
    select_layers(config, indices)


@torch.no_grad()
def narrow_feed_forward(encoder: Encoder, fraction: float, ids: Tensor, lengths: Tensor) -> None:
    """Keep the `fraction` of each layer's units that add the most variance to its output on `ids`.

    An encoder whose config has no `intermediate_size` is left unchanged.
    """
    config = encoder.transformer.config
    width = getattr(config, "intermediate_size", 0)
    new_width = WIDTH_MULTIPLE * max(round(width * fraction / WIDTH_MULTIPLE), 1)
    if new_width >= width or width == encoder.width:  # the shapes must identify the layers
        return
    linears = [module for module in encoder.modules() if isinstance(module, nn.Linear)]
    # Each feed-forward network is a Linear into `width` units and the Linear that follows it.
    first_by_second = {
        second: first for first, second in pairwise(linears) if second.in_features == width
    }
    activations: dict[nn.Module, Tensor] = {}

    def record_input(module: nn.Module, inputs: tuple[Tensor]) -> None:
        values = inputs[0].reshape(-1, width)
        activations[module] = torch.stack(torch.std_mean(values, dim=0))

    hooks = [second.register_forward_pre_hook(record_input) for second in first_by_second]
    encoder(ids, lengths)
    for hook, (second, first) in zip(hooks, first_by_second.items(), strict=True):
        hook.remove()
        deviations, means = activations[second]
        order = (deviations * second.weight.norm(dim=0)).argsort(descending=True)
        kept, removed = order[:new_width], order[new_width:]
        if second.bias is not None:
            second.bias.add_(second.weight[:, removed] @ means[removed])
        second.weight = nn.Parameter(second.weight[:, kept])
        # A gated network, as in ModernBERT, has two blocks of `width` rows.
        rows = torch.cat([kept + start for start in range(0, first.out_features, width)])
        first.weight = nn.Parameter(first.weight[rows])
        if first.bias is not None:
            first.bias = nn.Parameter(first.bias[rows])
    config.intermediate_size = new_width
