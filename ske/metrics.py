"""The competition's metric: micro precision, recall and F1 over each sentence's set of triples."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any, Literal, NamedTuple

from ske.arguments import check_arguments
from ske.data.records import Fact, Sentence, Triple

Match = Literal["official", "exact", "partial"]
LookupTable = Mapping[str, Collection[str]]

FACT_FUNCTIONS: dict[Match, Callable[[Triple], Fact]] = {
    "official": Triple.to_fact,
    "exact": lambda triple: triple.to_fact(str),
    "partial": lambda triple: triple.to_fact(_get_last_word),
}


def _get_last_word(entity: str) -> str:
    return (entity.split() or [""])[-1]


def _parse_slots(fact: Fact) -> dict[str, str]:
    """Return the object's values by slot name, which `Triple.to_fact` joins into one string."""
    value, *slots = fact[2].split("\t")
    return {"@value": value} | dict(slot.partition("=")[::2] for slot in slots)


def compute_rates(
    correct_count: Any, predicted_count: Any, matched_gold_count: Any, gold_count: Any
) -> tuple[Any, Any, Any]:
    """Return precision, recall and F1 of integers, or elementwise of arrays. 0 / 0 is 0."""
    precision = correct_count / (predicted_count + (predicted_count == 0))
    recall = matched_gold_count / (gold_count + (gold_count == 0))
    rate_sum = precision + recall
    return precision, recall, 2 * precision * recall / (rate_sum + (rate_sum == 0))


RATE_NAMES = ("precision", "recall", "f1")


class Score(NamedTuple):
    """Counts that are additive over sentences. The field names are keys of `ske eval --json`."""

    right: int = 0  # predictions that match a gold triple
    predicted: int = 0
    found: int = 0  # gold triples that match a prediction; differs from `right` with aliases
    gold: int = 0

    @property
    def precision(self) -> float:
        return self.rates()["precision"]

    @property
    def recall(self) -> float:
        return self.rates()["recall"]

    @property
    def f1(self) -> float:
        return self.rates()["f1"]

    def rates(self) -> dict[str, float]:
        return dict(zip(RATE_NAMES, compute_rates(*self), strict=True))


def score_sets(gold: set[Any], predicted: set[Any]) -> Score:
    correct_count = len(gold & predicted)
    return Score(correct_count, len(predicted), correct_count, len(gold))


def sum_scores(scores: Iterable[Score]) -> Score:
    return Score(*map(sum, zip(*scores, strict=True)))


def pair_by_text(
    gold: Iterable[Sentence], predicted: Iterable[Sentence]
) -> list[tuple[Sentence, Sentence]]:
    """Pair each gold sentence with its prediction. For a repeated text, the last line is used."""
    predicted_by_text = {sentence.text: sentence for sentence in predicted}
    gold_by_text = {sentence.text: sentence for sentence in gold}
    return [
        (sentence, predicted_by_text.get(text) or Sentence(text))
        for text, sentence in gold_by_text.items()
    ]


