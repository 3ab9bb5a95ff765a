"""The calibration stage: a confidence model fitted to dev, for one vote and rule set."""

from pathlib import Path

from ske.calibration import fit_calibration
from ske.config import Vote
from ske.pipeline.predict import has_candidates
from ske.pipeline.vote import load_or_compute_votes
from ske.rules.loader import RuleSet
from ske.storage.hashing import compute_digest, is_intact, write_checksum
from ske.storage.manifests import Calibration, CalibrationManifest, read_manifest, write_manifest
from ske.workspace.run_directory import Run


def load_or_fit_calibration(run: Run, vote: Vote, rules: RuleSet) -> Calibration | None:
    """Return the stored calibration, or fit one in memory. None if dev is not predicted."""
    path = _find_calibration_path(run, vote, rules)
    if path is None:
        return None
    if is_intact(path):
        return read_manifest(path, CalibrationManifest).calibration
    dev_set = run.get_dev_set()
    predicted = map(rules.apply, load_or_compute_votes(run, dev_set, vote))
    return fit_calibration(run.read_texts(dev_set), predicted)


def store_calibration(
    run: Run, vote: Vote, rules: RuleSet, calibration: Calibration | None
) -> None:
    path = _find_calibration_path(run, vote, rules)
    if path and not is_intact(path):
        write_manifest(path, CalibrationManifest(calibration=calibration))
        write_checksum(path)


def _find_calibration_path(run: Run, vote: Vote, rules: RuleSet) -> Path | None:
    if not run.has_dev_set:
        return None
    dev_set = run.get_dev_set()
    if not has_candidates(run, dev_set, run.get_voting_members(vote)):
        return None
    dev_content = run.get_texts_path(dev_set).read_bytes()
    key = compute_digest(run.get_votes_path(dev_set, vote).name, rules.rules, dev_content)
    return run.directory / "calibrations" / f"{key}.json"
