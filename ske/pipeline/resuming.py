"""Writing predictions so that an interrupted process can resume."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from glob import escape
from itertools import batched, chain
from pathlib import Path
from typing import BinaryIO

import msgspec

from ske.data.records import Sentence
from ske.errors import SkeError
from ske.formats.predictions import write_json_lines
from ske.formats.reader import SENTENCE_DECODER
from ske.progress import logger
from ske.storage.atomic import acquire_lock, sync_file


def write_resumably(
    predict: Callable[[Iterator[Sentence]], Iterator[Sentence]],
    texts: Iterator[Sentence],
    path: Path,
    key: str,
    *,
    lines_per_text: int = 1,
) -> None:
    """Write `predict(texts)`, reusing what an attempt with the same `key` wrote for these texts."""
    target = path.resolve()
    partial_path = target.with_name(f".{target.name}.{key}.partial")
    lock_path = target.with_name(f".{target.name}.lock")
    # Exits in reverse order: Windows cannot delete the lock file until the lock is released.
    with ExitStack() as after_release, acquire_lock(lock_path, path):
        after_release.callback(_delete_lock_file, lock_path)
        try:
            with partial_path.open("a+b") as file:
                write_json_lines(predict(_skip_written_texts(file, texts, lines_per_text)), file)
            sync_file(partial_path)
            partial_path.replace(target)
        except OSError as error:
            if error.filename:  # raised by an input file
                raise
            raise SkeError(f"cannot write {path}: {error.strerror}") from error
        for stale_path in target.parent.glob(f".{escape(target.name)}.*.partial"):
            stale_path.unlink()


def _delete_lock_file(path: Path) -> None:
    with suppress(OSError):  # already deleted, or opened by the next process
        path.unlink()


def _skip_written_texts(
    file: BinaryIO, texts: Iterator[Sentence], lines_per_text: int
) -> Iterator[Sentence]:
    """Truncate `file` after the last complete prediction of `texts`; return the remaining texts."""
    file.seek(0)
    text_count = byte_count = 0
    for lines, sentence in zip(batched(file, lines_per_text, strict=False), texts, strict=False):
        if list(map(_decode_input, lines)) != [_encode_input(sentence)] * lines_per_text:
            texts = chain([sentence], texts)
            break
        text_count += 1
        byte_count += sum(map(len, lines))
    file.truncate(byte_count)
    file.seek(byte_count)
    if text_count:
        logger.info(f"resuming after {text_count:,} texts")
    return texts


def _encode_input(sentence: Sentence) -> bytes:
    """Encode what a prediction copies from its input, so that a renamed file is not resumed."""
    return msgspec.json.encode(Sentence(sentence.text).copy_provenance(sentence))


def _decode_input(line: bytes) -> bytes | None:
    try:
        return _encode_input(SENTENCE_DECODER.decode(line)) if line.endswith(b"\n") else None
    except msgspec.DecodeError, UnicodeDecodeError:
        return None
