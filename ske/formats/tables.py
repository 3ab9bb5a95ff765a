"""Conversion of table rows to sentences, shared by CSV, TSV and workbooks."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache

from msgspec.structs import replace

from ske.data.records import ROLES, Sentence, SourceLocation, Span, Triple
from ske.data.slots import attach_label_slots
from ske.errors import SkeError
from ske.formats.annotations import UnreviewedSentence
from ske.formats.columns import index_columns
from ske.formats.long_texts import join_parts
from ske.formats.verdicts import parse_verdict
from ske.progress import logger
from ske.text.alignment import MentionFinder

NumberedRows = Iterator[tuple[int, list[str]]]
NumberedSentences = Iterator[tuple[int, Sentence]]

REQUIRED_COLUMNS = ("subject", "predicate", "object")
HEADER_SEARCH_ROWS = 20
NO_HEADER_MESSAGE = (
    "no row names the columns text, subject, predicate and object (文本, 主体, 关系, 客体)"
)
MARKDOWN_SYNTAX = re.compile(
    r"```|\|?(\s*:?-+:?\s*(\||$)){4,}"
)  # a fence, or the rule under a header
FORMULA = re.compile(r"'*(?![-+]?[\d.]+\Z)[-=+@\t\r]")
NULL_MARKER = re.compile(
    r"[-–—－/\\]+|n/?a|n\.a\.|nan|nil|none|null|unknown|no[ _-]?relation"
    r"|[无無空]|暂无|没有|未知|不适用|(无|没有?)关系|無關係",
    re.IGNORECASE,
)
SPREADSHEET_ERROR = re.compile(r"#(N/A|NAME\?|(DIV/0|NULL|NUM|REF|VALUE|SPILL|CALC)!)")
OFFSET = re.compile(r"[\[(]?(-?\d+)(\.0|, *\d+[\])]?)?")  # 6, 6.0 or [6, 8]
MAX_OFFSET_ERROR = 3  # characters: 1-based offsets, stripped spaces, UTF-16 code units


class InvalidCell(str):
    """A cell without a usable value, which is an error only in a column that is read."""

    __slots__ = ()  # the string is the error message


@dataclass(slots=True)
class _RowGroup:
    """The rows of one text. Triples are parsed last, since a long text may follow its rows."""

    first_row_number: int
    sentence: Sentence  # of the first row
    text_id: str = ""
    parts: list[tuple[str, str]] = field(default_factory=list)
    triple_rows: list[tuple[int, dict[str, str]]] = field(default_factory=list)
    machine_labelled_by: str = ""
    is_reviewed: bool = False
    unreviewed_row_number: int | None = None  # of a triple without a verdict


def escape_formula(cell: str) -> str:
    """Prefix an apostrophe if a spreadsheet would evaluate `cell`. Reading removes it."""
    return f"'{cell}" if FORMULA.match(cell) else cell


def _unescape_formula(cell: str) -> str:
    return cell[1:] if cell[:1] == "'" and FORMULA.match(cell) else cell


def is_null_marker(value: str) -> bool:
    """Whether `value` is a placeholder such as N/A, or a data set's label for no relation."""
    return bool(NULL_MARKER.fullmatch(value.strip()))


