"""Batching for pipes, whose next item may take any time to arrive."""

import time
from collections.abc import Callable, Iterable, Iterator
from queue import Empty, Queue
from threading import Thread

BATCH_TIMEOUT_SECONDS = 0.05
QUEUE_SIZE = 64


def batch_with_timeout[Item](
    items: Iterable[Item], max_size: int, get_size: Callable[[Item], int]
) -> Iterator[list[Item]]:
    """Yield a batch when it reaches `max_size`, or when the timeout since its first item expires.

    A thread iterates over `items`, because Windows cannot poll a pipe.
    """
    queue: Queue[Item | BaseException] = Queue(QUEUE_SIZE)

    def fill_queue() -> None:
        try:
            for item in items:
                queue.put(item)
            queue.put(StopIteration())
        except BaseException as error:
            queue.put(error)

    Thread(target=fill_queue, daemon=True).start()
    batch: list[Item] = []
    size, deadline = 0, 0.0
    while True:
        try:
            item = queue.get(timeout=max(deadline - time.monotonic(), 0) if batch else None)
        except Empty:
            yield batch
            batch, size = [], 0
            continue
        if isinstance(item, BaseException):
            break
        if not batch:
            deadline = time.monotonic() + BATCH_TIMEOUT_SECONDS
        batch.append(item)
        size += get_size(item)
        if size >= max_size:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
    if not isinstance(item, StopIteration):
        raise item
