"""The user-facing exception, and helpers for its messages."""

import difflib
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

QUOTED_CHARACTERS = 80


class SkeError(Exception):
    """Bad input or a failed step. The message is complete without a traceback."""


@contextmanager
def require_extra(extra: str) -> Iterator[None]:
    """Convert an ImportError into a SkeError that names the optional `extra` to install."""
    try:
        yield
    except ImportError as error:
        raise SkeError(
            f"{error.name} is not installed: it comes with the extra `{extra}`, "
            f"as in pip install '.[{extra}]'"
        ) from error


def quote_start(text: str) -> str:
    """Return the beginning of `text` in quotation marks, to identify it in a message."""
    return repr(text[:QUOTED_CHARACTERS])


def format_suggestion(word: str, candidates: Iterable[str]) -> str:
    """Return "; did you mean ...?" with the candidate closest to `word`, or "" if none is close."""
    word = unicodedata.normalize("NFKC", word)
    word = word.lower() if word.isupper() else word
    matches = difflib.get_close_matches(word, list(candidates), n=1, cutoff=0.3)
    return f"; did you mean {matches[0]!r}?" if matches else ""
