"""Opening and decoding of input files, directories, archives and standard input."""

import gzip
import io
import os
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path, PurePath
from typing import IO, Any, cast

import chardet

from ske.errors import SkeError
from ske.storage.streaming import batch_with_timeout

# Among all of chardet's encodings, a short Chinese text can be misdetected as Korean or Cyrillic.
ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"),
    *("gb18030", "big5hkscs", "cp932", "cp1252"),
)
OLE_SIGNATURE = bytes.fromhex("d0cf11e0a1b11ae1")  # legacy and encrypted Office files
UNREAD_DOCUMENT_SUFFIXES = {".doc", ".wps", ".rtf", ".odt", ".ppt", ".pptx", ".xls", ".ods"}
UTF8_NAME_FLAG = 0x800  # of a zip entry
# What zipfile and an XML parser raise on a damaged workbook or Word document.
OFFICE_FILE_ERRORS = (
    zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, KeyError, ValueError, SyntaxError,
    AttributeError, OSError,
)  # fmt: skip
HEAD_BYTES = 2**17
MAX_LINE_LENGTH = 2**24
# A file may decompress to this multiple of its size, or to the allowance if that is larger.
MAX_COMPRESSION_RATIO = 200
DECOMPRESSED_ALLOWANCE = 2**28


@dataclass
class Source:
    """An open input file. `head` holds its first bytes, for encoding and format detection."""

    name: str
    suffix: str
    head: bytes
    stream: IO[bytes]
    available_line_count: int | None = None
    """For a slow pipe, the number of lines that can be read without blocking."""

    def detect_encoding(self) -> str:
        encoding = chardet.detect(
            self.head, include_encodings=ENCODINGS, compat_names=False, no_match_encoding=None
        )["encoding"]
        # UTF-8 may follow an ASCII head. With no match, decoding fails and names the line.
        return "utf-8" if encoding in ("ascii", None) else encoding

    def decode_head(self) -> str:
        return self.head.decode(self.detect_encoding(), errors="replace")

    def read_lines(self) -> Iterator[tuple[int, str]]:
        """Yield (line number, line), with the line terminator."""
        if self.suffix in (".docx", ".pdf"):
            raise SkeError(f"{self.name}: {self.suffix} holds no labels; `ske extract` reads it")
        if self.suffix in UNREAD_DOCUMENT_SUFFIXES - {".xls", ".ods"}:
            raise SkeError(f"{self.name}: {self.suffix} is not read; save it as .docx, PDF or text")
        if self.head.startswith(OLE_SIGNATURE) or self.suffix == ".ods":
            raise SkeError(
                f"{self.name}: an Office file such as .xls or .ods is not read; save it as .xlsx"
            )
        text_stream = io.TextIOWrapper(self.stream, self.detect_encoding())
        line_number = 0
        try:
            while line := text_stream.readline(MAX_LINE_LENGTH + 1):
                line_number += 1
                check_text_length(f"{self.name}:{line_number}", len(line))
                if "\0" in line:
                    raise SkeError(f"{self.name}:{line_number}: a NUL byte; this is not text")
                yield line_number, line.lstrip("\ufeff")  # concatenated files each have a BOM
        except UnicodeDecodeError as error:
            line_number += 1 + error.object[: error.start].count(b"\n")
            cause = f"not {error.encoding}; save the whole file as UTF-8"
            if error.reason.startswith(("unexpected end", "incomplete", "truncated")):
                cause = f"the file ends inside a {error.encoding} character; it is truncated"
            raise SkeError(f"{self.name}:{line_number}: {cause}") from error


class _BlockStream(io.RawIOBase):
    """A stream over blocks of bytes that enforces the limit on decompressed size."""

    def __init__(self, name: str, blocks: Iterator[bytes], size_limit: int | None) -> None:
        self.name, self.blocks, self.size_limit = name, blocks, size_limit
        self.block, self.byte_count = io.BytesIO(), 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not (size := self.block.readinto(buffer)):
            with _translate_archive_errors(self.name):
                self.block = io.BytesIO(next(self.blocks, b""))
            size = self.block.readinto(buffer)
        self.byte_count += size
        check_decompressed_size(self.name, self.byte_count, self.size_limit)
        return size


@contextmanager
def _translate_archive_errors(name: str) -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, RuntimeError) as error:
        raise SkeError(f"{name}: cannot be decompressed: {error}") from error


def compute_size_limit(compressed_size: int) -> int:
    return max(MAX_COMPRESSION_RATIO * compressed_size, DECOMPRESSED_ALLOWANCE)


