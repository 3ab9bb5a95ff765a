"""Users' regular expressions, with limits on their size and matching time."""

import math
import re
import threading
from collections.abc import Callable
from functools import cache

import regex

from ske.errors import SkeError, quote_start

MATCH_TIMEOUT_SECONDS = 0.25
MAX_PATTERN_LENGTH, MAX_REPEATS = 100_000, 100_000
compile_pattern = cache(regex.compile)


def check_pattern(pattern: str) -> str | None:
    """Return an error message, or None if `pattern` is valid."""
    # Compilation unrolls counted repeats, and the counts of nested groups multiply.
    group_counts = [max(int(count[:9]), 1) for count in re.findall(r"\)\{(\d+)", pattern)]
    atom_counts = [int(count[:9]) for count in re.findall(r"[^)]\{(\d+)", pattern)]
    repeat_count = math.prod(group_counts) * max([1, *atom_counts])
    if len(pattern) > MAX_PATTERN_LENGTH or repeat_count > MAX_REPEATS:
        return (
            f"the pattern is too large; use at most {MAX_PATTERN_LENGTH:,} characters, and "
            f"repeat counts whose product is at most {MAX_REPEATS:,}"
        )
    try:
        compile_pattern(pattern, 0)
    except (regex.error, RecursionError) as error:
        return f"invalid regular expression {quote_start(pattern)}: {error}"
    return None


def _compute_timeout() -> float:
    """The regex package counts the CPU time of the whole process, including other threads."""
    return MATCH_TIMEOUT_SECONDS * threading.active_count()


def _build_timeout_error(pattern: str, text: str) -> SkeError:
    return SkeError(
        f"the pattern {pattern[:200]!r} timed out after {MATCH_TIMEOUT_SECONDS} s on "
        f"{quote_start(text)}; avoid nested quantifiers"
    )


def _run_pattern(
    method_name: str, pattern: str, text: str, flags: int = 0
) -> regex.Match[str] | None:
    method = getattr(compile_pattern(pattern, flags), method_name)
    try:
        match: regex.Match[str] | None = method(text, timeout=_compute_timeout())
    except TimeoutError as error:
        raise _build_timeout_error(pattern, text) from error
    return match


def replace_matches(pattern: str, replace: Callable[[str], str], text: str) -> str:
    compiled = compile_pattern(pattern, 0)
    try:
        return compiled.sub(lambda match: replace(match[0]), text, timeout=_compute_timeout())
    except TimeoutError as error:
        raise _build_timeout_error(pattern, text) from error


def has_match(pattern: str, text: str) -> bool:
    return _run_pattern("search", pattern, text) is not None


def measure_prefix(pattern: str, text: str) -> int:
    """Return the length of the match at the start of `text`, or 0."""
    return len(match[0]) if (match := _run_pattern("match", pattern, text)) else 0


def measure_suffix(pattern: str, text: str) -> int:
    """Return the length of the match at the end of `text`, or 0."""
    return len(match[0]) if (match := _run_pattern("match", pattern, text, regex.REVERSE)) else 0
