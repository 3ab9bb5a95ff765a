"""Find emoji, which get no token and never start or end an entity."""

import regex

from ske.data.records import Span

# These have Unicode's Emoji property, but without U+FE0F they are text: punctuation, arrows, sex.
_TEXT_SYMBOLS = "‼⁉ℹ↔-↙Ⓜ♀♂〰"
# Unassigned pictographic code points are reserved for future emoji.
_PICTOGRAPH = r"[[\p{Emoji}[\p{Extended_Pictographic}&&\p{Cn}]]--[#*0-9©®™]]"
EMOJI = regex.compile(
    rf"""
    (?: [{_PICTOGRAPH}--[{_TEXT_SYMBOLS}]] | [{_TEXT_SYMBOLS}]\uFE0F )
    (?: \u200D{_PICTOGRAPH}? | [\uFE0E\uFE0F\U000E0020-\U000E007F] )*  # joiners, selectors, tags
    | [\uFE0F\u20E3]  # the selector and the keycap mark after a character that is kept
    """,
    regex.VERBOSE | regex.VERSION1,
)


def remove_emoji(text: str) -> str:
    return EMOJI.sub("", text)


def list_non_emoji_indices(text: str) -> list[int]:
    """Return the index in `text` of each character of `remove_emoji(text)`."""
    indices: list[int] = []
    start = 0
    for match in EMOJI.finditer(text):
        indices += range(start, match.start())
        start = match.end()
    return [*indices, *range(start, len(text))]


def trim_span(text: str, span: Span) -> Span | None:
    """Exclude leading and trailing whitespace and emoji. Return None if nothing remains."""
    start, end = span
    indices = [start + index for index in list_non_emoji_indices(text[start:end])]
    indices = [index for index in indices if not text[index].isspace()]
    return (indices[0], indices[-1] + 1) if indices else None