def read_table(
    name: str, rows: NumberedRows, *, require_labels: bool, location: SourceLocation | None = None
) -> NumberedSentences:
    """Read `rows`, header first. Labelled rows with the same text form one sentence, in any order.

    With `location`, each sentence has a source and metadata, and an empty text is a sentence too.
    """
    row_number, header = next(rows)
    blank_rows: list[tuple[int, Sentence]] = []  # held back, since those at the end are padding
    groups: dict[tuple[str, str], _RowGroup] = {}
    group: _RowGroup | None = None
    get_finder = lru_cache(maxsize=1)(MentionFinder)
    null_count = 0
    try:
        text_indices, triple_indices = _parse_header(header, require_labels=require_labels)
        metadata_columns = _name_other_columns(header, [text_indices, *triple_indices])
        # `row_number` counts lines in CSV, where a cell may have several.
        for sheet_row, (row_number, row) in enumerate(rows, row_number + 1):  # noqa: B020
            # Concatenated files repeat the header.
            if row == header or MARKDOWN_SYNTAX.fullmatch("|".join(row)):
                continue
            _check_unnamed_cells(row, header)
            text_cells = select_cells(row, text_indices)
            text, text_id = text_cells.get("text", ""), text_cells.get("long_text_id", "").strip()
            if SPREADSHEET_ERROR.fullmatch(text):
                raise ValueError(f"the text is the spreadsheet error {text}")
            sentence = Sentence(text)
            if location:
                sentence.source = replace(location, row=sheet_row)
                sentence.metadata = _read_metadata(row, metadata_columns)
            if not triple_indices and not text_id:
                is_quoted_blank = row == [""] and len(header) == 1  # as pandas writes one
                if text.strip() or (location and ("".join(row).strip() or is_quoted_blank)):
                    yield from blank_rows
                    blank_rows.clear()
                    yield row_number, sentence
                elif location and (len(row) > 1 or len(header) == 1):  # not a blank line
                    blank_rows.append((row_number, sentence))
                continue
            if text_id:
                group = groups.setdefault((text_id, ""), _RowGroup(row_number, sentence, text_id))
                if text:
                    group.parts.append((text_cells.get("long_text_part", "").strip(), text))
            elif text.strip():  # surrounding whitespace is ignored when grouping rows
                group = groups.setdefault(("", text.strip()), _RowGroup(row_number, sentence))
            verdict = parse_verdict(text_cells.get("review_verdict", ""))
            if group and (text_id or text.strip()):
                group.is_reviewed |= bool(verdict)  # a row without a triple confirms there is none
                group.machine_labelled_by = text_cells.get("machine_labelled_by", "").strip()
            for indices in triple_indices:
                cells = select_cells(row, indices)
                cells = {column: cell.strip() for column, cell in cells.items() if cell.strip()}
                values = [cells[column] for column in REQUIRED_COLUMNS if column in cells]
                if all(map(is_null_marker, values)):
                    continue
                if is_null_marker(cells.get("predicate", "")):
                    null_count += 1
                    continue
                if missing := [column for column in REQUIRED_COLUMNS if column not in cells]:
                    raise ValueError(f"the {missing[0]} is empty")
                # A merged text cell has its value in the first row only.
                if group is None or not (
                    text_id
                    or text.strip()
                    or get_finder(group.sentence.text).find_mentions(cells["subject"])
                ):
                    raise ValueError("the text is empty, and the previous text lacks the subject")
                if verdict is None:
                    group.unreviewed_row_number = group.unreviewed_row_number or row_number
                    is_label = not text_cells.get("disputed_candidate", "").strip()
                else:
                    group.is_reviewed, is_label = True, verdict
                if is_label:
                    group.triple_rows.append((row_number, cells))
        for group in groups.values():
            if group.is_reviewed and group.unreviewed_row_number:
                row_number = group.unreviewed_row_number
                raise ValueError("other rows of this text have a review_verdict; enter y or n")
            row_number = group.first_row_number
            finder = MentionFinder(
                join_parts(group.text_id, group.parts) if group.text_id else group.sentence.text
            )
            triples = []
            for row_number, cells in group.triple_rows:  # noqa: B007 - used in errors
                triples.append(_parse_triple(cells, finder))
            row_number = group.first_row_number
            is_unreviewed = "review_verdict" in text_indices and not group.is_reviewed
            sentence_type = UnreviewedSentence if is_unreviewed else Sentence
            sentence = sentence_type(finder.text, attach_label_slots(triples))
            if group.machine_labelled_by and not group.is_reviewed:
                sentence.machine_labelled_by = group.machine_labelled_by
            yield row_number, sentence.copy_provenance(group.sentence)
    except ValueError as error:
        raise SkeError(f"{name}:{row_number}: {error}") from error
    if null_count:
        logger.warning(
            f"{name}: {null_count:,} entity pairs have a null predicate, and give no triple"
        )


