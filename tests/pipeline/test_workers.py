import subprocess
import sys
import time
from contextlib import ExitStack
from functools import partial
from types import SimpleNamespace

import pytest

from ske.pipeline.workers import MAX_PENDING_JOBS_PER_WORKER, count_gpu_workers, run_jobs

HOLD_SLOT = """
import sys
from ske.pipeline.workers import acquire_slot
print(acquire_slot(sys.argv[1]), flush=True)
sys.stdin.read()
"""


def test_replacement_worker_gets_the_slot_of_the_one_that_died(tmp_path):
    with ExitStack() as stack:

        def start_worker():
            command = [sys.executable, "-c", HOLD_SLOT, tmp_path]
            process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            return stack.enter_context(process), int(process.stdout.readline())

        processes, slots = zip(*[start_worker() for _ in range(3)], strict=True)
        assert slots == (0, 1, 2)
        processes[1].kill()
        processes[1].wait()
        assert start_worker()[1] == 1


def test_slow_consumer_limits_the_pending_jobs():
    limit = 2 * MAX_PENDING_JOBS_PER_WORKER
    numbers = list(range(3 * limit + 1))
    unread_numbers = numbers[::-1]
    jobs = (partial(abs, unread_numbers.pop()) for _ in numbers)
    results = run_jobs(jobs, workers=2, scheduler=None)
    first_result = next(results)
    time.sleep(1)  # lets the workers run ahead
    assert len(numbers) - len(unread_numbers) <= limit
    assert [first_result, *results] == numbers


@pytest.mark.parametrize(
    ("free_gpu_gib", "host_gib", "core_count", "expected"),
    [
        ([80], 128, 16, 5),
        ([80, 80], 128, 16, 10),
        ([80, 9], 128, 16, 4),
        ([2], 128, 16, 1),
        ([80], 7, 16, 2),
        ([80], 1, 16, 1),
        ([80], 128, 3, 3),
    ],
)
def test_gpu_workers_fit_in_memory_and_cores(
    monkeypatch, free_gpu_gib, host_gib, core_count, expected
):
    monkeypatch.setattr("ske.models.device.list_usable_gpus", lambda: range(len(free_gpu_gib)))
    monkeypatch.setattr("torch.cuda.mem_get_info", lambda index: (free_gpu_gib[index] * 2**30, 0))
    memory = SimpleNamespace(available=host_gib * 2**30)
    monkeypatch.setattr("psutil.virtual_memory", lambda: memory)
    monkeypatch.setenv("OMP_NUM_THREADS", str(core_count))
    assert count_gpu_workers(4 * 2**30) == expected
