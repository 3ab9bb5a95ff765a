"""Long texts in tables: stored once, in parts that fit a cell, and referenced by id."""

import hashlib
import re
from collections.abc import Iterable

MAX_REPEATED_LENGTH = 500  # a text up to this length is repeated in each of its rows
PART_LENGTH = 16_000  # Excel truncates a cell at 32,767 UTF-16 code units
PART_LABEL = re.compile(r"(\d+) of (\d+)")  # Excel would convert "1/3" to a date


def compute_text_id(text: str) -> str:
    """Derived from the content, so that ids stay unique when files are concatenated."""
    return f"t{hashlib.sha256(text.encode()).hexdigest()[:12]}"


def split_text(text: str) -> list[tuple[str, str]]:
    """Return each part's label and content."""
    parts = [text[start : start + PART_LENGTH] for start in range(0, len(text), PART_LENGTH)]
    return [(f"{number} of {len(parts)}", part) for number, part in enumerate(parts, 1)]


def join_parts(text_id: str, labelled_parts: Iterable[tuple[str, str]]) -> str:
    """The inverse of `split_text`, for parts in any order."""
    parts: dict[int, str] = {}
    part_count = 1
    for label, part in labelled_parts:
        if not (match := PART_LABEL.fullmatch(label)):
            raise ValueError(f'long_text_part must have the form "1 of 3", got {label!r}')
        part_count = max(part_count, int(match[2]))
        if parts.setdefault(int(match[1]), part) != part:
            raise ValueError(f"long_text_id {text_id} has two different parts {label}")
    for number in range(1, part_count + 1):
        if not parts.get(number):
            raise ValueError(f"part {number} of long_text_id {text_id} is missing")
    return "".join(parts[number] for number in sorted(parts))
