"""The figures of `ske eval`, and the scores of a run after each stage."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from operator import itemgetter
from statistics import fmean
from typing import Any

from msgspec.structs import replace

import ske
from ske.calibration import compute_calibration_error, compute_reliability_bins
from ske.config import Vote
from ske.data.records import Sentence
from ske.evaluation import bootstrap
from ske.evaluation.dataset_statistics import (
    OVERLAP_CLASSES,
    SIZE_CLASSES,
    classify_overlap,
    classify_size,
)
from ske.metrics import (
    FACT_FUNCTIONS,
    RATE_NAMES,
    Metric,
    Score,
    pair_by_text,
    score_sets,
    sum_scores,
)
from ske.progress import logger
from ske.voting import combine_voters, filter_member

ELEMENT_GETTERS = {
    "subject": itemgetter(0),
    "object": itemgetter(2),
    "predicate": itemgetter(1),
    "subject, predicate": itemgetter(0, 1),
    "predicate, object": itemgetter(1, 2),
    "subject, object": itemgetter(0, 2),
    "triple": itemgetter(0, 1, 2),
}


def compute_breakdown(
    gold: Iterable[Sentence], predicted: Iterable[Sentence], metric: Metric
) -> dict[str, dict[str, Score]]:
    """Score by overlap, size, element and predicate (Wei et al., 2020, tables 3 and 4).

    Elements are compared without `metric.aliases` and `metric.locations`.
    """
    tables: dict[str, dict[str, list[Score]]] = {
        "overlap": {name: [] for name in OVERLAP_CLASSES},
        "triples_per_sentence": {name: [] for name in SIZE_CLASSES},
        "element": {name: [] for name in ELEMENT_GETTERS},
        "predicate": defaultdict(list),
    }
    for gold_sentence, prediction in pair_by_text(gold, predicted):
        labels, predictions = gold_sentence.triples, prediction.triples
        score = metric.count_matches(labels, predictions)
        for name in classify_overlap(labels):
            tables["overlap"][name].append(score)
        tables["triples_per_sentence"][classify_size(labels)].append(score)
        for predicate in {triple.predicate for triple in labels + predictions}:
            predicate_score = metric.count_matches(
                [triple for triple in labels if triple.predicate == predicate],
                [triple for triple in predictions if triple.predicate == predicate],
            )
            tables["predicate"][predicate].append(predicate_score)
        gold_facts = list(map(FACT_FUNCTIONS[metric.match], labels))
        predicted_facts = list(map(FACT_FUNCTIONS[metric.match], predictions))
        for name, getter in ELEMENT_GETTERS.items():
            score = score_sets(set(map(getter, gold_facts)), set(map(getter, predicted_facts)))
            tables["element"][name].append(score)
    totals = {}
    for title, table in tables.items():
        totals[title] = {name: sum_scores(scores) for name, scores in table.items() if scores}
    by_frequency = sorted(totals["predicate"].items(), key=lambda item: (-item[1].gold, item[0]))
    return totals | {"predicate": dict(by_frequency)}


def report_machine_labels(name: str, gold: Sequence[Sentence]) -> int:
    """Return the number of machine-labelled texts in `gold`, and warn if there are any."""
    labellers = [sentence.machine_labelled_by for sentence in gold if sentence.machine_labelled_by]
    if labellers:
        logger.warning(
            f"{name}: {len(labellers):,} of {len(gold):,} texts are machine-labelled "
            f"({'; '.join(sorted(set(labellers)))}), so scores measure agreement, not accuracy"
        )
    return len(labellers)


def summarize_predictions(
    metric: Metric,
    gold: Sequence[Sentence],
    predicted: Sequence[Sentence],
    against: Sequence[Sentence] | None = None,
) -> dict[str, Any]:
    """Return the object that `ske eval --json` prints. `against` is a baseline's predictions."""
    scores = metric.score_by_text(gold, predicted).values()
    summary = _serialize_score(sum_scores(scores))
    summary["intervals"] = bootstrap.estimate_intervals(scores)
    if against is not None:
        baseline_scores = metric.score_by_text(gold, against).values()
        summary["against"] = bootstrap.compare_paired(baseline_scores, scores)._asdict()
    if bins := compute_reliability_bins(metric, gold, predicted):
        summary["calibration_error"] = compute_calibration_error(bins)
    signature = f"{metric.format_signature()}|{bootstrap.SIGNATURE}|version:{ske.__version__}"
    if machine_labelled_count := report_machine_labels("gold", gold):
        summary["machine_labelled_texts"] = machine_labelled_count
        signature += "|gold:machine-labelled"
    breakdown = {}
    for title, table in compute_breakdown(gold, predicted, metric).items():
        breakdown[title] = {name: _serialize_score(score) for name, score in table.items()}
    return summary | {"signature": signature, "by": breakdown}


def _serialize_score(score: Score) -> dict[str, Any]:
    return {**score.rates(), **score._asdict()}


@dataclass(frozen=True)
class StageScores:
    """The scores on one labelled file: of each member, after the vote, and after the rules."""

    name: str
    members: list[Score]
    vote: Score
    rules: Score
    settings: Vote
    baseline: tuple[Vote, Score] | None = None  # the recipe's vote, if another was selected

    def rates(self) -> dict[str, dict[str, float]]:
        member_rates = [score.rates() for score in self.members]
        mean = {name: fmean(rates[name] for rates in member_rates) for name in RATE_NAMES}
        rates_by_stage = {"members' mean": mean}
        if self.baseline:
            vote, score = self.baseline
            label = "paper's vote" if replace(vote, select=None) == Vote() else "recipe's vote"
            rates_by_stage[label] = score.rates()
        return rates_by_stage | {"vote": self.vote.rates(), "rules": self.rules.rates()}


def score_stages(
    name: str,
    gold: Sequence[Sentence],
    members: Sequence[Sequence[Sentence]],
    vote: Vote,
    voted: Sequence[Sentence],
    final: Sequence[Sentence],
    *,
    baseline: Vote | None = None,
) -> StageScores:
    """`members` are those that vote under `baseline` if it is given, else under `vote`."""
    report_machine_labels(name, gold)
    metric, member_scores = Metric(), []
    for number, member in zip((baseline or vote).get_member_numbers(), members, strict=True):
        member_scores.append(metric(gold, filter_member(member, vote.for_member(number))))
    baseline_result = (
        (baseline, metric(gold, combine_voters(members, baseline))) if baseline else None
    )
    return StageScores(
        name, member_scores, metric(gold, voted), metric(gold, final), vote, baseline_result
    )
