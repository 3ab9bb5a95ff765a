import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from ske.storage import streaming

EXPORT = Path(__file__).parents[1] / "fixtures/format-1/export"
TEXTS = ["An ASCII line", "《山海》是林舟写的。", "天晴"]


@pytest.mark.parametrize(
    ("arguments", "template"),
    [
        (["extract", EXPORT, "-"], "{}\n\n"),
        (["convert", "-", "--to", "json"], '{{"text": "{}"}}\n'),
    ],
    ids=["extract", "convert"],
)
def test_each_result_is_written_before_the_next_line_arrives(arguments, template):
    command = [sys.executable, "-m", "ske", *arguments]
    with (
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process,
        ThreadPoolExecutor(1) as pool,
    ):
        try:
            for text in TEXTS:
                process.stdin.write(template.format(text).encode())
                process.stdin.flush()
                line = pool.submit(process.stdout.readline).result(timeout=120)
                assert json.loads(line)["text"] == text
        finally:
            process.stdin.close()
    assert process.returncode == 0


def test_fast_input_fills_batches_and_errors_propagate(monkeypatch):
    def generate_items():
        yield from ["ab"] * 250
        raise ValueError("bad line")

    monkeypatch.setattr(streaming, "BATCH_TIMEOUT_SECONDS", 120)
    batches = streaming.batch_with_timeout(generate_items(), 200, len)
    assert [len(next(batches)) for _ in range(3)] == [100, 100, 50]
    with pytest.raises(ValueError, match="bad line"):
        next(batches)
