"""The visible text of HTML, a text for each block."""

import re
from collections.abc import Iterator
from typing import Any

from ske.data.records import Sentence, SourceLocation
from ske.errors import SkeError, require_extra
from ske.storage.sources import Source
from ske.text.wrapping import get_separator

INVISIBLE_TAGS = {
    "script", "style", "template", "noscript", "noframes", "title", "desc", "iframe", "datalist",
    "audio", "video", "canvas", "rt", "rp", "xml", "annotation",
}  # fmt: skip
BLOCK_TAGS = {
    "address", "article", "aside", "blockquote", "body", "br", "button", "caption", "center", "dd",
    "details", "dialog", "div", "dl", "dt", "fieldset", "figcaption", "figure", "footer", "form",
    "h1", "h2", "h3", "h4", "h5", "h6", "header", "hr", "html", "legend", "li", "main", "nav", "ol",
    "option", "p", "pre", "section", "summary", "table", "td", "text", "textarea", "th", "tr", "ul",
}  # fmt: skip
HIDING_STYLE = re.compile(r"(^|;)\s*(display\s*:\s*none|visibility\s*:\s*hidden)", re.IGNORECASE)
# A browser shows what follows these tags, and libxml2 may drop it.
DOCUMENT_END_TAG = re.compile(r"</(html|body) *>", re.IGNORECASE)
WHITESPACE = re.compile(r"[ \t\r\n\f\xa0]+")
ZERO_WIDTH = dict.fromkeys(map(ord, "\u00ad\u200b\u2060\ufeff"))
MAX_SOURCE_LINE = 65535  # libxml2 reports this for every later line too


def read_html(source: Source) -> Iterator[Sentence]:
    markup = "".join(line for _, line in source.read_lines())
    for paragraph, (line_number, text) in enumerate(find_visible_texts(source.name, markup), 1):
        yield Sentence(text, source=SourceLocation("", paragraph=paragraph, line=line_number))


def find_visible_texts(name: str, markup: str) -> Iterator[tuple[int, str]]:
    """Yield the first line number and the text of each block."""
    parts: list[str] = []
    first_line_number = 0
    for line_number, fragment in _walk_fragments(_parse_html(name, markup)):
        if fragment is None:
            if text := _collapse_whitespace("".join(parts)):
                yield first_line_number, text
            parts, first_line_number = [], 0
            continue
        parts.append(fragment)
        if not first_line_number and (content := fragment.lstrip()):
            first_line_number = line_number + fragment.count("\n") - content.count("\n")


def _parse_html(name: str, markup: str) -> Any:
    with require_extra("documents"):
        from lxml import etree

    parser = etree.HTMLParser(encoding="utf-8", huge_tree=True)
    root = etree.fromstring(DOCUMENT_END_TAG.sub("", markup).encode() + b"<p></p>", parser)
    for error in parser.error_log.filter_from_fatals():  # the parser stopped there
        raise SkeError(f"{name}:{error.line}: the HTML cannot be parsed: {error.message}")
    return root


def _walk_fragments(root: Any) -> Iterator[tuple[int, str | None]]:
    """Yield (line number, visible string) in order, with None at each boundary of a block."""
    from lxml import etree

    if root is None:
        return
    line_number = 1
    hidden_depth = preformatted_depth = 0
    for event, element in etree.iterwalk(root, events=("start", "end", "comment", "pi")):
        is_block = element.tag in BLOCK_TAGS and not hidden_depth and not _is_hidden(element)
        if event == "start":
            if (element.sourceline or MAX_SOURCE_LINE) < MAX_SOURCE_LINE:
                line_number = element.sourceline
            hidden_depth += _is_hidden(element)
            preformatted_depth += element.tag == "pre"
        elif event == "end":
            hidden_depth -= _is_hidden(element)
            preformatted_depth -= element.tag == "pre"
        else:
            line_number += (element.text or "").count("\n")
        if is_block:
            yield line_number, None
        fragment = (element.text if event == "start" else element.tail) or ""
        if preformatted_depth and not hidden_depth:
            for index, line in enumerate(fragment.split("\n")):
                if index:
                    yield line_number, None
                yield line_number + index, line
        elif not hidden_depth:
            yield line_number, fragment
        line_number += fragment.count("\n")


def _is_hidden(element: Any) -> bool:
    return (
        element.tag in INVISIBLE_TAGS
        or element.get("hidden") is not None
        or bool(HIDING_STYLE.search(element.get("style", "")))
    )


def _collapse_whitespace(text: str) -> str:
    text = text.translate(ZERO_WIDTH).strip()

    def replace_whitespace(match: re.Match[str]) -> str:
        if "\n" not in match[0]:
            return " "
        return get_separator(text[match.start() - 1], text[match.end()])

    return WHITESPACE.sub(replace_whitespace, text)
