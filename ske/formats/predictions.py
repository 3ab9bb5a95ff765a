"""Prediction files and submissions."""

import io
import sys
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import msgspec

from ske.data.records import Sentence
from ske.formats.competition import to_dictionary_row, to_submission_triple
from ske.formats.object_shape import DictionarySentence
from ske.storage.atomic import open_atomic_file

JSON_ENCODER = msgspec.json.Encoder()


@contextmanager
def open_output(path: Path | str | None) -> Iterator[BinaryIO]:
    """Open `path` for an atomic binary write, or standard output if it is None or "-"."""
    if path is None or str(path) == "-":
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    else:
        with open_atomic_file(Path(path)) as file:
            yield file


def flush_after_each(sentences: Iterable[Sentence], file: BinaryIO) -> Iterator[Sentence]:
    """Flush standard output or a pipe before each wait for the next sentence."""
    is_stream = not file.seekable() or file is getattr(sys.stdout, "buffer", None)
    for sentence in sentences:
        yield sentence
        if is_stream:
            file.flush()


def write_json_lines(sentences: Iterable[Sentence], file: BinaryIO) -> None:
    for sentence in sentences:
        file.write(JSON_ENCODER.encode(sentence) + b"\n")


def write_sentences(sentences: Iterable[Sentence], path: Path | str | None) -> None:
    with open_output(path) as file:
        write_json_lines(flush_after_each(sentences, file), file)


def write_shaped_json_lines(sentences: Iterable[Sentence], file: BinaryIO) -> None:
    """Like `write_json_lines`, but objects that were read as dictionaries remain so."""
    for sentence in sentences:
        row = to_dictionary_row(sentence) if isinstance(sentence, DictionarySentence) else sentence
        file.write(JSON_ENCODER.encode(row) + b"\n")


def encode_submission(
    sentences: Iterable[Sentence], *, with_slots: bool, with_jsonl: bool = False
) -> dict[str, bytes]:
    """Return the content of each file of a submission, by suffix."""
    lines = []
    for sentence in sentences:
        triples = [
            to_submission_triple(triple, with_slots=with_slots) for triple in sentence.triples
        ]
        lines.append(JSON_ENCODER.encode({"text": sentence.text, "spo_list": triples}) + b"\n")
    content = b"".join(lines)
    zip_buffer = io.BytesIO()
    with zipfile.ZipFile(zip_buffer, "w") as archive:
        entry = zipfile.ZipInfo("result.json")  # no timestamp, so the archive is reproducible
        entry.external_attr = 0o644 << 16
        archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    content_by_suffix = {".json": content, ".zip": zip_buffer.getvalue()}
    if with_jsonl:  # CBLUE's checker requires the name of the test file
        content_by_suffix[".jsonl"] = content
    return content_by_suffix