def check_decompressed_size(name: str, size: int, size_limit: int | None) -> None:
    if size_limit is not None and size > size_limit:
        raise SkeError(
            f"{name}: decompresses to more than {size_limit:,} bytes; decompress it first"
        )


def check_archive_size(name: str, content: bytes) -> None:
    """Apply the limit on decompressed size to a zip-based file, such as a workbook."""
    size = sum(entry.file_size for entry in zipfile.ZipFile(io.BytesIO(content)).infolist())
    check_decompressed_size(name, size, compute_size_limit(len(content)))


def check_text_length(location: str, length: int) -> None:
    if length > MAX_LINE_LENGTH:
        raise SkeError(f"{location}: longer than {MAX_LINE_LENGTH:,} characters; split the line")


def is_pipe(path: Path | str) -> bool:
    """Whether a read from `path` may block: standard input, a named pipe or a terminal."""
    return os.fspath(path) == "-" or Path(path).is_fifo() or Path(path).is_char_device()


def create_source(
    name: str, file: IO[bytes], size_limit: int | None = None, *, may_block: bool = False
) -> Source:
    if may_block:  # a raw read returns what has arrived, and holds no lock at interpreter exit
        file = getattr(file, "raw", file)
    blocks: Iterator[bytes] = iter(partial(file.read, HEAD_BYTES), b"")
    if may_block:
        blocks = map(b"".join, batch_with_timeout(blocks, HEAD_BYTES, len))
    with _translate_archive_errors(name):
        head = next(blocks, b"")
    suffix = PurePath(name.lower().removesuffix(".gz")).suffix
    stream = io.BufferedReader(_BlockStream(name, chain([head], blocks), size_limit), 2**16)
    line_count = head.count(b"\n") if may_block and len(head) < HEAD_BYTES else None
    return Source(name, suffix, head, stream, line_count)


def is_ignored_file(path: PurePath) -> bool:
    """Whether `path` is hidden, or metadata of a file manager or office program."""
    ignored_prefixes = (".", "__macosx", "~$", "thumbs.db", "desktop.ini")
    return any(part.lower().startswith(ignored_prefixes) for part in path.parts)


def list_files(path: Path) -> list[Path]:
    """Return the files under the directory `path`, or else `path` itself."""
    if not path.is_dir():
        return [path]
    paths = [entry for entry in path.rglob("*") if not is_ignored_file(entry.relative_to(path))]
    return sorted(filter(Path.is_file, paths))


def _decode_entry_name(entry: zipfile.ZipInfo) -> str:
    """Without the UTF-8 flag, a name is in UTF-8 (macOS) or in GBK (Chinese Windows)."""
    if not entry.flag_bits & UTF8_NAME_FLAG:
        for encoding in ("utf-8", "gb18030"):
            with suppress(UnicodeError):
                return entry.filename.encode("cp437").decode(encoding)
    return entry.filename


def open_sources(path: Path | str) -> Iterator[Source]:
    """Yield a source for each file in `path`; "-" is standard input."""
    if os.fspath(path) == "-":
        yield create_source("standard input", sys.stdin.buffer, may_block=True)
        return
    path = Path(path)
    if not path.exists():
        raise SkeError(f"{path}: no such file")
    if path.is_dir():
        for file_path in list_files(path):
            yield from open_sources(file_path)
        return
    size_limit = compute_size_limit(path.stat().st_size)
    if path.suffix.lower() == ".zip":
        with _translate_archive_errors(str(path)):
            archive = zipfile.ZipFile(path)
        with archive:
            check_decompressed_size(
                str(path), sum(entry.file_size for entry in archive.infolist()), size_limit
            )
            for entry in archive.infolist():
                if not entry.is_dir() and not is_ignored_file(PurePath(entry.filename)):
                    with _translate_archive_errors(str(path)):
                        entry_file = archive.open(entry)
                    yield create_source(f"{path}/{_decode_entry_name(entry)}", entry_file)
    elif path.suffix.lower() == ".gz":
        with gzip.open(path) as gzip_file:
            yield create_source(str(path), cast(IO[bytes], gzip_file), size_limit)
    else:
        with path.open("rb") as file:
            yield create_source(str(path), file, may_block=is_pipe(path))


def open_file(path: Path) -> Iterator[Source]:
    """Like `open_sources`, but raise SkeError if `path` is a directory."""
    if path.is_dir():
        raise SkeError(f"{path} is a directory; give the path of a file")
    return open_sources(path)


def read_text(path: Path) -> str:
    return "".join(line for source in open_file(path) for _, line in source.read_lines())
