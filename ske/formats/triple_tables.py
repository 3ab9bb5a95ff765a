"""Tables of triples without texts: CSV, TSV, xlsx or JSON."""

from collections.abc import Iterator
from itertools import chain, dropwhile, islice
from pathlib import Path

import msgspec

from ske.data.records import Triple
from ske.errors import SkeError
from ske.formats.columns import index_columns, resolve_column
from ske.formats.competition import read_spo_list
from ske.formats.delimited import DELIMITERS, read_delimited_rows
from ske.formats.json_rows import NumberedLines, parse_json_row, split_json_rows
from ske.formats.tables import (
    HEADER_SEARCH_ROWS,
    REQUIRED_COLUMNS,
    NumberedRows,
    is_null_marker,
    select_cells,
)
from ske.formats.workbooks import read_sheets
from ske.progress import logger
from ske.storage.sources import Source, open_file

EXPECTED_COLUMNS = "subject, predicate and object (主体, 关系, 客体)"


def read_triple_table(path: Path) -> Iterator[Triple]:
    """Stream the triples of `path`, except those with an empty or placeholder value."""
    total_count = skipped_count = 0
    for source in open_file(path):
        for triple in _read_source(source):
            total_count += 1
            values = triple.subject.strip(), triple.predicate.strip(), triple.object.strip()
            if all(values) and not any(map(is_null_marker, values)):
                yield triple
            else:
                skipped_count += 1
    if total_count == skipped_count:
        raise SkeError(f"{path} has no triples; expected the columns {EXPECTED_COLUMNS}")
    if skipped_count:
        logger.warning(
            f"{path}: {skipped_count:,} triples have an empty or placeholder value, and are skipped"
        )


def _read_source(source: Source) -> Iterator[Triple]:
    if source.suffix in (".xlsx", ".xlsm"):
        for name, _, rows in read_sheets(source):
            yield from _read_rows(name, rows)
        return
    lines = dropwhile(lambda line: not line[1].strip(), source.read_lines())
    head = list(islice(lines, HEADER_SEARCH_ROWS))
    if source.suffix in (".json", ".jsonl") or not head or head[0][1].lstrip()[:2] == '{"':
        json_lines = chain(head, lines)
        if head and head[0][1].lstrip()[:2] == '["':  # with one array per line, enclose them all
            json_lines = chain([(head[0][0], "[")], json_lines, [(0, "]")])
        yield from _read_json(source.name, json_lines)
        return

    def count_table_lines(delimiter: str) -> int:
        return sum(line.count(delimiter) >= len(REQUIRED_COLUMNS) - 1 for _, line in head)

    delimiter = max("\t" + DELIMITERS, key=count_table_lines)
    yield from _read_rows(
        source.name, read_delimited_rows(source.name, chain(head, lines), delimiter)
    )


def _read_json(name: str, lines: NumberedLines) -> Iterator[Triple]:
    """Read rows that are a triple, as an object or an array, or a labelled text."""
    for line_number, content in split_json_rows(name, lines):
        row = parse_json_row(name, line_number, content)
        labels = [row]
        if isinstance(row, dict):
            labels = row.get("spo_list", row.get("triple_list", labels))
        try:
            yield from read_spo_list({"text": "", "spo_list": labels}).triples
        except msgspec.ValidationError as error:
            cause = f"expected an object with the keys subject, predicate and object: {error}"
            raise SkeError(f"{name}:{line_number}: {cause}") from error


def _read_rows(name: str, rows: NumberedRows) -> Iterator[Triple]:
    """Without a header, a row is exactly a subject, a predicate and an object."""
    head = list(islice(rows, HEADER_SEARCH_ROWS))
    if not head:
        return
    if table := list(dropwhile(lambda row: not _is_header(row[1]), head)):
        row_number, header = table.pop(0)
    else:
        row_number, header, table = 1, list(REQUIRED_COLUMNS), head
        logger.info(f"{name} has no header, so its columns are read as {EXPECTED_COLUMNS}")
    try:
        index_groups = index_columns(header)[1].values()
        for row_number, row in chain(table, rows):  # noqa: B007 - used in errors
            if "".join(row[len(header) :]).strip():
                raise ValueError(
                    f"expected {len(header)} cells, got {len(row)}; quote a value that contains "
                    f"the separator, and name the columns {EXPECTED_COLUMNS} in a header"
                )
            for indices in index_groups:
                cells = select_cells(row, indices)
                values = [cells.get(column, "").strip() for column in REQUIRED_COLUMNS]
                if any(values):
                    subject_type = cells.get("subject_type", "").strip() or None
                    object_type = cells.get("object_type", "").strip() or None
                    yield Triple(values[0], values[1], values[2], subject_type, object_type)
    except ValueError as error:
        raise SkeError(f"{name}:{row_number}: {error}") from error


def _is_header(row: list[str]) -> bool:
    return set(map(resolve_column, row)).issuperset(REQUIRED_COLUMNS)
