"""The submissions directory: each submission's files, its record, and the ones it replaced."""

from contextlib import ExitStack
from pathlib import Path

from ske.config import Vote
from ske.data.records import Sentence
from ske.evaluation.summary import StageScores
from ske.formats.predictions import encode_submission
from ske.progress import logger
from ske.rules.loader import RuleSet
from ske.storage.atomic import create_atomic_path, write_atomic_bytes
from ske.storage.hashing import compute_digest
from ske.storage.manifests import Manifest, TextSet, write_manifest
from ske.workspace.run_directory import Run

SUBMISSIONS_DIRECTORY = Path("submissions")
SUBMISSION_SUFFIXES = (".json", ".zip", ".jsonl")
RECORD_SUFFIX = ".record.json"


class SubmissionRecord(Manifest, frozen=True, kw_only=True):
    """What produced a submission."""

    run: str
    members: tuple[str, ...]  # the names hash the data and the recipe, which a run can change
    vote: Vote
    rules_hash: str
    dev_score: dict[str, float] | None  # precision, recall and f1 after the rules


def write_submission(
    run: Run,
    text_set: TextSet,
    predicted: list[Sentence],
    vote: Vote,
    rules: RuleSet,
    scores: list[StageScores],
) -> None:
    """Write the submission of `text_set`. `scores` includes dev's, if the run has a dev set."""
    dev_name = run.get_dev_set().name if run.has_dev_set else None
    record = SubmissionRecord(
        run=run.directory.as_posix(),
        members=run.manifest.members,
        vote=vote,
        rules_hash=compute_digest(rules.rules),
        dev_score=next((score.rules.rates() for score in scores if score.name == dev_name), None),
    )
    content_by_suffix = encode_submission(
        predicted, with_slots=run.manifest.with_slots, with_jsonl=text_set.is_jsonl
    )
    _store_files(text_set.name, content_by_suffix, record)
    first_suffix, *other_suffixes = content_by_suffix
    names = " and ".join([str(_get_path(text_set.name, first_suffix)), *other_suffixes])
    logger.info(f"submission: {names}, {len(predicted):,} lines")


def _store_files(stem: str, content_by_suffix: dict[str, bytes], record: SubmissionRecord) -> None:
    """Write the files and the record. None is replaced until all are written."""
    previous_by_suffix = {}
    for suffix in SUBMISSION_SUFFIXES:
        if (path := _get_path(stem, suffix)).is_file():
            previous_by_suffix[suffix] = path.read_bytes()
    if not previous_by_suffix.items() <= content_by_suffix.items():
        _archive_submission(stem, previous_by_suffix)
    with ExitStack() as stack:
        for suffix, content in content_by_suffix.items():
            stack.enter_context(create_atomic_path(_get_path(stem, suffix))).write_bytes(content)
        write_manifest(_get_path(stem, RECORD_SUFFIX), record)
    for suffix in previous_by_suffix.keys() - content_by_suffix.keys():
        _get_path(stem, suffix).unlink()


def _get_path(stem: str, suffix: str) -> Path:
    return SUBMISSIONS_DIRECTORY / f"{stem}{suffix}"


def _archive_submission(stem: str, content_by_suffix: dict[str, bytes]) -> None:
    """Copy a submission to a directory named by its content, so that each is kept only once."""
    directory = SUBMISSIONS_DIRECTORY / "earlier" / f"{stem}-{compute_digest(content_by_suffix)}"
    for suffix, content in content_by_suffix.items():
        write_atomic_bytes(directory / f"{stem}{suffix}", content)
    if (record_path := _get_path(stem, RECORD_SUFFIX)).is_file():
        write_atomic_bytes(directory / record_path.name, record_path.read_bytes())
    logger.info(f"the submission for {stem} changed; the earlier one is kept in {directory}")
