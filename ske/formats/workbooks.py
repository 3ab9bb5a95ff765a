"""Excel workbooks (.xlsx, .xlsm): every visible sheet that has a header row."""

import datetime
import io
import re
import warnings
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from ske.data.records import SourceLocation
from ske.errors import SkeError
from ske.formats.columns import find_header
from ske.formats.tables import (
    HEADER_SEARCH_ROWS,
    NO_HEADER_MESSAGE,
    REQUIRED_COLUMNS,
    InvalidCell,
    NumberedRows,
    NumberedSentences,
    read_table,
)
from ske.progress import logger
from ske.storage.sources import OFFICE_FILE_ERRORS, Source, check_archive_size

NUMBER = re.compile(r"(-?)(\d+(?:,\d{3})*(?:\.\d+)?)(%?)")
MAX_CONTEXT_LENGTH = 2000  # characters of previous rows that may hold a merged cell's text
TIME = re.compile(r"(\d\d?):(\d\d?)(?::(\d\d))?")
DATE = re.compile(r"(?:(\d{4})[年/.-])?(\d\d?)[月/.-](?:(\d\d?)[日号]?)?|(\d{4})[/.-](\d\d?)")


def read_sheets(source: Source) -> Iterator[tuple[str, str, NumberedRows]]:
    """Yield the name for messages, title and non-empty rows of each visible sheet."""
    content = source.stream.read()
    # openpyxl gives either a cell's cached value or its formula.
    value_sheets = _load_sheets(source.name, content, data_only=True)
    formula_sheets = _load_sheets(source.name, content, data_only=False)
    for sheet, formula_sheet in zip(value_sheets, formula_sheets, strict=True):
        name = f"{source.name}[{sheet.title}]"
        if sheet.sheet_state != "visible":
            logger.warning(f"{name} is skipped: the sheet is hidden")
            continue
        yield name, sheet.title, _read_rows(name, sheet, formula_sheet)


def read_workbook(
    source: Source, plain_text: bool, provenance: bool
) -> Iterator[tuple[str, NumberedSentences]]:
    """Yield the name and sentences of each sheet."""
    tables = []
    for name, title, rows in read_sheets(source):
        if head := list(islice(rows, HEADER_SEARCH_ROWS)):
            column_count, index = find_header(row for _, row in head)
            tables.append((column_count, name, title, head[index:], rows))
    max_column_count = max((column_count for column_count, *_ in tables), default=0)
    if not max_column_count:
        raise SkeError(f"{source.name}: {NO_HEADER_MESSAGE}")
    for column_count, name, title, head, rows in tables:
        # If another sheet has labels, a sheet with only texts is unlabelled, not negative.
        if column_count < (2 if not plain_text and max_column_count > 1 else 1):
            logger.warning(f"{name} is skipped: {NO_HEADER_MESSAGE}")
            continue
        width = len(head[0][1])
        table = (
            (row_number, _drop_comment_cells(row, width)) for row_number, row in chain(head, rows)
        )
        location = SourceLocation("", sheet=title) if provenance else None
        rows = _insert_blank_rows(table) if provenance else table
        yield name, read_table(name, rows, require_labels=not plain_text, location=location)


def _insert_blank_rows(rows: NumberedRows) -> NumberedRows:
    previous_number = None
    for row_number, row in rows:
        for blank_number in range((previous_number or row_number) + 1, row_number):
            yield blank_number, ["", ""]
        yield row_number, row
        previous_number = row_number


def _drop_comment_cells(row: list[str], width: int) -> list[str]:
    """Drop cells right of the header, unless there are enough of them to be a triple."""
    return row if sum(map(bool, row[width:])) >= len(REQUIRED_COLUMNS) else row[:width]


def _load_sheets(name: str, content: bytes, *, data_only: bool) -> list[Any]:
    import openpyxl  # slow to import

    try:
        check_archive_size(name, content)
        with warnings.catch_warnings(action="ignore"):  # openpyxl warns about unsupported styles
            workbook = openpyxl.load_workbook(
                io.BytesIO(content), read_only=True, data_only=data_only
            )
    except OFFICE_FILE_ERRORS as error:
        raise SkeError(f"{name}: not a workbook, or password-protected: {error}") from error
    return list(workbook.worksheets)


def _read_rows(name: str, sheet: Any, formula_sheet: Any) -> NumberedRows:
    sheet.reset_dimensions()  # some programs record a wrong size, which would hide rows
    formula_sheet.reset_dimensions()
    previous_text = ""
    try:
        rows = zip(sheet.iter_rows(), formula_sheet.iter_rows(), strict=True)
        for row_number, (row, formula_row) in enumerate(rows, 1):
            if any(cell.value is not None for cell in formula_row):
                strings = [cell.value for cell in row if isinstance(cell.value, str)]
                row_text = max(strings, key=len, default="")
                context = f"{row_text} {previous_text}"
                cells = []
                for cell, formula_cell in zip(row, formula_row, strict=True):
                    cells.append(_read_cell(cell, formula_cell, context))
                yield row_number, cells
                if row_text not in previous_text:
                    previous_text = f"{row_text} {previous_text[:MAX_CONTEXT_LENGTH]}"
    except OFFICE_FILE_ERRORS as error:
        raise SkeError(f"{name}: the sheet is damaged: {error}") from error


def _read_cell(cell: Any, formula_cell: Any, text: str) -> str:
    if cell.data_type == "e":
        return InvalidCell(f"cell {cell.coordinate} holds the error {cell.value}")
    # Libraries that write formulas cache no value, or 0.
    is_uncomputed = cell.value is None or (cell.value == 0 and "0" not in text)
    if formula_cell.data_type == "f" and cell.data_type == "n" and is_uncomputed:
        return InvalidCell(
            f"cell {cell.coordinate} holds a formula with no computed value; "
            "recalculate and save the workbook in a spreadsheet program"
        )
    return _recover_cell_text(cell, text)


def _recover_cell_text(cell: Any, text: str) -> str:
    """Return the substring of `text`, such as 1.80 or 35%, that Excel converted to a value."""
    from openpyxl.utils.escape import unescape

    value = cell.value
    if value is None or isinstance(value, str):
        return unescape(value or "").replace("\r\n", "\n")
    number_format, default_text = cell.number_format.lower(), str(value).removesuffix(" 00:00:00")
    candidates = []
    if isinstance(value, datetime.date):
        for match in DATE.finditer(text):
            year, month = match[1] or match[4] or value.year, match[2] or match[5]
            if (int(year), int(month), int(match[3] or 1)) == (value.year, value.month, value.day):
                candidates.append((bool(match[3]) == ("d" in number_format), match[0]))
    elif isinstance(value, datetime.time):
        for match in TIME.finditer(text):
            time_parts = [int(part or 0) for part in match.groups()]
            if time_parts == [value.hour, value.minute, value.second]:
                candidates.append((True, match[0]))
    elif isinstance(value, int | float):
        for match in NUMBER.finditer(text):
            number = float(match[2].replace(",", "")) / (100 if match[3] else 1)
            if abs(number - abs(value)) <= 1e-12 * number:
                literal = match[0] if value < 0 else match[2] + match[3]
                matches_format = bool(match[3]) if "%" in number_format else literal == default_text
                candidates.append((matches_format, literal))
    # Prefer the candidate that matches the cell's number format.
    return max(candidates, key=lambda candidate: candidate[0], default=(True, default_text))[1]
