"""Device and precision selection."""

import os
from collections.abc import Sequence
from functools import cache

import torch
from numpy.typing import ArrayLike

from ske.progress import logger


def limit_kernel_caches() -> None:
    """Limit oneDNN's caches, whose default of 1,024 input shapes retains gigabytes.

    oneDNN reads the limit only from the environment, when it runs its first kernel.
    """
    for variable in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(variable, "64")


@cache
def list_usable_gpus() -> list[int]:
    """Return the indices of the GPUs that the installed torch has kernels for."""
    indices = []
    for index in range(torch.cuda.device_count() if torch.cuda.is_available() else 0):
        capability = torch.cuda.get_device_capability(index)
        if torch.version.hip or has_kernels(capability, torch.cuda.get_arch_list()):
            indices.append(index)
        else:
            logger.warning(
                f"torch {torch.__version__} has no kernels for {torch.cuda.get_device_name(index)}"
                ", so that GPU is not used; install a build of torch for an earlier CUDA version"
            )
    return indices


def has_kernels(capability: tuple[int, int], architectures: Sequence[str]) -> bool:
    """Machine code ("sm_80") runs within its major version, PTX ("compute_80") on any later GPU."""
    for architecture in architectures:
        kind, number = architecture.split("_")
        major, minor = divmod(int(number.rstrip("af")), 10)
        if (major, minor) <= capability and (kind == "compute" or major == capability[0]):
            return True
    return False


def choose_device() -> torch.device:
    if not (indices := list_usable_gpus()):
        return torch.device("cpu")
    if torch.cuda.current_device() not in indices:  # each thread starts at device 0
        torch.cuda.set_device(indices[0])
    return torch.device("cuda")


def copy_to_device(values: ArrayLike, device: torch.device) -> torch.Tensor:
    """Do not wait for a GPU's queued kernels. Unpinned `values` are read before this returns."""
    return torch.as_tensor(values).to(device, non_blocking=True)


def _has_bfloat16(device: torch.device) -> bool:
    """Return True if the hardware supports bf16 natively. Emulation is slower than fp32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu._is_avx512_bf16_supported())


def prefers_int8(device: torch.device) -> bool:
    """Return True for an x86 CPU whose fastest matrix product is int8."""
    is_x86 = device.type == "cpu" and torch.backends.cpu.get_cpu_capability().startswith("AVX")
    return is_x86 and not _has_bfloat16(device)


def enable_mixed_precision(device: torch.device, *, enabled: bool = True) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=enabled and _has_bfloat16(device))
