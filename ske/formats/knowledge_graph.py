"""The triples of a corpus, merged into a knowledge graph."""

from collections import Counter
from collections.abc import Iterable
from itertools import chain

import msgspec
from msgspec.structs import replace

from ske.data.records import ROLES, Sentence, Slot, SourceLocation, Span, Triple
from ske.formats.aliases import AliasTable, link_mentions, link_table_rows, merge_groups
from ske.formats.node_identity import Mention, MentionIndex, normalize_name
from ske.text.alignment import MentionFinder, find_nearest_pairs
from ske.text.segmentation import expand_to_sentences, find_sentence_spans

# Each edge stores its evidence, so unbounded evidence makes a graph quadratic in the text's length.
MAX_EVIDENCE_LENGTH = 300
CONTEXT_LENGTH = 40  # characters on each side of an entity, in evidence that is abridged


class Node(msgspec.Struct, gc=False):
    name: str
    types: tuple[str, ...]
    aliases: tuple[str, ...]  # the other spellings
    homonym_number: int  # 1, or higher for further nodes with the same normalized name


class Statement(msgspec.Struct, gc=False):
    """One triple of one text."""

    subject: Mention
    object: Mention
    slots: tuple[Slot, ...]
    confidence: float | None
    sentence: str
    source: SourceLocation | None
    text_index: int


class Edge(msgspec.Struct, gc=False):
    subject_index: int  # into `Graph.nodes`
    predicate: str
    object_index: int
    statements: list[Statement]

    @property
    def count(self) -> int:
        """The number of texts that state the fact."""
        return len({statement.text_index for statement in self.statements})

    @property
    def confidence(self) -> float | None:
        """The maximum, because the errors on similar texts are not independent."""
        confidences = [statement.confidence for statement in self.statements]
        return max((value for value in confidences if value is not None), default=None)

    @property
    def slots(self) -> dict[str, str]:
        return {slot.name: slot.value for slot in self.statements[0].slots}

    @property
    def evidence(self) -> list[tuple[str, SourceLocation | None]]:
        """The distinct pairs of a supporting sentence and its source."""
        pairs = ((statement.sentence, statement.source) for statement in self.statements)
        return list(dict.fromkeys(pairs))

    def to_properties(self) -> dict[str, int | float | str | None]:
        """Encode collections as JSON, because a sentence can contain any separator."""
        sentences, sources = zip(*self.evidence, strict=True)
        return {
            "count": self.count,
            "sentences": encode_json(sentences),
            "slots": encode_json(self.slots),
            "confidence": self.confidence,
            "sources": encode_json(sources if any(sources) else []),
        }


class Graph(msgspec.Struct):
    nodes: list[Node]
    edges: list[Edge]


def encode_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def build_graph(sentences: Iterable[Sentence], aliases: AliasTable | str | None = None) -> Graph:
    """Merge nodes by `aliases`: a table, or a predicate whose object is its subject's alias."""
    statements, components = _resolve_mentions(sentences, aliases)
    nodes = _build_nodes(components)
    del components  # lowers the peak memory

    edges: dict[tuple[object, ...], Edge] = {}
    for statement in statements:
        subject_index, object_index = statement.subject.node_index, statement.object.node_index
        predicate = statement.subject.predicate
        if predicate == aliases and subject_index == object_index:
            continue
        slot_keys = sorted((slot.name, normalize_name(slot.value)) for slot in statement.slots)
        key = (subject_index, predicate, object_index, *slot_keys)
        if key in edges:
            edges[key].statements.append(statement)
        else:
            edges[key] = Edge(subject_index, predicate, object_index, [statement])
    return Graph(nodes, list(edges.values()))


