from hypothesis import given
from hypothesis import strategies as st

from ske.text.segmentation import compute_window_spans, find_sentence_spans

UNICODE_TEXTS = st.lists(
    st.sampled_from([*"青瓷記𠮷😀ＡAa2 \u3000\n\t\u200b\ufeff。！《》İﬁ“", "[SEP]", "e\u0301"])
    | st.characters(codec="utf-8")
).map("".join)


@given(st.integers(0, 300), st.integers(8, 60))
def test_every_half_window_span_fits_in_a_window(length, size):
    spans = compute_window_spans(length, size)
    assert all(0 < end - start <= size for start, end in spans)
    for first in range(length):
        last = min(first + size // 2, length)
        assert any(start <= first and last <= end for start, end in spans)


@given(UNICODE_TEXTS)
def test_sentence_spans_omit_only_terminators(text):
    covered_text = "".join(text[start:end] for start, end in find_sentence_spans(text))
    terminators = str.maketrans("", "", "。！？\n")
    assert covered_text.translate(terminators) == text.translate(terminators)


def test_terminator_in_title_does_not_end_sentence():
    text = "他写了《等等。再见》。“真好！”她说。\n完"
    parts = [text[start:end] for start, end in find_sentence_spans(text)]
    assert parts == ["他写了《等等。再见》。", "“真好！”她说。", "完"]
