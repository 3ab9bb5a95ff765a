"""A knowledge graph as the two CSV files of Neo4j's bulk importer."""

from itertools import chain
from pathlib import Path

from ske.formats.delimited import write_rows
from ske.formats.knowledge_graph import Graph, Node, encode_json
from ske.storage.atomic import open_atomic_file

NODE_COLUMNS = ("id:ID", "name", ":LABEL", "aliases")
EDGE_COLUMNS = (
    ":START_ID", ":END_ID", ":TYPE", "count:int", "sentences", "slots", "confidence:double",
    "sources",
)  # fmt: skip


def write_neo4j(graph: Graph, output_directory: Path) -> None:
    node_rows = (
        [_format_id(node), node.name, ";".join(["Entity", *node.types]), encode_json(node.aliases)]
        for node in graph.nodes
    )
    edge_rows = (
        [
            _format_id(graph.nodes[edge.subject_index]),
            _format_id(graph.nodes[edge.object_index]),
            edge.predicate,
            *edge.to_properties().values(),
        ]
        for edge in graph.edges
    )
    with (
        open_atomic_file(output_directory / "nodes.csv") as node_file,
        open_atomic_file(output_directory / "relationships.csv") as edge_file,
    ):
        write_rows(chain([NODE_COLUMNS], node_rows), node_file)
        write_rows(chain([EDGE_COLUMNS], edge_rows), edge_file)


def _format_id(node: Node) -> str:
    """Return 7 characters and the exact name, which `escape_formula` may change in `name`."""
    prefix = "entity" if node.homonym_number == 1 else f"ent{node.homonym_number:03}"
    return f"{prefix}/{node.name}"
