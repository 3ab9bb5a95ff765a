"""The torch backend: the default on a GPU, and the fp32 reference on a CPU."""

from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from ske.inference.weights import read_crf_weights
from ske.models.device import choose_device, copy_to_device, enable_mixed_precision
from ske.models.encoder import load_encoder
from ske.models.networks import Network, build_network
from ske.storage.manifests import WEIGHTS_FILE, MemberManifest
from ske.text.batching import FloatArray, IntArray


def load_network(member_directory: Path, manifest: MemberManifest) -> Network:
    read_crf_weights(member_directory)  # raises SkeError if the file is damaged
    network = build_network(
        manifest.network,
        input_width=manifest.input_width,
        relation_count=len(manifest.schema),
        light_layer=manifest.light_layer,
    )
    weights = safetensors.torch.load_file(member_directory / WEIGHTS_FILE)
    if "object.weight" in weights:  # a tagger of 0.1.0 stores one matrix for both W and U
        weights.setdefault("leader.weight", weights["object.weight"])
    network.load_state_dict(weights)
    return network.eval().requires_grad_(False)


class TorchEncoder:
    def __init__(self, encoder_directory: Path, *, fp32: bool) -> None:
        self.device = choose_device()
        self.encoder = load_encoder(encoder_directory, self.device).requires_grad_(False)
        self.fp32 = fp32

    def __call__(self, ids: IntArray, lengths: IntArray) -> Tensor:
        arguments = (copy_to_device(array, self.device) for array in (ids, lengths))
        with enable_mixed_precision(self.device, enabled=not self.fp32):
            states: Tensor = self.encoder(*arguments)
        return states.float()


class TorchNetwork:
    """Adapts a torch network to the numpy interface of `InferenceNetwork`."""

    def __init__(self, network: Network) -> None:
        self.device = choose_device()
        self.network: Any = network.to(self.device)
        crf = getattr(network, "crf", torch.nn.Module()).state_dict()
        self.crf = {name: value.cpu().numpy() for name, value in crf.items()}

    @classmethod
    def load(cls, member_directory: Path, manifest: MemberManifest) -> TorchNetwork:
        return cls(load_network(member_directory, manifest))

    def propose(self, states: Tensor, lengths: IntArray) -> tuple[Any, FloatArray]:
        context = self.network.propose(states, copy_to_device(lengths, self.device))
        return context, context[-1].cpu().numpy()

    def emit(self, context: Any, lengths: IntArray, proposals: IntArray) -> FloatArray:
        emissions: Tensor = self.network.emit(
            *context, copy_to_device(lengths, self.device), copy_to_device(proposals, self.device)
        )
        return emissions.cpu().numpy()
