import json
import math
import random
import shutil
from pathlib import Path

import pytest
import toy

from ske import Metric, Sentence, Triple, load, read_sentences
from ske.calibration import (
    apply_calibration,
    compute_calibration_error,
    compute_reliability_bins,
    fit_calibration,
)


def generate_overconfident_predictions(seed):
    """Return gold and predictions whose scores overstate precision. A third have no scores."""
    rng, gold, predicted = random.Random(seed), [], []
    for index in range(4000):
        certainty = rng.uniform(1, 6)
        has_scores = index % 3 > 0
        triple = Triple("a", "p", "b", probability=1 - math.exp(-certainty) if has_scores else None)
        precision = 1 / (1 + math.exp(3 - certainty)) if has_scores else 0.3
        gold.append(Sentence(str(index), [triple] * (rng.random() < precision)))
        predicted.append(Sentence(str(index), [triple]))
    return gold, predicted


def test_calibration_generalizes_to_held_out_data():
    calibration = fit_calibration(*generate_overconfident_predictions(0))
    gold, predicted = generate_overconfident_predictions(1)
    results = [apply_calibration(sentence, calibration) for sentence in predicted]
    bins = compute_reliability_bins(Metric(), gold, results)
    assert compute_calibration_error(bins) < 0.03
    assert bins[0].precision < 0.2 < 0.9 < bins[-1].precision
    assert results[0].triples[0].confidence == pytest.approx(0.3, abs=0.05)


def test_eval_reports_calibration_error(ske, tmp_path):
    confidences = {"a": 0.9, "b": 1.0, "c": 0.2}
    predicted = [
        Triple(name, "p", "o", confidence=confidence) for name, confidence in confidences.items()
    ]
    files = [
        toy.write(tmp_path / name, [Sentence("t", triples)])
        for name, triples in {"gold.json": predicted[:1], "predicted.json": predicted}.items()
    ]
    summary = json.loads(ske("eval", *files, "--json").stdout)
    assert summary["calibration_error"] == pytest.approx((2 * 0.45 + 0.2) / 3)


def test_run_and_export_apply_confidence_threshold(ske, project):
    stored = list(read_sentences("run/predictions/test.json"))
    confidences = sorted({triple.confidence for row in stored for triple in row.triples})
    threshold = (confidences[0] + confidences[1]) / 2
    expected = [{t.to_fact() for t in row.triples if t.confidence > threshold} for row in stored]
    assert expected != [{t.to_fact() for t in row.triples} for row in stored]
    shutil.rmtree("run/calibrations")  # as in a run of 0.1.0
    ske("export", "run")
    for model in ("run", "export"):
        ske("extract", model, "data/test.json", "--confidence", threshold, "-o", "out.json")
        assert [
            {t.to_fact() for t in row.triples} for row in read_sentences("out.json")
        ] == expected


def test_calibration_depends_on_dev_labels(project):
    text = "《山海》是林舟明写的小说"
    assert load("run").extract(text)[0].triples[0].confidence > 0.9
    dev = list(read_sentences("run/data/dev.json"))
    toy.write(Path("run/data/dev.json"), dev[:15] + [Sentence(row.text) for row in dev[15:]])
    assert load("run").extract(text)[0].triples[0].confidence < 0.6


def test_unavailable_or_invalid_confidence_is_rejected(ske, trained):
    member = next((trained / "run/members").iterdir())
    assert "no confidence" in ske("extract", member, "--confidence", 0.5, fails=True).stderr
    assert (
        "below 1, got 90" in ske("extract", trained / "run", "--confidence", 90, fails=True).stderr
    )
