"""Assembly of paragraphs from the positioned lines of pages."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, pairwise, starmap, zip_longest
from statistics import median_high
from typing import NamedTuple

from ske.formats.plain_text import DETECTION_LINE_COUNT
from ske.text.wrapping import (
    LIST_MARKER,
    SENTENCE_END,
    Wrapping,
    count_columns,
    detect_wrapping,
    get_first_unit,
    get_separator,
    is_wrapped,
)

GAP_RATIO = 1.2  # to the distance between the baselines of one paragraph
MAX_PITCH = 2.7  # in font sizes
EDGE_TOLERANCE = 3  # in font sizes
MARGIN_SHARE = 0.1  # of a page's height, for a header or footer
BOTTOM_SHARE = 0.2  # of a page's height, where a column that continues must end


@dataclass
class Line:
    """Coordinates are in points from the page's lower left corner."""

    characters: list[str]
    left: float
    right: float
    baseline: float
    size: float

    @cached_property
    def text(self) -> str:
        # PDFium gives a supplementary character as two surrogates.
        return (
            "".join(self.characters).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        )

    def has_size_of(self, other: Line) -> bool:
        return abs(self.size - other.size) <= 0.1 * self.size

    def reaches(self, edge: float, next_text: str) -> bool:
        """Whether the start of `next_text` would not have fitted before `edge`."""
        unit = get_first_unit(next_text)
        unit_width = count_columns(get_separator(self.text, unit) + unit) * self.size * 0.55
        return self.right + unit_width > edge


@dataclass
class Page:
    number: int
    width: float
    height: float
    lines: list[Line]


@dataclass
class Paragraph:
    first_page: int
    last_page: int
    parts: list[str]


class Style(NamedTuple):
    """What the columns with one font size and left edge show together."""

    edge: float | None  # where their lines wrap
    pitch: float  # the distance between the baselines of one paragraph
    has_gaps: bool  # between paragraphs
    wrapping: Wrapping | None  # at a number of characters, which leaves no straight edge


def assemble_paragraphs(pages: Sequence[Page]) -> list[Paragraph]:
    page_columns = [(page, _split_columns(page.lines)) for page in pages]
    columns_by_key = defaultdict(list)
    for page, columns in page_columns:
        for column in columns:
            columns_by_key[_get_style_key(column, page)].append(column)
    styles = {key: _infer_style(columns, key[0]) for key, columns in columns_by_key.items()}

    paragraphs: list[Paragraph] = []
    column_end: tuple[Line, Style] | None = None  # a line at the bottom of a page
    for page, columns in page_columns:
        for index, column in enumerate(columns):
            first, last = column[0], column[-1]
            style = styles[_get_style_key(column, page)]
            separator = None
            if column_end and first.has_size_of(column_end[0]):
                is_indented = first.left > min(line.left for line in column) + first.size
                if first.baseline > column_end[0].baseline and not is_indented:
                    separator = _find_separator(column_end[0], first, column_end[1])
            is_in_margin = abs(first.baseline / page.height - 0.5) > 0.5 - MARGIN_SHARE
            is_body = style.edge or style.wrapping or (separator is not None and len(columns) == 1)
            if len(column) == 1 and is_in_margin and not is_body:
                # A header or footer interrupts no paragraph.
                paragraphs.append(Paragraph(page.number, page.number, [first.text]))
                continue
            if not style.edge and _has_neighbour(columns, index):
                style = style._replace(edge=max(line.right for line in column))
            separators = [separator]
            for line, next_line in pairwise(column):
                is_new = _starts_paragraph(line, next_line, style)
                separators.append(None if is_new else _find_separator(line, next_line, style))
            for line, separator in zip(column, separators, strict=True):
                if separator is None:
                    paragraph = Paragraph(page.number, page.number, [])
                    paragraphs.append(paragraph)
                paragraph.parts += [separator or "", line.text]
                paragraph.last_page = page.number
            is_open = last.baseline < BOTTOM_SHARE * page.height
            is_open = is_open and not SENTENCE_END.search(last.text)
            # No gap shows at the end of a column.
            column_end = (last, style._replace(has_gaps=False)) if is_open else None
    return paragraphs


