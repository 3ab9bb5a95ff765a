"""The registry of output formats, and `convert`."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from msgspec.structs import replace

from ske.data.records import Sentence
from ske.errors import SkeError, format_suggestion
from ske.formats.aliases import AliasTable, read_alias_table
from ske.formats.delimited import write_csv
from ske.formats.doccano import write_doccano
from ske.formats.graphml import write_graphml
from ske.formats.knowledge_graph import Graph, build_graph
from ske.formats.label_studio import write_label_studio
from ske.formats.neo4j import write_neo4j
from ske.formats.predictions import flush_after_each, open_output, write_shaped_json_lines
from ske.formats.turtle import write_turtle
from ske.formats.workbook_writer import write_workbook
from ske.progress import logger

FILE_WRITERS: dict[str, Callable[[Iterable[Sentence], BinaryIO], None]] = {
    "json": write_shaped_json_lines,
    "csv": write_csv,
    "xlsx": write_workbook,
    "doccano": write_doccano,
    "label-studio": write_label_studio,
}
GRAPH_FILE_WRITERS: dict[str, Callable[[Graph, BinaryIO], None]] = {
    "turtle": write_turtle,
    "graphml": write_graphml,
}
GRAPH_DIRECTORY_WRITERS: dict[str, Callable[[Graph, Path], None]] = {
    "neo4j": write_neo4j,
}
FORMAT_BY_SUFFIX = {"": "json", "jsonl": "json", "ttl": "turtle"}  # other suffixes are format names


def convert(
    sentences: Iterable[Sentence],
    path: Path | str | None,
    to: str | None = None,
    *,
    confidence: float = 0,
    aliases: Path | str | None = None,
) -> None:
    """Write to `path` or standard output in the format `to`, by default that of the suffix.

    Triples at or below a nonzero `confidence` are dropped. `aliases` merges the nodes of a graph:
    it is the path of a table, or a predicate whose object is another name of its subject.
    """
    format_name = (to or Path(path or "").suffix[1:]).lower()
    format_name = FORMAT_BY_SUFFIX.get(format_name, format_name)
    graph_format_names = [*GRAPH_FILE_WRITERS, *GRAPH_DIRECTORY_WRITERS]
    format_names = [*FILE_WRITERS, *graph_format_names]
    if format_name not in format_names:
        raise SkeError(
            f"the output format must be one of {', '.join(format_names)}, "
            f"got {format_name!r}{format_suggestion(format_name, format_names)}"
        )
    if format_name in GRAPH_DIRECTORY_WRITERS and (path is None or str(path) == "-"):
        raise SkeError(f"the format {format_name} writes several files; give a directory with -o")
    if not 0 <= confidence < 1:
        raise SkeError(f"confidence must be at least 0 and below 1, got {confidence}")
    if aliases is not None and format_name not in graph_format_names:
        raise SkeError(
            f"aliases apply to the formats {', '.join(graph_format_names)}, got {format_name!r}"
        )

    resolved_aliases: AliasTable | str | None = None
    if isinstance(aliases, str) and not Path(aliases).is_file():
        sentences, resolved_aliases = _require_predicate(sentences, aliases), aliases
    elif aliases is not None:
        resolved_aliases = read_alias_table(Path(aliases))
    if confidence:
        sentences = _filter_by_confidence(sentences, confidence)

    if format_name in GRAPH_DIRECTORY_WRITERS:
        graph = build_graph(sentences, resolved_aliases)
        GRAPH_DIRECTORY_WRITERS[format_name](graph, Path(path or ""))
        return
    with open_output(path) as file:
        if format_name in GRAPH_FILE_WRITERS:
            GRAPH_FILE_WRITERS[format_name](build_graph(sentences, resolved_aliases), file)
        else:
            FILE_WRITERS[format_name](flush_after_each(sentences, file), file)


def _require_predicate(sentences: Iterable[Sentence], predicate: str) -> Iterator[Sentence]:
    """Yield `sentences`, then raise SkeError if no triple had `predicate`."""
    predicates: set[str] = set()
    for sentence in sentences:
        predicates.update(triple.predicate for triple in sentence.triples)
        yield sentence
    if predicate not in predicates:
        raise SkeError(
            f"aliases must be a file or a predicate of the input, got {predicate!r}"
            f"{format_suggestion(predicate, predicates)}"
        )


def _filter_by_confidence(
    sentences: Iterable[Sentence], min_confidence: float
) -> Iterator[Sentence]:
    """Drop triples at or below `min_confidence`. As in the vote, a missing score passes."""
    kept_count, unscored_count, max_confidence = 0, 0, 0.0
    for sentence in sentences:
        triples = []
        for triple in sentence.triples:
            unscored_count += triple.confidence is None
            max_confidence = max(max_confidence, triple.confidence or 0)
            if triple.confidence is None or triple.confidence > min_confidence:
                triples.append(triple)
        kept_count += len(triples)
        yield replace(sentence, triples=triples)
    if unscored_count:
        logger.warning(f"{unscored_count:,} triples have no confidence, and are kept")
    if not kept_count:
        logger.warning(
            f"no triple has a confidence above {min_confidence} (the highest is {max_confidence}), "
            "so the output has no triples"
        )
