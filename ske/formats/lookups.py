"""Lookup files: schemas, and the scorer's alias and location tables."""

from pathlib import Path

import msgspec

from ske.data.schema import Relation
from ske.errors import SkeError
from ske.formats.competition import read_relations
from ske.formats.json_rows import parse_json_row, split_json_rows
from ske.storage.sources import open_file, read_text


def read_schema(path: Path) -> list[Relation]:
    relations = []
    for source in open_file(path):
        for line_number, row in split_json_rows(source.name, source.read_lines()):
            try:
                relations += read_relations(parse_json_row(source.name, line_number, row))
            except msgspec.ValidationError as error:
                raise SkeError(f"{source.name}:{line_number}: {error}") from error
    if not relations:
        raise SkeError(f"{path}: the schema is empty; without one, it is inferred from the labels")
    return relations


def read_lookup(path: Path) -> dict[str, set[str]]:
    """Read lower-cased `key<TAB>value<TAB>…` lines. As in the official scorer, the last wins."""
    table: dict[str, set[str]] = {}
    for line in read_text(path).lower().split("\n"):
        key, *values = line.strip().split("\t")
        if values or key in table:
            table[key] = set(filter(None, values))
    if not table:
        raise SkeError(f"{path}: no line has a key and its values separated by tabs")
    return table
