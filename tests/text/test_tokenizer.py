import pytest
import toy
from hypothesis import given
from hypothesis import strategies as st

from ske.data.schema import build_schema
from ske.text.tokenizer import Tokenizer
from ske.training.examples import make_examples

UNICODE_TEXTS = st.lists(
    st.sampled_from([*"青瓷記𠮷😀ＡAa2 \u3000\n\t\u200b\ufeff。！《》İﬁ“", "[SEP]", "e\u0301"])
    | st.characters(codec="utf-8")
).map("".join)


@pytest.fixture(scope="module")
def tokenizer(encoder):
    return Tokenizer(encoder / "tokenizer.json")


def get_token_strings(tokenizer, text):
    return [tokenizer.backend.id_to_token(token) for token in tokenizer(text).ids]


def build_examples(tokenizer, text, *triples, window=48):
    sentences = [toy.sentence(text, *triples)]
    return make_examples(sentences, build_schema(sentences), tokenizer, window)


@given(UNICODE_TEXTS)
def test_token_spans_are_sorted_and_within_text(tokenizer, text):
    tokens = tokenizer(text)
    assert tokens.starts == sorted(tokens.starts)
    assert all(
        0 <= start < end <= len(text) for start, end in zip(tokens.starts, tokens.ends, strict=True)
    )
    assert not {tokenizer.cls_token_id, tokenizer.sep_token_id} & set(tokens.ids)


@given(UNICODE_TEXTS, UNICODE_TEXTS)
def test_entity_span_round_trips_in_any_context(tokenizer, before, after):
    tokens = tokenizer(f"{before}星河2{after}")
    span = (len(before), len(before) + 3)
    assert tokens.to_character_span(tokens.to_token_span(span)) == span


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("星Ab Ｃ", "星 a ##b , c"),
        ("星河22019年", "星 河 2 ##2 ##0 ##1 ##9 年"),
        ("“星”℃", '" 星 " [UNK]'),
        ("LOVEly [SEP]", "love ##ly [ sep ]"),
    ],
    ids=["case-width-and-space", "digits", "punctuation-and-unknown", "subwords"],
)
def test_text_gives_expected_tokens(tokenizer, text, expected):
    assert get_token_strings(tokenizer, text) == expected.split()


@pytest.mark.parametrize(
    "label",
    [" Love 2", "\ufefflove2", "ＬＯＶＥ 2\u3000", "《love 2》"],
    ids=["leading-space", "bom", "full-width", "title-marks"],
)
def test_unnormalized_label_is_aligned(tokenizer, label):
    [example] = build_examples(tokenizer, "😀Love 22019年林舟", (label, "作者", "林舟")).windows
    assert example.labels[0].placements == [((0, 5), (10, 12))]


def test_entity_is_not_aligned_inside_longer_entity(tokenizer):
    triples = ("山海", "主演", "周明远"), ("山海", "主演", "周明"), ("山海", "主演", "周明")
    [example] = build_examples(tokenizer, "山海由周明远和周明主演", *triples).windows
    assert [label.placements for label in example.labels] == [
        [((0, 2), (3, 6))],
        [((0, 2), (7, 9))],
    ]


def test_unalignable_labels_are_counted(tokenizer):
    text = "山海" + "的" * 100 + "。林舟写青瓷"
    triples = ("山海", "作者", "林舟"), ("青瓷", "作者", "林舟"), ("风月", "作者", "林舟")
    examples = build_examples(tokenizer, text, *triples, ("", "作者", "林舟"))
    assert [triple.subject for _, triple in examples.not_found] == ["风月", ""]
    assert [triple.subject for _, triple in examples.too_far_apart] == ["山海"]
    assert examples.windows[-1].labels
    assert not examples.by_sentence
