"""Detection and joining of hard-wrapped lines."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import compress, pairwise

import regex

CLOSING_PUNCTUATION = "，。、；：！？）》」』】”’…,.;:!?)]%"
# What a line breaker keeps together: a word or a wide character, with its punctuation.
UNBREAKABLE = regex.compile(
    rf"[\p{{Ps}}\p{{Pi}}]*(?:[!-~À-ɏ]+|.)[{regex.escape(CLOSING_PUNCTUATION)}]*"
)
SENTENCE_END = regex.compile(r"[。！？.!?][”’」』）\"')]*\s*\Z")
LIST_MARKER = regex.compile(
    r"\s*([-*+#]+ |[•●■◆▪\uf0b7]|\d{1,2}([.)] |[.、．](?=\p{Han}))"
    r"|[（(]?[一二三四五六七八九十]+[、）)])"
)
# The start of a line that cannot start a text: a comma, or a bracket that closes an earlier one.
CONTINUATION = regex.compile(r"[，。、；：！？]|[^《]*》|[^（(]{3,}）|[^“]*”[^”]*\Z")
UNFINISHED_END = regex.compile(r"(\w-|[，、]|[（《][^（《）》]*)\Z")
PUNCTUATION = regex.compile(r"[，。、；,]")
MIN_COLUMNS = 20
MIN_COLUMNS_WITHOUT_EVIDENCE = 60
MIN_FULL_SHARE, MAX_OVERLONG_SHARE = 0.2, 0.05
NEARLY_FULL_RATIO = 0.85
MIN_SHARING_FILES = 3
MAX_SHORT_LINES = 50  # a longer file shows its own wrapping


def is_wide(character: str) -> bool:
    return unicodedata.east_asian_width(character) in "WF" or character in "“”‘’…—·"


def count_columns(text: str) -> int:
    return len(text) + sum(map(is_wide, text))


def _count_terminal_columns(text: str) -> int:
    """Like `count_columns`, but quotation marks are narrow, as in most terminals."""
    return len(text) + sum(unicodedata.east_asian_width(character) in "WF" for character in text)


MEASURES: tuple[Callable[[str], int], ...] = (len, count_columns, _count_terminal_columns)


def get_separator(line: str, next_line: str) -> str:
    """Return the space that a break between two words replaced; Chinese has none."""
    last, first = line[-1], next_line[0]
    is_joined = last in "-/" or any(is_wide(edge) or edge.isspace() for edge in (last, first))
    return "" if is_joined else " "


def get_first_unit(line: str) -> str:
    """Return the shortest start of `line` that could have moved to the previous line."""
    match = UNBREAKABLE.match(line.lstrip())
    return match[0] if match else ""


def is_wrapped(lines: Sequence[str], full_flags: Sequence[bool]) -> bool:
    """Whether the lines that reach the margin, by `full_flags`, continue on the next line.

    Their width alone does not show it: texts from one template also have one length.
    """
    breaks = []
    last_lines = []  # of the paragraphs of several lines
    separated_count = 0
    for index, (line, next_line) in enumerate(pairwise([*lines, ""])):
        if full_flags[index]:
            breaks.append((line, next_line))
        elif index and full_flags[index - 1]:
            last_lines.append(line)
            separated_count += not next_line.strip()
    if not breaks or sum(bool(SENTENCE_END.search(line)) for line, _ in breaks) > len(breaks) / 2:
        return False
    if sum(bool(CONTINUATION.match(next_line)) for _, next_line in breaks) > len(breaks) / 20:
        return True
    if len(breaks) == 1:
        return False
    if sum(bool(SENTENCE_END.search(line)) for line in last_lines) > len(last_lines) / 2:
        return True
    return (
        separated_count > len(last_lines) / 2
        and sum(bool(PUNCTUATION.search(line)) for line, _ in breaks) >= len(breaks) / 2
        and max(count_columns(line) for line, _ in breaks) >= MIN_COLUMNS_WITHOUT_EVIDENCE
        and count_columns(last_lines[-1]) != count_columns(breaks[-1][0])
    )


@dataclass(frozen=True)
class Wrapping:
    """How a file's lines were wrapped."""

    measure: Callable[[str], int]
    width: int
    splits_words: bool = False
    splits_anywhere: bool = False  # even before a comma
    has_blank_lines: bool = False  # between paragraphs

    def is_overlong(self, line: str) -> bool:
        return self.measure(line.rstrip().rstrip(CLOSING_PUNCTUATION)) > self.width

    def fits(self, lines: Sequence[str]) -> bool:
        """Whether a short file could have been wrapped in this way."""
        if len(lines) > MAX_SHORT_LINES or any(map(self.is_overlong, lines)):
            return False
        return any(self.is_full(*pair) for pair in pairwise(lines))

    def is_full(self, line: str, next_line: str) -> bool:
        """Whether the start of `next_line` did not fit on `line`."""
        if not line.strip() or not next_line.strip() or self.is_overlong(line):
            return False
        if self.splits_anywhere:
            return self.measure(line + next_line[0]) > self.width
        unit = get_first_unit(next_line)
        return self.measure(line + get_separator(line, unit) + unit) > self.width

    def find_separator(self, line: str, next_line: str) -> str | None:
        """Return the string that joins the lines, or None if `next_line` starts a paragraph."""
        if not line.strip() or not next_line.strip() or LIST_MARKER.match(next_line):
            return None
        is_indented = count_columns(_get_indent(next_line)) > count_columns(_get_indent(line)) + 1
        if is_indented and not LIST_MARKER.match(line):
            return None
        ends_sentence = bool(SENTENCE_END.search(line)) and is_wide(line.rstrip()[-1])
        if self.is_full(line, next_line):
            if ends_sentence and not self.has_blank_lines and not CONTINUATION.match(next_line):
                return None
            is_cut = self.splits_words and self.measure(line + next_line[0]) > self.width
            if is_cut and not (line[-1].islower() and next_line[0].isupper()):
                return ""
            return get_separator(line, next_line)
        # Tools that break only at spaces move a whole run of Chinese to the next line.
        run_width = self.measure(next_line.split()[0])
        if not self.has_blank_lines or ends_sentence or self.is_overlong(line):
            return None
        if UNFINISHED_END.search(line):
            return get_separator(line, next_line)
        return " " if self.width - self.measure(line) <= run_width < self.width else None


