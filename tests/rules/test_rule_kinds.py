import contextlib
import re
from pathlib import Path

import pytest
import toy
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from ske import Sentence, SkeError, Triple, load_rules
from ske.data.schema import Relation
from ske.rules.additions import Rescue
from ske.rules.context import TrainingFacts
from ske.rules.engine import apply_rules, depends_on_votes
from ske.storage.manifests import FactsManifest
from ske.voting import VotedSentence


def write_and_load_rules(*bodies):
    Path("rules").mkdir(exist_ok=True)
    tables = (
        f'[[rule]]\nname = "r{n}"\n{body.replace("; ", chr(10))}\n' for n, body in enumerate(bodies)
    )
    Path("rules/mine.toml").write_text("".join(tables), encoding="utf-8")
    return load_rules()


def parse_rows(text):
    return [tuple(row.split()) for row in text.split(", ") if row]


@pytest.mark.parametrize(
    ("rule", "text", "before", "after"),
    [
        ("kind='trim'; pattern='先生|老'", "书由老林先生写", "书 p 老林先生", "书 p 林"),
        ("kind='trim'; pattern='先生$'", "书由先生写", "书 p 先生", None),
        ("kind='trim'; pattern='书'; roles=['object']", "大书小书", "大书 p 小书", "大书 p 小"),
        ("kind='trim'; pattern='书'; predicates=['q']", "大书小书", "大书 p 小书", None),
        ("kind='trim'; pattern='书'; when='新'", "大书小书", "大书 p 小书", None),
        (r"kind='extend'; after='\d+月'", "甲生于85年3月", "甲 p 85年", "甲 p 85年3月"),
        ("kind='extend'; before='公元前?'", "甲生于公元前5年", "甲 p 5年", "甲 p 公元前5年"),
        (r"kind='extend'; after='米'; pattern='\d$'", "玉米高2米", "玉 p 2", "玉 p 2米"),
        ("kind='extend'; after='米'", "甲高2米重2吨", "甲 p 2", None),
        ("kind='snap'; roles=['object']", "甲毕业于清华大学", "甲 p 华大", "甲 p 清华大学"),
        ("kind='snap'; words=['青瓷山海记']", "他写了青瓷山海记", "他 p 山海", "他 p 青瓷山海记"),
        ("kind='split'", "书由甲、 乙写", "书 p 甲、", "书 p 甲"),
        ("kind='split'", "书由甲、乙写", "书 p 甲、乙", "书 p 甲, 书 p 乙"),
        ("kind='split'", "《山、海》由甲写", "山、海 p 甲", None),
        ("kind='drop'; pattern='^他$'", "他和甲写书", "书 p 他, 书 p 甲", "书 p 甲"),
        ("kind='drop'; when='不'", "甲不治乙。丙治丁。", "甲 p 乙, 丙 p 丁, 甲 p 丁", "丙 p 丁"),
        ("kind='drop'; same=true", "甲乙", "甲 p 甲, 甲 p 乙", "甲 p 乙"),
        ("kind='drop'; pos=['r']", "他们和周明写书", "书 p 他们, 书 p 周明", "书 p 周明"),
        ("kind='require'; min_length=2; roles=['object']", "", "书 p 甲, 书 p 林舟", "书 p 林舟"),
        ("kind='inverse'; predicates=['p', 'q']", "甲乙", "甲 q 乙", "甲 q 乙, 乙 p 甲"),
        ("kind='inverse'; predicates=['p']", "甲乙", "甲 p 乙", "甲 p 乙, 乙 p 甲"),
        ("kind='single'; predicates=['p']", "", "甲 p 乙, 甲 p 丙, 丁 p 丙", "甲 p 丙, 丁 p 丙"),
        (
            "kind='exclude'; predicates=['p', 'q']",
            "",
            "甲 p 乙, 甲 q 乙, 甲 p 丙",
            "甲 q 乙, 甲 p 丙",
        ),
    ],
    ids=[
        "trim-both-ends",
        "trim-never-empties",
        "trim-role",
        "trim-other-predicate",
        "trim-when-unmatched",
        "extend-after",
        "extend-before",
        "extend-pattern",
        "extend-ambiguous",
        "snap",
        "snap-custom-word",
        "split-trailing-mark",
        "split",
        "split-not-title",
        "drop-pattern",
        "drop-when",
        "drop-same",
        "drop-pos",
        "require-length",
        "inverse-pair",
        "inverse-symmetric",
        "single",
        "exclude",
    ],
)
def test_rule_kind(rule, text, before, after):
    triples = [Triple(*item, votes=index) for index, item in enumerate(parse_rows(before))]
    result = write_and_load_rules(rule).apply(Sentence(text, triples))
    assert toy.facts(result) == set(parse_rows(after or before))
    assert all((item.rule == "r0") != (item in triples) for item in result.triples)


