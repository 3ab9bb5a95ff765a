"""The `ske` logger, and progress reports: a bar on a terminal, log records elsewhere."""

import logging
import multiprocessing
import sys
import time
from collections.abc import Iterable, Iterator
from datetime import timedelta

LOG_INTERVAL_SECONDS = 30

logger = logging.getLogger("ske")


class StderrHandler(logging.Handler):
    """Writes to the current `sys.stderr`, which a progress bar or a test runner may replace."""

    def emit(self, record: logging.LogRecord) -> None:
        sys.stderr.write(self.format(record) + "\n")  # one write, so workers' lines do not mix
        sys.stderr.flush()


_STDERR_HANDLER = StderrHandler()


def configure_logging(level: int = logging.INFO) -> None:
    """Print records of at least `level` on standard error. For the command and its workers."""
    logger.setLevel(level)
    logger.addHandler(_STDERR_HANDLER)


def format_duration(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


def track_progress[Item](
    items: Iterable[Item], label: str, total: int, *, done: int = 0
) -> Iterator[Item]:
    """Yield `items`, the last `total - done` of `total`, and report the remaining time."""
    is_worker = multiprocessing.parent_process() is not None
    if is_worker or not sys.stderr.isatty() or not logger.isEnabledFor(logging.INFO):
        yield from log_progress(items, label, total, done=done)
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import track

    console = Console(stderr=True)
    yield from track(items, escape(label), total, completed=done, console=console, transient=True)


def log_progress[Item](
    items: Iterable[Item], label: str, total: int | None, *, done: int = 0, worker_count: int = 1
) -> Iterator[Item]:
    """Like `track_progress`, but only with log records, which can interleave with workers'.

    Parallel workers finish their items together, so the rate is known only after each such round.
    """
    start_time = last_log_time = time.monotonic()
    for count, item in enumerate(items, 1):
        yield item
        now = time.monotonic()
        if now - last_log_time < LOG_INTERVAL_SECONDS or count % worker_count:
            continue
        last_log_time = now
        if total is None:
            logger.info(f"{label}: {count:,} in {format_duration(now - start_time)}")
        elif done + count < total:
            remaining = format_duration((now - start_time) / count * (total - done - count))
            logger.info(f"{label}: {done + count:,} of {total:,}, {remaining} left")
