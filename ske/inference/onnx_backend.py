"""The onnxruntime backend, the default on a CPU. It imports torch only to compile graphs."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from ske.errors import SkeError
from ske.inference.weights import read_crf_weights
from ske.progress import logger
from ske.storage.hashing import has_checksum, is_intact, write_checksum
from ske.storage.manifests import MEMBER_FILE, MemberManifest, read_manifest
from ske.text.batching import FloatArray, IntArray

# The import itself writes a device id and queues an event under the home directory.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

ENCODER_GRAPH, PROPOSE_GRAPH, EMIT_GRAPH = "encoder.onnx", "propose.onnx", "emit.onnx"
GRAPH_FILES = ENCODER_GRAPH, PROPOSE_GRAPH, EMIT_GRAPH
MAX_ENCODED_TOKENS = 400  # per call, so that a layer's activations stay in the CPU's cache
# The fused kernel takes several times as long as the two that it replaces.
SLOWER_FUSIONS = ["SkipLayerNormFusion"]

onnxruntime.disable_telemetry_events()  # for Windows' ETW events


class OnnxGraph:
    def __init__(self, path: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # one batch per core scales better
        options.enable_mem_pattern = False  # it is cached per input shape, and shapes vary
        options.log_severity_level = 4
        try:
            self.session = onnxruntime.InferenceSession(
                path, options, ["CPUExecutionProvider"], disabled_optimizers=SLOWER_FUSIONS
            )
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise SkeError(f"{path} is missing or damaged; copy or export it again") from error
        self.input_names = [node.name for node in self.session.get_inputs()]
        self.output_names = [node.name for node in self.session.get_outputs()]

    def __call__(self, **arguments: Any) -> dict[str, FloatArray]:
        # Tracing removes the inputs that a network does not use.
        values = self.session.run(None, {name: arguments[name] for name in self.input_names})
        return dict(zip(self.output_names, values, strict=True))


def _needs_compiling(graph_path: Path, encoder_directory: Path) -> bool:
    if not (encoder_directory / "config.json").exists():
        return False  # an export, which has no source weights and is verified when it is opened
    if not graph_path.exists():
        return True
    if not has_checksum(graph_path):  # format 1: unverifiable, so trusted only in a read-only run
        return os.access(graph_path.parent, os.W_OK)
    if is_intact(graph_path):
        return False
    logger.warning(f"{graph_path} is damaged; compiling it again")
    return True


def _compile_encoder(encoder_directory: Path, path: Path) -> None:
    from ske.inference.onnx_export import compile_encoder  # imports torch

    compile_encoder(encoder_directory, path)


def _compile_network(member_directory: Path, manifest: MemberManifest, *paths: Path) -> None:
    from ske.inference.onnx_export import compile_network  # imports torch

    compile_network(member_directory, manifest, *paths)


def ensure_encoder_graph(encoder_directory: Path) -> Path:
    """Return the path of the encoder's graph, compiling it if it is missing or damaged."""
    path = encoder_directory / ENCODER_GRAPH
    if _needs_compiling(path, encoder_directory):
        _compile_encoder(encoder_directory, path)
        write_checksum(path)
    return path


def ensure_network_graphs(member_directory: Path, manifest: MemberManifest) -> tuple[Path, Path]:
    """Return the paths of the `propose` and `emit` graphs, compiling them if necessary."""
    paths = member_directory / PROPOSE_GRAPH, member_directory / EMIT_GRAPH
    if any(_needs_compiling(path, member_directory / manifest.encoder) for path in paths):
        _compile_network(member_directory, manifest, *paths)
        for path in paths:
            write_checksum(path)
    return paths


def ensure_member_graphs(member_directory: Path) -> None:
    """Store every graph that the member needs, so that loading it compiles nothing."""
    manifest = read_manifest(member_directory / MEMBER_FILE, MemberManifest)
    ensure_encoder_graph(member_directory / manifest.encoder)
    ensure_network_graphs(member_directory, manifest)


def _load_graphs(
    paths: list[Path], encoder_directory: Path, compile_graphs: Callable[..., None]
) -> list[OnnxGraph]:
    """Load `paths`, or if one is invalid, temporary graphs from `compile_graphs(*paths)`."""
    if not any(_needs_compiling(path, encoder_directory) for path in paths):
        return [OnnxGraph(path) for path in paths]
    logger.warning(
        f"{paths[0].parent} has no verified ONNX graph; compiling one, which `ske run` would store"
    )
    with TemporaryDirectory() as directory:
        temporary_paths = [Path(directory, path.name) for path in paths]
        compile_graphs(*temporary_paths)
        return [OnnxGraph(path) for path in temporary_paths]


class OnnxEncoder:
    def __init__(self, encoder_directory: Path) -> None:
        paths = [encoder_directory / ENCODER_GRAPH]
        compile_graph = partial(_compile_encoder, encoder_directory)
        [self.graph] = _load_graphs(paths, encoder_directory, compile_graph)

    def __call__(self, ids: IntArray, lengths: IntArray) -> FloatArray:
        """Encode only rows of equal length together. The states of padding are 0.

        int8 multiplication is near its peak rate at 50 tokens, so a larger call repays no padding.
        """
        states = None
        for length in set(lengths.tolist()):
            equal_rows = np.flatnonzero(lengths == length)
            chunk_size = max(MAX_ENCODED_TOKENS // (length + 2), 1)
            for start in range(0, len(equal_rows), chunk_size):
                rows = equal_rows[start : start + chunk_size]
                chunk = self.graph(ids=ids[rows, : length + 2], lengths=lengths[rows])["states"]
                if states is None:
                    states = np.zeros((len(ids), ids.shape[1] - 2, chunk.shape[2]), np.float32)
                states[rows, :length] = chunk
        assert states is not None
        return states


class OnnxNetwork:
    def __init__(self, member_directory: Path, manifest: MemberManifest) -> None:
        self.crf = read_crf_weights(member_directory)
        self.propose_graph, self.emit_graph = _load_graphs(
            [member_directory / PROPOSE_GRAPH, member_directory / EMIT_GRAPH],
            member_directory / manifest.encoder,
            partial(_compile_network, member_directory, manifest),
        )

    def propose(self, states: FloatArray, lengths: IntArray) -> tuple[Any, FloatArray]:
        context = self.propose_graph(states=states, lengths=lengths)
        return context, context["logits"]

    def emit(self, context: Any, lengths: IntArray, proposals: IntArray) -> FloatArray:
        return self.emit_graph(**context, lengths=lengths, proposals=proposals)["emissions"]
