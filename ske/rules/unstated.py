"""The rule kind that drops facts which the text denies or questions."""

from functools import cache
from pathlib import Path
from typing import Self

from ske.data.records import ROLES, Span, Triple
from ske.rules.base import Rule, RuleValidationError
from ske.rules.context import RuleContext
from ske.rules.patterns import has_match, replace_matches
from ske.rules.scope import CLAUSE_SEPARATOR, FIRST_ENTITY, SECOND_ENTITY, MaskedText, split_clause

Patterns = tuple[str, ...]
IGNORED_WORD = "_"


class Unstated(Rule, frozen=True, kw_only=True, tag="unstated"):
    """Drops a triple if a cue governs every pair of mentions that could state it."""

    before: Patterns = ()  # cues before both entities, in their clause
    between: Patterns = ()  # cues before the second entity, in its clause and after the first
    around: Patterns = ()  # cues anywhere in the scope
    presupposed: Patterns = ()  # a match in the scope disables `before` and `around`
    ignore: Patterns = ()  # words that are not cues
    boundaries: Patterns = ()  # words that end a clause
    except_predicates: Patterns = ()

    def validate_and_load(self, rules_directory: Path) -> Self:
        if not (self.before or self.between or self.around):
            problem = 'kind "unstated" needs `before`, `between` or `around`'
            raise RuleValidationError("kind", problem)
        return super().validate_and_load(rules_directory)

    def list_patterns(self) -> list[tuple[str, str]]:
        keys = [key for key in self.__struct_fields__ if key not in Rule.__struct_fields__]
        patterns = [(key, pattern) for key in keys for pattern in getattr(self, key)]
        return [*patterns, ("when", self.when or "")]

    def apply(self, triples: list[Triple], context: RuleContext) -> list[Triple]:
        # All mentions count: a triple has the spans of one, and another may state the fact.
        entities = frozenset(triple.get_entity(role) for triple in triples for role in ROLES)
        masked_text = context.mask_entities(entities)
        output = []
        for triple in triples:
            pairs = masked_text.select_pairs(
                context.find_mentions(triple.subject), context.find_mentions(triple.object)
            )
            if (
                not pairs
                or not self.select_roles(triple, context)
                or any(self.is_stated(masked_text, pair, triple.predicate) for pair in pairs)
            ):
                output.append(triple)
        return output

    def is_stated(self, masked_text: MaskedText, pair: tuple[Span, Span], predicate: str) -> bool:
        """Return False if a cue governs the fact between the two spans of `pair`."""
        scope = _replace_words(self.ignore, IGNORED_WORD, masked_text.format_scope(pair))
        scope = _replace_words(self.boundaries, CLAUSE_SEPARATOR, scope)
        prefix, gap = split_clause(scope)
        has_cue = _match_any(self.between, gap)
        if not has_cue and (_match_any(self.before, prefix) or _match_any(self.around, scope)):
            has_cue = not _match_any(self.presupposed, scope)
        return not has_cue or _match_any(
            self.except_predicates, _replace_words(self.ignore, IGNORED_WORD, predicate.lower())
        )


@cache
def _join_patterns(patterns: Patterns) -> str:
    """Return one alternation. The branch reset preserves each pattern's group numbers."""
    return "(?|" + "|".join(f"(?:{pattern})" for pattern in patterns) + ")"


def _match_any(patterns: Patterns, text: str) -> bool:
    return bool(patterns and text) and has_match(_join_patterns(patterns), text)


def _replace_words(patterns: Patterns, replacement: str, text: str) -> str:
    def replace_word(word: str) -> str:
        return word if FIRST_ENTITY in word or SECOND_ENTITY in word else replacement

    return replace_matches(_join_patterns(patterns), replace_word, text) if patterns else text