def test_scope_by_type():
    sentence = toy.sentence("大书小书", ("大书", "p", "小书", "A", "B"))
    assert toy.facts(
        write_and_load_rules("kind='trim'; pattern='书'; types=['B']").apply(sentence)
    ) == {("大书", "p", "小")}


def test_dictionary_is_saved_with_rules():
    Path("rules").mkdir()
    Path("rules/words.txt").write_bytes("青瓷山海记 1000 nz\r\n\r\n".encode("gbk"))
    write_and_load_rules("kind='snap'; dictionary='words.txt'").save(Path("model"))
    [triple] = (
        load_rules("model/rules")
        .apply(toy.sentence("他写了青瓷山海记", ("他", "p", "山海")))
        .triples
    )
    assert triple.object == "青瓷山海记"


def test_only_known_facts_with_enough_votes_are_rescued():
    rejected = [
        Triple("甲", "p", name, votes=votes) for name, votes in (("乙", 3), ("丙", 2), ("丁", 6))
    ]
    training_facts = TrainingFacts(
        lambda: FactsManifest(facts=(("甲", "p", "乙"), ("甲", "p", "丙")))
    )
    rules = [Rescue(name="r", votes=3)]
    sentence = VotedSentence("甲乙丙丁", rejected_triples=rejected)
    result = apply_rules(rules, sentence, training_facts)
    assert result.sentence == Sentence("甲乙丙丁", [replace(rejected[0], rule="r")])
    assert depends_on_votes(rules, sentence, training_facts)


@pytest.mark.parametrize(
    ("text", "spans"),
    [
        ("《AB》里有周明", [((1, 3), (6, 8))]),
        ("《ab2》里有周明", []),
        ("ab里有周明远和林舟", []),
        ("ab" + "。" * 200 + "周明", []),
    ],
    ids=["whole-title", "inside-title", "inside-entity", "too-distant"],
)
def test_fact_without_vote_needs_nearby_whole_entities(text, spans):
    training_facts = TrainingFacts(
        lambda: FactsManifest(schema=(Relation("p", "A", "B"),), facts=(("ab", "p", "周明"),))
    )
    sentence = VotedSentence(text, [Triple("周明远", "q", "林舟")])
    rules = [Rescue(name="r", votes=0)]
    added = apply_rules(rules, sentence, training_facts).sentence.triples[1:]
    assert [(item.subject_span, item.object_span) for item in added] == spans
    assert all((t.subject, t.object_type, t.votes) == ("AB", "B", 0) for t in added)
    assert not depends_on_votes(rules, sentence, training_facts)


def test_inverse_outside_schema_is_not_added():
    training_facts = TrainingFacts(lambda: FactsManifest(schema=(Relation("p"),)))
    inverse = write_and_load_rules("kind='inverse'; predicates=['p', 'q']").rules
    assert not apply_rules(inverse, toy.sentence("甲乙", ("甲", "p", "乙")), training_facts).changes


RULE_BODIES = [
    "kind='trim'; pattern='乙'",
    "kind='trim'; pattern='甲乙$'",
    "kind='extend'; after='乙|甲'",
    "kind='extend'; before='、'",
    "kind='split'",
    "kind='enclose'",
    "kind='deduplicate'",
    "kind='drop'; same=true",
    "kind='inverse'; predicates=['p', 'q']",
    "kind='single'; predicates=['p']",
    "kind='exclude'; predicates=['p', 'q']",
]


