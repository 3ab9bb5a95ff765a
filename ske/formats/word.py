"""The visible text of a Word document (.docx), a text for each paragraph."""

import io
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from ske.data.records import Sentence, SourceLocation
from ske.errors import SkeError, require_extra
from ske.storage.sources import OFFICE_FILE_ERRORS, OLE_SIGNATURE, Source, check_archive_size

NAMESPACE = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
PARAGRAPH, RUN, TEXT, VALUE = (NAMESPACE + name for name in ("p", "r", "t", "val"))
CHARACTERS = {
    NAMESPACE + name: character
    for name, character in {"tab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}.items()
}
# Tracked deletions, phonetic guides, and the copy of a text box that is kept for older programs.
INVISIBLE_ANCESTORS = (
    *(NAMESPACE + name for name in ("del", "moveFrom", "rt")),
    "{http://schemas.openxmlformats.org/markup-compatibility/2006}Fallback",
)
TEXT_PARTS = ("officeDocument", "footnotes", "endnotes", "header", "footer")


def read_word(source: Source) -> Iterator[Sentence]:
    """Paragraphs are numbered in document order, with the empty ones and those of tables."""
    roots, hidden_styles = _load_parts(source)
    if roots[0].find(f".//{NAMESPACE}altChunk") is not None:
        raise SkeError(f"{source.name}: embeds another document; open it in Word and save it again")
    paragraph_number = text_count = 0
    for root in roots:
        for paragraph in filter(_is_displayed, root.iter(PARAGRAPH)):
            paragraph_number += 1
            if text := _read_paragraph(paragraph, hidden_styles).strip():
                text_count += root is roots[0]
                yield Sentence(text, source=SourceLocation("", paragraph=paragraph_number))
    if not text_count and roots[0].find(f".//{NAMESPACE}drawing") is not None:
        raise SkeError(f"{source.name}: has images and no text; if it is scanned, run OCR first")


def _load_parts(source: Source) -> tuple[list[Any], set[str]]:
    """Return the XML of the body and then of notes and margins, and the ids of hidden styles."""
    with require_extra("documents"):
        from docx.opc.pkgreader import PackageReader
        from docx.oxml.parser import parse_xml

    if source.head.startswith(OLE_SIGNATURE):
        raise SkeError(f"{source.name}: encrypted, or a legacy .doc; save it as a plain .docx")
    content = source.stream.read()
    try:
        check_archive_size(source.name, content)
        # Unlike `docx.Document`, this creates no reference cycle, which would keep megabytes of
        # XML for each file until the garbage collector runs.
        blobs = defaultdict(list)
        package = PackageReader.from_file(io.BytesIO(content))  # type: ignore[no-untyped-call]
        for _, _, relationship, blob in package.iter_sparts():
            blobs[relationship.rpartition("/")[2]].append(blob)
        roots = [parse_xml(blob) for name in TEXT_PARTS for blob in blobs[name]]
        if not roots or roots[0].tag != f"{NAMESPACE}document":
            raise ValueError("it has no document part")
        styles = [style for blob in blobs["styles"] for style in parse_xml(blob)]
    except OFFICE_FILE_ERRORS as error:
        raise SkeError(f"{source.name}: damaged, or not a Word document: {error}") from error
    return roots, {style.get(f"{NAMESPACE}styleId", "") for style in styles if _get_vanish(style)}


def _is_displayed(element: Any) -> bool:
    return next(element.iterancestors(*INVISIBLE_ANCESTORS), None) is None


def _get_vanish(element: Any) -> bool | None:
    """Return whether a run or style is formatted as hidden, or None if it does not say."""
    vanish = element.find(f"{NAMESPACE}rPr/{NAMESPACE}vanish")
    return None if vanish is None else vanish.get(VALUE) not in ("0", "false", "off")


def _read_paragraph(paragraph: Any, hidden_styles: set[str]) -> str:
    # python-docx's own `text` omits tracked insertions, content controls and fields.
    parts = []
    paragraph_style = paragraph.find(f"{NAMESPACE}pPr/{NAMESPACE}pStyle")
    for run in filter(_is_displayed, paragraph.iter(RUN)):
        is_hidden = _get_vanish(run)
        if is_hidden is None:
            styles = paragraph_style, run.find(f"{NAMESPACE}rPr/{NAMESPACE}rStyle")
            is_hidden = any(
                style is not None and style.get(VALUE) in hidden_styles for style in styles
            )
        if is_hidden or next(run.iterancestors(PARAGRAPH)) is not paragraph:  # in a text box
            continue
        for child in run:
            parts.append((child.text or "") if child.tag == TEXT else CHARACTERS.get(child.tag, ""))
    return "".join(parts)
