"""The `review_verdict` column of a table of pre-annotations."""

import unicodedata

ACCEPTING_VALUES = ("y", "yes", "true", "1", "是", "对", "正确", "√", "✓")
REJECTING_VALUES = ("n", "no", "false", "0", "否", "错", "错误", "×", "✗")


def parse_verdict(cell: str) -> bool | None:
    """Return whether the row is correct, or None if it is unreviewed."""
    if not (value := unicodedata.normalize("NFKC", cell).strip().lower()):
        return None
    if value not in ACCEPTING_VALUES + REJECTING_VALUES:
        raise ValueError(f"review_verdict must be y, n or empty, got {cell!r}")
    return value in ACCEPTING_VALUES
