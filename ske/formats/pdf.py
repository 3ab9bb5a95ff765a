"""The text layer of a PDF, as lines with their positions."""

import ctypes
import math
import re
import threading
import unicodedata
import zlib
from base64 import a85decode
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import Any

from ske.data.records import Sentence, SourceLocation
from ske.errors import SkeError, require_extra
from ske.formats.page_layout import Line, Page, assemble_paragraphs
from ske.progress import logger
from ske.storage.sources import Source, check_decompressed_size, compute_size_limit
from ske.text.wrapping import is_wide

PDFIUM_LOCK = threading.Lock()  # PDFium is not thread-safe, even across documents
STREAM_START = re.compile(rb"(?<!end)stream\r?\n")
IMAGE_DICTIONARY = re.compile(rb"/Subtype\s*/Image")
INFLATE_BYTES = 2**14
CELL_GAP = 1.8  # in font sizes; a wider gap separates table cells
MAX_STAMP_LENGTH = 30  # characters of a page number or watermark on a scanned page
HYPHEN_MARKERS = "\x02\ufffe"  # PDFium's replacements for a hyphen at the end of a line


def read_pdf(source: Source) -> Iterator[Sentence]:
    with require_extra("documents"):
        import pypdfium2

    content = source.stream.read()
    _check_stream_sizes(source.name, content)
    pages, unreadable_pages = [], []
    try:
        with PDFIUM_LOCK, pypdfium2.PdfDocument(content) as document:
            for index in range(len(document)):
                with closing(document[index]) as pdf_page:
                    page, is_readable = _read_page(pdf_page, index + 1)
                pages.append(page)
                if not is_readable:
                    unreadable_pages.append(page.number)
    except pypdfium2.PdfiumError as error:
        if error.err_code == pypdfium2.raw.FPDF_ERR_PASSWORD:
            raise SkeError(f"{source.name}: encrypted; save it without a password") from error
        raise SkeError(f"{source.name}: damaged, or not a PDF: {error}") from error
    for paragraph in assemble_paragraphs(pages):
        last_page = paragraph.last_page if paragraph.last_page > paragraph.first_page else None
        location = SourceLocation("", page=paragraph.first_page, last_page=last_page)
        yield Sentence("".join(paragraph.parts), source=location)
    if not any(page.lines for page in pages):
        raise SkeError(f"{source.name}: has no text layer; if it is scanned, run OCR first")
    if unreadable_pages:
        message = (
            f"{source.name}: no readable text on page {', '.join(map(str, unreadable_pages[:20]))}"
            f" ({len(unreadable_pages):,} of {len(pages):,}); if it is scanned, run OCR first"
        )
        if len(unreadable_pages) >= len(pages) / 2:
            raise SkeError(message)
        logger.warning(message)  # a cover or an illustration


def _check_stream_sizes(name: str, content: bytes) -> None:
    """Apply the limit on decompressed size, which PDFium has no setting for."""
    size, size_limit = 0, compute_size_limit(len(content))
    position = 0
    while match := STREAM_START.search(content, position):
        dictionary = content[position : match.start()].rpartition(b" obj")[2]
        position = content.find(b"endstream", match.end())
        position = len(content) if position < 0 else position
        if IMAGE_DICTIONARY.search(dictionary):  # never decoded here
            continue
        stream = content[match.end() : position]
        with suppress(ValueError, zlib.error):  # PDFium reports or skips a damaged stream
            if b"/ASCII85Decode" in dictionary:
                stream = a85decode(stream.strip(), adobe=True)
            for remaining_count in reversed(range(dictionary.count(b"/FlateDecode"))):
                decompressor, blocks = zlib.decompressobj(), []
                for start in range(0, len(stream), INFLATE_BYTES):
                    block = decompressor.decompress(stream[start : start + INFLATE_BYTES])
                    size += len(block)
                    check_decompressed_size(name, size, size_limit)
                    if remaining_count:
                        blocks.append(block)
                stream = b"".join(blocks)


def _read_page(pdf_page: Any, number: int) -> tuple[Page, bool]:
    """Return the page, and False if it is an image or its fonts have no Unicode mapping."""
    from pypdfium2 import raw

    with closing(pdf_page.get_textpage()) as text_page:
        lines = _read_lines(text_page.raw, text_page.count_chars())
    text = "".join(line.text for line in lines)
    width, height = pdf_page.get_size()
    if text.count("\ufffd") > len(text) / 2:
        return Page(number, width, height, []), False
    image_area = 0.0
    if len(text) <= MAX_STAMP_LENGTH:
        for image in pdf_page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]):
            left, bottom, right, top = image.get_bounds()
            image_area += (right - left) * (top - bottom)
    return Page(number, width, height, lines), image_area <= (width * height / 2 if text else 0)


def _read_lines(text_page: Any, character_count: int) -> list[Line]:
    from pypdfium2 import raw

    lines: list[Line] = []
    x, y, box, matrix = ctypes.c_double(), ctypes.c_double(), raw.FS_RECTF(), raw.FS_MATRIX()
    space, is_generated_space = "", False
    for index in range(character_count):
        character = _decode_character(raw.FPDFText_GetUnicode(text_page, index))
        if character.isspace():
            is_generated_space = bool(raw.FPDFText_IsGenerated(text_page, index))
            space += "" if character in "\r\n" else character
            continue
        if raw.FPDFText_HasUnicodeMapError(text_page, index):
            character = "\ufffd"
        raw.FPDFText_GetCharOrigin(text_page, index, x, y)
        raw.FPDFText_GetLooseCharBox(text_page, index, box)
        raw.FPDFText_GetMatrix(text_page, index, matrix)
        size = abs(raw.FPDFText_GetFontSize(text_page, index)) * math.hypot(matrix.a, matrix.b)
        # Coordinates along and across the text's direction, which a rotated page changes.
        angle = math.atan2(matrix.b, matrix.a)
        cosine, sine = math.cos(angle), math.sin(angle)
        left, baseline = x.value * cosine + y.value * sine, y.value * cosine - x.value * sine
        right = max(box.left * cosine, box.right * cosine) + max(box.top * sine, box.bottom * sine)
        line = lines[-1] if lines else None
        if (
            line
            and abs(baseline - line.baseline) < 0.7 * max(size, line.size)
            and line.left - size < left < line.right + (CELL_GAP + len(space) / 2) * size
        ):
            # PDFium infers a space from the gaps that justification leaves in Chinese.
            if is_generated_space and (is_wide(line.characters[-1]) or is_wide(character)):
                space = space if left - line.right > 0.6 * size else ""
            line.characters += [*space, character]
            line.right, line.size = max(line.right, right), max(line.size, size)
        else:
            lines.append(Line([character], left, right, baseline, size))
        space, is_generated_space = "", False
    return lines


def _decode_character(code_point: int) -> str:
    character = chr(code_point) if 0 < code_point <= 0x10FFFF else "\ufffd"
    if character in HYPHEN_MARKERS:
        return "-"
    # A font that draws 文 and the radical ⽂ with one glyph may map that glyph to the radical.
    return unicodedata.normalize("NFKC", character) if "⺀" <= character <= "⿕" else character
