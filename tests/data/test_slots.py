from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ske import Metric, Sentence, Slot, Triple, Vote, combine, convert, read_sentences
from ske.data.schema import Relation, build_schema, build_schema_key
from ske.data.slots import attach_slots, flatten_slots


def make_award(subject, prize="金奖", **slots):
    return Triple(
        subject, "获奖", prize, slots=tuple(Slot(*item) for item in sorted(slots.items()))
    )


def vote_on_perfect_candidates(gold, with_links=True):
    candidates = [
        Sentence(row.text, flatten_slots(row.triples, with_links=with_links)) for row in gold
    ]
    return Metric()(gold, combine([candidates], Vote(1, 1)))


AWARD_CASES = {
    "different-works": [make_award("甲", inWork="山"), make_award("乙", inWork="海")],
    "same-work": [make_award("甲", inWork="山"), make_award("乙", inWork="山")],
    "one-without-slots": [make_award("甲", inWork="山"), make_award("乙")],
    "different-slots": [make_award("甲", inWork="山"), make_award("乙", onDate="2001")],
    "same-date": [
        make_award("甲", inWork="山", onDate="2001"),
        make_award("乙", inWork="海", onDate="2001"),
    ],
    "repeated-slots": [
        make_award("甲", inWork="山", onDate="2001"),
        make_award("甲", inWork="海", onDate="2002"),
    ],
    "two-prizes": [make_award("甲", inWork="山"), make_award("甲", "银奖", inWork="海")],
    "incidental-match": [
        make_award("甲", onDate="2001"),
        make_award("甲", "银奖", onDate="2002"),
        make_award("乙", onDate="2002"),
    ],
}


@pytest.mark.parametrize("triples", AWARD_CASES.values(), ids=AWARD_CASES)
def test_perfect_candidates_give_the_labels(triples):
    assert attach_slots(flatten_slots(triples)) == triples
    assert vote_on_perfect_candidates([Sentence("文", triples)]).f1 == 1


@pytest.mark.parametrize("triples", AWARD_CASES.values(), ids=AWARD_CASES)
@pytest.mark.parametrize("to", ["csv", "doccano", "label-studio"])
def test_shared_objects_round_trip(to, triples):
    gold = [Sentence("甲和乙在2001和2002年凭山和海获得金奖和银奖", triples)]
    convert(gold, "out", to)
    assert Metric()(gold, read_sentences("out")).f1 == 1


SLOT_VALUES = st.dictionaries(st.sampled_from(["inWork", "onDate"]), st.sampled_from("山海风"))


@given(st.dictionaries(st.sampled_from("甲乙丙丁"), SLOT_VALUES))
def test_winners_of_one_prize_keep_their_slots(slots_by_subject):
    triples = [make_award(subject, **slots) for subject, slots in slots_by_subject.items()]
    assert attach_slots(flatten_slots(triples)) == triples


def test_slot_with_missing_link_goes_to_the_remaining_subject():
    triples = AWARD_CASES["different-works"]
    assert attach_slots(flatten_slots(triples)[:-1]) == triples


def test_table_without_links_is_read_by_row_order():
    rows = ["甲,获奖,金奖", "金奖,获奖@slot:inWork,山", "乙,获奖,金奖", "金奖,获奖@slot:inWork,海"]
    lines = ["text,subject,predicate,object", *(f"甲山乙海金奖,{row}" for row in rows)]
    Path("labels.csv").write_text("\n".join(lines), encoding="utf-8")
    [sentence] = read_sentences("labels.csv")
    assert list(map(str, sentence.triples)) == list(map(str, AWARD_CASES["different-works"]))


@pytest.mark.parametrize("build", [build_schema, build_schema_key])
def test_declared_slot_gets_a_link_relation(build):
    declared = [Relation("获奖", "人物", "奖项"), Relation("获奖@slot:inWork", "奖项", "作品")]
    assert build([], declared) == (*declared, Relation("获奖@slot:inWork@subject", "人物", "作品"))


@pytest.mark.reference_data
@pytest.mark.parametrize("name", ["train.json", "dev.json"])
def test_duie2_labels_are_representable(shared_data, name):
    assert vote_on_perfect_candidates(list(read_sentences(shared_data / "duie2" / name))).f1 == 1
