"""Reading an uploaded document, within the limits of any other request."""

import io
import logging
import threading
import zipfile
from contextlib import suppress
from logging.handlers import QueueHandler
from queue import SimpleQueue

import msgspec

from ske.data.records import Sentence
from ske.formats.reader import read_document
from ske.progress import logger

MAX_XML_BYTES = 2**25  # of a docx or xlsx file, which is parsed in memory


class TooLargeError(Exception):
    """A request's body, or the content of its document, exceeds a limit."""


class Document(msgspec.Struct):
    """A document's texts, and warnings about parts that were not read, such as scanned pages."""

    texts: list[Sentence]
    warnings: list[str]


def read_upload(name: str, content: bytes, max_text_bytes: int) -> Document:
    # The format's reader reports a damaged archive.
    with suppress(zipfile.BadZipFile, NotImplementedError, ValueError):
        entries = zipfile.ZipFile(io.BytesIO(content)).infolist()
        if sum(entry.file_size for entry in entries) > MAX_XML_BYTES:
            raise TooLargeError(f"{name} decompresses to more than {MAX_XML_BYTES:,} bytes")
    document = _read_with_warnings(name, content)
    byte_count = 0
    for sentence in document.texts:
        byte_count += len(sentence.text.encode())
        byte_count += sum(len(str(value).encode()) for value in (sentence.metadata or {}).values())
        if byte_count > max_text_bytes:
            raise TooLargeError(f"{name} has more than {max_text_bytes:,} bytes of text")
    return document


def _read_with_warnings(name: str, content: bytes) -> Document:
    records: SimpleQueue[logging.LogRecord] = SimpleQueue()
    handler, thread_id = QueueHandler(records), threading.get_ident()
    handler.setLevel(logging.WARNING)
    handler.addFilter(lambda record: record.thread == thread_id)
    logger.addHandler(handler)
    try:
        texts = read_document(name, content)
    finally:
        logger.removeHandler(handler)
    return Document(texts, [records.get().getMessage() for _ in range(records.qsize())])