def _parse_header(
    header: list[str], *, require_labels: bool
) -> tuple[dict[str, int], list[dict[str, int]]]:
    """Return the indices of the text's columns, and those of each complete triple."""
    text_indices, indices_by_number = index_columns(header)
    needs_triples = require_labels and len(list(filter(str.strip, header))) > 1
    triple_indices = []
    for triple_number, indices in (indices_by_number or {"": {}}).items():
        missing = [column for column in REQUIRED_COLUMNS if column not in indices]
        if not missing:
            triple_indices.append(indices)
        elif len(missing) == 1 or needs_triples:
            raise ValueError(f"no column is named {missing[0]}{triple_number}")
    return text_indices, triple_indices


def _name_other_columns(header: list[str], read_indices: list[dict[str, int]]) -> dict[str, int]:
    """Return a distinct name and the index of each column that is not in `read_indices`."""
    columns: dict[str, int] = {}
    for index, heading in enumerate(map(str.strip, header)):
        if all(index not in indices.values() for indices in read_indices):
            is_distinct = heading and heading not in columns
            columns[heading if is_distinct else f"{heading or 'column'} {index + 1}"] = index
    return columns


def _read_metadata(row: list[str], columns: dict[str, int]) -> dict[str, str | None]:
    metadata: dict[str, str | None] = {}
    for heading, index in columns.items():
        cell = row[index] if index < len(row) else ""
        if cell or heading != f"column {index + 1}":
            metadata[heading] = None if isinstance(cell, InvalidCell) else _unescape_formula(cell)
    return metadata


def _check_unnamed_cells(row: list[str], header: list[str]) -> None:
    if "".join(row[len(header) :]).strip():
        raise ValueError("more cells than columns; quote the text, or name every column")
    unnamed_count = 0
    for heading, cell in zip(header, row, strict=False):
        unnamed_count += bool(cell.strip() and not heading.strip())
    if unnamed_count >= len(REQUIRED_COLUMNS):
        raise ValueError(f"{unnamed_count} cells have no heading, and may be a triple; name them")


def select_cells(row: list[str], indices: dict[str, int]) -> dict[str, str]:
    cells = {}
    for column, index in indices.items():
        if index < len(row):
            if isinstance(row[index], InvalidCell):
                raise ValueError(row[index])
            cells[column] = _unescape_formula(row[index])
    return cells


def _parse_triple(cells: dict[str, str], finder: MentionFinder) -> Triple:
    for column in REQUIRED_COLUMNS:
        value = cells[column]
        if SPREADSHEET_ERROR.fullmatch(value) and not finder.find_mentions(value):
            raise ValueError(f"the {column} is the spreadsheet error {value}")
        if is_null_marker(value) and not finder.find_mentions(value):
            raise ValueError(f"the {column} is the placeholder {value!r}, but has a predicate")
    types = [cells.get(f"{role}_type", "") for role in ROLES]
    subject_type, object_type = (
        name if name and not is_null_marker(name) else None for name in types
    )
    subject_span, object_span = (
        _find_span(cells[role], cells.get(f"{role}_offset", ""), finder) for role in ROLES
    )
    subject, predicate, object_ = (cells[column] for column in REQUIRED_COLUMNS)
    return Triple(subject, predicate, object_, subject_type, object_type, subject_span, object_span)


def _find_span(entity: str, offset_cell: str, finder: MentionFinder) -> Span | None:
    """Return the occurrence of `entity` that the offset selects."""
    if not offset_cell or is_null_marker(offset_cell):
        return None
    if not (match := OFFSET.fullmatch(offset_cell)):
        raise ValueError(f"the offset of {entity!r} must be an integer, got {offset_cell!r}")
    if (offset := int(match[1])) < 0:  # str.find's result for an absent entity
        return None
    if finder.text.startswith(entity, offset):
        return offset, offset + len(entity)
    spans = [
        span for span in finder.find_occurrences(entity) if finder.text[slice(*span)] == entity
    ]
    if len(spans) > 1:
        spans = [span for span in spans if abs(span[0] - offset) <= MAX_OFFSET_ERROR]
        if len(spans) != 1:
            raise ValueError(f"{entity!r} occurs several times, but not at offset {offset}")
    return spans[0] if spans else None
