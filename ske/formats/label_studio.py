"""Label Studio's JSON tasks, with `labels` regions and relations between them."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO

import msgspec

from ske.data.records import Sentence
from ske.formats.annotations import (
    DEFAULT_ENTITY_LABEL,
    EntityAnnotation,
    RelationAnnotation,
    UnlabelledSentence,
    build_annotations,
    build_sentence,
    describe_disputed,
    include_disputed,
    restore_prediction,
    sort_by_disagreement,
)

# With valueType="url", a task holds the location of its text.
PATH_OR_URL = re.compile(
    r"/data/(upload|local-files)/.*"
    r"|[a-z][a-z0-9+-]*://[!-~]+"
    r"|([a-z][a-z0-9+-]*:[/\\]|[.\w-]*[/\\])[^\n，。]*\.(txt|text|md|html?)",
    re.IGNORECASE,
)


class SpanValue(msgspec.Struct):
    start: int
    end: int
    text: str | None = None
    labels: list[str] = []


class RelationRecord(msgspec.Struct):
    from_id: str
    to_id: str
    direction: str = "right"
    labels: list[str] | None = None


class Annotation(msgspec.Struct):
    result: list[dict[str, Any]] = []
    was_cancelled: bool = False
    ground_truth: bool = False


class Task(msgspec.Struct):
    data: dict[str, Any]
    annotations: list[Annotation] | None = None
    predictions: list[Any] = []  # an export may list only their ids


def is_label_studio(row: dict[str, Any], plain_text: bool) -> bool:
    return "text" not in row and isinstance(row.get("data"), dict)


def is_json_min(row: dict[str, Any], plain_text: bool) -> bool:
    return "annotation_id" in row and "annotator" in row and not plain_text


def reject_json_min(row: dict[str, Any]) -> Sentence:
    raise ValueError("this Label Studio export (JSON-MIN) has no relations; export as JSON")


def read_label_studio(row: dict[str, Any]) -> Sentence:
    try:
        return _read_task(msgspec.convert(row, Task, strict=False))
    except (ValueError, msgspec.ValidationError) as error:
        if "id" not in row:
            raise
        raise ValueError(f"task {row['id']}: {error}") from error


def _read_task(task: Task) -> Sentence:
    texts = [task.data["text"]] if "text" in task.data else list(task.data.values())
    if len(texts) != 1 or not isinstance(text := texts[0], str):
        raise ValueError(f'no "text" among the task\'s data: {", ".join(task.data)}')
    if PATH_OR_URL.fullmatch(text.strip()):
        raise ValueError(
            f"the task holds a path and not its text: {text!r}; "
            'import the texts themselves, with valueType="text"'
        )
    if task.annotations is not None:
        return _read_annotations(text, task.annotations)
    # A file for import has only predictions.
    sentence = _read_annotations(text, msgspec.convert(task.predictions, list[Annotation]))
    if isinstance(sentence, UnlabelledSentence):
        return sentence
    return restore_prediction(sentence, task.data)


def _read_annotations(text: str, annotations: list[Annotation]) -> Sentence:
    submitted = [annotation for annotation in annotations if not annotation.was_cancelled]
    if not submitted:
        return UnlabelledSentence(text)
    # The last ground-truth annotation takes precedence, then the last annotation.
    items = max(reversed(submitted), key=lambda annotation: annotation.ground_truth).result
    entities = {}
    relations: list[RelationAnnotation] = []
    for item in items:
        if item.get("type") == "labels":
            value = msgspec.convert(item.get("value"), SpanValue, strict=False)
            entities[str(item.get("id"))] = _read_entity(text, value)
        elif item.get("type") == "relation":
            relations += _read_relations(msgspec.convert(item, RelationRecord))
    return build_sentence(text, entities, relations)


def _read_entity(text: str, value: SpanValue) -> EntityAnnotation:
    entity = value.text
    if entity and "\\" in entity and entity not in text:  # Label Studio escapes line ends
        entity = entity.replace("\\n", "\n").replace("\\r", "\r")
    return EntityAnnotation(
        (value.start, value.end), value.labels[0] if value.labels else None, entity
    )


def _read_relations(record: RelationRecord) -> Iterator[RelationAnnotation]:
    if not record.labels:
        raise ValueError("a relation has no label; choose its predicate in Label Studio")
    for predicate in record.labels:
        if record.direction != "left":
            yield RelationAnnotation(record.from_id, predicate, record.to_id)
        if record.direction != "right":
            yield RelationAnnotation(record.to_id, predicate, record.from_id)


def write_label_studio(sentences: Iterable[Sentence], file: BinaryIO) -> None:
    tasks = map(_build_task, sort_by_disagreement(sentences))
    file.write(b"[\n" + b",\n".join(map(msgspec.json.encode, tasks)) + b"\n]\n")


def _build_task(sentence: Sentence) -> dict[str, Any]:
    entities, relations = build_annotations(include_disputed(sentence))
    items: list[dict[str, Any]] = []
    for entity_id, (span, label, _) in entities.items():
        value = SpanValue(*span, sentence.text[slice(*span)], [label or DEFAULT_ENTITY_LABEL])
        items.append(
            {
                "id": entity_id,
                "type": "labels",
                "from_name": "label",
                "to_name": "text",
                "value": value,
            }
        )
    # Label Studio keeps only one relation per pair of regions, which can have several labels.
    predicates_by_pair: dict[tuple[str, str], list[str]] = {}
    for source, predicate, target in relations:
        predicates_by_pair.setdefault((source, target), []).append(predicate)
    for (source, target), labels in predicates_by_pair.items():
        record = RelationRecord(source, target, labels=labels)
        items.append({"type": "relation", **msgspec.structs.asdict(record)})
    prediction = {"model_version": "ske", "result": items}
    return {
        "data": {"text": sentence.text, **describe_disputed(sentence)},
        "predictions": [prediction],
    }