def _split_columns(lines: list[Line]) -> list[list[Line]]:
    """Group consecutive lines of one font size, each directly below the previous one."""
    columns: list[list[Line]] = []
    for line in lines:
        previous = columns[-1][-1] if columns else None
        if (
            previous
            and line.has_size_of(previous)
            and 0 < previous.baseline - line.baseline < MAX_PITCH * line.size
            and line.left < previous.right + 2 * line.size
            and previous.left < line.right + 2 * line.size
        ):
            columns[-1].append(line)
        else:
            columns.append([line])
    return columns


def _get_style_key(column: list[Line], page: Page) -> tuple[float, int, int]:
    return page.width, round(column[0].size), round(min(line.left for line in column) / 4)


def _infer_style(columns: list[list[Line]], page_width: float) -> Style:
    lines = list(chain.from_iterable(columns))
    pitches = [
        upper.baseline - lower.baseline for column in columns for upper, lower in pairwise(column)
    ]
    if not pitches:
        return Style(None, 0, False, None)
    # Punctuation may hang over the edge.
    min_edge = max(line.right for line in lines) - EDGE_TOLERANCE * lines[0].size
    edge = median_high(line.right for line in lines if line.right >= min_edge)
    pitch = sorted(pitches)[len(pitches) // 10]
    texts: list[str] = []
    full_flags: list[bool] = []
    for column in columns:
        for line, next_line in zip_longest(column, column[1:]):
            is_last = not next_line or line.baseline - next_line.baseline > GAP_RATIO * pitch
            texts += [line.text, ""] if is_last else [line.text]
            full_flags += [False, False] if is_last else [line.reaches(edge, next_line.text)]
    left = min(line.left for line in lines)
    is_at_margin = (
        edge - left > page_width / 2 and edge > page_width - left - EDGE_TOLERANCE * lines[0].size
    )
    has_edge = is_at_margin or is_wrapped(texts, full_flags)
    wrapping = detect_wrapping(texts[:DETECTION_LINE_COUNT])
    if wrapping and has_edge and sum(starmap(wrapping.is_full, pairwise(texts))) <= sum(full_flags):
        wrapping = None  # the edge explains as many breaks
    return Style(
        edge if has_edge else None,
        pitch,
        texts.count("") > (len(lines) - sum(full_flags)) / 2,
        wrapping,
    )


def _has_neighbour(columns: list[list[Line]], index: int) -> bool:
    """Whether a column is beside the previous or next one, as a table's cell is."""
    top, bottom = columns[index][0].baseline + 1, columns[index][-1].baseline - 1
    neighbours = columns[max(index - 1, 0) : index] + columns[index + 1 : index + 2]
    return any(other[0].baseline >= bottom and other[-1].baseline <= top for other in neighbours)


def _starts_paragraph(line: Line, next_line: Line, style: Style) -> bool:
    """Whether a gap or an indentation separates two lines of a column."""
    is_indented = next_line.left > line.left + line.size and not LIST_MARKER.match(line.text)
    is_centered = abs(line.left + line.right - next_line.left - next_line.right) < 1
    has_gap = line.baseline - next_line.baseline > GAP_RATIO * style.pitch
    return has_gap or (is_indented and not is_centered)


def _find_separator(line: Line, next_line: Line, style: Style) -> str | None:
    """Return the string that joins the lines, or None if `line` ends its paragraph."""
    if style.wrapping:
        wrapping = replace(style.wrapping, has_blank_lines=style.has_gaps)
        return wrapping.find_separator(line.text, next_line.text)
    tolerance = EDGE_TOLERANCE * line.size if style.has_gaps else 0
    if not style.edge or not line.reaches(style.edge - tolerance, next_line.text):
        return None
    # Where neither gaps nor indentation show paragraphs, the end of a sentence ends one.
    is_marked = style.has_gaps or line.left > next_line.left + line.size
    if LIST_MARKER.match(next_line.text) or (SENTENCE_END.search(line.text) and not is_marked):
        return None
    return get_separator(line.text, next_line.text)
