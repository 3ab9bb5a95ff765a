"""Rule kinds that choose among conflicting triples, by vote count or by length."""

from collections import Counter, defaultdict
from collections.abc import Hashable
from typing import Annotated, NamedTuple

from msgspec import Meta

from ske.data.records import ROLES, Role, Span, Triple, normalize_entity
from ske.rules.base import Rule
from ske.rules.context import RuleContext


class ConflictRule(Rule, frozen=True, kw_only=True):
    """Of conflicting triples, keeps the most voted, then the most probable, then the first."""

    def get_conflict_key(self, triple: Triple, role: Role) -> Hashable:
        """Triples with equal keys conflict."""
        raise NotImplementedError

    def depends_on_votes(self, triples: list[Triple], context: RuleContext) -> bool:
        return any(self._find_conflicts(triples, role, context) for role in self.roles)

    def apply(self, triples: list[Triple], context: RuleContext) -> list[Triple]:
        for role in self.roles:
            dropped = set()
            for group in self._find_conflicts(triples, role, context):
                best = max(group, key=lambda triple: (triple.votes or 0, triple.probability or 0))
                dropped |= set(group) - {best}
            triples = [triple for triple in triples if triple not in dropped]
        return triples

    def _find_conflicts(
        self, triples: list[Triple], role: Role, context: RuleContext
    ) -> list[list[Triple]]:
        if len(triples) < 2:
            return []
        groups = defaultdict(list)
        for triple in triples:
            if role in self.select_roles(triple, context):
                groups[self.get_conflict_key(triple, role)].append(triple)
        return [group for group in groups.values() if len(group) > 1]


class Single(ConflictRule, frozen=True, kw_only=True, tag="single"):
    """Keeps at most one entity in the role, for each entity in the other role."""

    predicates: tuple[str, ...]
    roles: tuple[Role, ...] = ("object",)

    def get_conflict_key(self, triple: Triple, role: Role) -> Hashable:
        other_entity = triple.subject if role == "object" else triple.object
        return triple.predicate, normalize_entity(other_entity)


class Exclude(ConflictRule, frozen=True, kw_only=True, tag="exclude"):
    """Keeps at most one of `predicates` for each subject and object."""

    predicates: Annotated[tuple[str, ...], Meta(min_length=2)]

    def get_conflict_key(self, triple: Triple, role: Role) -> Hashable:
        return normalize_entity(triple.subject), normalize_entity(triple.object)


class Mention(NamedTuple):
    role: Role
    entity: str  # normalized
    span: Span | None


class Deduplicate(Rule, frozen=True, kw_only=True, tag="deduplicate"):
    """The paper's deduplication: drops a triple that a longer one with its predicate subsumes.

    In each role, the longer triple has the same entity or overlaps every occurrence of it. It must
    also have as many votes, or a low-vote span over a whole list would remove the list's items.
    """

    def depends_on_votes(self, triples: list[Triple], context: RuleContext) -> bool:
        return bool(self._find_subsumed(triples, context, compare_votes=False))

    def apply(self, triples: list[Triple], context: RuleContext) -> list[Triple]:
        subsumed = self._find_subsumed(triples, context, compare_votes=True)
        return [triple for triple in triples if triple not in subsumed] if subsumed else triples

    def _find_subsumed(
        self, triples: list[Triple], context: RuleContext, *, compare_votes: bool
    ) -> set[Triple]:
        predicate_counts = Counter(triple.predicate for triple in triples)
        candidates = [
            triple
            for triple in triples
            if predicate_counts[triple.predicate] > 1 and self.select_roles(triple, context)
        ]
        if not candidates:
            return set()
        spans_by_mention = {}
        for triple in candidates:
            for role in self.roles:
                spans_by_mention[_get_mention(triple, role)] = context(triple, role)
        overlaps = _find_overlapping_mentions(spans_by_mention)
        kept_by_mention: dict[Mention, list[Triple]] = defaultdict(list)
        subsumed = set()
        for triple in sorted(candidates, key=_get_length, reverse=True):
            mentions = [_get_mention(triple, role) for role in ROLES]
            overlapping = {other for mention in mentions for other in overlaps.get(mention, ())}
            kept_triples = (other for mention in overlapping for other in kept_by_mention[mention])
            min_votes = (triple.votes or 0) if compare_votes else 0
            eligible = (other for other in kept_triples if (other.votes or 0) >= min_votes)
            if any(_is_subsumed(triple, other, overlapping) for other in eligible):
                subsumed.add(triple)
            else:
                for mention in mentions:
                    kept_by_mention[mention].append(triple)
        return subsumed


def _is_subsumed(triple: Triple, other: Triple, overlapping: set[Mention]) -> bool:
    if other.predicate != triple.predicate or _get_length(other) <= _get_length(triple):
        return False
    for role in ROLES:
        mention = _get_mention(other, role)
        if mention.entity != _get_mention(triple, role).entity and mention not in overlapping:
            return False
    return True


def _get_mention(triple: Triple, role: Role) -> Mention:
    return Mention(role, normalize_entity(triple.get_entity(role)), triple.get_span(role))


def _get_length(triple: Triple) -> int:
    return len(normalize_entity(triple.subject)) + len(normalize_entity(triple.object))


def _find_overlapping_mentions(
    spans_by_mention: dict[Mention, list[Span]],
) -> dict[Mention, set[Mention]]:
    """Map each mention to the other entities in its role that overlap every one of its spans."""
    mentions_by_offset: dict[int, set[Mention]] = defaultdict(set)
    for mention, spans in spans_by_mention.items():
        for span in spans:
            for offset in range(*span):
                mentions_by_offset[offset].add(mention)
    overlaps = {}
    for mention, spans in spans_by_mention.items():
        overlaps_by_span = [
            {other for offset in range(*span) for other in mentions_by_offset[offset]}
            for span in spans
        ]
        common = set.intersection(*overlaps_by_span) if spans else set()
        overlaps[mention] = {
            other
            for other in common
            if other.role == mention.role and other.entity != mention.entity
        }
    return overlaps
