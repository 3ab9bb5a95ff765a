"""Run jobs in parallel with joblib, on local cores or GPUs or on a Dask cluster."""

import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import joblib
import psutil
from filelock import BaseFileLock, FileLock, Timeout

from ske.errors import SkeError, require_extra
from ske.inference.backends import count_cores, has_gpu
from ske.progress import configure_logging, logger

CONNECT_TIMEOUT_SECONDS = 10
MAX_PENDING_JOBS_PER_WORKER = 20
MAX_WORKERS_PER_GPU = 5
HOST_BYTES_PER_GPU_WORKER = 3 * 2**30
_HELD_SLOT_LOCKS: list[BaseFileLock] = []  # a lock is released when it is garbage-collected


def run_jobs[Result](
    jobs: Iterable[Callable[[], Result]], *, workers: int, scheduler: str | None
) -> Iterator[Result]:
    """Run jobs in `workers` local processes, or on the cluster, and yield results in order."""
    with _configure_joblib(scheduler):
        n_jobs = -1 if scheduler else workers
        parallel = joblib.Parallel(n_jobs, return_as="generator", batch_size=1, max_nbytes=None)
        calls = (joblib.delayed(job)() for job in jobs)
        # joblib does not wait for a slow consumer, so one call would accumulate every result.
        for first_call in calls:
            job_limit = MAX_PENDING_JOBS_PER_WORKER * joblib.effective_n_jobs(n_jobs)
            yield from parallel(chain([first_call], islice(calls, job_limit - 1)))


def count_gpu_workers(gpu_bytes_per_worker: int | None) -> int:
    """Return how many workers fit in the cores and RAM, and with `gpu_bytes_per_worker`, the GPUs.

    A worker is CPU-bound, so several share each GPU.
    """
    import torch

    from ske.models.device import list_usable_gpus

    indices = list_usable_gpus()
    workers_per_gpu = MAX_WORKERS_PER_GPU
    if gpu_bytes_per_worker is not None:
        free_bytes = min(torch.cuda.mem_get_info(index)[0] for index in indices)
        workers_per_gpu = min(max(free_bytes // gpu_bytes_per_worker, 1), workers_per_gpu)
    host_limit: int = max(psutil.virtual_memory().available // HOST_BYTES_PER_GPU_WORKER, 1)
    return min(workers_per_gpu * len(indices), count_cores(), host_limit)


@contextmanager
def _configure_joblib(scheduler: str | None) -> Iterator[None]:
    if scheduler is None:
        arguments = os.getpid(), logger.getEffectiveLevel(), _get_slot_directory().name
        with joblib.parallel_config("loky", initializer=_initialize_worker, initargs=arguments):
            yield
        return
    with require_extra("cluster"):
        from distributed import Client
    try:
        client = Client(scheduler, timeout=CONNECT_TIMEOUT_SECONDS)
    except (OSError, ValueError) as error:
        raise SkeError(
            f"cannot connect to the Dask scheduler {scheduler!r}; check the --scheduler address"
        ) from error
    with client, joblib.parallel_config("dask"):
        yield


@cache
def _get_slot_directory() -> TemporaryDirectory[str]:
    """One for the process, because loky reuses workers only if their arguments are unchanged."""
    return TemporaryDirectory(ignore_cleanup_errors=True)


def acquire_slot(directory: str) -> int:
    """Return the lowest number that no living process holds, and hold it until this one exits.

    A worker that replaces another therefore gets its GPU, which a process number would not ensure.
    """
    slot = 0
    while True:
        lock = FileLock(Path(directory, f"{slot}.lock"), blocking=False)
        try:
            lock.acquire()
        except Timeout:
            slot += 1
        else:
            _HELD_SLOT_LOCKS.append(lock)
            return slot


def _initialize_worker(parent_pid: int, log_level: int, slot_directory: str) -> None:
    """Assign a GPU, if there is one, to this worker, and exit when the parent process exits."""
    configure_logging(log_level)
    if has_gpu():
        import torch

        from ske.models.device import list_usable_gpus

        indices = list_usable_gpus()
        torch.cuda.set_device(indices[acquire_slot(slot_directory) % len(indices)])

    def exit_with_parent() -> None:
        # An orphaned worker would keep writing to the run directory after a restart.
        while os.getppid() == parent_pid:
            time.sleep(0.1)
        os._exit(1)

    threading.Thread(target=exit_with_parent, daemon=True).start()
