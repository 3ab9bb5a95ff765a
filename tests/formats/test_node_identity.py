import pytest
import toy

from ske import Sentence, Triple
from ske.formats.knowledge_graph import build_graph


def create_sentence(name, *types):
    """One mention of `name`, as the subject of one triple per type."""
    triples = [(name, f"属性{type_name}", "值", type_name) for type_name in types]
    return toy.sentence(f"{name}的值", *triples)


def list_node_types(sentences, name):
    return [set(node.types) for node in build_graph(sentences).nodes if node.name == name]


@pytest.mark.parametrize(
    ("first", "second", "expected_count"),
    [
        ("HIV 感染", "ＨＩＶ感染", 1),
        ("维生素\u3000B12", "维生素Ｂ１２\u200b", 1),
        ("《山海(上)》", "山海（上）", 1),
        ("ｶﾞｽ", "ガス", 1),
        ("CO", "Co", 2),
        ("10²", "102", 2),
        ("1 1/2", "11/2", 2),
    ],
)
def test_names_merge_by_width_and_spacing_only(first, second, expected_count):
    triples = [(first, "属性", "值"), (second, "属性", "值")]
    graph = build_graph([toy.sentence(f"{first}和{second}的值", *triples)])
    assert len(graph.nodes) - 1 == len(graph.edges) == expected_count


@pytest.mark.parametrize(
    ("types", "expected"),
    [
        (["书籍", "图书作品"], [{"书籍", "图书作品"}]),
        (["歌曲", "企业"], [{"歌曲"}, {"企业"}]),
        (["歌曲", None], [{"歌曲"}]),
        ([None, "歌曲", "企业"], [set(), {"歌曲"}, {"企业"}]),
        (["作品", "书籍", "影视作品"], [{"作品", "书籍"}, {"影视作品"}]),
    ],
)
def test_types_split_a_name(types, expected):
    sentences = [create_sentence("苹果", type_name) for type_name in types]
    assert list_node_types(sentences, "苹果") == expected


@pytest.mark.parametrize(("other_count", "expected_count"), [(0, 1), (600, 2)])
def test_shared_mention_makes_types_compatible_unless_rare(other_count, expected_count):
    sentences = [create_sentence("花岗岩", "岩石", "建材")]
    for name in ["大理岩", *map(str, range(other_count))]:
        sentences += [create_sentence(name, "岩石"), create_sentence(name, "建材")]
    assert len(list_node_types(sentences, "大理岩")) == expected_count
    assert list_node_types(sentences, "花岗岩") == [{"岩石", "建材"}]


def test_two_spans_in_one_text_are_two_mentions():
    triples = [
        Triple("苹果", "创始人", "林舟", "企业", subject_span=(0, 2)),
        Triple("苹果", "歌手", "林舟", "歌曲", subject_span=(10, 12)),
        Triple("苹果", "年份", "去年", subject_span=(10, 12)),
    ]
    graph = build_graph([Sentence("苹果创始人林舟唱的《苹果》是去年的", triples)])
    subject_types = [graph.nodes[edge.subject_index].types for edge in graph.edges]
    assert subject_types == [("企业",), ("歌曲",), ("歌曲",)]


def test_untyped_mention_joins_the_type_that_its_role_has_elsewhere():
    sentences = [create_sentence("苹果", type_name) for type_name in ("歌曲", "歌曲", "企业")]
    sentences += [
        toy.sentence(
            "青禾去年在杭州成立", ("青禾", "总部", "杭州", "企业"), ("青禾", "成立", "去年")
        ),
        toy.sentence("苹果前年成立", ("苹果", "成立", "前年")),
    ]
    graph = build_graph(sentences)
    assert graph.nodes[graph.edges[-1].subject_index].types == ("企业",)
