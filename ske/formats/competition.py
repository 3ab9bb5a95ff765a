"""The row format of SKE, DuIE, CMeIE and ske's predictions, and CasRel's `triple_list`."""

from typing import Any

import msgspec

from ske.data.records import Sentence, Triple
from ske.data.schema import Relation
from ske.data.slots import SLOT_SEPARATOR
from ske.formats.object_shape import DictionarySentence

OFFICIAL_KEYS = ("subject", "predicate", "object", "subject_type", "object_type")
VALUE_KEY = "@value"  # in DuIE 2.0, the key of the object itself among its slots


def is_spo_list(row: dict[str, Any], plain_text: bool) -> bool:
    return "spo_list" in row or "triple_list" in row


def read_spo_list(row: dict[str, Any]) -> Sentence:
    """Read a row whose triples are JSON objects or [subject, predicate, object] arrays."""
    triples = row.get("spo_list") or row.get("triple_list") or []
    sentence_type = Sentence
    if isinstance(triples, list):
        if any(map(_has_dictionary_object, triples)):
            sentence_type = DictionarySentence
        triples = [_normalize_triple(triple) for triple in triples]
    return msgspec.convert({**row, "spo_list": triples}, sentence_type, strict=False)


def _has_dictionary_object(triple: Any) -> bool:
    return isinstance(triple, dict) and any(
        isinstance(value, dict) and key.lower() == "object" for key, value in triple.items()
    )


def _normalize_triple(triple: Any) -> Any:
    if isinstance(triple, list) and len(triple) == 3:
        return dict(zip(OFFICIAL_KEYS, triple, strict=False))
    if not isinstance(triple, dict):
        return triple
    triple = {key.lower(): value for key, value in triple.items()}
    values, types = _index_by_slot(triple.get("object")), _index_by_slot(triple.get("object_type"))
    if isinstance(triple.get("object"), dict):
        triple["object"] = values.pop(VALUE_KEY, None)
        triple["slots"] = [
            {"name": name, "value": values[name], "type": types.get(name)}
            for name in sorted(values)
        ]
    return triple | {"object_type": types.get(VALUE_KEY)}


def _index_by_slot(value: Any) -> dict[str, Any]:
    return dict(value) if isinstance(value, dict) else {VALUE_KEY: value}


class TaggedWord(msgspec.Struct):
    word: str


def read_words(postag: Any) -> tuple[str, ...]:
    return tuple(tagged_word.word for tagged_word in msgspec.convert(postag, list[TaggedWord]))


def read_relations(row: Any) -> list[Relation]:
    """Return the relation of a schema row, followed by one relation per slot."""
    if not isinstance(row, dict):
        raise msgspec.ValidationError('expected an object such as {"predicate": "…"}')
    row = {key.lower(): value for key, value in row.items()}
    types = _index_by_slot(row.get("object_type"))
    relation = msgspec.convert(row | {"object_type": types.pop(VALUE_KEY, None)}, Relation)
    relations = [relation]
    for slot_name, slot_type in types.items():
        predicate = f"{relation.predicate}{SLOT_SEPARATOR}{slot_name}"
        relations.append(Relation(predicate, relation.object_type, msgspec.convert(slot_type, str)))
    return relations


def to_submission_triple(triple: Triple, *, with_slots: bool) -> dict[str, Any]:
    """Return the five keys of a submitted triple; with dictionary objects if `with_slots`."""
    row: dict[str, Any] = {key: getattr(triple, key) or "" for key in OFFICIAL_KEYS}
    return row | _build_dictionary_object(triple) if with_slots else row


def to_dictionary_row(sentence: Sentence) -> dict[str, Any]:
    """Return the line of a prediction file, with dictionary objects in place of `slots`."""
    row: dict[str, Any] = msgspec.to_builtins(sentence)
    for triple, triple_row in zip(sentence.triples, row["spo_list"], strict=True):
        triple_row.pop("slots", None)
        triple_row.update(_build_dictionary_object(triple))
        if triple.object_type is None and all(slot.type is None for slot in triple.slots):
            del triple_row["object_type"]
    return row


def _build_dictionary_object(triple: Triple) -> dict[str, dict[str, str]]:
    values, types = {VALUE_KEY: triple.object}, {VALUE_KEY: triple.object_type or ""}
    for slot in triple.slots:
        values[slot.name], types[slot.name] = slot.value, slot.type or ""
    return {"object": values, "object_type": types}
