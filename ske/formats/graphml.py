"""A knowledge graph as GraphML."""

import re
from typing import BinaryIO
from xml.sax.saxutils import escape

from ske.formats.knowledge_graph import Graph, encode_json

GRAPHML_HEADER = """\
<?xml version="1.0" encoding="utf-8"?>
<graphml xmlns="http://graphml.graphdrawing.org/xmlns">
  <key id="node_label" for="node" attr.name="label" attr.type="string"/>
  <key id="node_types" for="node" attr.name="types" attr.type="string"/>
  <key id="node_aliases" for="node" attr.name="aliases" attr.type="string"/>
  <key id="edge_label" for="edge" attr.name="label" attr.type="string"/>
  <key id="edge_count" for="edge" attr.name="count" attr.type="long"/>
  <key id="edge_sentences" for="edge" attr.name="sentences" attr.type="string"/>
  <key id="edge_slots" for="edge" attr.name="slots" attr.type="string"/>
  <key id="edge_confidence" for="edge" attr.name="confidence" attr.type="double"/>
  <key id="edge_sources" for="edge" attr.name="sources" attr.type="string"/>
  <graph edgedefault="directed">
"""
INVALID_XML_CHARACTER = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def write_graphml(graph: Graph, file: BinaryIO) -> None:
    """Stream the elements, since building a tree first takes more than linear time."""
    file.write(GRAPHML_HEADER.encode())
    for index, node in enumerate(graph.nodes):
        types, aliases = ";".join(node.types), encode_json(node.aliases)
        data = _format_data("node", {"label": node.name, "types": types, "aliases": aliases})
        file.write(f'    <node id="n{index}">{data}</node>\n'.encode())
    for index, edge in enumerate(graph.edges):
        data = _format_data("edge", {"label": edge.predicate, **edge.to_properties()})
        attributes = f'id="e{index}" source="n{edge.subject_index}" target="n{edge.object_index}"'
        file.write(f"    <edge {attributes}>{data}</edge>\n".encode())
    file.write(b"  </graph>\n</graphml>\n")


def _format_data(element: str, values: dict[str, int | float | str | None]) -> str:
    data = ""
    for name, value in values.items():
        if value is None:
            continue
        text = INVALID_XML_CHARACTER.sub(lambda match: f"\\u{ord(match[0]):04x}", str(value))
        data += f'<data key="{element}_{name}">{escape(text, {"\r": "&#13;"})}</data>'
    return data
