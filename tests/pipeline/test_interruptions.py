"""Real processes that are killed, or whose writes fail."""

import resource
import shutil
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
import torch

from ske.inference.backends import count_cores
from ske.training.encoder_cache import EncoderCache

RUN_COMMAND = ["run", "--recipe", "toy", "--run", "run"]
# As `ske`, with checkpoints close enough together for a toy run to have some.
FREQUENT_CHECKPOINTS_SCRIPT = """
import ske.training.loop
ske.training.loop.SECONDS_BETWEEN_CHECKPOINTS = 0.2
from ske.cli import main
main()
"""
requires_cpu = pytest.mark.skipif(
    torch.cuda.is_available(), reason="a GPU's sums have no fixed order"
)


def wait_for_file(pattern, is_alive=lambda: True):
    deadline = time.monotonic() + 120
    while not list(Path("run").glob(pattern)):
        assert is_alive()
        assert time.monotonic() < deadline
        time.sleep(0.01)


def read_outputs(directory):
    patterns = ("run/members/*/network.safetensors", "run/candidates/*/*", "submissions/test.*")
    contents = {}
    for pattern in patterns:
        for path in directory.glob(pattern):
            contents[path.relative_to(directory)] = path.read_bytes()
    return contents


@requires_cpu
def test_killed_run_resumes_with_the_same_result(ske, project, trained):
    shutil.rmtree("run")
    for pattern in ("encoders/*/checkpoint.safetensors", "members/*.partial"):
        process = psutil.Popen(
            [sys.executable, "-c", FREQUENT_CHECKPOINTS_SCRIPT, *RUN_COMMAND],
            stderr=subprocess.PIPE,
        )
        wait_for_file(pattern, lambda: process.poll() is None)  # noqa: B023
        workers = process.children()
        process.kill()
        log = process.communicate(timeout=20)[1]  # ends once no worker holds the pipe
    assert b"trunk 1: resuming from step" in log
    assert len(workers) > 1 or count_cores() == 1
    ske(*RUN_COMMAND)
    assert read_outputs(project) == read_outputs(trained)


def test_cache_resumes_after_a_partial_write():
    lengths = [5, 900, 700, 1500, 3]
    states = torch.randn(5, 1500, 4)
    computed = []

    def encode(batch):
        computed.append(batch)
        return states[batch, : max(lengths[index] for index in batch)]

    cache = EncoderCache(path=Path("cache.f16"), lengths=lengths, width=4)
    cache.fill(encode, thread_count=2)
    complete_content = cache.path.read_bytes()
    cache.path.write_bytes(complete_content[:-11])
    computed.clear()
    cache.fill(encode, thread_count=2)
    assert computed == [[3]]
    assert cache.path.read_bytes() == complete_content
    assert torch.equal(cache.read([2, 0])[1, :5], states[0, :5].half())


def test_failed_write_preserves_the_submission(project):
    before = {path: path.read_bytes() for path in Path("submissions").iterdir()}
    result = subprocess.run(
        [sys.executable, "-m", "ske", "vote", "--probability", "0.99"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000)),
        capture_output=True,
        text=True,
    )
    assert result.returncode == 1
    assert result.stderr.splitlines()[-1].startswith("Error: cannot write")
    assert {path: path.read_bytes() for path in Path("submissions").iterdir()} == before


@requires_cpu
def test_cluster_with_a_killed_worker_gives_the_same_result(ske, project, trained):
    from distributed import LocalCluster

    for stage in ("members", "candidates", "votes"):
        shutil.rmtree(f"run/{stage}")
    with LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None) as cluster:
        scheduler = ["--scheduler", cluster.scheduler_address]
        process = subprocess.Popen([sys.executable, "-m", "ske", *RUN_COMMAND, *scheduler])
        wait_for_file("members/02-*.partial", lambda: process.poll() is None)
        wait_for_file("members/01-*")
        psutil.Process(cluster.workers[0].pid).kill()
        assert process.wait(timeout=180) == 0
        assert read_outputs(project) == read_outputs(trained)
        extract = ["extract", "run", "data/dev.json"]
        assert ske(*extract, *scheduler).stdout == ske(*extract).stdout
