"""Rule kinds that keep or drop a triple by conditions on its entities."""

import math
import re
from pathlib import Path
from typing import Self

from ske.config import PositiveInt
from ske.data.records import Triple, normalize_entity
from ske.rules.base import Rule, RuleValidationError
from ske.rules.context import RuleContext
from ske.rules.patterns import has_match
from ske.text.segmentation import tag_parts_of_speech


class FilterRule(Rule, frozen=True, kw_only=True):
    """An entity matches if it meets every condition that is set."""

    pattern: str | None = None
    min_length: PositiveInt | None = None
    max_length: PositiveInt | None = None
    pos: tuple[str, ...] = ()
    same: bool | None = None  # whether subject and object are equal

    def validate_and_load(self, rules_directory: Path) -> Self:
        if not self.has_condition():
            problem = "no condition; set `pattern`, `min_length`, `max_length`, `pos` or `same`"
            raise RuleValidationError("kind", problem)
        if (self.min_length or 0) > (self.max_length or math.inf):
            problem = (
                f"min_length must be at most max_length ({self.max_length}), got {self.min_length}"
            )
            raise RuleValidationError("min_length", problem)
        for tag in self.pos:
            if not re.fullmatch("[a-z]{1,4}", tag):
                problem = f"pos must list lower-case jieba tags such as nr, ns or v, got {tag!r}"
                raise RuleValidationError("pos", problem)
        return super().validate_and_load(rules_directory)

    def has_condition(self) -> bool:
        return any(
            (self.pattern, self.min_length, self.max_length, self.pos, self.same is not None)
        )

    def match_entities(self, triple: Triple, context: RuleContext) -> list[bool]:
        """Return, for each selected role, whether its entity matches."""
        roles = self.select_roles(triple, context)
        return [self._match_entity(triple, triple.get_entity(role)) for role in roles]

    def _match_entity(self, triple: Triple, entity: str) -> bool:
        if not (self.min_length or 0) <= len(entity) <= (self.max_length or math.inf):
            return False
        is_same = normalize_entity(triple.subject) == normalize_entity(triple.object)
        if self.same is not None and self.same != is_same:
            return False
        if self.pattern is not None and not has_match(self.pattern, entity):
            return False
        return not self.pos or all(tag.startswith(self.pos) for tag in tag_parts_of_speech(entity))


class Drop(FilterRule, frozen=True, kw_only=True, tag="drop"):
    """Drops a triple if any selected entity matches."""

    def has_condition(self) -> bool:
        return bool(self.when) or super().has_condition()

    def apply(self, triples: list[Triple], context: RuleContext) -> list[Triple]:
        return [triple for triple in triples if not any(self.match_entities(triple, context))]


class Require(FilterRule, frozen=True, kw_only=True, tag="require"):
    """Drops a triple unless every selected entity matches."""

    def apply(self, triples: list[Triple], context: RuleContext) -> list[Triple]:
        return [triple for triple in triples if all(self.match_entities(triple, context))]
