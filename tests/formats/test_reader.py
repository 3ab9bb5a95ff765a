import gzip
import json
from pathlib import Path

import msgspec
import pytest
import toy
from hypothesis import given
from hypothesis import strategies as st

from ske import (
    SkeError,
    read_sentences,
    write_sentences,
)
from ske.storage import sources

SENTENCES = toy.sentences(5, 0)
ROWS = msgspec.to_builtins(SENTENCES)
LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)


def read_content(content, name="file.json", **options):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return list(read_sentences(name, **options))


@pytest.mark.parametrize(
    "labels",
    [{"triples": [["甲", "p", "乙"]]}, {"Subject": "甲"}, {"主体": "甲"}],
    ids=["triples", "capitalized-subject", "chinese-subject"],
)
def test_labels_under_unknown_key_are_rejected(labels):
    with pytest.raises(SkeError, match='read from "spo_list"'):
        list(read_sentences(toy.write(Path("t.json"), [{"text": "甲乙", **labels}])))


@pytest.mark.parametrize(
    "content",
    [
        LINES.encode("utf-8-sig"),
        LINES.encode("utf-16"),
        b"\xfe\xff" + LINES.encode("utf-16-be"),
        LINES.encode("gbk"),
        LINES.replace("\n", "\r\n\r\n"),
        LINES.replace("\n", "\n\ufeff"),
        LINES.replace('"text"', '"Text"').replace('"subject"', '"Subject"'),
        json.dumps(ROWS),
        json.dumps(ROWS, indent=2),
        "".join(json.dumps(row, indent=2) + "\n" for row in ROWS),
        json.dumps(
            [
                {
                    "text": row["text"],
                    "triple_list": [list(triple.values()) for triple in row["spo_list"]],
                }
                for row in ROWS
            ]
        ),
    ],
    ids=[
        "utf8-bom",
        "utf16",
        "utf16-big-endian",
        "gbk",
        "crlf-blank-lines",
        "bom-per-line",
        "capitalized-keys",
        "array",
        "indented-array",
        "indented-objects",
        "triple-list",
    ],
)
def test_json_layouts_and_encodings_give_same_sentences(content):
    assert read_content(content) == SENTENCES


@pytest.mark.parametrize("encoding", ["utf-8", "gb18030", "utf-16"])
@pytest.mark.parametrize(
    "text",
    ["林舟", "周明写书", "𠮷田写书😀", "[注]{甲}", "长文本，" * 40_000],
    ids=["name", "sentence", "astral", "brackets", "long"],
)
def test_single_line_of_plain_text_is_read(text, encoding):
    [sentence] = read_content(text.encode(encoding), "file.txt", plain_text=True)
    assert sentence.text == text


def test_json_numbers_keep_their_literal_form():
    [sentence] = read_content(
        '{"text": "高1.80", "spo_list": [{"subject": 7, "predicate": "p", "object": 1.80}]}'
    )
    assert toy.facts(sentence) == {("7", "p", "1.80")}


@given(st.lists(st.text(st.characters(codec="utf-8")).filter(str.strip), max_size=4))
def test_any_text_round_trips(texts):
    sentences = [toy.sentence(text, (text, "p", "o")) for text in texts]
    write_sentences(sentences, Path("out.json"))
    assert list(read_sentences("out.json")) == sentences


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"text": "a"', "not JSON"),
        ('{"txt": "a"}', 'no "text"'),
        ('{"text": "a"} {"text": "b"}', "extra data"),
        ('{"text": "a", "spo_list": [{"subject": "a"}]}', "missing required field `predicate`"),
        ('{"text": "a", "spo_list": "none"}', "Expected `array`"),
        ('{"text": "\\ud83d"}', "surrogate"),
        ('[{"text": "a"}', "not closed"),
        ('{"text": "a", "x": ' + "[" * 100_000, "nested too deeply"),
        (
            '{"text": "ab", "spo_list": [{"subject": "a", "predicate": "作者", "object": "b", '
            '"object_span": [0, 1]}]}',
            "object_span",
        ),
        ('{"text": "a", "spo_list": [["a", "作着", "a"]]}', "did you mean '作者'"),
        ('{"text": "a", "triples": [["a", "作者", "a"]]}', 'not from "triples"'),
    ],
    ids=[
        "invalid-json",
        "no-text",
        "two-objects",
        "missing-predicate",
        "wrong-type",
        "surrogate",
        "unclosed-array",
        "deep-nesting",
        "wrong-span",
        "unknown-predicate",
        "unknown-label-key",
    ],
)
def test_invalid_row_error_reports_line_number(line, cause):
    with pytest.raises(SkeError, match=f"file.json:3: .*{cause}"):
        read_content(f'{{"text": "好"}}\n\n{line}\n', predicates={"作者"})


def test_invalid_byte_error_reports_line_number():
    with pytest.raises(SkeError, match=r"file\.json:5001: not utf-8"):
        read_content(LINES.encode() * 1000 + b"\xff\n")


def test_truncated_file_error_reports_line_number():
    with pytest.raises(SkeError, match=r"file\.json:6: "):
        read_content(LINES.encode() + "山海".encode()[:-1])


def test_gzip_is_read_within_size_limit(monkeypatch):
    compressed = gzip.compress(LINES.encode())
    assert read_content(compressed, "file.json.gz") == SENTENCES
    with pytest.raises(SkeError, match="cannot be decompressed"):
        read_content(compressed[:-20], "file.json.gz")
    monkeypatch.setattr(sources, "DECOMPRESSED_ALLOWANCE", 1000)
    with pytest.raises(SkeError, match="decompresses to more than"):
        read_content(gzip.compress(b"\n" * 2**20), "file.json.gz")


def test_failed_write_keeps_previous_file(ske):
    Path("out.json").write_text("old")
    Path("in.json").write_text(LINES + "broken", encoding="utf-8")
    assert "in.json:6" in ske("rules", "apply", "in.json", "-o", "out.json", fails=True).stderr
    assert Path("out.json").read_text() == "old"
    assert sorted(path.name for path in Path().iterdir()) == ["in.json", "out.json"]


def test_damaged_office_document_is_rejected(tmp_path):
    (tmp_path / "报告.DOCX").write_bytes(b"PK\x03\x04\xff")
    with pytest.raises(SkeError, match=r"报告\.DOCX: damaged"):
        list(read_sentences(tmp_path, plain_text=True))
