"""Which lines of a plain text file are joined."""

import random
import textwrap
from pathlib import Path

import pytest
from document_files import write_wrapped
from test_documents import CLAUSES, generate_texts, read_texts

from ske import read_sentences
from ske.text.wrapping import count_columns


def cut_characters(text):
    return [text[start : start + 30] for start in range(0, len(text), 30)]


def cut_and_pad(text):
    return [line + "  " for line in cut_characters(text)]


def cut_columns(text):
    lines = [""]
    for character in text:
        if count_columns(lines[-1] + character) > 38:
            lines.append("")
        lines[-1] += character
    return lines


@pytest.mark.parametrize("wrap", [cut_characters, cut_columns, cut_and_pad])
@pytest.mark.parametrize("blank_lines", [True, False])
def test_wrapped_lines_are_joined(wrap, blank_lines):
    texts = generate_texts(200)
    positions = write_wrapped(Path("a.txt"), texts, wrap=wrap, blank_lines=blank_lines)
    sentences = list(read_sentences("a.txt"))
    assert [sentence.text for sentence in sentences] == texts
    assert [{"line": sentence.source.line} for sentence in sentences] == positions


def test_english_lines_are_joined_with_a_space():
    texts = ["Nora Quill was born in Chicago, and wrote " * count + "there." for count in (3, 5, 1)]
    write_wrapped(Path("a.txt"), texts, wrap=lambda text: textwrap.wrap(text, 50))
    assert read_texts("a.txt") == texts


def test_short_files_that_share_a_width_are_joined(tmp_path):
    texts = ["，".join(CLAUSES[index:] + CLAUSES[:index]) for index in range(4)]
    for index, text in enumerate(texts):
        write_wrapped(tmp_path / f"{index}.txt", [text])
    assert read_texts(tmp_path) == texts


@pytest.mark.parametrize("line_count", [2, 3, 10, 400])
@pytest.mark.parametrize("ending", ["", "。"])
@pytest.mark.parametrize(
    "clauses",
    [CLAUSES[:1], CLAUSES[:3], ["林小舟，1977年9月14日出生于江苏南通", "卫子昂，现居绍兴"]],
)
def test_texts_one_to_a_line_keep_their_lines(clauses, ending, line_count):
    for seed in range(10):
        texts = [text + ending for text in random.Random(seed).choices(clauses, k=line_count)]
        Path("a.txt").write_text("\n".join(texts), encoding="utf-8")
        assert read_texts("a.txt") == texts


def test_test_set_keeps_its_lines():
    write_wrapped(Path("a.txt"), generate_texts(20))
    sentences = list(read_sentences("a.txt", plain_text=True, provenance=False))
    assert [line.text for line in sentences] == Path("a.txt").read_text(encoding="utf-8").split()
    assert not any(sentence.source for sentence in sentences)
