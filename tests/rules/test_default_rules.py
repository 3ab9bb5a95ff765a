import pytest
import toy
from hypothesis import given
from hypothesis import strategies as st

from ske import Metric, Sentence, Triple, load_rules, read_sentences, resources

RULES = load_rules(resources.RULES_DIRECTORY)


@pytest.mark.parametrize(
    ("text", "before", "after"),
    [
        ("《青瓷记：第二部》是林舟写的", "青瓷记 作者 林舟", "青瓷记：第二部 作者 林舟"),
        ("《青瓷记》是林舟写的", "青瓷记》 作者 林舟", "青瓷记 作者 林舟"),
        ("《青瓷记》是林舟写的", "《青瓷记》 作者 林舟", None),
        ("《林舟文集》已出版", "林舟文集 作者 林舟", None),
        ("《山海》和《山海续》是林舟写的", "山海 作者 林舟", None),
        ("《读《山海》札记》是林舟写的", "札记 作者 林舟", "读《山海》札记 作者 林舟"),
        ("《甲》和山海和《乙》是林舟写的", "山海 作者 林舟", None),
        ("林舟生于浙江绍兴", "林舟 出生地 浙江, 林舟 出生地 浙江绍兴", "林舟 出生地 浙江绍兴"),
        ("《山海》由周明远和周明主演", "山海 主演 周明, 山海 主演 周明远", None),
        ("《山海》由周明远主演", "山海 主演 周明, 山海 主演 周明远", "山海 主演 周明远"),
        ("《山海》由周明远自导自演", "山海 导演 周明, 山海 主演 周明远", None),
        ("周明远演了《山海》《风月》", "山海 主演 周明, 风月 主演 周明远", None),
    ],
    ids=[
        "partial-title",
        "stray-mark",
        "already-enclosed",
        "other-role",
        "ambiguous-mention",
        "nested-title",
        "between-titles",
        "overlapping-objects",
        "separate-mentions",
        "contained-name",
        "different-predicates",
        "different-subjects",
    ],
)
def test_default_rules(text, before, after):
    input_rows, expected = (
        [tuple(t.split()) for t in s.split(", ")] for s in (before, after or before)
    )
    assert toy.facts(RULES.apply(toy.sentence(text, *input_rows))) == set(expected)


@pytest.mark.reference_data
def test_default_rules_preserve_gold_labels(shared_data):
    gold = list(read_sentences(shared_data / "ske/dev_data.json"))
    assert Metric()(gold, map(RULES.apply, gold)).f1 >= 0.985


def make_triple(text, predicate, subject, object_):
    entities = text[slice(*subject)], predicate, text[slice(*object_)]
    return Triple(*entities, subject_span=subject, object_span=object_)


@pytest.mark.parametrize(
    ("span", "count"),
    [((3, 5), 1), ((7, 9), 2)],
    ids=["overlapping", "separate"],
)
def test_explicit_spans_determine_overlap(span, count):
    text = "山海由周明远和周明主演"
    triples = [make_triple(text, "主演", (0, 2), object_span) for object_span in (span, (3, 6))]
    assert len(RULES.apply(Sentence(text, triples)).triples) == count


@pytest.mark.parametrize(
    ("longer_votes", "expected"),
    [(2, {"高热", "喉痛", "高热、喉痛"}), (5, {"高热", "高热、喉痛"}), (6, {"高热、喉痛"})],
    ids=["outvoted", "between", "tie"],
)
def test_longer_triple_replaces_only_those_without_more_votes(longer_votes, expected):
    votes_by_object = {"高热": 6, "喉痛": 4, "高热、喉痛": longer_votes}
    triples = [Triple("白喉", "症状", name, votes=count) for name, count in votes_by_object.items()]
    sentence = Sentence("白喉可见高热、喉痛", triples)
    assert {triple.object for triple in RULES.apply(sentence).triples} == expected
    assert RULES.depends_on_votes(sentence)


def test_separate_triples_allow_an_early_exit():
    triples = [Triple("白喉", "症状", name, votes=7) for name in ("高热", "喉痛")]
    assert not RULES.depends_on_votes(Sentence("白喉可见高热、喉痛", triples))


@given(st.text("《》山海风 ", min_size=2, max_size=14), st.data())
def test_default_rules_keep_spans_valid_and_are_idempotent(text, data):
    span = st.sets(st.integers(0, len(text)), min_size=2, max_size=2).map(lambda s: (*sorted(s),))
    triple = st.builds(make_triple, st.just(text), st.sampled_from(["作者", "改编自"]), span, span)
    once = RULES.apply(Sentence(text, data.draw(st.lists(triple, max_size=4))))
    assert all(t.subject == text[slice(*t.subject_span)] for t in once.triples)
    assert RULES.apply(once) == once
