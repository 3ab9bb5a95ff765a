"""`ske extract`: streaming extraction from a corpus, in local processes or on a Dask cluster."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache, partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

from ske.data.records import Sentence
from ske.errors import SkeError
from ske.formats.corpus import choose_base_directories, is_container
from ske.formats.predictions import write_sentences
from ske.formats.reader import read_sentences
from ske.inference.extractor import CHUNK_CHARACTERS, Extractor, split_into_chunks
from ske.pipeline.load import load
from ske.pipeline.resuming import write_resumably
from ske.progress import log_progress, logger
from ske.storage.atomic import is_regular_file
from ske.storage.hashing import compute_digest
from ske.storage.sources import is_pipe
from ske.storage.streaming import batch_with_timeout
from ske.workspace.outputs import check_output

MIN_PARALLEL_CHUNKS = 6  # for fewer chunks, the start-up of GPU workers outweighs their speedup
GPU_BYTES_PER_WORKER = 4 * 2**30


def extract_corpus(
    model: Path,
    paths: Sequence[Path],
    output: Path | None,
    *,
    scheduler: str | None,
    provenance: bool = True,
    **settings: Any,
) -> None:
    """Extract from every readable file, and then raise SkeError if any was not readable."""
    for path in paths:
        if not is_pipe(path) and not path.exists():
            raise SkeError(f"{path}: no such file")
    extractor = load(model, **settings)
    check_output(output, paths, model=model, rules=extractor.rules)
    key = compute_digest(extractor.identity)
    errors: list[str] = []
    texts = _read_corpus(paths, errors, words=extractor.ensemble.reads_words, provenance=provenance)

    def extract_texts(texts: Iterator[Sentence]) -> Iterator[Sentence]:
        batches: Iterable[Iterable[Sentence]] = [texts]
        worker_count = 1
        if scheduler is not None:
            batches = split_into_chunks(texts)
        elif any(map(is_pipe, paths)):  # a result must not wait for input that has not arrived
            batches = batch_with_timeout(
                texts, CHUNK_CHARACTERS, lambda sentence: len(sentence.text) + 1
            )
        elif extractor.ensemble.backend.uses_gpu:
            batches, worker_count = _choose_worker_count(split_into_chunks(texts))

        results: Iterable[Iterable[Sentence]]
        if scheduler is None and worker_count == 1:
            results = map(extractor.stream, batches)
        else:
            from ske.pipeline.workers import run_jobs

            worker_settings = settings | {"rules": extractor.rules.directory.resolve()}
            job = partial(_extract_chunk, key, model.resolve(), worker_settings)
            jobs = (partial(job, chunk) for chunk in batches)
            results = run_jobs(jobs, workers=worker_count, scheduler=scheduler)
        return log_progress(chain.from_iterable(results), "texts", None)

    if output is None or not is_regular_file(output):
        write_sentences(extract_texts(texts), output)
    else:
        write_resumably(extract_texts, texts, output, key)
    if errors:
        raise SkeError(f"{len(errors):,} of the files could not be read; the rest were extracted")


def _choose_worker_count(chunks: Iterator[list[Sentence]]) -> tuple[Iterator[list[Sentence]], int]:
    """Return `chunks` unconsumed, and the GPU worker count, or 1 below `MIN_PARALLEL_CHUNKS`."""
    from ske.pipeline.workers import count_gpu_workers

    first_chunks = list(islice(chunks, MIN_PARALLEL_CHUNKS))
    is_large = len(first_chunks) == MIN_PARALLEL_CHUNKS
    return chain(first_chunks, chunks), count_gpu_workers(GPU_BYTES_PER_WORKER) if is_large else 1


def _read_corpus(paths: Sequence[Path], errors: list[str], **options: Any) -> Iterator[Sentence]:
    """Yield the texts of `paths`, and append the message of each unreadable file to `errors`."""

    def record_error(error: SkeError) -> None:
        if len(paths) == 1 and not is_container(paths[0]):
            raise error
        logger.warning(str(error))
        errors.append(str(error))

    is_empty = True
    for path, base_directory in zip(paths, choose_base_directories(paths), strict=True):
        for sentence in read_sentences(
            path, plain_text=True, base_directory=base_directory, on_error=record_error, **options
        ):
            is_empty = False
            yield sentence
    if is_empty and errors:  # an earlier output is kept
        raise SkeError("no file could be read")


@lru_cache(maxsize=1)
def _load_cached_extractor(_key: str, model: Path, **settings: Any) -> Extractor:
    """Cached, so that a worker reloads the model only when `_key` or the settings change."""
    level = logger.level
    logger.setLevel(logging.ERROR)  # the calling process has logged the same messages
    try:
        return load(model, **settings)
    finally:
        logger.setLevel(level)


def _extract_chunk(
    key: str, model: Path, settings: dict[str, Any], texts: Iterable[Sentence]
) -> list[Sentence]:
    return _load_cached_extractor(key, model, **settings).extract(texts)
