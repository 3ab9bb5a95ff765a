"""The base classes of the rule kinds."""

from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar, Self

from msgspec.structs import replace

from ske.config import Settings
from ske.data.records import ROLES, Role, Span, Triple
from ske.rules.context import RuleContext
from ske.rules.patterns import check_pattern, has_match

TripleRows = tuple[tuple[str, str, str], ...]
PATTERN_KEYS = ("pattern", "before", "after", "when")  # validated in each kind that has them


class RuleValidationError(Exception):
    """Raised with two arguments: the rule's key, and the problem with its value."""


class RuleExample(Settings, frozen=True, omit_defaults=True):
    text: str
    before: TripleRows = ()
    after: TripleRows | None = None  # None: equal to `before`
    lost: TripleRows = ()  # rejected by the vote
    known: TripleRows = ()  # in the training labels


class Rule(Settings, frozen=True, kw_only=True, omit_defaults=True, tag_field="kind"):
    """A subclass is a rule kind: its tag is the file's `kind`, and its fields are the keys."""

    READS_FACTS: ClassVar[bool] = False  # whether it needs the training triples

    name: str
    predicates: tuple[str, ...] | None = None  # None: all predicates
    roles: tuple[Role, ...] = ROLES
    types: tuple[str, ...] | None = None
    when: str | None = None
    example: tuple[RuleExample, ...] = ()

    def validate_and_load(self, rules_directory: Path) -> Self:
        """Check constraints that the field types cannot express, and read referenced files."""
        for key, pattern in self.list_patterns():
            if problem := check_pattern(pattern):
                raise RuleValidationError(key, problem)
        return self

    def list_patterns(self) -> list[tuple[str, str]]:
        """Return each regular expression of this rule, after its key."""
        return [(key, pattern) for key in PATTERN_KEYS if (pattern := getattr(self, key, None))]

    def list_file_names(self) -> list[str]:
        """Return the names of the files in the rules directory that this rule references."""
        return []

    def apply(self, triples: list[Triple], context: RuleContext) -> list[Triple]:
        raise NotImplementedError

    def depends_on_votes(self, triples: list[Triple], context: RuleContext) -> bool:
        """Return True if `apply` would read vote counts or scores, which forbids an early exit."""
        return False

    def is_applicable(self, predicates: set[str]) -> bool:
        """Return False if the rule cannot change a text whose triples have these `predicates`."""
        return not predicates.isdisjoint(predicates if self.predicates is None else self.predicates)

    def select_roles(self, triple: Triple, context: RuleContext) -> list[Role]:
        """Return the roles of `triple` that `predicates`, `when`, `roles` and `types` select."""
        if self.predicates is not None and triple.predicate not in self.predicates:
            return []
        if self.when is not None and not has_match(self.when, context.get_surrounding_text(triple)):
            return []
        return [
            role for role in self.roles if not self.types or triple.get_type(role) in self.types
        ]


class SpanRule(Rule, frozen=True, kw_only=True):
    """A rule that replaces an entity with other spans of the text."""

    def transform_span(self, text: str, span: Span) -> list[Span]:
        raise NotImplementedError

    def apply(self, triples: list[Triple], context: RuleContext) -> list[Triple]:
        for role in self.roles:
            transformed: list[Triple] = []
            for triple in triples:
                transformed += self._transform_entity(triple, role, context)
            triples = transformed
        return triples

    def _transform_entity(
        self, triple: Triple, role: Role, context: RuleContext
    ) -> Iterator[Triple]:
        text = context.text
        mentions = context(triple, role) if role in self.select_roles(triple, context) else []
        replacements = [self.transform_span(text, span) for span in mentions]
        if not mentions or replacements[0] in ([], [mentions[0]]):
            yield triple
        elif len({_slice_spans(text, spans) for spans in replacements}) > 1:
            yield triple  # ambiguous: it has no span, and its mentions give different entities
        else:
            for start, end in replacements[0]:
                fields = {role: text[start:end], f"{role}_span": (start, end)}
                yield replace(triple, rule=self.name, **fields)


def _slice_spans(text: str, spans: list[Span]) -> tuple[str, ...]:
    return tuple(text[start:end] for start, end in spans)
