"""doccano's JSON Lines for relation labelling. Offsets count UTF-16 code units."""

from bisect import bisect_left
from collections.abc import Iterable
from itertools import pairwise
from typing import Any, BinaryIO

import msgspec

from ske.data.records import Sentence, spans_overlap
from ske.formats import annotations
from ske.formats.annotations import (
    EntityAnnotation,
    RelationAnnotation,
    UnlabelledSentence,
)
from ske.formats.offsets import compute_utf16_offsets
from ske.progress import logger

# Marks exported predictions. doccano keeps the key as metadata, and adds an `id`.
PRE_ANNOTATION_KEY = "pre_annotated_by"


class EntityRecord(msgspec.Struct):
    id: str
    start_offset: int
    end_offset: int
    label: str | None = None
    text: str | None = None


class RelationRecord(msgspec.Struct):
    from_id: str
    to_id: str
    type: str


class Example(msgspec.Struct):
    text: str
    entities: list[EntityRecord]
    relations: list[RelationRecord]


def is_doccano(row: dict[str, Any], plain_text: bool) -> bool:
    """An export repeats uploaded keys such as `spo_list`, so its own keys take precedence."""
    if "spo_list" not in row and "triple_list" not in row:
        return "relations" in row
    entities = row.get("entities")
    return (
        isinstance(row.get("relations"), list)
        and isinstance(entities, list)
        and all(isinstance(entity, dict) and "start_offset" in entity for entity in entities)
    )


def is_span_list(value: Any) -> bool:
    """Whether `value` holds the entities of a sequence labelling export, in either shape."""
    try:
        msgspec.convert(value, list[tuple[int, int, str] | EntityRecord], strict=False)
    except msgspec.ValidationError:
        return False
    return True


def read_doccano(row: dict[str, Any]) -> Sentence:
    # Releases before 1.7 name the text `data`.
    example = msgspec.convert({"text": row.get("data")} | row, Example, strict=False)
    has_uploaded_triples = row.get("spo_list") or row.get("triple_list")
    if has_uploaded_triples and not example.entities and not example.relations:
        return UnlabelledSentence(example.text)  # either rejected or never opened
    offsets = compute_utf16_offsets(example.text)
    entities = {entity.id: _read_entity(entity, offsets) for entity in example.entities}
    relations = [
        RelationAnnotation(record.from_id, record.type, record.to_id)
        for record in example.relations
    ]
    sentence = annotations.build_sentence(example.text, entities, relations)
    if PRE_ANNOTATION_KEY in row and "id" not in row:
        return annotations.restore_prediction(sentence, row)
    return sentence


def _read_entity(entity: EntityRecord, offsets: list[int]) -> EntityAnnotation:
    start, end = (bisect_left(offsets, unit) for unit in (entity.start_offset, entity.end_offset))
    is_on_boundaries = max(start, end) < len(offsets) and (
        (offsets[start], offsets[end]) == (entity.start_offset, entity.end_offset)
    )
    if not is_on_boundaries and not entity.text:
        raise ValueError(
            f"the offsets of the entity {entity.id} are outside its text or inside a character"
        )
    return EntityAnnotation((start, end), entity.label, entity.text)


def write_doccano(sentences: Iterable[Sentence], file: BinaryIO) -> None:
    sorted_sentences = annotations.sort_by_disagreement(sentences)
    metadata = {PRE_ANNOTATION_KEY: "ske"} if annotations.needs_review(sorted_sentences) else {}
    overlapping_count = 0
    for sentence in sorted_sentences:
        entities, relations = annotations.build_annotations(annotations.include_disputed(sentence))
        spans = sorted(entity.span for entity in entities.values())
        overlapping_count += any(spans_overlap(*pair) for pair in pairwise(spans))
        row = _build_row(sentence.text, entities, relations) | metadata
        row |= annotations.describe_disputed(sentence)
        file.write(msgspec.json.encode(row) + b"\n")
    if overlapping_count:
        logger.warning(
            f"{overlapping_count:,} texts have nested or overlapping spans: doccano's import "
            'fails unless the project has "Allow overlapping spans" enabled'
        )


def _build_row(
    text: str, entities: dict[str, EntityAnnotation], relations: list[RelationAnnotation]
) -> dict[str, Any]:
    offsets = compute_utf16_offsets(text)
    entity_records, relation_records = [], []
    for entity_id, entity in entities.items():
        start, end = offsets[entity.span[0]], offsets[entity.span[1]]
        entity_records.append(
            {"id": int(entity_id), "start_offset": start, "end_offset": end, "label": entity.label}
        )
    for relation_id, (source, predicate, target) in enumerate(relations, 1):
        relation_records.append(
            {"id": relation_id, "from_id": int(source), "to_id": int(target), "type": predicate}
        )
    return {"text": text, "entities": entity_records, "relations": relation_records}
