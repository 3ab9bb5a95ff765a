import json
import re
from pathlib import Path

import ladybug
import networkx
import pyoxigraph
import pytest
import rdflib
import toy

from ske import Sentence, Triple, convert
from ske.data.records import SourceLocation
from ske.formats.knowledge_graph import build_graph

SPECIAL_CHARACTERS = '=A1 <b>"&;\\'
EVIDENCE = ["《山海》是林舟写的。", "林舟写了山海", f"{SPECIAL_CHARACTERS}写了山海\x01"]
SOURCES = [
    {"path": "报告/a.docx", "paragraph": 3},
    {"path": 'b, "c".pdf', "page": 2},
    {"path": "d.xlsx", "sheet": "一", "row": 7},
]
DOCUMENTATION = Path(__file__).parents[2] / "docs/graphs.md"


@pytest.fixture
def corpus():
    texts = [f"天晴。{EVIDENCE[0]}下雨。", *EVIDENCE[1:]]
    triple_lists = [
        [Triple("山海", "作者", "林舟", "书", "人物", confidence=0.6)],
        [
            Triple("《山海》", "作者", "林舟", confidence=0.9),
            Triple("山海", "作者", "林舟", confidence=0.5),
        ],
        [Triple("山海", "写 / 编", SPECIAL_CHARACTERS)],
    ]
    sentences = [
        Sentence(text, triples, source=SourceLocation(**source))
        for text, triples, source in zip(texts, triple_lists, SOURCES, strict=True)
    ]
    return toy.write(Path("corpus.json"), sentences)


def read_documented_code(language):
    documentation = DOCUMENTATION.read_text(encoding="utf-8")
    return re.search(f"```{language}\n(.*?)```", documentation, re.DOTALL)[1]


def load_database():
    """Run the documented example, which loads the directory `graph`, and return its connection."""
    namespace = {}
    exec(read_documented_code("python"), namespace)
    assert isinstance(namespace["connection"], ladybug.Connection)
    return namespace["connection"]


def create_document(clause_count, separator):
    """Each triple's entities are half the document apart."""
    text = "".join(f"甲{index:05}号写了乙{index:05}号{separator}" for index in range(clause_count))
    triples = [
        Triple(f"甲{index:05}号", "作品", f"乙{(index + clause_count // 2) % clause_count:05}号")
        for index in range(clause_count)
    ]
    return Sentence(text, triples)


def test_graphml_is_read_by_networkx(ske, corpus):
    ske("convert", corpus, "-o", "graph.graphml")
    graph = networkx.read_graphml("graph.graphml")
    names = dict(graph.nodes(data="label"))
    assert [
        (names[source], edge["label"], names[target], edge["count"], json.loads(edge["sentences"]))
        for source, target, edge in graph.edges(data=True)
    ] == [
        ("山海", "作者", "林舟", 2, EVIDENCE[:2]),
        ("山海", "写 / 编", SPECIAL_CHARACTERS, 1, EVIDENCE[2:]),
    ]
    assert [
        (edge.get("confidence"), json.loads(edge["sources"]))
        for _, _, edge in graph.edges(data=True)
    ] == [(0.9, SOURCES[:2]), (None, SOURCES[2:])]


def test_turtle_is_queried_by_rdflib(ske, corpus):
    ske("convert", corpus, "-o", "graph.ttl")
    rows = (
        rdflib.Graph()
        .parse("graph.ttl")
        .query(
            """SELECT ?name ?count ?sentence { ?s ?p ?o . ?o rdfs:label ?name .
        [] rdf:subject ?s ; rdf:predicate ?p ; rdf:object ?o ;
           term:count ?count ; term:sentence ?sentence }"""
        )
    )
    assert {tuple(cell.toPython() for cell in row) for row in rows} == set(
        zip(["林舟", "林舟", SPECIAL_CHARACTERS], [2, 2, 1], EVIDENCE, strict=True)
    )


def test_documented_sparql_query_returns_sources(ske, corpus):
    ske("convert", corpus, "-o", "graph.ttl")
    store = pyoxigraph.Store()
    store.load(path="graph.ttl")
    rows = {
        tuple(term.value for term in row) for row in store.query(read_documented_code("sparql"))
    }
    assert rows == {
        ("山海", "林舟", "0.9", source["path"], sentence)
        for source, sentence in zip(SOURCES[:2], EVIDENCE[:2], strict=True)
    }


def test_csv_files_are_queried_with_cypher(ske, corpus):
    ske("convert", corpus, "-o", "graph", "--to", "neo4j")
    connection = load_database()
    nodes = connection.execute("MATCH (n) RETURN n.id, n.name, n.labels, n.aliases ORDER BY n.id")
    assert list(nodes) == [
        [f"entity/{SPECIAL_CHARACTERS}", f"'{SPECIAL_CHARACTERS}", "Entity", "[]"],
        ["entity/山海", "山海", "Entity;书", '["《山海》"]'],
        ["entity/林舟", "林舟", "Entity;人物", "[]"],
    ]
    edges = connection.execute(
        """MATCH ({name: '山海'})-[r]->(o)
        RETURN r.predicate, o.id, r.count, r.confidence, r.sentences, r.sources
        ORDER BY r.count DESC"""
    )
    assert [(*row[:4], *map(json.loads, row[4:])) for row in edges] == [
        ("作者", "entity/林舟", 2, 0.9, EVIDENCE[:2], SOURCES[:2]),
        ("写 / 编", f"entity/{SPECIAL_CHARACTERS}", 1, None, EVIDENCE[2:], SOURCES[2:]),
    ]


