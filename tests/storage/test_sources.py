from pathlib import Path

import pytest

from ske import SkeError, read_sentences


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("gbk", "姚明 NBA"),
        ("gbk", "联通"),
        ("big5", "魯迅，浙江紹興人。"),
        ("big5", "張三"),
        ("shift_jis", "夏目漱石"),
        ("cp1252", "Göttingen is in Germany"),
        ("gbk", 'name = "引号"\tkind = "enclose"'),
        ("utf-8", "µm"),
        ("utf-8", "C++ ~{ab~}"),
        ("utf-16", "林舟"),
    ],
    ids=[
        "gbk-mixed",
        "gbk-two-characters",
        "big5-sentence",
        "big5-name",
        "shift-jis",
        "cp1252",
        "gbk-mostly-ascii",
        "utf8-micro-sign",
        "utf8-hz-escapes",
        "utf16",
    ],
)
def test_short_text_is_decoded(encoding, text):
    Path("t.txt").write_bytes(f"{text}\n".encode(encoding))
    assert [sentence.text for sentence in read_sentences("t.txt")] == [text]


def test_utf8_after_ascii_head_is_decoded():
    Path("t.txt").write_bytes(("An English line.\n" * 10_000 + "林舟").encode())
    assert list(read_sentences("t.txt", plain_text=True))[-1].text == "林舟"


@pytest.mark.parametrize("removed_byte_count", [1, 2])
def test_truncated_character_is_refused(removed_byte_count):
    Path("t.txt").write_bytes("林舟生于苏州".encode()[:-removed_byte_count])
    with pytest.raises(SkeError, match=r"t\.txt:1: the file ends inside a utf-8 character"):
        list(read_sentences("t.txt", plain_text=True))
