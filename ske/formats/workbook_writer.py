"""Excel output: labels as a table, and predictions as a table to review."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, BinaryIO

from ske.data.records import Sentence
from ske.data.slots import flatten_slots
from ske.errors import SkeError
from ske.formats.annotations import include_disputed, needs_review, sort_by_disagreement
from ske.formats.delimited import COLUMNS, generate_rows
from ske.formats.tables import escape_formula

REVIEW_COLUMNS = ("review_verdict (y/n)", "disputed_candidate")
COLUMN_WIDTHS = {"text": 70, "subject": 22, "object": 22, "review_verdict (y/n)": 20}
DEFAULT_COLUMN_WIDTH = 14
MAX_ROW_COUNT = 2**20
# Characters that XML cannot hold, and an underscore that would start Excel's escape for them.
ESCAPED_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[\dA-Fa-f]{4}_)")


def write_workbook(sentences: Iterable[Sentence], file: BinaryIO) -> None:
    from openpyxl import Workbook  # slow to import
    from openpyxl.utils import get_column_letter

    sentences = list(sentences)
    rows: list[Sequence[object]]
    if needs_review(sentences):
        rows = [(*REVIEW_COLUMNS, *COLUMNS), *_generate_review_rows(sentences)]
    else:
        rows = [COLUMNS, *generate_rows(sentences)]
    if len(rows) > MAX_ROW_COUNT:
        raise SkeError(f"a sheet has at most {MAX_ROW_COUNT:,} rows, got {len(rows):,}; use CSV")
    workbook = Workbook(write_only=True)
    sheet = workbook.create_sheet("triples")
    sheet.freeze_panes = "A2"
    for number, heading in enumerate(rows[0], 1):
        width = COLUMN_WIDTHS.get(str(heading), DEFAULT_COLUMN_WIDTH)
        sheet.column_dimensions[get_column_letter(number)].width = width
    for row in rows:
        sheet.append([_create_cell(sheet, value) for value in row])
    workbook.save(file)


def _generate_review_rows(sentences: list[Sentence]) -> Iterator[Sequence[object]]:
    for sentence in sort_by_disagreement(sentences):
        rows = list(generate_rows([include_disputed(sentence)]))
        disputed_count = len(flatten_slots(sentence.disputed_triples or [], with_links=False))
        for index, row in enumerate(rows):
            yield None, "disputed" if index >= len(rows) - disputed_count else None, *row


def _create_cell(sheet: Any, value: object) -> object:
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.styles import Alignment

    if not isinstance(value, str) or not value:
        return None if value == "" else value
    text = ESCAPED_CHARACTER.sub(lambda match: f"_x{ord(match[0]):04X}_", escape_formula(value))
    cell = WriteOnlyCell(sheet, text)
    cell.data_type = "s"  # openpyxl would store "#N/A" as an error
    if len(text) > COLUMN_WIDTHS["text"] // 2:  # a Chinese character is two units wide
        cell.alignment = Alignment(wrap_text=True)
    return cell
