import json
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ske import Sentence, SkeError, Triple, label, load_rules, read_sentences
from ske.formats.triple_tables import read_triple_table
from ske.labelling.known_triples import KnownTriples, label_with_triples
from ske.resources import RULES_DIRECTORY

FACTS = [
    ("《山海》", "主演", "周明"),
    ("周明", "出生地", "北京"),
    ("周明", "出生日期", "1966年11月"),
    ("林小舟", "毕业院校", "北京理想学堂"),
    ("Ann Lee", "国籍", "US"),
]
KNOWN_TRIPLES = KnownTriples(Triple(*fact) for fact in FACTS)
RULES = load_rules(RULES_DIRECTORY)


def match_text(text):
    labelled = label_with_triples([Sentence(text)], KNOWN_TRIPLES, RULES)
    return [triple for sentence in labelled for triple in sentence.triples]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("《山海》由周明主演", ["(山海, 主演, 周明)"]),
        ("周明，1966年11月生", ["(周明, 出生日期, 1966年11月)"]),
        ("😀 ANN  LEE（ＵＳ）", ["(ANN  LEE, 国籍, ＵＳ)"]),
        ("Ann Lee is with USB", []),
        ("《山海2》由周明主演", []),
        ("周明去了山海关", []),
        ("周明在北京理想学堂任教", []),
        ("我看过《山海》。周明休息了一年", []),
        ("周明没有主演《山海》", []),
        ("周明出生在北京吗？", []),
        ("周明不是出生在北京。后来查明，周明出生在北京。", ["(周明, 出生地, 北京)"]),
    ],
)
def test_triple_matches_only_whole_entities_in_a_statement(text, expected):
    assert list(map(str, match_text(text))) == expected


@given(st.lists(st.sampled_from(["《山海》", "周明", "北京", "，", " ", "😀", "㈱", "\u200b"])))
def test_spans_select_their_entities(parts):
    text = "".join(parts)
    for triple in match_text(text):
        assert text[slice(*triple.subject_span)] == triple.subject
        assert text[slice(*triple.object_span)] == triple.object


def test_workers_keep_the_order_and_report_a_late_input_error(monkeypatch):
    def generate_sentences():
        yield from sentences
        raise SkeError("bad row")

    monkeypatch.setattr("ske.labelling.known_triples.BATCH_SIZE", 2)
    sentences = [Sentence(f"{number}：《山海》由周明主演") for number in range(30)]
    labelled = label_with_triples(sentences, KNOWN_TRIPLES, RULES)
    assert [row.text for row in labelled] == [row.text for row in sentences]
    with pytest.raises(SkeError, match="bad row"):
        list(label_with_triples(generate_sentences(), KNOWN_TRIPLES, RULES))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "subject,predicate,object\n山海,主演,周明\n\n周明,妻子,N/A\n"),
        ("a.csv", "知识库\n编号,关系,客体,主体\n1,主演, 周明 ,山海\n"),
        ("a.txt", "山海\t主演\t周明\r\n"),
        ("a.jsonl", '{"subject": "山海", "predicate": "主演", "object": "周明"}'),
        ("a.json", '[["山海", "主演", "周明"]]'),
        ("a.jsonl", '["山海", "主演", "周明"]\n'),
        ("a.json", '{"text": "…", "spo_list": [["山海", "主演", "周明"]]}'),
    ],
)
def test_table_formats_give_the_same_triples(name, content):
    Path(name).write_text(content, encoding="utf-8-sig", newline="")
    assert list(read_triple_table(Path(name))) == [Triple("山海", "主演", "周明")]


def test_workbook_is_read_with_types():
    workbook = openpyxl.Workbook()
    workbook.active.append(["主体", "关系", "客体", "主体类型"])
    workbook.active.append(["山海", "上映时间", 2019, "电影"])
    workbook.save("a.xlsx")
    assert list(read_triple_table(Path("a.xlsx"))) == [Triple("山海", "上映时间", "2019", "电影")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("山海,主演,周明\n山海,主演,周明,林舟\n", r"a\.csv:2: expected 3 cells, got 4"),
        ("山海,周明\n", "has no triples"),
        ("", "has no triples"),
    ],
)
def test_table_error_names_its_cause(content, message):
    Path("a.csv").write_text(content, encoding="utf-8")
    with pytest.raises(SkeError, match=message):
        list(read_triple_table(Path("a.csv")))


@pytest.fixture
def inputs():
    Path("known.csv").write_text("主体,关系,客体\n山海,主演,周明\n", encoding="gbk")
    Path("texts.txt").write_text("《山海》由周明主演\n林舟生于南京\n" * 2, encoding="utf-8")


@pytest.mark.parametrize("gold", ["out.json", "out.csv"])
def test_unmatched_texts_are_omitted_and_scores_name_the_labeller(ske, inputs, gold):
    ske("label", "texts.txt", "-o", "out.json", "--triples", "known.csv")
    assert [sentence.text for sentence in read_sentences("out.json")] == ["《山海》由周明主演"]
    ske("convert", "out.json", "-o", "out.csv")
    result = ske("eval", gold, "out.json", "--json")
    assert json.loads(result.stdout)["machine_labelled_texts"] == 1
    assert "machine-labelled (triples: known.csv)" in result.stderr


def test_existing_labels_and_inputs_are_not_overwritten(inputs):
    for _ in range(2):
        label("texts.txt", "train.json", triples="known.csv")
    content = '{"text": "甲乙", "spo_list": [["甲", "p", "乙"]]}'
    Path("train.json").write_text(content, encoding="utf-8")
    with pytest.raises(SkeError, match="did not write"):
        label("texts.txt", "train.json", triples="known.csv")
    with pytest.raises(SkeError, match="would overwrite"):
        label("texts.txt", "known.csv", triples="known.csv")
    with pytest.raises(SkeError, match="no text of"):
        label("train.json", "empty.json", triples="known.csv")
    assert Path("train.json").read_text(encoding="utf-8") == content
    assert not Path("empty.json").exists()
