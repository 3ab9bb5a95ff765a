import json
from pathlib import Path

import networkx
import pytest
import toy

from ske import convert


def convert_triples(triples, aliases):
    """Return the graph of one text per triple."""
    sentences = [toy.sentence("".join(triple[:3]), triple) for triple in triples]
    convert(sentences, "graph.graphml", aliases=aliases)
    return networkx.read_graphml("graph.graphml")


def list_edges(graph):
    names = dict(graph.nodes(data="label"))
    return sorted(
        (names[subject], edge["label"], names[object_], edge["count"])
        for subject, object_, edge in graph.edges(data=True)
    )


@pytest.mark.parametrize(
    ("file_name", "content"),
    [
        ("aliases.tsv", "一氧化碳\tＣＯ\t煤气\n\n氧气\tO2\n".encode()),
        ("aliases.csv", "一氧化碳,CO,煤气\r\n氧气,O2,\r\n".encode("utf-8-sig")),
        ("aliases.txt", "一氧化碳\tCO\r\n一氧化碳\t煤气\r\n".encode("utf-16")),
    ],
)
def test_table_merges_under_its_first_name(file_name, content):
    Path(file_name).write_bytes(content)
    graph = convert_triples([(name, "导致", "中毒") for name in ("CO", "煤气", "Co")], file_name)
    assert list_edges(graph) == [("Co", "导致", "中毒", 1), ("一氧化碳", "导致", "中毒", 2)]
    aliases = {node["label"]: json.loads(node["aliases"]) for node in graph.nodes.values()}
    assert aliases == {"一氧化碳": ["CO", "煤气"], "Co": [], "中毒": []}


def test_table_merges_only_the_compatible_homonym():
    Path("aliases.tsv").write_text("苹果公司\t苹果\n", encoding="utf-8")
    triples = [
        ("苹果", "歌手", "林舟", "歌曲"),
        ("苹果", "总部", "杭州", "企业"),
        ("苹果公司", "总部", "杭州", "企业"),
    ]
    assert list_edges(convert_triples(triples, Path("aliases.tsv"))) == [
        ("苹果", "歌手", "林舟", 1),
        ("苹果公司", "总部", "杭州", 2),
    ]


def test_predicate_merges_transitively():
    triples = [
        ("流感", "同义词", "flu"),
        ("流行性感冒", "同义词", "流感"),
        ("flu", "同义词", "流感"),
        ("flu", "症状", "发热", "疾病", "症状"),
        ("流行性感冒", "症状", "发热", "疾病", "症状"),
    ]
    assert list_edges(convert_triples(triples, "同义词")) == [("流行性感冒", "症状", "发热", 2)]


def test_alias_takes_the_type_of_its_subject():
    triples = [
        ("青禾大学", "简称", "青大", "机构", "Text"),
        ("林舟", "母校", "青大", "人物", "学校"),
    ]
    assert list_edges(convert_triples(triples, "简称")) == [("林舟", "母校", "青禾大学", 1)]


def test_ambiguous_abbreviation_merges_nothing(caplog):
    graph = convert_triples([("山东大学", "简称", "山大"), ("山西大学", "简称", "山大")], "简称")
    assert list_edges(graph) == [("山东大学", "简称", "山大", 1), ("山西大学", "简称", "山大", 1)]
    assert "not merged (1): 山大" in caplog.text


def test_ambiguous_acronym_as_subject_merges_nothing():
    triples = [("MS", "同义词", "多发性硬化"), ("二尖瓣狭窄", "同义词", "MS")]
    assert len(convert_triples(triples, "同义词")) == 3


def test_symmetric_table_merges_every_name():
    names = ["青禾大学", "青禾大", "青大"]
    rows = ["\t".join(names[index:] + names[:index]) for index in range(3)]
    Path("aliases.tsv").write_text("\n".join(rows), encoding="utf-8")
    graph = convert_triples([(name, "位于", "杭州") for name in names], "aliases.tsv")
    assert list_edges(graph) == [("青禾大学", "位于", "杭州", 3)]
