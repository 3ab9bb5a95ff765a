"""Splitting and parsing of JSON Lines and JSON arrays, with line numbers for errors."""

import json
import re
from collections.abc import Iterator
from typing import Any

from ske.errors import SkeError

NumberedLines = Iterator[tuple[int, str]]

# Numbers are decoded as strings, so that the entity 1.80 does not become 1.8.
DECODER = json.JSONDecoder(parse_float=str, parse_int=str, strict=False)
JSON_START = re.compile(r'\s*(\{\s*("|$)|\[\s*([{"\]]|$))')
SEPARATORS = re.compile(r"[\s,]*")


def split_json_rows(name: str, lines: NumberedLines) -> NumberedLines:
    """Yield the first line number and the unparsed JSON of each row."""
    for line_number, line in lines:
        content = line.strip()
        if content[:1] == "[" or content == "{":
            document = line + "".join(remaining_line for _, remaining_line in lines)
            yield from _split_document(name, line_number, document)
        elif content:
            yield line_number, content


def parse_json_row(name: str, line_number: int, content: str) -> Any:
    value, end = _decode_value(name, line_number, content, 0)
    if content[end:].strip(" \t,"):
        raise SkeError(f"{name}:{line_number}: extra data after the JSON object; use one per line")
    return value


def _decode_value(name: str, first_line_number: int, content: str, start: int) -> tuple[Any, int]:
    try:
        return DECODER.raw_decode(content, start)
    except json.JSONDecodeError as error:
        line = first_line_number + error.lineno - 1
        raise SkeError(f"{name}:{line}: not JSON: {error.msg} (column {error.colno})") from error
    except RecursionError as error:
        raise SkeError(f"{name}:{first_line_number}: JSON nested too deeply") from error


def _split_document(name: str, first_line_number: int, content: str) -> NumberedLines:
    """Yield the top-level values and array elements of a multi-line document."""
    position = row_start = 0
    line_number, in_array = first_line_number, False
    while (position := SEPARATORS.match(content, position).end()) < len(content):  # type: ignore[union-attr]
        if content[position] == ("]" if in_array else "["):
            position, in_array = position + 1, not in_array
            continue
        line_number += content.count("\n", row_start, position)
        row_start = position
        _, position = _decode_value(name, first_line_number, content, position)
        row = content[row_start:position]
        yield line_number, f'{{"text": {row}}}' if row[0] == '"' else row
    if in_array:
        raise SkeError(
            f"{name}:{line_number}: the JSON array is not closed; the file may be truncated"
        )
