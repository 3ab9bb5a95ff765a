"""The predicates of a model, with the entity types of each."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

import msgspec
from msgspec.structs import replace

from ske.data.records import Sentence, Triple
from ske.data.slots import LINK_SUFFIX, SLOT_SEPARATOR, flatten_slots, is_subject_link


class Relation(msgspec.Struct, frozen=True):
    predicate: str
    subject_type: str | None = None
    object_type: str | None = None


Schema = tuple[Relation, ...]
"""One relation per predicate, sorted by predicate. Networks index relations in this order.

A member stores its schema, which records its slot encoding: with subject links or without.
"""


def build_schema(sentences: Iterable[Sentence], declared: Sequence[Relation] = ()) -> Schema:
    """Build the schema from `declared` or, if it is empty, from the labels of `sentences`.

    A subject or object type is None where the labels or `declared` make it ambiguous.
    """
    used_by_predicate, declared_by_predicate = defaultdict(list), defaultdict(list)
    for relation in _count_relations(sentences):
        used_by_predicate[relation.predicate].append(relation)
    for relation in _add_subject_links(declared):
        declared_by_predicate[relation.predicate].append(relation)
    schema = []
    for predicate in sorted(declared_by_predicate or used_by_predicate):
        subject_type = _resolve_type(
            {relation.subject_type for relation in used_by_predicate[predicate]},
            {relation.subject_type for relation in declared_by_predicate[predicate]},
        )
        object_type = _resolve_type(
            {relation.object_type for relation in used_by_predicate[predicate]},
            {relation.object_type for relation in declared_by_predicate[predicate]},
        )
        schema.append(Relation(predicate, subject_type, object_type))
    return tuple(schema)


def strip_type_suffix(relation: Relation) -> str:
    """CMeIE's schema appends the subject's type, as in 同义词-药物, and its labels do not."""
    return relation.predicate.removesuffix(f"-{relation.subject_type}")


def adopt_label_predicates(
    declared: Sequence[Relation], sentences: Iterable[Sentence]
) -> list[Relation]:
    """Return `declared`, without the type suffixes that the labels of `sentences` omit."""
    used = {triple.predicate for sentence in sentences for triple in sentence.triples}
    undeclared = used - {relation.predicate for relation in declared}
    relations = []
    for relation in declared:
        predicate = strip_type_suffix(relation)
        if predicate in undeclared:
            relations.append(replace(relation, predicate=predicate))
        if predicate not in undeclared or relation.predicate in used:
            relations.append(relation)
    return relations


def _add_subject_links(declared: Sequence[Relation]) -> list[Relation]:
    """Return `declared`, and the relation of the subject link of each of its slots."""
    relations = list(declared)
    for relation in declared:
        predicate, _, slot_name = relation.predicate.partition(SLOT_SEPARATOR)
        if slot_name and not is_subject_link(relation.predicate):
            link_predicate = relation.predicate + LINK_SUFFIX
            for base in declared:
                if base.predicate == predicate:
                    link = Relation(link_predicate, base.subject_type, relation.object_type)
                    relations.append(link)
    return relations


def has_subject_links(schema: Schema) -> bool:
    return any(is_subject_link(relation.predicate) for relation in schema)


def remove_subject_links(schema: Schema) -> Schema:
    return tuple(relation for relation in schema if not is_subject_link(relation.predicate))


def _resolve_type(used: set[str | None], declared: set[str | None]) -> str | None:
    used_types, declared_types = set(filter(None, used)), set(filter(None, declared))
    if len(used_types) > 1:
        return None
    types = declared_types if len(declared_types) == 1 else used_types
    return next(iter(types), None)


def build_schema_key(sentences: Iterable[Sentence], declared: Sequence[Relation] = ()) -> Schema:
    """Return each predicate with its most frequent type pair. Stored stage names hash this."""
    counts = _count_relations(sentences)
    ranked = sorted(
        _add_subject_links(declared) or counts,
        key=lambda relation: (relation.subject_type is None, -counts[relation]),
    )
    most_frequent = {relation.predicate: relation for relation in reversed(ranked)}
    return tuple(most_frequent[predicate] for predicate in sorted(most_frequent))


def assign_types(triple: Triple, relations: Mapping[str, Relation]) -> Triple:
    """Set the types of `triple` and its slots from `relations`, which is keyed by predicate."""
    if (relation := relations.get(triple.predicate)) is None:
        return triple
    slots = []
    for slot in triple.slots:
        slot_relation = relations.get(f"{triple.predicate}{SLOT_SEPARATOR}{slot.name}")
        slots.append(replace(slot, type=slot_relation.object_type) if slot_relation else slot)
    return replace(
        triple,
        subject_type=relation.subject_type,
        object_type=relation.object_type,
        slots=tuple(slots),
    )


def _count_relations(sentences: Iterable[Sentence]) -> Counter[Relation]:
    return Counter(
        Relation(triple.predicate, triple.subject_type, triple.object_type)
        for sentence in sentences
        for triple in flatten_slots(sentence.triples)
    )
