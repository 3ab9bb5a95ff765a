"""Proposes candidate rules from errors and labels. `rule_selection` tests them."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import combinations, permutations
from typing import Any

from msgspec.structs import replace

from ske.data.records import ROLES, Sentence
from ske.evaluation.error_analysis import TripleError, classify_errors
from ske.rules.additions import Inverse, Rescue
from ske.rules.base import Rule
from ske.rules.conflicts import Deduplicate, Exclude, Single
from ske.rules.filters import Drop
from ske.rules.spans import Enclose, Extend, Snap, Split, Trim
from ske.text.alignment import MentionFinder

MIN_SUPPORT = 3
MIN_PREDICATE_COUNT = 30
MIN_CONSISTENCY = 0.95  # the fraction of a predicate's labels that must satisfy a constraint
MARK_PAIRS = ("《》", "“”", "「」", "（）", "【】")
LIST_SEPARATORS = "、，/和与"


def mine_from_errors(pairs: Iterable[tuple[Sentence, Sentence]]) -> list[Rule]:
    """Propose rules for single predicates, and wider versions of those that several share."""
    sentence_counts: Counter[Rule] = Counter()
    for gold, prediction in pairs:
        proposed: list[Rule] = []
        for error in classify_errors(gold.triples, prediction.triples, MentionFinder(gold.text)):
            proposed += _propose_rules(error, prediction)
        sentence_counts.update(dict.fromkeys(proposed, 1))
    predicates_by_rule: dict[Rule, list[str]] = defaultdict(list)
    for rule in sentence_counts:
        if not isinstance(rule, Inverse):
            predicates_by_rule[replace(rule, predicates=None)] += rule.predicates or ()
    rules = [rule for rule, count in sentence_counts.most_common() if count >= MIN_SUPPORT]
    for rule, predicates in predicates_by_rule.items():
        if len(predicates) >= MIN_SUPPORT:
            rules += [rule, replace(rule, predicates=tuple(sorted(predicates)))]
    return rules


def _propose_rules(error: TripleError, prediction: Sentence) -> Iterator[Rule]:
    kind, predicted, gold = error
    if predicted is None:
        for other in prediction.triples:
            if gold and other.to_fact()[::2] == gold.to_fact()[::-2]:
                yield _build_inverse_rule(gold.predicate, other.predicate)
        return
    for role in ROLES:
        scope: dict[str, Any] = {"name": "", "predicates": (predicted.predicate,), "roles": (role,)}
        entity = predicted.get_entity(role)
        if kind == "extra":
            yield Drop(**scope, pattern=f"^{_build_pattern(entity)}$")
            yield Drop(**scope, pattern=f"{_build_pattern(entity[-1:])}$")
            if len(entity) <= 2:
                yield Drop(**scope, max_length=max(len(entity), 1))
            if predicted.subject == predicted.object:
                yield Drop(**scope, same=True)
            yield Deduplicate(name="", predicates=(predicted.predicate,))
        elif kind == "boundary" and gold and entity != gold.get_entity(role):
            yield from _propose_span_rules(scope, entity, gold.get_entity(role), prediction.text)


def _propose_span_rules(
    scope: dict[str, Any], predicted: str, expected: str, text: str
) -> Iterator[Rule]:
    if expected in predicted:
        prefix, _, suffix = predicted.partition(expected)
        if separators := [mark for mark in LIST_SEPARATORS if mark in (prefix[-1:], suffix[:1])]:
            yield Split(**scope, marks=separators[0])
        alternatives = [f"^{_build_pattern(prefix)}"] if prefix else []
        alternatives += [f"{_build_pattern(suffix)}$"] if suffix else []
        yield Trim(**scope, pattern="|".join(alternatives))
    elif predicted in expected:
        prefix, _, suffix = expected.partition(predicted)
        before, after = _build_pattern(prefix), _build_pattern(suffix)
        yield Extend(**scope, before=before or None, after=after or None)
        yield Snap(**scope)
    for marks in MARK_PAIRS:
        if f"{marks[0]}{expected}{marks[1]}" in text:
            yield Enclose(**scope, marks=marks)


def _build_pattern(text: str) -> str:
    """Return a pattern that matches `text` with any numbers in place of its own."""
    return re.sub(r"\d+", r"\\d+", re.escape(text))


def _build_inverse_rule(first: str, second: str) -> Inverse:
    return Inverse(name="", predicates=tuple(sorted({first, second})))


def mine_from_labels(sentences: Iterable[Sentence]) -> list[Rule]:
    """Propose constraints that almost all labels satisfy."""
    label_counts: Counter[str] = Counter()
    inverse_counts: Counter[tuple[str, str]] = Counter()
    same_pair_counts: Counter[tuple[str, str]] = Counter()
    multi_value_counts: Counter[str] = Counter()
    predicates_by_types: dict[tuple[str | None, str | None], set[str]] = defaultdict(set)
    for sentence in sentences:
        facts = {triple.to_fact() for triple in sentence.triples}
        label_counts.update(predicate for _, predicate, _ in facts)
        for triple in sentence.triples:
            predicates_by_types[triple.subject_type, triple.object_type].add(triple.predicate)
        for (subject, predicate, object_), other in permutations(facts, 2):
            inverse_counts[predicate, other[1]] += other[::2] == (object_, subject)
            same_pair_counts[predicate, other[1]] += other[::2] == (subject, object_)
            multi_value_counts[predicate] += other[:2] == (subject, predicate)
    frequent = sorted(name for name, count in label_counts.items() if count >= MIN_PREDICATE_COUNT)
    rules: list[Rule] = []
    for (first, second), count in sorted(inverse_counts.items()):
        min_count = MIN_CONSISTENCY * max(label_counts[first], label_counts[second])
        if first <= second and first in frequent and count >= min_count:
            rules.append(_build_inverse_rule(first, second))
    for predicate in frequent:
        if multi_value_counts[predicate] <= (1 - MIN_CONSISTENCY) * label_counts[predicate]:
            rules.append(Single(name="", predicates=(predicate,)))
    for pair in combinations(frequent, 2):
        have_same_types = any(group.issuperset(pair) for group in predicates_by_types.values())
        if have_same_types and not same_pair_counts[pair]:
            rules.append(Exclude(name="", predicates=pair))
    return [*rules, Rescue(name="", votes=1)]