@dataclass(frozen=True)
class Metric:
    match: Match = "official"
    aliases: LookupTable = field(default_factory=dict)
    locations: LookupTable = field(default_factory=dict)
    with_slots: bool = False  # apply aliases as DuIE 2.0's scorer does; gold slots imply it

    @check_arguments
    def __call__(self, gold: Iterable[Sentence], predicted: Iterable[Sentence]) -> Score:
        return sum_scores(self.score_by_text(gold, predicted).values())

    def score_by_text(
        self, gold: Iterable[Sentence], predicted: Iterable[Sentence]
    ) -> dict[str, Score]:
        gold = list(gold)
        metric = self.adapt_to(gold)
        return {
            gold_sentence.text: metric.count_matches(gold_sentence.triples, prediction.triples)
            for gold_sentence, prediction in pair_by_text(gold, predicted)
        }

    def adapt_to(self, gold: Iterable[Sentence]) -> Metric:
        """Return this metric, with `with_slots` set if any gold triple has a slot."""
        has_slots = any(triple.slots for sentence in gold for triple in sentence.triples)
        return replace(self, with_slots=True) if has_slots else self

    def count_matches(self, labels: Iterable[Triple], predictions: Iterable[Triple]) -> Score:
        # Ordered, because the first of several aliases represents them.
        gold_facts = dict.fromkeys(map(FACT_FUNCTIONS[self.match], labels))
        predicted_facts = dict.fromkeys(map(FACT_FUNCTIONS[self.match], predictions))
        gold = set(gold_facts)
        if not self.aliases and not self.locations:
            return score_sets(gold, set(predicted_facts))
        if self.with_slots:
            return self._count_with_slots(gold_facts, predicted_facts)

        distinct_facts: set[Fact] = set()
        matched_gold: set[Fact] = set()
        correct_count = 0
        for fact in predicted_facts:
            matches = self._find_matches(fact, gold)
            matched_gold |= matches
            if not self._expand_aliases(fact) & distinct_facts:
                distinct_facts.add(fact)
                correct_count += bool(matches)
        return Score(correct_count, len(distinct_facts), len(matched_gold), len(gold))

    def _count_with_slots(self, labels: Iterable[Fact], predicted: Collection[Fact]) -> Score:
        """DuIE 2.0 also merges aliases in the labels, and uses the label's aliases for recall."""
        gold, distinct_facts = self._merge_aliases(labels), self._merge_aliases(predicted)
        correct_count = sum(bool(self._find_matches(fact, gold)) for fact in distinct_facts)
        matched_gold_count = 0
        for label in gold:
            matched_gold_count += any(
                self._is_alias(label, fact) or self._is_sublocation(fact, label)
                for fact in predicted
            )
        return Score(correct_count, len(distinct_facts), matched_gold_count, len(gold))

    def _merge_aliases(self, facts: Iterable[Fact]) -> set[Fact]:
        distinct_facts: set[Fact] = set()
        for fact in facts:
            if not any(self._is_alias(fact, earlier) for earlier in distinct_facts):
                distinct_facts.add(fact)
        return distinct_facts

    def _is_alias(self, fact: Fact, other: Fact) -> bool:
        """DuIE 2.0: subjects match by the aliases of `fact`, and each slot by mutual aliases."""
        if fact[1] != other[1] or other[0] not in self._get_names(fact[0]):
            return False
        values, other_values = _parse_slots(fact), _parse_slots(other)
        return values.keys() == other_values.keys() and all(
            value in self._get_names(other_values[slot])
            and other_values[slot] in self._get_names(value)
            for slot, value in values.items()
        )

    def _get_names(self, entity: str) -> set[str]:
        return {entity, *self.aliases.get(entity, ())}

    def mark_correct(self, labels: Iterable[Triple], predictions: Iterable[Triple]) -> list[bool]:
        """Return, for each prediction, whether it matches a label."""
        to_fact = FACT_FUNCTIONS[self.match]
        gold = set(map(to_fact, labels))
        return [bool(self._find_matches(to_fact(triple), gold)) for triple in predictions]

    def _find_matches(self, fact: Fact, gold: set[Fact]) -> set[Fact]:
        if self.with_slots:
            matches = {label for label in gold if self._is_alias(fact, label)}
        else:
            matches = self._expand_aliases(fact) & gold
        if self.locations:
            matches |= {label for label in gold if self._is_sublocation(fact, label)}
        return matches

    def _expand_aliases(self, fact: Fact) -> set[Fact]:
        subject, predicate, object_ = fact
        return set(product(self._get_names(subject), [predicate], self._get_names(object_)))

    def _is_sublocation(self, fact: Fact, label: Fact) -> bool:
        return fact[:2] == label[:2] and fact[2] in self.locations.get(label[2], ())

    def format_signature(self) -> str:
        aliases = f"{len(self.aliases)}{'(duie2)' if self.aliases and self.with_slots else ''}"
        return f"match:{self.match}|aliases:{aliases}|locations:{len(self.locations)}"


Metric.__init__ = check_arguments(Metric.__init__)  # type: ignore[method-assign]
