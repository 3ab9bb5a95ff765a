"""Leave-one-out ablation: the effect of each rule on F1."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ske.data.records import Sentence, Triple
from ske.evaluation.bootstrap import F1Difference, compare_paired
from ske.metrics import Metric, pair_by_text
from ske.rules.engine import apply_rules, subtract_triples
from ske.rules.loader import RuleSet

ALL_RULES = "all rules"


class TripleChange(NamedTuple):
    text: str
    is_addition: bool
    triple: Triple
    fixes: bool  # True if it adds a gold triple or removes a false positive

    def __str__(self) -> str:
        return f"{'+' if self.is_addition else '-'} {self.triple} in: {self.text[:120]}"


class RuleEffect(NamedTuple):
    name: str
    fixed: list[TripleChange]
    broken: list[TripleChange]
    difference: F1Difference


def list_triple_changes(
    gold: Sentence, before: list[Triple], after: list[Triple]
) -> Iterator[TripleChange]:
    gold_facts = {triple.to_fact() for triple in gold.triples}
    for triple in subtract_triples(before, after):
        yield TripleChange(gold.text, False, triple, fixes=triple.to_fact() not in gold_facts)
    for triple in subtract_triples(after, before):
        yield TripleChange(gold.text, True, triple, fixes=triple.to_fact() in gold_facts)


def measure_rule_effects(
    gold: Iterable[Sentence], voted: Iterable[Sentence], rule_set: RuleSet
) -> list[RuleEffect]:
    """Compare all rules with all but one, for each rule. The last item compares with no rules."""
    pairs, metric = pair_by_text(gold, voted), Metric()
    final_triples, scores = [], []
    changed_indices: dict[str, set[int]] = {rule.name: set() for rule in rule_set.rules}
    for index, (gold_sentence, prediction) in enumerate(pairs):
        result = rule_set.explain(prediction)
        final_triples.append(result.sentence.triples)
        scores.append(metric.count_matches(gold_sentence.triples, result.sentence.triples))
        for change in result.changes:
            changed_indices[change.rule_name].add(index)

    def ablate_rules(label: str, names: set[str]) -> RuleEffect:
        other_rules = [rule for rule in rule_set.rules if rule.name not in names]
        ablated_scores = list(scores)
        changes: list[TripleChange] = []
        for index in sorted({index for name in names for index in changed_indices[name]}):
            gold_sentence, prediction = pairs[index]
            triples = apply_rules(other_rules, prediction, rule_set.training_facts).sentence.triples
            ablated_scores[index] = metric.count_matches(gold_sentence.triples, triples)
            changes += list_triple_changes(gold_sentence, triples, final_triples[index])
        fixed = [change for change in changes if change.fixes]
        broken = [change for change in changes if not change.fixes]
        return RuleEffect(label, fixed, broken, compare_paired(ablated_scores, scores))

    effects = [ablate_rules(name, {name}) for name in changed_indices]
    return [*effects, ablate_rules(ALL_RULES, set(changed_indices))]
