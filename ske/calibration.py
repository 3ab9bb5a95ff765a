"""Confidence calibration: the probability that a triple with given scores matches a label."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from ske.data.records import Sentence, Triple
from ske.metrics import Metric, pair_by_text
from ske.storage.manifests import Calibration

MIN_CALIBRATION_TRIPLES = 20  # a fit to fewer predictions is unreliable
BIN_COUNT = 10
NEWTON_STEPS = 25


class ReliabilityBin(NamedTuple):
    triple_count: int
    confidence: float
    precision: float


def extract_features(triple: Triple) -> tuple[float, float, float, float]:
    """Return the bias input, the voters' certainty in nats, 1 if the triple has no scores, and the
    logit of a soft vote's mean score.

    The vote count is omitted: given the scores, it adds no information.
    """
    mean_score = 0.5 if triple.mean_score is None else min(max(triple.mean_score, 0.01), 0.99)
    score_logit = math.log(mean_score / (1 - mean_score))
    if triple.probability is None:
        return 1, 0, 1, score_logit
    certainty = -math.log(1.0001 - triple.probability * math.exp(triple.log_likelihood or 0))
    return 1, certainty, 0, score_logit


def compute_confidence(triple: Triple, calibration: Calibration) -> float:
    features = extract_features(triple)
    logit = sum(weight * value for weight, value in zip(calibration, features, strict=False))
    return round(1 / (1 + math.exp(-logit)), 3)


def apply_calibration(
    sentence: Sentence, calibration: Calibration | None, min_confidence: float = 0
) -> Sentence:
    """Set `confidence` on each triple, and drop triples at or below a nonzero `min_confidence`."""
    if calibration is None:
        return sentence
    triples = []
    for triple in sentence.triples:
        confidence = compute_confidence(triple, calibration)
        if confidence > min_confidence or not min_confidence:
            triples.append(replace(triple, confidence=confidence))
    return replace(sentence, triples=triples)


def _mark_predictions(
    metric: Metric, gold: Iterable[Sentence], predicted: Iterable[Sentence]
) -> Iterator[tuple[Triple, bool]]:
    """Yield each predicted triple, and whether it is correct."""
    for gold_sentence, prediction in pair_by_text(gold, predicted):
        is_correct = metric.mark_correct(gold_sentence.triples, prediction.triples)
        yield from zip(prediction.triples, is_correct, strict=True)


def fit_calibration(gold: Iterable[Sentence], predicted: Iterable[Sentence]) -> Calibration | None:
    """Fit a logistic regression. A unit normal prior keeps the weights finite on a small set."""
    examples = list(_mark_predictions(Metric(), gold, predicted))
    if len(examples) < MIN_CALIBRATION_TRIPLES:
        return None
    features = np.array([extract_features(triple) for triple, _ in examples], float)
    targets = np.array([is_correct for _, is_correct in examples], float)
    weights = fit_logistic_regression(features, targets, np.ones(features.shape[1]))
    return tuple(weights.round(4).tolist())


def fit_logistic_regression(
    features: NDArray[np.float64],
    targets: NDArray[Any],
    prior_precisions: NDArray[np.float64],
    initial_weights: NDArray[np.float64] | None = None,
) -> NDArray[np.float64]:
    """Return the weights of maximum posterior under zero-mean normal priors, by Newton's method."""
    weights = np.zeros(features.shape[1]) if initial_weights is None else initial_weights.copy()
    for _ in range(NEWTON_STEPS):
        probabilities = (1 + np.tanh(features @ weights / 2)) / 2  # the sigmoid, without overflow
        gradient = features.T @ (probabilities - targets) + prior_precisions * weights
        hessian = (features.T * (probabilities * (1 - probabilities))) @ features
        step = np.linalg.solve(hessian + np.diag(prior_precisions), gradient)
        weights -= step
        if abs(step).max() < 1e-3:  # the next step would be about its square
            break
    return weights


def compute_reliability_bins(
    metric: Metric, gold: Iterable[Sentence], predicted: Iterable[Sentence]
) -> list[ReliabilityBin]:
    """Group the triples that have a confidence into equal-width bins. Empty bins are omitted."""
    rows_by_bin = defaultdict(list)
    for triple, is_correct in _mark_predictions(metric, gold, predicted):
        if (confidence := triple.confidence) is not None:
            bin_index = min(int(confidence * BIN_COUNT), BIN_COUNT - 1)
            rows_by_bin[bin_index].append((confidence, is_correct))
    bins = []
    for _, rows in sorted(rows_by_bin.items()):
        confidences, outcomes = zip(*rows, strict=True)
        bins.append(ReliabilityBin(len(rows), fmean(confidences), fmean(outcomes)))
    return bins


def compute_calibration_error(bins: list[ReliabilityBin]) -> float:
    """Expected calibration error (Naeini et al., 2015): Σ weight × |confidence − precision|."""
    gaps = [abs(bin_.confidence - bin_.precision) for bin_ in bins]
    return fmean(gaps, [bin_.triple_count for bin_ in bins])
