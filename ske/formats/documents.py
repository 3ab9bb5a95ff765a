"""The registry of document formats: files of prose, without labels."""

from collections.abc import Callable, Iterator

from ske.data.records import Sentence
from ske.formats.html import read_html
from ske.formats.markdown import read_markdown
from ske.formats.pdf import read_pdf
from ske.formats.word import read_word
from ske.storage.sources import Source

# By suffix. A reader sets each sentence's position in `source`, and leaves its path empty.
DOCUMENT_READERS: dict[str, Callable[[Source], Iterator[Sentence]]] = {
    ".docx": read_word,
    ".pdf": read_pdf,
    ".html": read_html,
    ".htm": read_html,
    ".xhtml": read_html,
    ".md": read_markdown,
    ".markdown": read_markdown,
}
