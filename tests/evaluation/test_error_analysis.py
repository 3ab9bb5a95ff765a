import pytest

from ske import Triple
from ske.evaluation.error_analysis import classify_errors, find_error_spans
from ske.text.alignment import MentionFinder


@pytest.mark.parametrize(
    ("predicted", "kinds"),
    [
        ("山海 主演 周明远", []),
        ("山海 主演 周明", ["boundary"]),
        ("山海 导演 周明远", ["predicate"]),
        ("周明远 主演 山海", ["swapped"]),
        ("山海 主演 林舟", ["extra", "missed"]),
    ],
    ids=["correct", "boundary", "predicate", "swapped", "extra-and-missed"],
)
def test_error_kinds(predicted, kinds):
    label, finder = Triple("山海", "主演", "周明远"), MentionFinder("山海由周明远和林舟主演")
    assert [m.kind for m in classify_errors([label], [Triple(*predicted.split())], finder)] == kinds


def test_gold_span_is_the_mention_that_overlaps_the_prediction():
    finder = MentionFinder("山海由周明远主演，周明远获奖")
    predicted = Triple("山海", "主演", "周明", subject_span=(0, 2), object_span=(9, 11))
    (error,) = classify_errors([Triple("山海", "主演", "周明远")], [predicted], finder)
    assert [spans["object"] for spans in find_error_spans(error, finder)] == [(9, 11), (9, 12)]


def test_label_with_an_absent_entity_has_the_span_of_the_other():
    finder = MentionFinder("山海上映了")
    (error,) = classify_errors([Triple("山海", "主演", "周明远")], [], finder)
    assert find_error_spans(error, finder) == ({}, {"subject": (0, 2)})