@given(
    st.lists(st.sampled_from(RULE_BODIES), max_size=5),
    st.text("甲乙、《》", min_size=2, max_size=9),
    st.data(),
)
def test_any_rule_list_is_idempotent(bodies, text, data):
    span = st.sets(st.integers(0, len(text)), min_size=2, max_size=2).map(lambda s: (*sorted(s),))
    rows = data.draw(st.lists(st.tuples(span, st.sampled_from("pq"), span), max_size=3))
    triples = [Triple(text[slice(*a)], p, text[slice(*b)], None, None, a, b) for a, p, b in rows]
    rule_set = write_and_load_rules(*bodies)
    once = rule_set.apply(Sentence(text, triples))
    assert all(t.object == text[slice(*t.object_span)] for t in once.triples)
    assert rule_set.apply(once) == once


def test_slow_pattern_times_out():
    rule_set = write_and_load_rules("kind='drop'; pattern='^(a|aa)+$'")
    with pytest.raises(SkeError, match=r"'r0'.*timed out"):
        rule_set.apply(toy.sentence("", ("a" * 80 + "b", "p", "b")))


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("kind='trim'; pattern='(a'", "mine.toml:4: invalid regular expression"),
        ("kind='trim'; pattern='((a{999}){999}){999}'", "mine.toml:4: the pattern is too large"),
        ("kind='drop'", "mine.toml:3: no condition"),
        ("kind='snap'; dictionary='../x'", "mine.toml:4: dictionary must name a file"),
        ("kind='split'; predicates=[; '歌手',; '作着']", "mine.toml:6: .*'作着'; did you mean '作"),
        ("kind='split'; types=['人勿']", "mine.toml:4: unknown type '人勿'; did you mean '人物"),
        (
            "kind='split'; [[rule.example]]; text='甲、乙'; before=[['甲', 'p', '甲、乙']]",
            r"mine.toml:4: .*gives \(甲, p, 甲\) \(甲, p, 乙\), but",
        ),
    ],
    ids=[
        "invalid-pattern",
        "large-pattern",
        "no-condition",
        "dictionary-path",
        "unknown-predicate",
        "unknown-type",
        "failing-example",
    ],
)
def test_check_reports_line_number(ske, rule, message):
    with contextlib.suppress(SkeError):
        write_and_load_rules(rule)
    assert re.search(message, ske("rules", "check", fails=True).stderr)


def test_check_accepts_dataset_predicates(ske):
    write_and_load_rules("kind='split'; predicates=['治疗', '作者']")
    ske("rules", "check", fails=True)
    toy.write(Path("data/train.json"), [toy.sentence("甲乙", ("甲", "治疗", "乙"))])
    assert ske("rules", "check").stdout.startswith("1 rules")


def test_check_needs_no_labels(ske):
    toy.write(Path("data/test.json"), [toy.sentence("甲乙")])
    assert ske("rules", "check").stdout.startswith("6 rules")


def test_apply_explains_changes(ske):
    write_and_load_rules("kind='split'")
    file = toy.write(Path("in.json"), [toy.sentence("书甲、乙", ("书", "p", "甲、乙"))])
    stderr = ske("rules", "apply", file, "--explain").stderr
    assert "r0: - (书, p, 甲、乙) + (书, p, 甲) + (书, p, 乙)" in stderr


@pytest.mark.parametrize(
    ("rows", "expected"),
    [("甲 p 乙, 甲 p 丙", True), ("甲 p 乙, 丁 p 丙", False)],
    ids=["conflict", "no-conflict"],
)
def test_conflict_rule_depends_on_votes_only_with_a_conflict(rows, expected):
    rule_set = write_and_load_rules("kind='single'; predicates=['p']")
    assert rule_set.depends_on_votes(toy.sentence("", *parse_rows(rows))) == expected
