"""CSV and TSV."""

import codecs
import csv
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import BinaryIO

from ske.data.records import Sentence
from ske.data.slots import flatten_slots
from ske.errors import SkeError
from ske.formats.columns import find_header, resolve_column
from ske.formats.json_rows import NumberedLines
from ske.formats.long_texts import MAX_REPEATED_LENGTH, compute_text_id, split_text
from ske.formats.tables import REQUIRED_COLUMNS, NumberedRows, escape_formula
from ske.storage.sources import MAX_LINE_LENGTH

DELIMITERS = ",\t;|，；"
TRIPLE_COLUMNS = (
    *REQUIRED_COLUMNS,
    "subject_type",
    "object_type",
    "votes",
    "probability",
    "confidence",
)
COLUMNS = ("text", *TRIPLE_COLUMNS, "long_text_id", "long_text_part")


def detect_table(lines: Sequence[tuple[int, str]]) -> tuple[int, int, str]:
    """Return the header's recognized column count, its line number, and the delimiter."""
    candidates = []
    for delimiter in DELIMITERS:
        column_count, index = find_header(line[:1000].split(delimiter) for _, line in lines)
        candidates.append((column_count, index, delimiter))
    column_count, index, delimiter = max(candidates, key=lambda candidate: candidate[0])
    line_number, header = lines[index]
    if resolve_column(header) and delimiter not in header:
        delimiter = "\t"  # with one column, a comma is part of the text
    return column_count, line_number, delimiter


def read_delimited_rows(name: str, lines: NumberedLines, delimiter: str) -> NumberedRows:
    # The limit is process-wide, so it is raised only when a table is read, and never lowered.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_LENGTH))
    header_line_number, line = next(lines)
    content: Iterator[str] = chain([line], (line for _, line in lines))
    if delimiter == "\t":
        content = map(_escape_stray_quotes, content)
    reader = csv.reader(content, delimiter=delimiter, skipinitialspace=True, strict=True)
    line_number, column_count = header_line_number, line.count(delimiter) + 1
    is_quoted = line.startswith('"')  # a writer that quotes the header escapes quotes correctly
    try:
        for row in reader:
            if not is_quoted and _joins_rows(row, delimiter, column_count):
                raise csv.Error("it joins several rows")
            yield line_number, row
            line_number = header_line_number + reader.line_num
    except csv.Error as error:
        raise SkeError(f"{name}:{line_number}: a quotation mark is misplaced: {error}") from error


def _joins_rows(row: list[str], delimiter: str, column_count: int) -> bool:
    """Whether a multi-line cell is more likely several rows between two unescaped quotes."""
    multiline_cells = [cell for cell in row if "\n" in cell]
    if not multiline_cells or column_count == 1:
        return False
    if delimiter == "\t":
        return any("\t" in cell for cell in multiline_cells)
    lines = [line.split(delimiter) for line in delimiter.join(row).split("\n") if line]
    if len(lines) == 1 or any(len(cells) != column_count for cells in lines):
        return False
    # One comma per line is common in prose, so two columns also need a numeric id.
    return column_count > 2 or all(cells[0].isdigit() for cells in lines)


def _escape_stray_quotes(line: str) -> str:
    """Escape a cell that starts with a quotation, which unquoted TSV from scripts can contain."""
    cells = line.rstrip("\n").split("\t")
    for index, cell in enumerate(cells):
        if cell[:1] == '"' and '"' in cell[1:].replace('""', "")[:-1]:
            cells[index] = '"{}"'.format(cell.replace('"', '""'))
    return "\t".join(cells) + "\n"


def write_rows(rows: Iterable[Sequence[object]], file: BinaryIO) -> None:
    writer = csv.writer(codecs.getwriter("utf-8")(file), quoting=csv.QUOTE_NONNUMERIC)
    for row in rows:
        writer.writerow([escape_formula(cell) if isinstance(cell, str) else cell for cell in row])


def write_csv(sentences: Iterable[Sentence], file: BinaryIO) -> None:
    file.write("\ufeff".encode())  # without a BOM, Excel decodes the file as GBK
    sentences = iter(sentences)
    head = list(islice(sentences, 1))
    rows: Iterable[Sequence[object]] = chain([COLUMNS], generate_rows(chain(head, sentences)))
    if head and head[0].machine_labelled_by:
        rows = _generate_marked_rows(chain(head, sentences))
    write_rows(rows, file)


def _generate_marked_rows(sentences: Iterable[Sentence]) -> Iterator[Sequence[object]]:
    yield *COLUMNS, "machine_labelled_by"
    for sentence in sentences:
        for row in generate_rows([sentence]):
            yield *row, sentence.machine_labelled_by or None


def generate_rows(sentences: Iterable[Sentence]) -> Iterator[Sequence[object]]:
    empty_triple_cells = [None] * len(TRIPLE_COLUMNS)
    for sentence in sentences:
        text, text_id = sentence.text, ""
        triples = flatten_slots(sentence.triples, with_links=False)  # the row order suffices
        if len(text) > MAX_REPEATED_LENGTH:
            text, text_id = "", compute_text_id(text)
            for label, part in split_text(sentence.text):
                yield [part, *empty_triple_cells, text_id, label]
        elif not triples:
            yield [text, *empty_triple_cells, None, None]
        for triple in triples:
            yield [text, *(getattr(triple, column) for column in TRIPLE_COLUMNS), text_id, None]
