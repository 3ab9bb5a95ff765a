"""The data model shared by annotation tools: entity spans, and relations between them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from ske.data.records import Sentence, Span, Triple, strip_span
from ske.data.slots import attach_label_slots, flatten_slots, has_shared_slot_object
from ske.formats.offsets import SpanResolver
from ske.progress import logger
from ske.text.alignment import MentionFinder

DEFAULT_ENTITY_LABEL = "entity"
DISPUTED_KEY = "disputed_candidates"  # task metadata, which both tools display


class AnnotatedSentence(Sentence):
    """A text from a labelling tool, which may export one copy of it for each annotator."""


class UnlabelledSentence(AnnotatedSentence):
    """A text that has not been annotated, as opposed to one annotated with no triples."""


class UnreviewedSentence(AnnotatedSentence):
    """A text whose triples are pre-annotations that no annotator has confirmed."""


class EntityAnnotation(NamedTuple):
    span: Span
    label: str | None
    text: str | None = None  # the entity as the tool recorded it, to verify `span`


class RelationAnnotation(NamedTuple):
    source: str
    predicate: str
    target: str


def build_sentence(
    text: str, entities: Mapping[str, EntityAnnotation], relations: Iterable[RelationAnnotation]
) -> Sentence:
    resolver, triples = SpanResolver(text), []
    for source, predicate, target in relations:
        subject, subject_span = _resolve_entity(resolver, entities, source)
        object_, object_span = _resolve_entity(resolver, entities, target)
        types = entities[source].label, entities[target].label
        triples.append(Triple(subject, predicate, object_, *types, subject_span, object_span))
    return AnnotatedSentence(text, attach_label_slots(triples))


def _resolve_entity(
    resolver: SpanResolver, entities: Mapping[str, EntityAnnotation], entity_id: str
) -> tuple[str, Span | None]:
    """Return the entity and its span, without surrounding whitespace. An empty one has no span."""
    if entity_id not in entities:
        raise ValueError(f"a relation refers to the entity {entity_id}, which is not defined")
    (start, end), _, entity = entities[entity_id]
    if entity and entity.strip():
        spans = [resolver.resolve_span((start, end), entity)]
    elif not 0 <= start <= end <= len(resolver.text):
        raise ValueError(f"the offsets of the entity {entity_id} are not within its text")
    else:
        spans = [] if entity else strip_span(resolver.text, start, end)
    return (resolver.text[slice(*spans[0])], spans[0]) if spans else ("", None)


def build_annotations(
    sentence: Sentence,
) -> tuple[dict[str, EntityAnnotation], list[RelationAnnotation]]:
    finder = MentionFinder(sentence.text)
    id_by_span: dict[Span, str] = {}
    entities, relations = {}, []
    with_links = has_shared_slot_object(sentence.triples)
    for triple in flatten_slots(sentence.triples, with_links=with_links):
        pair = finder.find_pair(triple)
        if not pair:
            logger.warning(f"{triple} is skipped: an entity is not in its text")
            continue
        for span, label in zip(pair, (triple.subject_type, triple.object_type), strict=True):
            if span not in id_by_span:  # the tools reject two entities with the same span
                id_by_span[span] = str(len(id_by_span) + 1)
                entities[id_by_span[span]] = EntityAnnotation(span, label or DEFAULT_ENTITY_LABEL)
        relations.append(
            RelationAnnotation(id_by_span[pair[0]], triple.predicate, id_by_span[pair[1]])
        )
    return entities, list(dict.fromkeys(relations))


def needs_review(sentences: Sequence[Sentence]) -> bool:
    """Return True for predictions, machine labels and unlabelled texts; False for other labels."""
    triples = [triple for sentence in sentences for triple in sentence.triples]
    return (
        not triples
        or any(sentence.disagreement or sentence.machine_labelled_by for sentence in sentences)
        or any(t.votes is not None or t.probability or t.confidence for t in triples)
    )


def include_disputed(sentence: Sentence) -> Sentence:
    """Append the disputed candidates to the triples: deleting one is easier than drawing it."""
    return replace(sentence, triples=sentence.triples + (sentence.disputed_triples or []))


def describe_disputed(sentence: Sentence) -> dict[str, list[str]]:
    """Return the task metadata that tells the disputed candidates from the accepted triples."""
    descriptions = [str(triple) for triple in sentence.disputed_triples or ()]
    return {DISPUTED_KEY: descriptions} if descriptions else {}


def restore_prediction(sentence: Sentence, metadata: Mapping[str, object]) -> Sentence:
    """Return an unreviewed task without the candidates that `include_disputed` added."""
    descriptions = metadata.get(DISPUTED_KEY)
    disputed = descriptions if isinstance(descriptions, list) else []
    triples = [triple for triple in sentence.triples if str(triple) not in disputed]
    return UnreviewedSentence(sentence.text, triples)


def sort_by_disagreement(sentences: Iterable[Sentence]) -> list[Sentence]:
    """Sort by descending `disagreement`, estimated from vote counts if no sentence has it."""
    sentences = list(sentences)
    if any(sentence.disagreement for sentence in sentences):
        return sorted(sentences, key=lambda sentence: -(sentence.disagreement or 0))
    member_count = 0
    for sentence in sentences:
        for triple in sentence.triples:
            member_count = max(member_count, triple.votes or 0)

    def estimate_disagreement(sentence: Sentence) -> int:
        vote_counts = [triple.votes for triple in sentence.triples if triple.votes]
        return sum(count * (member_count - count) for count in vote_counts)

    return sorted(sentences, key=estimate_disagreement, reverse=True)
