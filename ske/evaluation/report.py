"""The self-contained HTML report on a run's dev results, and the data of its charts."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ske.calibration import (
    apply_calibration,
    compute_calibration_error,
    compute_reliability_bins,
    fit_calibration,
)
from ske.config import Vote
from ske.data.records import Sentence, Triple
from ske.evaluation.error_analysis import (
    ERROR_DESCRIPTIONS,
    SpansByRole,
    classify_errors,
    find_error_spans,
)
from ske.evaluation.rule_ablation import measure_rule_effects
from ske.evaluation.summary import compute_breakdown, score_stages
from ske.evaluation.vote_matrix import THRESHOLDS, VoteMatrix
from ske.metrics import RATE_NAMES, Metric, compute_rates, pair_by_text
from ske.resources import render_template
from ske.rules.loader import RuleSet
from ske.text.alignment import MentionFinder
from ske.voting import VotedSentence, combine_voters

Chart = dict[str, Any]
LOSS_POINT_COUNT = 40


def render_report(
    *,
    title: str,
    gold: Sequence[Sentence],
    members: Sequence[Sequence[Sentence]],
    vote: Vote,
    rules: RuleSet,
    losses: Mapping[str, Sequence[float]],
) -> str:
    voters = [members[number - 1] for number in vote.get_member_numbers()]
    voted = combine_voters(voters, vote, keep_rejected=True)
    final = [rules.apply(sentence) for sentence in voted]
    calibration = fit_calibration(gold, final)
    calibrated = [apply_calibration(sentence, calibration) for sentence in final]
    bins = compute_reliability_bins(Metric(), gold, calibrated)
    matrix = VoteMatrix(gold, members, vote)
    return render_template(
        "report.html",
        title=title,
        vote=vote,
        has_machine_labels=any(sentence.machine_labelled_by for sentence in gold),
        sentence_count=len(gold),
        stage_scores=score_stages(title, gold, voters, vote, voted, final),
        agreement=_compute_agreement(matrix, vote),
        predicates=compute_breakdown(gold, final, Metric())["predicate"],
        bins=bins,
        calibration_error=bins and compute_calibration_error(bins),
        effects=measure_rule_effects(gold, voted, rules),
        charts={"losses": build_loss_chart(losses), **build_threshold_charts(matrix, vote)},
        errors=list(_build_error_rows(gold, voted, rules)),
        error_descriptions=ERROR_DESCRIPTIONS,
    )


def _compute_agreement(matrix: VoteMatrix, vote: Vote) -> Any:
    """Return the F1 between each pair of voting members, as nested lists."""
    votes = matrix.find_member_predictions(vote).astype(np.float32)
    shared_counts = votes @ votes.T  # (members, members)
    totals = shared_counts.diagonal()
    _, _, f1 = compute_rates(shared_counts, totals, shared_counts, totals[:, None])
    return f1.tolist()


def _build_error_rows(
    gold: Sequence[Sentence], voted: Sequence[Sentence], rules: RuleSet
) -> Iterator[dict[str, Any]]:
    for sentence, voted_sentence in pair_by_text(gold, voted):
        assert isinstance(voted_sentence, VotedSentence)
        finder, result = MentionFinder(sentence.text), rules.explain(voted_sentence)
        candidates = voted_sentence.triples + voted_sentence.rejected_triples
        candidate_by_fact = {triple.to_fact(): triple for triple in reversed(candidates)}
        removing_rule_by_fact = {
            triple.to_fact(): change.rule_name
            for change in result.changes
            for triple in change.removed
        }
        for error in classify_errors(sentence.triples, result.sentence.triples, finder):
            row: dict[str, Any] = {"kind": error.kind, "text": sentence.text}
            predicted_spans, gold_spans = find_error_spans(error, finder)
            if predicted := error.predicted:
                row["predicted"] = _describe_triple(
                    predicted, predicted_spans, predicted, predicted.rule
                )
            if label := error.gold:
                fact = label.to_fact()
                row["gold"] = _describe_triple(
                    label, gold_spans, candidate_by_fact.get(fact), removing_rule_by_fact.get(fact)
                )
            yield row


def _describe_triple(
    triple: Triple, spans: SpansByRole, candidate: Triple | None, rule_name: str | None
) -> dict[str, Any]:
    return {
        "triple": str(triple),
        "predicate": triple.predicate,
        "votes": (candidate and candidate.votes) or 0,
        "mean_score": candidate and candidate.mean_score,
        "rule": rule_name,
        **{f"{role}_span": span for role, span in spans.items()},
    }


def build_loss_chart(losses_by_name: Mapping[str, Sequence[float]]) -> Chart:
    series: dict[str, list[list[float]]] = {name: [] for name in losses_by_name}
    for name, losses in losses_by_name.items():
        buckets = np.array_split(np.array(losses), min(LOSS_POINT_COUNT, len(losses)))
        for number, bucket in enumerate(buckets, 1):
            log_loss = float(np.log10(max(bucket.mean(), 1e-6)))
            series[name].append([100 * number / len(buckets), round(log_loss, 3)])
    return {"xLabel": "% of training", "series": series}


def build_threshold_charts(matrix: VoteMatrix, vote: Vote) -> dict[str, Chart]:
    """Return a chart for each of the vote's thresholds, and for `n`, with the others fixed."""
    if vote.is_soft:
        every_sentence = np.ones(len(matrix.gold), bool)
        curves = matrix.compute_rate_curves(matrix.compute_mean_scores(vote), every_sentence)
        points = [np.column_stack([THRESHOLDS, curve]).round(4).tolist() for curve in curves]
        chart = {"xLabel": "mean score", "currentX": vote.threshold}
        return {"threshold": chart | {"series": dict(zip(RATE_NAMES, points, strict=True))}}
    member_numbers = vote.get_member_numbers()
    counts = matrix.count_predictions(member_numbers, np.ones(len(matrix.gold_counts), bool))
    correct, predicted = np.sum(counts, axis=-1)  # (grid points, n)
    rates = compute_rates(correct, predicted, correct, matrix.gold_counts.sum())
    values_by_key: dict[str, Sequence[float]] = {
        "n": range(1, len(member_numbers) + 1),
        "probability": sorted({probability for probability, _ in matrix.grid}),
        "log_likelihood": sorted({log_likelihood for _, log_likelihood in matrix.grid}),
    }
    current = {key: getattr(vote, key) for key in values_by_key}
    charts = {}
    for key, values in values_by_key.items():
        series: dict[str, list[list[float]]] = {name: [] for name in RATE_NAMES}
        for value in values:
            n, probability, log_likelihood = (current | {key: value}).values()
            grid_index = matrix.grid.index((probability, log_likelihood))
            for name, table in zip(RATE_NAMES, rates, strict=True):
                series[name].append([value, round(float(table[grid_index, int(n) - 1]), 4)])
        charts[key] = {"xLabel": key.replace("_", "-"), "currentX": current[key], "series": series}
    return charts
