"""Applies a list of rules until a fixed point."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from ske.data.records import Fact, Sentence, Triple
from ske.data.schema import assign_types
from ske.errors import SkeError, quote_start
from ske.rules.base import Rule
from ske.rules.context import RuleContext, TrainingFacts
from ske.voting import VotedSentence

MAX_PASSES = 200

type RuleHook = Callable[[Rule, list[Triple], RuleContext], None]


class RuleChange(NamedTuple):
    rule_name: str
    removed: list[Triple]
    added: list[Triple]

    def __str__(self) -> str:
        items = [f"- {triple}" for triple in self.removed]
        items += [f"+ {triple}" for triple in self.added]
        return f"{self.rule_name}: {' '.join(items)}"


class RuleResult(NamedTuple):
    sentence: Sentence
    changes: list[RuleChange]


def apply_rules(
    rules: Sequence[Rule],
    sentence: Sentence,
    training_facts: TrainingFacts,
    before_rule: RuleHook | None = None,
) -> RuleResult:
    """Repeat `rules` until the triples reach an earlier state, so that the result is idempotent."""
    triples, rejected_triples = _deduplicate_facts(sentence.triples), None
    if isinstance(sentence, VotedSentence):  # stored members may have outdated entity types
        relations = training_facts.relations if triples or sentence.rejected_triples else {}
        triples = [assign_types(triple, relations) for triple in triples]
        rejected_triples = [assign_types(triple, relations) for triple in sentence.rejected_triples]
    context = RuleContext(sentence.text, rejected_triples, training_facts)
    states: list[list[Triple]] = []
    changes: list[RuleChange] = []
    while triples not in states:
        if len(states) == MAX_PASSES:
            raise SkeError(
                f"rule {changes[-1].rule_name!r} still changes {quote_start(sentence.text)} "
                f"after {MAX_PASSES} passes; narrow its pattern"
            )
        states.append(triples)
        triples = _run_pass(rules, triples, context, changes, before_rule)
        context.rejected_triples = None  # or a later pass could restore what a rule dropped
    # Rules that undo each other form a cycle. Pick the same state from any starting point.
    cycle = states[states.index(triples) :]
    if len(cycle) > 1:
        triples = min(cycle, key=_list_facts)
    output = Sentence(sentence.text, triples, sentence.disagreement).copy_provenance(sentence)
    if disputed := subtract_triples(sentence.disputed_triples or [], triples):
        output.disputed_triples = [
            assign_types(triple, training_facts.relations) for triple in disputed
        ]
    return RuleResult(output, changes)


def depends_on_votes(
    rules: Sequence[Rule], sentence: Sentence, training_facts: TrainingFacts
) -> bool:
    """Return True if other vote counts or scores could give other triples."""
    is_dependent = False

    def check_rule(rule: Rule, triples: list[Triple], context: RuleContext) -> None:
        nonlocal is_dependent
        is_dependent = is_dependent or rule.depends_on_votes(triples, context)

    apply_rules(rules, sentence, training_facts, check_rule)
    return is_dependent


def _run_pass(
    rules: Sequence[Rule],
    triples: list[Triple],
    context: RuleContext,
    changes: list[RuleChange],
    before_rule: RuleHook | None,
) -> list[Triple]:
    """Apply each rule once, appending to `changes`."""
    predicates = {triple.predicate for triple in triples}
    for rule in rules:
        if not rule.is_applicable(predicates):
            continue
        try:
            if before_rule:
                before_rule(rule, triples, context)
            output = rule.apply(triples, context)
        except SkeError as error:
            raise SkeError(f"rule {rule.name!r}: {error}") from error
        if output != triples and (output := _deduplicate_facts(output)) != triples:
            removed, added = subtract_triples(triples, output), subtract_triples(output, triples)
            if (change := RuleChange(rule.name, removed, added)) not in changes:
                changes.append(change)
            triples, predicates = output, {triple.predicate for triple in output}
    return triples


def _list_facts(triples: list[Triple]) -> list[Fact]:
    return [triple.to_fact() for triple in triples]


def subtract_triples(triples: list[Triple], others: list[Triple]) -> list[Triple]:
    other_facts = set(_list_facts(others))
    return [triple for triple in triples if triple.to_fact() not in other_facts]


def _deduplicate_facts(triples: list[Triple]) -> list[Triple]:
    """Keep one triple per fact, preferring one that no rule changed."""
    if len(triples) < 2:
        return triples
    triple_by_fact: dict[Fact, Triple] = {}
    for triple in triples:
        fact = triple.to_fact()
        if fact not in triple_by_fact or (triple_by_fact[fact].rule and not triple.rule):
            triple_by_fact[fact] = triple
    return list(triple_by_fact.values())
