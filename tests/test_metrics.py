import json
import zipfile

import pytest
import toy

from ske import Metric


@pytest.mark.reference_data
@pytest.mark.parametrize(
    ("tables", "expected"),
    [
        ([], [0.8139, 0.7249, 0.7669]),
        (["aliases"], [0.8770, 0.7593, 0.8139]),
        (["aliases", "locations"], [0.9068, 0.7722, 0.8341]),
    ],
    ids=["no-tables", "aliases", "aliases-and-locations"],
)
def test_matches_official_scorer_on_public_data(ske, shared_data, tables, expected):
    options = [f"--{name}={shared_data}/scorer/{name}.tsv" for name in tables]
    files = shared_data / "ske/dev_data.json", shared_data / "scorer/predictions.json"
    score = json.loads(ske("eval", *files, "--json", *options).stdout)
    assert [round(score[name], 4) for name in ("precision", "recall", "f1")] == expected


@pytest.mark.parametrize(
    ("match", "predicted", "f1"),
    [
        ("official", "《alan BEAN》", 1),
        ("official", "Alan Bean ", 0),
        ("official", "《《Alan Bean》》", 0),
        ("exact", "alan bean", 0),
        ("partial", "Bean", 1),
        ("partial", "Alan", 0),
    ],
    ids=[
        "official-case-and-marks",
        "official-trailing-space",
        "official-double-marks",
        "exact-case",
        "partial-last-word",
        "partial-first-word",
    ],
)
def test_match_modes(match, predicted, f1):
    gold, predictions = ([toy.sentence("t", (name, "p", "o"))] for name in ("Alan Bean", predicted))
    assert Metric(match)(gold, predictions).f1 == f1


def test_repeated_unknown_and_missing_texts():
    correct, incorrect = ("a", "p", "b"), ("a", "p", "c")
    gold = [toy.sentence("one", correct), toy.sentence("two", correct)]
    predicted = [
        toy.sentence("one", incorrect),
        toy.sentence("one", correct),
        toy.sentence("x", incorrect),
    ]
    assert Metric()(gold, predicted) == (1, 1, 1, 2)
    assert Metric()(gold, []).f1 == Metric()([], []).f1 == 0


def test_aliases_count_once_and_locations_are_accepted():
    metric = Metric(aliases={"a": {"a2"}, "a2": {"a"}}, locations={"city": {"ward"}})
    gold = [toy.sentence("t", ("a", "p", "b"), ("c", "q", "city"))]
    predicted = [toy.sentence("t", ("a2", "p", "b"), ("a", "p", "b"), ("c", "q", "ward"))]
    assert metric(gold, predicted) == (2, 2, 2, 2)


def test_zip_member_can_have_any_name(ske, tmp_path):
    gold = toy.write(tmp_path / "gold.json", toy.sentences(9, 0))
    with zipfile.ZipFile("predictions.zip", "w") as archive:
        archive.write(gold, "内/结果.txt")
        archive.writestr("__MACOSX/._结果.txt", b"\0\5")
    assert json.loads(ske("eval", gold, "predictions.zip", "--json").stdout)["f1"] == 1


def make_duie2_row(subject, slots):
    return {"text": "t", "spo_list": [{"subject": subject, "predicate": "p", "object": slots}]}