def test_documented_cypher_query_returns_sources(ske, corpus, capsys):
    ske("convert", corpus, "-o", "graph", "--to", "neo4j")
    load_database()
    assert capsys.readouterr().out.startswith(
        '山海 林舟 0.9 [{"path":"报告/a.docx","paragraph":3},'
    )


def test_homonyms_have_distinct_ids_in_every_format():
    sentences = [
        toy.sentence("林舟唱了长城", ("长城", "歌手", "林\n舟", "歌曲", "人物")),
        toy.sentence("林舟导演了长城", ("长城", "导演", "林舟", "影视作品", "人物")),
    ]
    convert(sentences, "graph", "neo4j")
    query = "MATCH (s)-[r]->(o) RETURN substring(s.id, 8, 9), s.labels, o.name ORDER BY s.labels"
    assert list(load_database().execute(query)) == [
        ["长城", "Entity;影视作品", "林\n舟"],
        ["长城", "Entity;歌曲", "林\n舟"],
    ]
    convert(sentences, "graph.graphml")
    assert len(networkx.read_graphml("graph.graphml")) == 3
    convert(sentences, "graph.ttl")
    quads = pyoxigraph.parse(path="graph.ttl")
    assert len({quad.subject for quad in quads if ":entity:" in quad.subject.value}) == 3


@pytest.mark.parametrize(("confidence", "expected_count"), [(0.55, 2), (0.6, 1)])
def test_confidence_filters_evidence(ske, corpus, confidence, expected_count):
    result = ske("convert", corpus, "-o", "graph.graphml", "--confidence", confidence)
    assert "1 triples have no confidence" in result.stderr
    [(_, _, edge), _] = networkx.read_graphml("graph.graphml").edges(data=True)
    assert edge["count"] == expected_count
    assert json.loads(edge["sources"]) == SOURCES[:2][-expected_count:]


@pytest.mark.parametrize("format_name", ["json", "graphml", "turtle", "neo4j"])
def test_confidence_that_drops_every_triple_is_reported(ske, format_name):
    sentence = Sentence("林舟写了山海", [Triple("山海", "作者", "林舟", confidence=0.8)])
    path = toy.write(Path("corpus.json"), [sentence])
    result = ske("convert", path, "-o", "out", "--to", format_name, "--confidence", 0.9)
    assert "no triple has a confidence above 0.9 (the highest is 0.8)" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-o", "g.ttl", "--confidence", "90"], "below 1, got 90"),
        (["-o", "g.csv", "--aliases", "作者"], "aliases apply to the formats"),
        (["-o", "g.ttl", "--aliases", "作家"], "did you mean '作者'"),
        (["-o", "g.ttl", "--aliases", "commas.txt"], "commas.txt:2: expected a name and its"),
        (["-o", "commas.txt", "--to", "turtle", "--aliases", "commas.txt"], "would overwrite"),
    ],
)
def test_invalid_options_write_nothing(ske, corpus, arguments, message):
    Path("commas.txt").write_text("\n山海,山海经\n", encoding="utf-8")
    assert message in ske("convert", corpus, *arguments, fails=True).stderr
    assert not list(Path().glob("g.*"))


@pytest.mark.parametrize("separator", ["。", ""], ids=["many-sentences", "one-sentence"])
@pytest.mark.parametrize("format_name", ["csv", "graphml", "turtle", "neo4j"])
def test_output_size_is_linear(format_name, separator):
    sizes = []
    for clause_count in (100, 1000):
        directory = Path(str(clause_count))
        directory.mkdir()
        convert([create_document(clause_count, separator)], directory / "out", format_name)
        sizes.append(sum(path.stat().st_size for path in directory.rglob("*") if path.is_file()))
    assert sizes[1] <= 11 * sizes[0]


def test_abridged_evidence_contains_both_entities():
    text = "天" * 500 + "林舟" + "地" * 500 + "山海"
    [edge] = build_graph([toy.sentence(text, ("《山海》", "作者", "林舟"))]).edges
    assert [sentence for sentence, _ in edge.evidence] == [
        f"…{'天' * 40}林舟{'地' * 40}…{'地' * 40}山海"
    ]


def test_turtle_is_valid_for_any_name():
    names = ["µm", "m²", "ª", "½", "-a", "a.", ".", "~", "a b", "50%", "<\"'\\>", "😀", "a\n\x01"]
    convert([toy.sentence(name, (name, name, "x", name, "T")) for name in names], "g.ttl")
    quads = list(pyoxigraph.parse(path="g.ttl"))
    labels = {quad.object.value for quad in quads if quad.predicate.value.endswith("#label")}
    assert labels == {*names, "x"}
    assert len(rdflib.Graph().parse("g.ttl")) == len(quads)
