"""brat's standoff format: the text in NAME.txt, its entities and relations in NAME.ann."""

import re

from ske.data.records import Sentence
from ske.errors import SkeError, quote_start
from ske.formats.annotations import (
    EntityAnnotation,
    RelationAnnotation,
    UnlabelledSentence,
    build_sentence,
)
from ske.progress import logger

ENTITY_LINE = re.compile(r"(T\S*)\s+(.+?) (\d+ \d+(?:;\d+ \d+)*)(?:\s(.*))?")
RELATION_LINE = re.compile(r"R\S*\s+(.+?) ([^\s:]+):(\S+) ([^\s:]+):(\S+)\s*")
EVENT_PREFIXES = ("E", "*")  # events and equivalences
METADATA_PREFIXES = ("A", "M", "N", "#")  # attributes, normalizations and comments


def read_brat(name: str, text: str, annotations: str) -> Sentence:
    """Read one document. `name` is the path of its .ann file, for messages."""
    if not annotations.strip():  # brat needs an empty .ann file before a document can be opened
        return UnlabelledSentence(text.rstrip("\n"))
    entities, relations, event_count = {}, [], 0
    for line_number, line in enumerate(annotations.split("\n"), 1):
        if match := ENTITY_LINE.fullmatch(line):
            entity_id, label, fragments, entity = match.groups()
            # Fragments that only whitespace separates resolve to one span; others are refused.
            offsets = list(map(int, re.findall(r"\d+", fragments)))
            entities[entity_id] = EntityAnnotation((min(offsets), max(offsets)), label, entity)
        elif match := RELATION_LINE.fullmatch(line):
            predicate, first_role, source, second_role, target = match.groups()
            if (first_role, second_role) == ("Arg2", "Arg1"):
                source, target = target, source
            relations.append(RelationAnnotation(source, predicate, target))
        elif line.startswith(EVENT_PREFIXES):
            event_count += 1
        elif line.strip() and not line.startswith(METADATA_PREFIXES):
            raise SkeError(f"{name}:{line_number}: not a brat annotation: {quote_start(line)}")
    if event_count:
        logger.warning(
            f"{name}: {event_count:,} events and equivalences are not triples, and are skipped"
        )
    try:
        sentence = build_sentence(text, entities, relations)
    except ValueError as error:
        raise SkeError(f"{name}: {error}; a brat entity must be contiguous in its text") from error
    sentence.text = text.rstrip("\n")
    return sentence
