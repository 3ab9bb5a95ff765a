"""Trace torch modules to ONNX graphs and quantize them, so both backends run one definition."""

import warnings
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import onnx
import torch
from torch import Tensor, nn

from ske.inference.quantization import quantize_graph
from ske.inference.torch_backend import load_network
from ske.models.encoder import Encoder, load_encoder
from ske.storage.atomic import write_atomic_bytes
from ske.storage.manifests import MemberManifest


class _MethodModule(nn.Module):
    """Exposes a method of a module as `forward`, the only method that the exporter traces."""

    def __init__(self, owner: nn.Module, method: Callable[..., Any]) -> None:
        super().__init__()
        self.owner = owner
        self.forward = method


def _trace_module(
    module: nn.Module, inputs: dict[str, Tensor], outputs: list[str]
) -> onnx.ModelProto:
    special_axes = {"lengths": {0: "rows"}, "proposals": {0: "proposals"}}
    dynamic_axes = {name: special_axes.get(name, {0: "rows", 1: "tokens"}) for name in inputs}
    with (
        warnings.catch_warnings(action="ignore"),
        torch.no_grad(),
        TemporaryDirectory() as directory,
    ):
        # Given a path, the exporter stores the weights of a graph over 2 GiB in separate files.
        path = str(Path(directory, "graph.onnx"))
        # The dynamo exporter takes minutes for ten members, and makes an LSTM's length static.
        # The TorchScript one is deprecated, so pyproject.toml gives torch an upper bound.
        torch.onnx.export(
            module.eval(),
            tuple(inputs.values()),
            path,
            input_names=list(inputs),
            output_names=outputs,
            dynamic_axes=dynamic_axes,
            opset_version=20,
            dynamo=False,
        )
        return onnx.load(path)


def trace_encoder(encoder: Encoder) -> onnx.ModelProto:
    inputs = {"ids": torch.ones(2, 7, dtype=torch.int64), "lengths": torch.tensor([5, 3])}
    return _trace_module(encoder, inputs, ["states"])


def compile_encoder(encoder_directory: Path, graph_path: Path) -> None:
    graph = trace_encoder(load_encoder(encoder_directory, torch.device("cpu")))
    write_atomic_bytes(graph_path, quantize_graph(graph).SerializeToString())


def compile_network(
    member_directory: Path, manifest: MemberManifest, propose_path: Path, emit_path: Path
) -> None:
    network = load_network(member_directory, manifest)
    context_names = list(network.CONTEXT_NAMES)
    lengths = torch.tensor([5, 3])
    propose_inputs = {"states": torch.zeros(2, 5, manifest.input_width), "lengths": lengths}
    emit_inputs = dict(zip(context_names, network.propose(**propose_inputs), strict=True))
    emit_inputs["lengths"] = lengths
    emit_inputs["proposals"] = torch.tensor([network.EXAMPLE_PROPOSAL] * 3)
    graph = _trace_module(_MethodModule(network, network.propose), propose_inputs, context_names)
    write_atomic_bytes(propose_path, quantize_graph(graph).SerializeToString())
    graph = _trace_module(_MethodModule(network, network.emit), emit_inputs, ["emissions"])
    write_atomic_bytes(emit_path, graph.SerializeToString())
