import pytest
from hypothesis import given
from hypothesis import strategies as st
from toy import FORMAT_1

from ske import load
from ske.text.emoji import remove_emoji, trim_span
from ske.text.tokenizer import Tokenizer

EMOJI = [
    "🎂",
    "❤",
    "❤️",
    "👍🏽",
    "👨‍👩‍👧",
    "🤷‍♀️",
    "🇨🇳",
    "‼️",
    "⭐",
    "🏴\U000e0067\U000e0062\U000e007f",
]
TOKENIZER = Tokenizer(FORMAT_1 / "encoder/tokenizer.json")


@pytest.mark.parametrize("text", ["©®™℃#*12", "♀♂↔→★☆‼①", "क्\u200dष", "葛\U000e0100"])
def test_text_symbols_are_kept(text):
    assert remove_emoji(text) == text


def test_keycap_and_trademark_lose_only_their_marks():
    assert remove_emoji("1\ufe0f\u20e3™\ufe0f") == "1™"


@given(st.lists(st.sampled_from([*EMOJI, *"林舟ab2 ，©"])))
def test_emoji_change_neither_tokens_nor_their_characters(parts):
    text, plain_text = "".join(parts), "".join(part for part in parts if part not in EMOJI)
    tokens, expected = TOKENIZER(text), TOKENIZER(plain_text)
    assert tokens.ids == expected.ids
    assert [text[start] for start in tokens.starts] == [plain_text[i] for i in expected.starts]
    assert [text[end - 1] for end in tokens.ends] == [plain_text[i - 1] for i in expected.ends]


def test_span_is_trimmed_of_whitespace_and_emoji():
    assert trim_span("是 🎂林🎂舟🏠 ", (1, 8)) == (3, 6)
    assert trim_span(" 🎂 ", (0, 3)) is None


def test_stored_model_extracts_the_same_triples_with_emoji():
    texts = ["《青瓷》是林舟明写的小说", "🎂《青瓷📚》是👨‍👩‍👧林舟明👍🏽写的小说❤️", "🎂"]
    plain, decorated, only_emoji = load(FORMAT_1 / "export").extract(texts)
    assert list(map(str, decorated.triples)) == list(map(str, plain.triples)) != []
    assert decorated.text[slice(*decorated.triples[0].object_span)] == "林舟明"
    assert only_emoji.triples == []
