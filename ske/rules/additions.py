"""Rule kinds that add triples."""

from collections.abc import Iterator
from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from ske.data.records import ROLES, Fact, Triple
from ske.data.schema import Relation
from ske.rules.base import Rule
from ske.rules.context import RuleContext
from ske.text.boundaries import TextBoundaries


class Inverse(Rule, frozen=True, kw_only=True, tag="inverse"):
    """Adds the inverse triple, for two mutually inverse predicates or one symmetric predicate."""

    predicates: Annotated[tuple[str, ...], Meta(min_length=1, max_length=2)]

    def apply(self, triples: list[Triple], context: RuleContext) -> list[Triple]:
        inverse_predicates = dict(zip(self.predicates, self.predicates[::-1], strict=True))
        output = list(triples)
        for triple in triples:
            if self.select_roles(triple, context):
                predicate = inverse_predicates[triple.predicate]
                if context.training_facts.get_relation(predicate):  # stay within the schema
                    output.append(self._invert_triple(triple, predicate))
        return output

    def _invert_triple(self, triple: Triple, predicate: str) -> Triple:
        return replace(
            triple,
            subject=triple.object,
            predicate=predicate,
            object=triple.subject,
            subject_type=triple.object_type,
            object_type=triple.subject_type,
            subject_span=triple.object_span,
            object_span=triple.subject_span,
            slots=(),
            rule=self.name,
        )


class Rescue(Rule, frozen=True, kw_only=True, tag="rescue"):
    """Restores a rejected triple that has at least `votes` votes and is in the training labels.

    With `votes = 0`, its entities must be whole words of one sentence.
    """

    READS_FACTS = True

    votes: Annotated[int, Meta(ge=0)]

    def is_applicable(self, predicates: set[str]) -> bool:
        return True

    def depends_on_votes(self, triples: list[Triple], context: RuleContext) -> bool:
        return self.votes > 0 and bool(_find_missing_facts(triples, context))

    def apply(self, triples: list[Triple], context: RuleContext) -> list[Triple]:
        missing_facts = _find_missing_facts(triples, context)
        if self.predicates is not None:
            missing_facts = {fact for fact in missing_facts if fact[1] in self.predicates}
        if not missing_facts:
            return triples
        if self.votes:
            candidates = [
                triple
                for triple in context.rejected_triples or ()
                if (triple.votes or 0) >= self.votes and triple.to_fact() in missing_facts
            ]
        else:
            candidates = list(_locate_facts(sorted(missing_facts), triples, context))
        selected = [triple for triple in candidates if self.select_roles(triple, context)]
        return triples + [replace(triple, rule=self.name) for triple in selected]


def _find_missing_facts(triples: list[Triple], context: RuleContext) -> set[Fact]:
    """Return the training facts whose entities are in the text, and that `triples` lacks."""
    if context.rejected_triples is None:
        return set()
    facts = context.training_facts.find_facts(context.text)
    return facts.difference(triple.to_fact() for triple in triples) if facts else facts


def _locate_facts(
    facts: list[Fact], triples: list[Triple], context: RuleContext
) -> Iterator[Triple]:
    """Yield a triple with spans for each fact whose entities are whole words of one sentence."""
    entity_spans = {span for triple in triples for role in ROLES for span in context(triple, role)}
    boundaries = TextBoundaries(context.text, entity_spans)
    votes_by_fact = {triple.to_fact(): triple.votes for triple in context.rejected_triples or ()}
    for fact in facts:
        subject, predicate, object_ = fact
        subject_spans = context.find_occurrences(subject)
        object_spans = context.find_occurrences(object_)
        relation = context.training_facts.get_relation(predicate) or Relation(predicate)
        if matches := boundaries.locate_triples(relation, subject_spans, object_spans):
            yield replace(matches[0], votes=votes_by_fact.get(fact, 0))
