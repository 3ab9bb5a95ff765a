"""`ske runs`: the runs of a project, with what is needed to compare them."""

from pathlib import Path

import msgspec

from ske.config import Vote
from ske.errors import SkeError
from ske.metrics import Metric
from ske.pipeline.predict import has_candidates
from ske.pipeline.selection import resolve_vote
from ske.pipeline.vote import load_or_compute_votes
from ske.progress import logger
from ske.rules.loader import load_rules
from ske.storage.manifests import FACTS_FILE, RUN_FILE
from ske.workspace.run_directory import RUNS_DIRECTORY, Run, find_latest_run, open_run


class RunSummary(msgspec.Struct, frozen=True, kw_only=True):
    """A value is None if the run did not record it."""

    run: str
    data: str | None
    recipe: str | None
    encoder: str
    vote: Vote
    dev_score: dict[str, float] | None
    training_seconds: float | None


def list_runs() -> list[RunSummary]:
    """Summarize each run, in order of path. An unreadable run is reported and skipped."""
    summaries = []
    for directory in _find_run_directories():
        try:
            summaries.append(_summarize_run(open_run(directory)))
        except (SkeError, OSError) as error:
            logger.warning(f"{directory} is not listed: {error}")
    return summaries


def _find_run_directories() -> list[Path]:
    """Search the default directory, two levels of the working directory, and the latest run."""
    paths = [*RUNS_DIRECTORY.glob(f"*/{RUN_FILE}"), *RUNS_DIRECTORY.glob(f"*/student/{RUN_FILE}")]
    paths += [*Path().glob(f"*/{RUN_FILE}"), *Path().glob(f"*/*/{RUN_FILE}")]
    directories = [path.parent for path in paths if path.with_name(FACTS_FILE).is_file()]
    directory_by_target: dict[Path, Path] = {}
    for directory in filter(None, [*directories, find_latest_run()]):
        directory_by_target.setdefault(directory.resolve(), directory)
    return sorted(directory_by_target.values())


def _summarize_run(run: Run) -> RunSummary:
    manifest, vote = run.manifest, resolve_vote(run)
    return RunSummary(
        run=run.directory.as_posix(),
        data=manifest.data_directory,
        recipe=manifest.recipe_name,
        encoder=f"{len(manifest.sources)} sources"
        if run.is_blend
        else manifest.recipe.encoder.name,
        vote=vote,
        dev_score=_compute_dev_score(run, vote),
        training_seconds=manifest.training_seconds,
    )


def _compute_dev_score(run: Run, vote: Vote) -> dict[str, float] | None:
    """Use the run's own vote and rules; its stored predictions may be those of other options."""
    if not run.has_dev_set:
        return None
    dev_set = run.get_dev_set()
    if not has_candidates(run, dev_set, run.get_voting_members(vote)):
        return None
    rules = load_rules(run.directory / "rules", model=run.directory)
    predicted = map(rules.apply, load_or_compute_votes(run, dev_set, vote))
    return Metric()(run.read_texts(dev_set), predicted).rates()
