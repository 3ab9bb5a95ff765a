"""The files of a corpus: which are text, and the path by which a result names each."""

import os
from collections.abc import Sequence
from pathlib import Path

from ske.formats.delimited import detect_table
from ske.formats.documents import DOCUMENT_READERS
from ske.formats.file_names import DATA_SUFFIXES, NON_TEXT_SUFFIX
from ske.formats.json_rows import JSON_START
from ske.formats.tables import HEADER_SEARCH_ROWS
from ske.storage.sources import UNREAD_DOCUMENT_SUFFIXES, Source, list_files

LABEL_COLUMN_COUNT = 4  # text, subject, predicate and object
# A file with one of these suffixes that cannot be read is an error, and never skipped.
TEXT_SUFFIXES = {".txt", *DATA_SUFFIXES, *DOCUMENT_READERS, *UNREAD_DOCUMENT_SUFFIXES}


def is_container(path: Path | str) -> bool:
    return str(path) != "-" and (Path(path).is_dir() or Path(path).suffix.lower() == ".zip")


def is_non_text(source: Source) -> bool:
    if source.suffix in TEXT_SUFFIXES:
        return False
    if NON_TEXT_SUFFIX.fullmatch(source.suffix):
        return True
    return b"\0" in source.head and not source.detect_encoding().startswith("utf-16")


def has_data_head(source: Source) -> bool:
    """Whether a file starts as JSON or as a table of labels, whatever its suffix."""
    head = source.decode_head().lstrip()
    lines = list(enumerate(head.splitlines()[:HEADER_SEARCH_ROWS]))
    if not lines:
        return False
    return bool(JSON_START.match(lines[0][1])) or detect_table(lines)[0] >= LABEL_COLUMN_COUNT


def is_document(source: Source) -> bool:
    return source.suffix in DOCUMENT_READERS and not (
        source.suffix == ".md" and has_data_head(source)
    )


def get_base_directory(path: Path | str) -> Path:
    """Return what the source paths of the argument `path` are relative to."""
    return Path(path) if is_container(path) else Path(path).parent


def choose_base_directories(paths: Sequence[Path]) -> list[Path]:
    """Like `get_base_directory`, but the common parent if two files would get the same path."""
    bases = list(map(get_base_directory, paths))
    if len(paths) == 1:
        return bases
    names = []
    for path, base in zip(paths, bases, strict=True):
        names += [file_path.relative_to(base) for file_path in list_files(path)]
    if len(set(names)) == len(names):
        return bases
    return [Path(os.path.commonpath([path.resolve().parent for path in paths]))] * len(paths)


def format_source_path(name: str, base_directory: Path) -> str:
    path = Path(os.path.relpath(name, base_directory)).as_posix()
    return os.fsencode(path).decode(errors="backslashreplace")  # JSON has only Unicode