def _resolve_mentions(
    sentences: Iterable[Sentence], aliases: AliasTable | str | None
) -> tuple[list[Statement], Iterable[list[list[Mention]]]]:
    """Return all statements, and the mention groups of each node."""
    mention_index, statements = MentionIndex(), []
    for text_index, sentence in enumerate(sentences):
        triples = [
            # An alias has the type of what it names, although SKE labels a 简称 as Text.
            replace(triple, object_type=triple.subject_type)
            if triple.predicate == aliases
            else triple
            for triple in sentence.triples
        ]
        if triples:
            sentence = replace(sentence, triples=triples)
            statements += _collect_statements(sentence, text_index, mention_index)

    groups = list(mention_index.generate_groups())
    if aliases is None:
        return statements, ([group] for group in groups)
    if not isinstance(aliases, str):
        return statements, merge_groups(groups, link_table_rows(aliases, groups, mention_index))
    mention_pairs = (
        (statement.subject, statement.object)
        for statement in statements
        if statement.subject.predicate == aliases
    )
    return statements, merge_groups(groups, link_mentions(mention_pairs, groups))


def _collect_statements(
    sentence: Sentence, text_index: int, mention_index: MentionIndex
) -> list[Statement]:
    triples, source = sentence.triples, sentence.source or None
    finder, sentence_spans = MentionFinder(sentence.text), find_sentence_spans(sentence.text)
    if len(sentence.text) > MAX_EVIDENCE_LENGTH:
        finder.index_entities(
            triple.get_entity(role)
            for triple in triples
            for role in ROLES
            if not triple.get_span(role)
        )
    statements = []
    mention_pairs = mention_index.add_text(triples, finder)
    for triple, (subject, object_) in zip(triples, mention_pairs, strict=True):
        evidence = _extract_evidence(triple, finder, sentence_spans)
        statements.append(
            Statement(
                subject, object_, triple.slots, triple.confidence, evidence, source, text_index
            )
        )
    return statements


def _build_nodes(components: Iterable[list[list[Mention]]]) -> list[Node]:
    """Build a node from each component, and set the `node_index` of its mentions."""
    nodes: list[Node] = []
    name_counts: Counter[str] = Counter()
    for groups in components:
        mentions = list(chain.from_iterable(groups))
        if not any(mention.predicate for mention in mentions):
            continue  # names that are only in the alias table
        [(name, _)] = Counter(mention.spelling for mention in groups[0]).most_common(1)
        types = dict.fromkeys(mention.type for mention in mentions if mention.type)
        spellings = dict.fromkeys(mention.spelling for mention in mentions)
        del spellings[name]
        for mention in mentions:
            mention.node_index = len(nodes)
        name_counts[normalized_name := normalize_name(name)] += 1
        nodes.append(Node(name, tuple(types), tuple(spellings), name_counts[normalized_name]))
    return nodes


def _extract_evidence(triple: Triple, finder: MentionFinder, sentence_spans: list[Span]) -> str:
    """Return the sentences that span both entities or, if too long, each entity's context."""
    text = finder.text
    if len(sentence_spans) <= 1 and len(text) <= MAX_EVIDENCE_LENGTH:
        return text
    # The search is linear in its first argument, so that is the rarer entity.
    rarer_spans, commoner_spans = sorted((finder(triple, role) for role in ROLES), key=len)
    pairs = find_nearest_pairs(rarer_spans, commoner_spans, count=1)
    start, end = 0, len(text)
    if pairs and len(sentence_spans) > 1:
        start, end = expand_to_sentences(sentence_spans, pairs[0])
    if end - start <= MAX_EVIDENCE_LENGTH:
        return text[start:end].strip() if pairs and len(sentence_spans) > 1 else text

    excerpt, position = "", start
    entity_spans = sorted(pairs[0]) if pairs else commoner_spans[:1] or [(0, 0)]
    for entity_start, entity_end in entity_spans:
        context_start = max(entity_start - CONTEXT_LENGTH, position)
        context_end = max(min(entity_end + CONTEXT_LENGTH, end), position)
        excerpt += ("…" if context_start > position else "") + text[context_start:context_end]
        position = context_end
    return excerpt + ("…" if position < end else "")
