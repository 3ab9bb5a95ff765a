"""Conversion between DuIE 2.0 slots and flat triples.

For training and voting, (张三, 饰演, 李四, inWork=某剧) is (张三, 饰演, 李四), the slot triple
(李四, 饰演@slot:inWork, 某剧) and the subject link (张三, 饰演@slot:inWork@subject, 某剧). The link
identifies a slot's triple where several subjects share an object. Models of format 1 have no links.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable

from msgspec.structs import replace

from ske.data.records import Slot, Triple, normalize_entity

SLOT_SEPARATOR = "@slot:"
LINK_SUFFIX = "@subject"

SlotsByName = dict[str, dict[str, Slot]]  # slot name -> value -> slot


def is_subject_link(predicate: str) -> bool:
    return predicate.endswith(LINK_SUFFIX) and SLOT_SEPARATOR in predicate


def flatten_slots(triples: Iterable[Triple], *, with_links: bool = True) -> list[Triple]:
    """Return each triple without its slots, followed by each slot's triple and subject link."""
    flat_triples = []
    for triple in triples:
        flat_triples.append(replace(triple, slots=()) if triple.slots else triple)
        for slot in triple.slots:
            slot_triple = Triple(
                subject=triple.object,
                predicate=f"{triple.predicate}{SLOT_SEPARATOR}{slot.name}",
                object=slot.value,
                subject_type=triple.object_type,
                object_type=slot.type,
                subject_span=triple.object_span,
                object_span=slot.span,
            )
            flat_triples.append(slot_triple)
            if with_links:
                link = replace(
                    slot_triple,
                    subject=triple.subject,
                    predicate=slot_triple.predicate + LINK_SUFFIX,
                    subject_type=triple.subject_type,
                    subject_span=triple.subject_span,
                )
                flat_triples.append(link)
    return flat_triples


def has_shared_slot_object(triples: list[Triple]) -> bool:
    """Return True if a triple with slots shares its predicate and object with another subject."""
    subjects_by_key = defaultdict(set)
    for triple in triples:
        subjects_by_key[_get_object_key(triple)].add(normalize_entity(triple.subject))
    return any(
        triple.slots and len(subjects_by_key[_get_object_key(triple)]) > 1 for triple in triples
    )


def _get_object_key(triple: Triple) -> tuple[str, str]:
    return triple.predicate, normalize_entity(triple.object)


def attach_slots(triples: list[Triple]) -> list[Triple]:
    """Invert `flatten_slots`. A slot triple that matches no triple's object is dropped."""
    base_triples = [triple for triple in triples if SLOT_SEPARATOR not in triple.predicate]
    if len(base_triples) == len(triples):
        return triples
    attached_triples = []
    slot_tables = _assign_slots(base_triples, triples)
    for triple, slots_by_name in zip(base_triples, slot_tables, strict=True):
        columns = [list(slots_by_name[name].values()) for name in sorted(slots_by_name)]
        # Repeated slots, such as two dates and two works of one award, are paired in text order.
        for row_index in range(max(map(len, columns), default=1)):
            slots = tuple(column[min(row_index, len(column) - 1)] for column in columns)
            attached_triples.append(replace(triple, slots=slots or triple.slots))
    return list(dict.fromkeys(attached_triples))


def _assign_slots(base_triples: list[Triple], triples: list[Triple]) -> list[SlotsByName]:
    """Return the slots of each of `base_triples`, from the slot triples and links in `triples`."""
    slots_by_object: dict[tuple[str, str], SlotsByName] = defaultdict(dict)
    links = set()  # (predicate, subject, slot name, slot value)
    for triple in sorted(triples, key=lambda triple: triple.object_span or (0, 0)):
        predicate, _, name = triple.predicate.partition(SLOT_SEPARATOR)
        entity, value = normalize_entity(triple.subject), normalize_entity(triple.object)
        if is_subject_link(triple.predicate):
            links.add((predicate, entity, name.removesuffix(LINK_SUFFIX), value))
        elif name:
            slot = Slot(name, triple.object, triple.object_type, triple.object_span)
            slots_by_object[predicate, entity].setdefault(name, {})[value] = slot

    # A value is linked to a triple if both its subject and its object have that value.
    linked_values: dict[tuple[int, str], set[str]] = defaultdict(set)  # by index and slot name
    subject_counts: Counter[tuple[str, ...]] = Counter()  # of the triples that each link supports
    object_counts: Counter[tuple[str, ...]] = Counter()  # likewise for each slot triple
    indices_by_object = defaultdict(list)
    for index, triple in enumerate(base_triples):
        object_key, subject = _get_object_key(triple), normalize_entity(triple.subject)
        indices_by_object[object_key].append(index)
        for name, slots in slots_by_object[object_key].items():
            for value in slots:
                if (link := (triple.predicate, subject, name, value)) in links:
                    linked_values[index, name].add(value)
                    subject_counts[link] += 1
                    object_counts[*object_key, name, value] += 1

    slot_tables: list[SlotsByName] = []
    for index, triple in enumerate(base_triples):
        object_key, subject = _get_object_key(triple), normalize_entity(triple.subject)
        slot_tables.append({})
        for name, slots in slots_by_object[object_key].items():
            linked = linked_values[index, name]
            # If other triples explain both the link and the slot triple, the match is incidental.
            exclusive = {
                value
                for value in linked
                if subject_counts[triple.predicate, subject, name, value] == 1
                or object_counts[*object_key, name, value] == 1
            }
            values = exclusive or linked
            # A value with no link goes to the triples without a linked value, or else to all.
            indices = indices_by_object[object_key]
            if not linked or all(linked_values[other, name] for other in indices):
                values = values | {
                    value for value in slots if not object_counts[*object_key, name, value]
                }
            if values:
                slot_tables[-1][name] = {key: slots[key] for key in slots if key in values}
    return slot_tables


def attach_label_slots(triples: list[Triple]) -> list[Triple]:
    """Like `attach_slots`; without links, attach to the last preceding triple with the object."""
    groups = [[triple] for triple in triples if SLOT_SEPARATOR not in triple.predicate]
    if len(groups) == len(triples):
        return triples
    # A slot that precedes every matching triple is attached to the first one.
    group_by_key: dict[tuple[str, str], list[Triple]] = {}
    for group in groups:
        group_by_key.setdefault(_get_object_key(group[0]), group)
    remaining_groups = iter(groups)
    has_links = False
    for triple in triples:
        predicate, _, name = triple.predicate.partition(SLOT_SEPARATOR)
        if not name:
            group_by_key[_get_object_key(triple)] = next(remaining_groups)
        elif is_subject_link(triple.predicate):
            has_links = True
        elif (key := (predicate, normalize_entity(triple.subject))) in group_by_key:
            group_by_key[key].append(triple)
        else:
            raise ValueError(
                f"the slot {triple} qualifies no triple; "
                f"add one with predicate {predicate!r} and object {triple.subject!r}"
            )
    if has_links:
        return attach_slots(triples)
    return [triple for group in groups for triple in attach_slots(group)]
