"""Backend selection: onnxruntime on a CPU, torch on a GPU or at full precision."""

import os
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import joblib

from ske.decoding.base import InferenceNetwork
from ske.errors import SkeError
from ske.storage.manifests import MemberManifest
from ske.text.batching import IntArray

EncodeFunction = Callable[[IntArray, IntArray], Any]  # (token ids, lengths) -> hidden states


class Backend(NamedTuple):
    load_encoder: Callable[[Path], EncodeFunction]
    load_network: Callable[[Path, MemberManifest], InferenceNetwork]
    batch_tokens: int
    thread_count: int
    oom_error_type: type[Exception] = MemoryError
    uses_gpu: bool = False


def has_gpu() -> bool:
    if not shutil.which("nvidia-smi"):  # avoids importing torch, which takes seconds
        return False
    from ske.models.device import list_usable_gpus

    return bool(list_usable_gpus())


def count_cores() -> int:
    """Return OMP_NUM_THREADS if it is set, else the cores that affinity and quotas allow."""
    if (limit := os.environ.get("OMP_NUM_THREADS", "")).isdigit():
        return max(int(limit), 1)
    return int(joblib.cpu_count())


def choose_backend(encoder_directory: Path, *, fp32: bool) -> Backend:
    """Select bf16 torch on a GPU and int8 onnxruntime on a CPU, or with `fp32`, fp32 torch."""
    is_export = not (encoder_directory / "config.json").exists()
    if is_export and fp32:
        raise SkeError(
            f"fp32 is not available for {encoder_directory}: an export holds only int8 weights; "
            "use the run for full precision"
        )
    use_gpu = not is_export and has_gpu()
    if not use_gpu and not fp32:
        from ske.inference.onnx_backend import OnnxEncoder, OnnxNetwork

        return Backend(OnnxEncoder, OnnxNetwork, batch_tokens=1536, thread_count=count_cores())
    import torch

    from ske.inference.torch_backend import TorchEncoder, TorchNetwork

    return Backend(
        partial(TorchEncoder, fp32=fp32),
        TorchNetwork.load,
        batch_tokens=32_768 if use_gpu else 1536,
        thread_count=1,
        oom_error_type=torch.OutOfMemoryError,
        uses_gpu=use_gpu,
    )
