"""Plain text: a text on each line, or paragraphs that were wrapped at one width."""

from collections.abc import Iterable
from itertools import chain, islice, pairwise

from ske.formats.json_rows import NumberedLines
from ske.storage.sources import Source, check_text_length
from ske.text.wrapping import (
    MAX_OVERLONG_SHARE,
    Wrapping,
    detect_shared_wrapping,
    detect_wrapping,
    get_separator,
)

DETECTION_LINE_COUNT = 300
SAMPLE_FILE_COUNT, SHORT_BYTES = 50, 2**11
MAX_WRAPPED_LENGTH = 500  # characters; detection need not measure the rest of a longer line


def read_lines_as_texts(lines: NumberedLines) -> NumberedLines:
    return ((line_number, line.rstrip("\n")) for line_number, line in lines if line.strip())


def detect_corpus_wrapping(sources: Iterable[Source]) -> Wrapping | None:
    """Detect a wrapping that the first short text files of a directory or archive share."""
    short_sources = (
        source for source in sources if source.suffix == ".txt" and len(source.head) < SHORT_BYTES
    )
    return detect_shared_wrapping(
        [source.decode_head().splitlines() for source in islice(short_sources, SAMPLE_FILE_COUNT)]
    )


def read_paragraphs(
    name: str, lines: NumberedLines, corpus_wrapping: Wrapping | None
) -> NumberedLines:
    """Yield the first line number and the text of each paragraph."""
    lines = ((line_number, line.rstrip("\n")) for line_number, line in lines)
    head = list(islice(lines, DETECTION_LINE_COUNT))
    # Spaces at the end of most lines are padding; a few are content, left by a cut.
    head_lines = [line for _, line in head]
    is_padded = sum(line.endswith(" ") for line in head_lines) > sum(map(bool, head_lines)) / 2
    padding = " " if is_padded else ""
    wrapping = _choose_wrapping([line.rstrip(padding) for line in head_lines], corpus_wrapping)
    if not wrapping:
        yield from read_lines_as_texts(chain(head, lines))
        return
    lines = ((line_number, line.rstrip(padding)) for line_number, line in chain(head, lines))
    parts: list[str] = []
    first_line_number = length = 0
    for (line_number, line), (_, next_line) in pairwise(chain(lines, [(0, "")])):
        if not parts:
            first_line_number, length = line_number, 0
        # One space is content that a cut at a fixed width left there; more are indentation.
        parts.append(line.lstrip() if parts and line[:2].isspace() else line)
        length += len(line)
        check_text_length(f"{name}:{first_line_number}", length)
        separator = wrapping.find_separator(line, next_line)
        if separator is not None:
            parts.append(separator or _get_indent_separator(line, next_line))
            continue
        if line.strip():
            yield first_line_number, "".join(parts)
        parts = []


def _choose_wrapping(lines: list[str], corpus_wrapping: Wrapping | None) -> Wrapping | None:
    if corpus_wrapping and corpus_wrapping.fits(lines):
        return corpus_wrapping
    short_lines = [line for line in lines if len(line) <= MAX_WRAPPED_LENGTH]
    is_too_wide = len(lines) - len(short_lines) > MAX_OVERLONG_SHARE * len(lines)
    return None if is_too_wide else detect_wrapping(short_lines)


def _get_indent_separator(line: str, next_line: str) -> str:
    """Return the space between two words, if removing the indentation would remove it."""
    return get_separator(line, next_line.lstrip()) if next_line[:2].isspace() else ""