@pytest.mark.parametrize(
    ("aliases", "subject", "slots", "expected"),
    [
        ("w\tw2\nw2\tw", "s", {"@value": "o", "inWork": "w2"}, (1, 1)),
        ("o\to2\no2\to", "s", {"@value": "o2", "inWork": "w"}, (1, 1)),
        ("w2\tw", "s", {"@value": "o", "inWork": "w2"}, (0, 0)),
        ("w\tw2", "s", {"@value": "o", "inWork": "w2"}, (0, 0)),
        ("o\to2\no2\to", "s", {"@value": "o2"}, (0, 0)),
        ("s2\ts", "s2", {"@value": "o", "inWork": "w"}, (1, 0)),
        ("s\ts2", "s2", {"@value": "o", "inWork": "w"}, (0, 1)),
        ("s2\ts\ns2\tx", "s2", {"@value": "o", "inWork": "w"}, (0, 0)),
    ],
    ids=[
        "mutual-slot-alias",
        "mutual-value-alias",
        "one-way-predicted-slot",
        "one-way-gold-slot",
        "missing-slot",
        "predicted-subject-alias",
        "gold-subject-alias",
        "overridden-alias",
    ],
)
def test_duie2_aliases_apply_to_each_slot(ske, tmp_path, aliases, subject, slots, expected):
    gold = toy.write(tmp_path / "gold.json", [make_duie2_row("s", {"@value": "o", "inWork": "w"})])
    predicted = toy.write(tmp_path / "predicted.json", [make_duie2_row(subject, slots)])
    (tmp_path / "aliases.tsv").write_text(aliases)
    score = json.loads(ske("eval", gold, predicted, "--json", "--aliases=aliases.tsv").stdout)
    assert (score["precision"], score["recall"]) == expected


def test_dictionary_objects_without_slots_select_the_duie2_scorer(ske, tmp_path):
    gold = toy.write(tmp_path / "gold.json", [make_duie2_row("s", {"@value": "o"})])
    predicted = toy.write(tmp_path / "predicted.json", [make_duie2_row("s", {"@value": "o2"})])
    (tmp_path / "aliases.tsv").write_text("o2\to")
    score = json.loads(ske("eval", gold, predicted, "--json", "--aliases=aliases.tsv").stdout)
    assert score["f1"] == 0


def test_duie2_counts_labels_that_are_aliases_once():
    metric = Metric(aliases={"b": {"b2"}, "b2": {"b"}}, with_slots=True)
    gold = [toy.sentence("t", ("a", "p", "b"), ("a", "p", "b2"))]
    assert metric(gold, [toy.sentence("t", ("a", "p", "b"))]) == (1, 1, 1, 1)


@pytest.mark.parametrize(
    ("tables", "expected"),
    [
        pytest.param([], [2 / 6, 2 / 5, 4 / 11], id="no-tables"),
        pytest.param(["aliases"], [3 / 5, 3 / 5, 3 / 5], id="aliases"),
        pytest.param(["aliases", "locations"], [4 / 5, 4 / 5, 4 / 5], id="aliases-and-locations"),
    ],
)
def test_matches_official_scoring_rules_on_hand_counted_case(ske, tmp_path, tables, expected):
    gold = [
        toy.sentence("一", ("Play", "歌手", "林舟"), ("林舟", "出生地", "绍兴")),
        toy.sentence("二", ("周明", "毕业院校", "南京大学"), ("周明", "妻子", "林芳")),
        toy.sentence("三", ("山海", "作者", "赵宁")),  # has no prediction
    ]
    predicted = [
        toy.sentence(
            "一",
            ("《PLAY》", "歌手", "林舟"),  # correct after normalization
            ("play", "歌手", "林舟"),  # a duplicate
            ("play", "歌手", "小舟"),  # a duplicate with aliases
            ("林舟", "出生地", "柯桥"),  # correct with locations
        ),
        toy.sentence(
            "二",
            ("周明", "毕业院校", "南大"),  # correct with aliases
            ("周明", "妻子", "林芳"),
            ("林芳", "妻子", "周明"),  # a false positive
        ),
        toy.sentence("四", ("山海", "作者", "赵宁")),  # not a gold text, so ignored
    ]
    (tmp_path / "aliases.tsv").write_text("小舟\t林舟\n南大\t南京大学\n", encoding="utf-8")
    (tmp_path / "locations.tsv").write_text("绍兴\t柯桥\n", encoding="utf-8")
    files = toy.write(tmp_path / "gold.json", gold), toy.write(tmp_path / "out.json", predicted)
    options = [f"--{name}={name}.tsv" for name in tables]
    score = json.loads(ske("eval", *files, "--json", *options).stdout)
    assert [score[name] for name in ("precision", "recall", "f1")] == pytest.approx(expected)
