"""Measure the wall time and peak memory of whole commands."""

import contextlib
import os
import platform
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import NamedTuple

import psutil

from ske.inference.backends import count_cores, has_gpu

WORK_DIRECTORY = Path(__file__).resolve().parent / ".work"
SKE_COMMAND = [sys.executable, "-m", "ske"]


class Measurement(NamedTuple):
    seconds: float
    gigabytes: float  # peak total resident memory of the command and its children


def measure_command(command, *, cwd=None, quiet=True):
    stream = subprocess.DEVNULL if quiet else None
    environment = os.environ | {"OMP_NUM_THREADS": str(count_cores())}
    start_time, peak_bytes = time.perf_counter(), 0
    process = subprocess.Popen(
        list(map(str, command)), cwd=cwd, env=environment, stdout=stream, stderr=stream
    )
    with ThreadPoolExecutor(1) as pool:
        exit_future = pool.submit(lambda: (process.wait(), time.perf_counter()))
        while not wait([exit_future], 0.25).done:
            with contextlib.suppress(psutil.Error):
                parent = psutil.Process(process.pid)
                processes = [parent, *parent.children(recursive=True)]
                peak_bytes = max(peak_bytes, sum(child.memory_info().rss for child in processes))
    exit_code, end_time = exit_future.result()
    if exit_code:
        sys.exit(f"command exited with code {exit_code}: {' '.join(map(str, command))}")
    return Measurement(end_time - start_time, peak_bytes / 1e9)


def describe_machine():
    cpu_info = Path("/proc/cpuinfo").read_text() if sys.platform == "linux" else ""
    name = re.search(r"model name\s*: (.*)", cpu_info)
    flags = [
        flag for flag in ("avx2", "avx512_vnni", "avx512_bf16", "amx_bf16") if flag in cpu_info
    ]
    description = (
        f"{name[1] if name else platform.processor()} ({', '.join(flags)}), {count_cores()} cores"
    )
    if has_gpu():
        import torch

        description += f", {torch.cuda.get_device_name()}"
    return description


def write_texts(name, texts):
    WORK_DIRECTORY.mkdir(exist_ok=True)
    path = WORK_DIRECTORY / f"{name}.txt"
    path.write_text("".join(f"{text}\n" for text in texts), encoding="utf-8")
    return path