def _get_indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


def detect_wrapping(lines: Sequence[str]) -> Wrapping | None:
    """Return how `lines`, without terminators, were wrapped, or None if each is a text."""
    pairs = list(pairwise([*lines, ""]))
    texts = [line for line in lines if line.strip()]
    best_wrapping, best_score = None, (0, 0)
    for measure in MEASURES:
        width_counts = Counter(map(measure, texts))
        widths = {max(width_counts, default=0), *dict(width_counts.most_common(3))}
        for width in sorted(widths):
            wrapping = Wrapping(measure, width)
            if sum(map(wrapping.is_overlong, texts)) > MAX_OVERLONG_SHARE * len(texts):
                continue
            full_flags = [wrapping.is_full(*pair) for pair in pairs]
            full_lines = [line for line, is_full in zip(lines, full_flags, strict=True) if is_full]
            # The last lines of paragraphs have any length, so few are nearly full.
            long_count = sum(measure(line) > NEARLY_FULL_RATIO * width for line in texts)
            score = len(full_lines), width_counts[width]
            if (
                score > best_score
                and len(full_lines) >= max(MIN_FULL_SHARE * len(texts), long_count / 2)
                and max(map(count_columns, full_lines), default=0) >= MIN_COLUMNS
                and is_wrapped(lines, full_flags)
            ):
                best_wrapping = _describe_wrapping(wrapping, pairs, full_flags)
                best_score = score
    return best_wrapping


def _describe_wrapping(
    wrapping: Wrapping, pairs: list[tuple[str, str]], full_flags: list[bool]
) -> Wrapping:
    breaks = list(compress(pairs, full_flags))
    exact_count = punctuation_count = 0
    for line, next_line in breaks:
        exact_count += wrapping.measure(line + next_line[0]) > wrapping.width
        punctuation_count += next_line[0] in CLOSING_PUNCTUATION
    splits_words = exact_count > 0.8 * len(breaks)
    paragraph_count = sum(bool(line.strip()) for line, _ in pairs) - len(breaks)
    separated_count = sum(bool(line.strip()) and not next_line.strip() for line, next_line in pairs)
    return replace(
        wrapping,
        splits_words=splits_words,
        splits_anywhere=splits_words and punctuation_count > 0.02 * len(breaks),
        has_blank_lines=separated_count > paragraph_count / 2,
    )


def detect_shared_wrapping(files: Sequence[Sequence[str]]) -> Wrapping | None:
    """Detect the one width at which several files break, each too short to show it alone."""
    files = [lines for lines in files if sum(map(bool, lines)) > 1]
    for measure in MEASURES:
        widths = [max(map(measure, lines)) for lines in files]
        for width, file_count in Counter(widths).most_common(1):
            if file_count >= max(MIN_SHARING_FILES, len(files) / 3):
                pooled_lines = []
                for lines, file_width in zip(files, widths, strict=True):
                    pooled_lines += [*lines, ""] if file_width == width else []
                if wrapping := detect_wrapping(pooled_lines):
                    return wrapping
    return None
