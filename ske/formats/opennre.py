"""OpenNRE's rows: a head `h`, a tail `t` and their `relation`, alone or inside `spo_list`."""

import unicodedata
from typing import Any

import msgspec

from ske.data.records import Sentence, Span, Triple
from ske.formats.offsets import SpanResolver
from ske.formats.tables import is_null_marker


class Entity(msgspec.Struct):
    name: str | None = None
    pos: Span | None = None
    type: str | None = None


class Instance(msgspec.Struct):
    h: Entity
    t: Entity
    relation: str


def is_opennre(row: dict[str, Any], plain_text: bool) -> bool:
    if plain_text and "relation" not in row and "spo_list" not in row:
        return False
    instances = _get_instances(row)
    return isinstance(instances, list) and any(
        isinstance(instance, dict) and instance.keys() >= {"h", "t"} for instance in instances
    )


def read_opennre(row: dict[str, Any]) -> Sentence:
    """`pos` counts the characters of `text`, or in a row without `text` the items of `token`."""
    token_spans = None
    if "text" in row or "token" not in row:
        text = msgspec.convert(row.get("text"), str)
    else:
        text, token_spans = _join_tokens(msgspec.convert(row["token"], list[str]))
    resolver, triples = SpanResolver(text), []
    for instance in msgspec.convert(_get_instances(row), list[Instance], strict=False):
        if is_null_marker(instance.relation):
            continue
        subject, subject_span = _resolve_entity(instance.h, resolver, token_spans)
        object_, object_span = _resolve_entity(instance.t, resolver, token_spans)
        types = instance.h.type, instance.t.type
        triples.append(
            Triple(subject, instance.relation, object_, *types, subject_span, object_span)
        )
    return Sentence(text, triples)


def _get_instances(row: dict[str, Any]) -> Any:
    return row.get("spo_list") or [row]


def _resolve_entity(
    entity: Entity, resolver: SpanResolver, token_spans: list[Span] | None
) -> tuple[str, Span | None]:
    if entity.pos is None or (entity.name is not None and not entity.name.strip()):
        return entity.name or "", None
    start, end = entity.pos
    if token_spans is not None:
        if not 0 <= start < end <= len(token_spans):
            raise ValueError(f"pos {[start, end]} is not within the {len(token_spans)} tokens")
        start, end = token_spans[start][0], token_spans[end - 1][1]
    span = resolver.resolve_span((start, end), entity.name or resolver.text[start:end])
    return resolver.text[slice(*span)], span


def _join_tokens(tokens: list[str]) -> tuple[str, list[Span]]:
    """Separate words with a space, except beside a Chinese character."""
    is_by_character = all(len(token) == 1 for token in tokens)
    text, spans = "", []
    for token in tokens:
        widths = set(map(unicodedata.east_asian_width, text[-1:] + token[:1]))
        if text and not is_by_character and not widths & {"W", "F"}:
            text += " "
        spans.append((len(text), len(text) + len(token)))
        text += token
    return text, spans
