"""Opening a run, one of its members or an export for extraction. Nothing is written."""

from pathlib import Path
from typing import NamedTuple

from ske.config import Vote
from ske.errors import SkeError
from ske.inference.extractor import Extractor
from ske.pipeline.calibrate import load_or_fit_calibration
from ske.pipeline.redaction import check_facts_available
from ske.pipeline.selection import resolve_vote
from ske.progress import logger
from ske.rules.loader import RuleSet, choose_rules, load_rules
from ske.storage.hashing import compute_checksum
from ske.storage.manifests import (
    EXPORT_FILE,
    MEMBER_FILE,
    RUN_FILE,
    Calibration,
    ExportManifest,
    read_manifest,
)
from ske.workspace.run_directory import get_voting_members, open_run


class Model(NamedTuple):
    members: list[Path]
    vote: Vote
    rules: RuleSet
    calibration: Calibration | None
    # What options such as --n change, and its members, which include those of `vote`.
    recipe_vote: Vote
    recipe_members: list[Path]


def find_model_directory(path: Path) -> Path:
    """Return the run or export that contains the member at `path`, else `path` itself."""
    return path.resolve().parent.parent if (path / MEMBER_FILE).is_file() else path


def _verify_export(directory: Path) -> ExportManifest:
    manifest = read_manifest(directory / EXPORT_FILE, ExportManifest)
    for name, checksum in manifest.checksums.items():
        path = directory / name
        if not path.is_file() or compute_checksum(path) != checksum:
            raise SkeError(f"{path} is missing or damaged; copy or export it again")
    return manifest


def open_model(
    path: Path | str, *, rules: Path | str | None, **vote_overrides: float | None
) -> Model:
    path = Path(path)
    model_directory = find_model_directory(path)
    is_export = (model_directory / EXPORT_FILE).is_file()
    export_manifest = _verify_export(model_directory) if is_export else None
    run = calibration = recipe_calibration = None
    if (path / RUN_FILE).is_file():
        run = open_run(path)
        run.check_extractable()
        member_names, recipe_vote = run.manifest.members, run.manifest.recipe.vote
        vote = resolve_vote(run, **vote_overrides)
    elif export_manifest and path == model_directory:
        member_names, vote = export_manifest.members, export_manifest.vote
        recipe_vote, calibration = export_manifest.recipe_vote or vote, export_manifest.calibration
        recipe_calibration = (
            export_manifest.recipe_calibration if export_manifest.recipe_vote else calibration
        )
    elif (path / MEMBER_FILE).is_file():
        member_names, (vote, recipe_vote) = (".",), _find_member_votes(path, model_directory)
    else:
        raise SkeError(f"{path} is no trained model: not a run, a member or an export")
    if any(value is not None for value in vote_overrides.values()):
        calibration = recipe_calibration
        vote = recipe_vote = recipe_vote.with_overrides(**vote_overrides)
    members = get_voting_members(path, member_names, vote)
    rule_set = choose_rules(rules, model=model_directory)
    if export_manifest:
        check_facts_available(rule_set, export_manifest.fact_predicates)
    saved_rules = model_directory / "rules"
    is_overridden = rules is None and saved_rules.is_dir() and rule_set.directory != saved_rules
    if is_overridden and load_rules(saved_rules).rules != rule_set.rules:
        logger.warning(f"./rules differs from {saved_rules}, and overrides it")
    if run:
        calibration = load_or_fit_calibration(run, vote, rule_set)
    recipe_members = get_voting_members(path, member_names, recipe_vote)
    return Model(members, vote, rule_set, calibration, recipe_vote, recipe_members)


def _find_member_votes(member: Path, model_directory: Path) -> tuple[Vote, Vote]:
    """Return the selected vote and the recipe's, for `member` alone."""
    if not (model_directory / RUN_FILE).is_file():
        return Vote(1, 1), Vote(1, 1)
    run = open_run(model_directory)
    recipe_vote = run.manifest.recipe.vote.with_overrides(n=1, m=1)
    members = [path.resolve() for path in run.list_members()]
    if member.resolve() not in members:  # of an earlier model
        return recipe_vote, recipe_vote
    return resolve_vote(run).for_member(members.index(member.resolve()) + 1), recipe_vote


def load(
    path: Path | str,
    *,
    rules: Path | str | None = None,
    confidence: float = 0,
    all_votes: bool = False,
    fp32: bool = False,
    **vote_overrides: float | None,
) -> Extractor:
    """Load a model, whose extractor drops triples at or below `confidence`.

    `n`, `m`, `probability` and `log_likelihood` replace the selected vote with the recipe's.
    """
    model = open_model(path, rules=rules, **vote_overrides)
    return Extractor(
        model.members,
        model.vote,
        model.rules,
        model.calibration,
        confidence=confidence,
        all_votes=all_votes,
        fp32=fp32,
    )
