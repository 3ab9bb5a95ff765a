"""The visible text of Markdown, with GitHub's tables and strikethrough."""

from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

import regex

from ske.data.records import Sentence, SourceLocation
from ske.errors import require_extra
from ske.formats.html import find_visible_texts
from ske.storage.sources import Source

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

FRONT_MATTER = regex.compile(r"\A---\n(?=[\w-]+:)(?:.*\n)*?---$", regex.MULTILINE)
# CommonMark takes the asterisks of 是**《书》**的 literally, since no space surrounds them.
# A zero-width space between them and the punctuation makes them emphasis.
INNER_PUNCTUATION_EDGE = regex.compile(
    r"(?<=\w[*~]{1,3})(?=[\p{Ps}\p{Pi}\"])|(?<=[^\w\s*~\\|>])(?=[*~]{1,3}\w)"
)
ADJACENT_STRONG_TITLES = regex.compile(r"(?<=\p{Pe})\*{4}(?=\p{Ps})")  # **《甲》****《乙》**


@cache
def _create_parser() -> MarkdownIt:
    with require_extra("documents"):
        from markdown_it import MarkdownIt

    return MarkdownIt("js-default", {"html": True})


def read_markdown(source: Source) -> Iterator[Sentence]:
    parser = _create_parser()
    content = "".join(line for _, line in source.read_lines())
    content = FRONT_MATTER.sub(lambda match: "\n" * match[0].count("\n"), content)
    content = ADJACENT_STRONG_TITLES.sub("", content)
    tokens = parser.parse(INNER_PUNCTUATION_EDGE.sub("\u200b", content))
    # Each block's HTML is padded to start on the block's own line, which keeps the line numbers.
    parts, line_index = [], 0
    for index, token in enumerate(tokens):
        if token.map:
            start_index = token.map[0] + (token.type == "fence")
            parts.append("\n" * (start_index - line_index))
            line_index = max(line_index, start_index)
        if token.nesting:
            markup = f"<{'/' * (token.nesting < 0)}{token.tag}>"
        else:
            markup = parser.renderer.render(tokens[index : index + 1], parser.options, {})
            markup = markup.rstrip("\n")
        parts.append(markup)
        line_index += markup.count("\n")
    for line_number, text in find_visible_texts(source.name, "".join(parts)):
        yield Sentence(text, source=SourceLocation("", line=line_number))
