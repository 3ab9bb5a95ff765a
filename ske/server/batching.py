"""Requests share the model by weighted fair queueing, in batches of a fraction of a second."""

import asyncio
from collections import Counter, deque
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import chain

from ske.data.provenance import Text, to_unlabelled_sentence
from ske.data.records import Sentence
from ske.inference.ensemble import Candidates
from ske.inference.extractor import Extractor
from ske.inference.windows import TokenWindow

QUEUE_CHARACTERS = 1_000_000  # for short requests and for long ones, each
SHORT_REQUEST_CHARACTERS = 2_000
TEXT_OVERHEAD_CHARACTERS = 20  # the fixed cost of a text, in characters
# Of the backend's batch size. A new request waits for one batch to end, so a batch is large only
# if many requests share it.
BATCH_FRACTION, JOB_FRACTION = 1 / 2, 1 / 8
MAX_LENGTH_RATIO = 1.5  # within a batch, because members also compute the padding


class UnavailableError(Exception):
    """The queue is full, or the server is shutting down."""


@dataclass(eq=False)
class Job:
    """The windows of one request."""

    pending: deque[tuple[int, TokenWindow]]
    window_count: int
    virtual_time: float  # advances by the tokens that the job is served
    done: asyncio.Future[None] = field(default_factory=asyncio.Future)
    results: dict[int, Candidates] = field(default_factory=dict)

    def get_next_length(self) -> int:
        return len(self.pending[0][1].tokens.ids)


Batch = list[tuple[Job, int, TokenWindow]]


class Batcher:
    def __init__(self, extractor: Extractor) -> None:
        self.extractor = extractor
        self.thread_count = extractor.ensemble.backend.thread_count
        self.batch_tokens = extractor.ensemble.backend.batch_tokens * BATCH_FRACTION
        self.job_tokens = extractor.ensemble.backend.batch_tokens * JOB_FRACTION
        self.executor = ThreadPoolExecutor(self.thread_count)
        self.workers: set[asyncio.Task[None]] = set()
        self.jobs: list[Job] = []
        self.queued_characters: Counter[bool] = Counter()
        self.virtual_time = 0.0  # advances by the tokens that a fair share is served

    async def extract(self, texts: Sequence[Text]) -> list[Sentence]:
        """Cancelling this call drops the windows that have not started."""
        sentences = list(map(to_unlabelled_sentence, texts))
        size = sum(len(sentence.text) for sentence in sentences)
        size += TEXT_OVERHEAD_CHARACTERS * (len(sentences) + 1)
        is_short = size <= SHORT_REQUEST_CHARACTERS  # documents must not lock out sentences
        queued = self.queued_characters[is_short]
        if queued and queued + size > QUEUE_CHARACTERS:
            raise UnavailableError("the queue is full")
        self.queued_characters[is_short] += size
        try:
            ensemble = self.extractor.ensemble
            windows = await asyncio.to_thread(list, map(ensemble.split_sentence, sentences))
            results = await self._predict_windows(list(chain.from_iterable(windows)))
            candidates = ensemble.merge_candidates(windows, results)
            voted = map(self.extractor.combine_candidates, sentences, candidates, strict=True)
            return await asyncio.to_thread(list, voted)
        finally:
            self.queued_characters[is_short] -= size

    async def _predict_windows(self, windows: list[TokenWindow]) -> list[Candidates]:
        if not windows:
            return []
        pending = sorted(enumerate(windows), key=lambda item: len(item[1].tokens.ids))
        job = Job(deque(pending), len(windows), self.virtual_time)
        self.jobs.append(job)
        self.workers = {worker for worker in self.workers if not worker.done()}
        while len(self.workers) < self.thread_count:
            self.workers.add(asyncio.create_task(self._run_worker()))
        try:
            await job.done
        finally:
            self.jobs.remove(job)
        return [job.results[index] for index in range(len(windows))]

    def _take_batch(self) -> Batch:
        """Take the window with the earliest virtual finish time, then others of similar length."""
        batch: Batch = []
        lengths: list[int] = []
        tokens_by_job: Counter[Job] = Counter()

        def can_add(job: Job) -> bool:
            if not batch:
                return True
            length = job.get_next_length()
            max_length = max(length, *lengths)
            return (
                tokens_by_job[job] + length <= self.job_tokens
                and max_length * (len(lengths) + 1) <= self.batch_tokens
                and max_length <= MAX_LENGTH_RATIO * min(length, *lengths)
            )

        while active := [job for job in self.jobs if job.pending and not job.done.done()]:
            active.sort(key=lambda job: job.virtual_time + job.get_next_length())
            # Only a job's first window in the batch may overtake a window that does not fit.
            eligible = [job for job in active if job is active[0] or job not in tokens_by_job]
            if (job := next(filter(can_add, eligible), None)) is None:
                break
            length = job.get_next_length()
            lengths.append(length)
            tokens_by_job[job] += length
            batch.append((job, *job.pending.popleft()))
            job.virtual_time += length
            # The bound keeps new jobs from starting behind those that have run for long.
            latest = max(job.virtual_time for job in active)
            self.virtual_time = min(self.virtual_time + length / len(active), latest)
        return batch

    async def _run_worker(self) -> None:
        while batch := self._take_batch():
            await self._predict_batch(batch)

    async def _predict_batch(self, batch: Batch) -> None:
        windows = [window for _, _, window in batch]
        try:
            results = await asyncio.wrap_future(
                self.executor.submit(self.extractor.predict_windows, windows)
            )
        except Exception as error:
            if len(batch) > 1:
                for item in batch:  # so that only the request at fault fails
                    await self._predict_batch([item])
            elif not (done := batch[0][0].done).done():
                done.set_exception(error)
            return
        for (job, index, _), candidates in zip(batch, results, strict=True):
            job.results[index] = candidates
            if len(job.results) == job.window_count and not job.done.done():
                job.done.set_result(None)
