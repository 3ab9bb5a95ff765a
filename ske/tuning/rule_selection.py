"""Selects the mined rules that significantly improve held-out sentences."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import msgspec
import tomlkit
from msgspec.structs import replace

from ske.data.records import Sentence
from ske.evaluation.rule_ablation import TripleChange, list_triple_changes
from ske.metrics import pair_by_text
from ske.rules.base import Rule, RuleExample, TripleRows
from ske.rules.context import TrainingFacts
from ske.rules.engine import apply_rules
from ske.rules.loader import RuleSet
from ske.rules.validation import check_example
from ske.tuning.rule_mining import mine_from_errors, mine_from_labels

SHORTLIST_ALPHA, HELD_OUT_ALPHA = 0.05, 0.01  # significance levels
SentencePairs = list[tuple[Sentence, Sentence]]  # gold and prediction


class RuleTrial(NamedTuple):
    rule: Rule
    changes: list[TripleChange]
    output_by_index: dict[int, Sentence]  # only the sentences that the rule changed

    def compute_gain(self) -> int:
        return sum(1 if change.fixes else -1 for change in self.changes)

    def compute_p_value(self) -> float:
        """Run a one-sided sign test over the sentences that the rule improved or degraded."""
        if self.compute_gain() <= 0:
            return 1.0
        gain_by_text: Counter[str] = Counter()
        for change in self.changes:
            gain_by_text[change.text] += 1 if change.fixes else -1
        improved_count = sum(gain > 0 for gain in gain_by_text.values())
        changed_count = sum(gain != 0 for gain in gain_by_text.values())
        tail = range(improved_count, changed_count + 1)
        return float(sum(math.comb(changed_count, count) for count in tail) / 2**changed_count)


def _evaluate_rule(rule: Rule, pairs: SentencePairs, training_facts: TrainingFacts) -> RuleTrial:
    trial = RuleTrial(rule, [], {})
    for index, (gold, prediction) in enumerate(pairs):
        predicates = {triple.predicate for triple in prediction.triples}
        if rule.predicates is None or not predicates.isdisjoint(rule.predicates):
            result = apply_rules([rule], prediction, training_facts)
            if result.changes:
                triples = result.sentence.triples
                trial.changes.extend(list_triple_changes(gold, prediction.triples, triples))
                trial.output_by_index[index] = replace(prediction, triples=triples)
    return trial


def suggest_rules(
    gold: Iterable[Sentence], voted: Iterable[Sentence], labels: Iterable[Sentence], rules: RuleSet
) -> Iterator[str]:
    """Yield, as TOML, rules to apply after `rules`.

    Candidates are mined from `labels` and from the errors on half of the sentences, and ranked
    on that half. The other half tests them, with a Bonferroni correction.
    """
    pairs = [
        (gold_sentence, replace(prediction, triples=rules.apply(prediction).triples))
        for gold_sentence, prediction in pair_by_text(gold, voted)
    ]
    mining_pairs, held_out_pairs = pairs[::2], pairs[1::2]
    candidates = dict.fromkeys(mine_from_errors(mining_pairs) + mine_from_labels(labels))
    trials = [_evaluate_rule(rule, mining_pairs, rules.training_facts) for rule in candidates]
    shortlist = [trial for trial in trials if trial.compute_p_value() < SHORTLIST_ALPHA]
    used_names = {rule.name for rule in rules.rules}
    for trial in sorted(shortlist, key=RuleTrial.compute_gain, reverse=True):
        held_out_trial = _evaluate_rule(trial.rule, held_out_pairs, rules.training_facts)
        if held_out_trial.compute_p_value() >= HELD_OUT_ALPHA / len(shortlist):
            continue
        # Later candidates are tested on this rule's output, so that redundant ones fail.
        for index, output in held_out_trial.output_by_index.items():
            held_out_pairs[index] = held_out_pairs[index][0], output
        rule = replace(trial.rule, name=_choose_name(trial.rule, used_names))
        used_names.add(rule.name)
        fixed_count = sum(change.fixes for change in held_out_trial.changes)
        yield (
            f"# On {len(held_out_pairs):,} held-out sentences: {fixed_count:,} triples fixed, "
            f"{len(held_out_trial.changes) - fixed_count:,} broken.\n"
            + _format_toml(_add_example(rule, trial, mining_pairs))
        )


def _choose_name(rule: Rule, used_names: set[str]) -> str:
    scope = " ".join((rule.predicates or ("all",))[:3])
    prefix = f"{rule.__struct_config__.tag} {scope}"
    names = [prefix] + [f"{prefix} {number}" for number in range(2, len(used_names) + 3)]
    return next(name for name in names if name not in used_names)


def _add_example(rule: Rule, trial: RuleTrial, pairs: SentencePairs) -> Rule:
    """Return `rule` with the shortest sentence that it only improved as its example."""
    degraded_texts = {change.text for change in trial.changes if not change.fixes}
    for index, output in sorted(trial.output_by_index.items(), key=lambda item: len(item[1].text)):
        _, prediction = pairs[index]
        example = RuleExample(output.text, _list_rows(prediction), _list_rows(output))
        if output.text not in degraded_texts and not check_example(rule, example):
            return replace(rule, example=(example,))
    return rule


def _list_rows(sentence: Sentence) -> TripleRows:
    return tuple((triple.subject, triple.predicate, triple.object) for triple in sentence.triples)


def _format_toml(rule: Rule) -> str:
    table = msgspec.to_builtins(rule)
    return tomlkit.dumps({"rule": [{"name": rule.name} | table]}).rstrip()
