"""A knowledge graph as RDF Turtle, with one reified statement per edge."""

import re
from collections.abc import Iterator
from functools import cache
from typing import BinaryIO
from urllib.parse import quote

import msgspec

from ske.errors import require_extra
from ske.formats.knowledge_graph import Edge, Graph, Node
from ske.formats.node_identity import normalize_name

PREFIXES = {
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "rdfs": "http://www.w3.org/2000/01/rdf-schema#",
    **{
        prefix: f"urn:ske:{prefix}:"
        for prefix in ("entity", "type", "predicate", "slot", "statement", "source", "term")
    },
}
INVALID_IRI_CHARACTER = re.compile(r"[^\w.~-]")


def write_turtle(graph: Graph, file: BinaryIO) -> None:
    with require_extra("rdf"):
        from pyoxigraph import Literal, NamedNode, RdfFormat, Triple, serialize

    def make_iri(prefix: str, name: str) -> NamedNode:
        return NamedNode(
            PREFIXES[prefix] + INVALID_IRI_CHARACTER.sub(lambda match: quote(match[0], ""), name)
        )

    get_term = cache(make_iri)  # for the vocabulary, which is small

    def make_entity_iri(node: Node) -> NamedNode:
        iri = make_iri("entity", normalize_name(node.name))
        return iri if node.homonym_number == 1 else NamedNode(f"{iri.value}:{node.homonym_number}")

    def generate_node_triples(node: Node) -> Iterator[Triple]:
        entity = make_entity_iri(node)
        yield Triple(entity, get_term("rdfs", "label"), Literal(node.name))
        for name in node.types:
            yield Triple(entity, get_term("rdf", "type"), get_term("type", name))
        for name in node.aliases:
            yield Triple(entity, get_term("term", "alias"), Literal(name))

    def generate_edge_triples(edge: Edge, number: int) -> Iterator[Triple]:
        subject = make_entity_iri(graph.nodes[edge.subject_index])
        object_ = make_entity_iri(graph.nodes[edge.object_index])
        predicate = get_term("predicate", edge.predicate)
        statement = make_iri("statement", f"s{number}")
        yield Triple(subject, predicate, object_)
        yield Triple(statement, get_term("rdf", "type"), get_term("rdf", "Statement"))
        yield Triple(statement, get_term("rdf", "subject"), subject)
        yield Triple(statement, get_term("rdf", "predicate"), predicate)
        yield Triple(statement, get_term("rdf", "object"), object_)
        yield Triple(statement, get_term("term", "count"), Literal(edge.count))
        if (confidence := edge.confidence) is not None:
            yield Triple(statement, get_term("term", "confidence"), Literal(float(confidence)))
        for name, text in edge.slots.items():
            yield Triple(statement, get_term("slot", name), Literal(text))
        evidence = edge.evidence
        for text in dict.fromkeys(text for text, _ in evidence):
            yield Triple(statement, get_term("term", "sentence"), Literal(text))
        for source_number, (text, location) in enumerate(evidence, 1):
            if location:
                source = make_iri("source", f"s{number}-{source_number}")
                yield Triple(statement, get_term("term", "source"), source)
                for name, value in {**msgspec.to_builtins(location), "text": text}.items():
                    yield Triple(source, get_term("term", name), Literal(value))

    def generate_triples() -> Iterator[Triple]:
        for node in graph.nodes:
            yield from generate_node_triples(node)
        for name in dict.fromkeys(edge.predicate for edge in graph.edges):
            yield Triple(get_term("predicate", name), get_term("rdfs", "label"), Literal(name))
        for number, edge in enumerate(graph.edges, 1):
            yield from generate_edge_triples(edge, number)

    # Prefixes are declared for queries but not used: parsers disagree on escapes in prefixed names.
    file.writelines(f"@prefix {prefix}: <{iri}> .\n".encode() for prefix, iri in PREFIXES.items())
    serialize(generate_triples(), file, RdfFormat.TURTLE)
