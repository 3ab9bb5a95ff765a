from pathlib import Path

import pytest
import toy
from toy import write_recipe

from ske import Sentence, SkeError
from ske.formats.word_vectors import read_vectors
from ske.text.tokenizer import split_words


def test_word_encoder_reports_entities_inside_words(ske):
    rows = [row for row in toy.sentences(300, 0) if "毕业" in row.text]
    words = [[row.triples[0].subject, "毕业于", row.triples[0].object] for row in rows]
    tagged = [
        {
            "text": row.text,
            "spo_list": row.triples,
            "postag": [{"word": word, "pos": "n"} for word in row_words],
        }
        for row, row_words in zip(rows, words, strict=True)
    ]
    toy.write(Path("data/train.json"), tagged)
    toy.write(Path("data/dev.json"), tagged[:5])
    Path("vectors.txt").write_text("2 4\n毕业于 1 2 3 4\n无关 4 3 2 1\n", encoding="utf-8")
    lines = (
        'encoder.vectors = "vectors.txt"',
        "members = { epochs = 1, min_steps = 60, patience = 0 }",
    )
    log = ske("run", *write_recipe("lstm", *lines), "--run", "run").stderr
    assert "vectors for 1 of" in log
    assert "starts or ends inside a token: " in log  # 南京 in 南京大学
    line = ske("extract", "run", "data/dev.json").stdout.splitlines()[0]
    assert f'"predicate":"毕业院校","object":"{words[0][2]}"' in line


def test_provided_words_are_used_only_if_they_match_text():
    assert split_words(Sentence("南京大学", words=("南", "京大学"))) == [(0, 1), (1, 4)]
    assert split_words(Sentence("南京大学", words=("南",))) == [(0, 4)]


@pytest.mark.parametrize("header", ["", "3 2\n"], ids=["no-header", "header"])
def test_read_vectors_returns_requested_words(header):
    Path("v.txt").write_text(f"{header}a 1 2\nb c 5 6\nb 3 4 \nd 7\n")
    assert read_vectors(Path("v.txt"), {"b", "z"}) == {"b": [3, 4]}
    with pytest.raises(SkeError, match="not a word and 2 numbers"):
        read_vectors(Path("v.txt"), {"d"})
