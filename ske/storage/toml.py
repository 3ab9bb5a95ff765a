"""Typed TOML parsing, with errors that give the line number and a spelling suggestion."""

import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import msgspec.inspect

from ske.errors import SkeError, format_suggestion
from ske.storage.sources import read_text

HEADER = re.compile(r"\s*(\[+)\s*([\w.]+)\s*\]")
KEY = re.compile(r"\s*[\"']?([^\s=#\"']+)[\"']?\s*=")
UNKNOWN_NAME = re.compile(r"unknown field `(.*)`|Invalid (?:enum )?value '(.*)'")


@dataclass
class TomlFile:
    path: Path
    content: str
    table: dict[str, Any]

    def convert[Value](self, value_type: type[Value], table: dict[str, Any] | None = None) -> Value:
        """Convert `table`, by default the whole file, to `value_type`."""
        try:
            return msgspec.convert(self.table if table is None else table, value_type)
        except msgspec.ValidationError as error:
            cause, _, key_path = str(error).partition(" - at `$")
            key_path = key_path.rstrip("`")
            if match := UNKNOWN_NAME.search(cause):
                unknown_key, invalid_value = match.groups()
                if unknown_key:
                    key_path += f".{unknown_key}"
                valid_names = _list_valid_names(msgspec.inspect.type_info(value_type))
                cause += format_suggestion(unknown_key or invalid_value, valid_names)
            if key_path:
                cause = f"{key_path.lstrip('.')}: {cause}"
            raise self.make_error(key_path, cause) from error
        except SkeError as error:
            raise SkeError(f"{self.path}: {error}") from error

    def make_error(self, key_path: str, cause: str, *, word: str = "") -> SkeError:
        """Locate the error at the first line that contains `word`, starting at `key_path`.

        `key_path` has the form `.rule[2].pattern`. An absent key falls back to its parent.
        """
        line_number_by_key = dict(self._locate_keys())
        while key_path and key_path not in line_number_by_key:
            key_path = key_path[: max(key_path.rfind("."), key_path.rfind("["))]
        key_line_number = line_number_by_key.get(key_path, 1)
        lines = self.content.split("\n")[key_line_number - 1 :]
        line_offset = next((index for index, line in enumerate(lines) if word in line), 0)
        return SkeError(f"{self.path}:{key_line_number + line_offset}: {cause}")

    def _locate_keys(self) -> Iterator[tuple[str, int]]:
        """Yield the key path and line number of each table header and key."""
        table_path = ""
        array_indices: dict[str, int] = {}
        for line_number, line in enumerate(self.content.split("\n"), 1):
            if header := HEADER.match(line):
                table_path = ""
                *parents, name = header[2].split(".")
                for parent in parents:
                    table_path += f".{parent}"
                    if table_path in array_indices:
                        table_path += f"[{array_indices[table_path]}]"
                table_path += f".{name}"
                if header[1] == "[[":
                    if table_path not in array_indices:
                        yield table_path, line_number
                    array_indices[table_path] = array_indices.get(table_path, -1) + 1
                    table_path += f"[{array_indices[table_path]}]"
                yield table_path, line_number
            elif key := KEY.match(line):
                yield f"{table_path}.{key[1]}", line_number


def read_toml(path: Path) -> TomlFile:
    content = read_text(path)
    try:
        return TomlFile(path, content, tomllib.loads(content))
    except tomllib.TOMLDecodeError as error:
        raise SkeError(f"{path}:{error.lineno}: not TOML: {error}") from error
    except RecursionError as error:
        raise SkeError(f"{path}: not TOML: arrays or tables are nested too deeply") from error


def _list_valid_names(type_info: msgspec.inspect.Type) -> Iterator[str]:
    """Yield every key, tag and literal value that the type accepts."""
    match type_info:
        case msgspec.inspect.StructType():
            yield from [str(type_info.tag)] if type_info.tag else []
            for field in type_info.fields:
                yield field.encode_name
                yield from _list_valid_names(field.type)
        case msgspec.inspect.UnionType():
            for member in type_info.types:
                yield from _list_valid_names(member)
        case msgspec.inspect.CollectionType():
            yield from _list_valid_names(type_info.item_type)
        case msgspec.inspect.DictType():
            yield from _list_valid_names(type_info.value_type)
        case msgspec.inspect.LiteralType():
            yield from map(str, type_info.values)
