"""The run directory: the paths of its files, its write lock, and the latest run."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from ske.config import LOG_LIKELIHOOD_FLOOR, PROBABILITY_FLOOR, Vote
from ske.data.records import Sentence
from ske.errors import SkeError
from ske.formats.reader import read_sentences
from ske.progress import logger
from ske.rules.loader import RuleSet, load_rules
from ske.storage.atomic import acquire_lock, delete_abandoned_files, write_atomic_bytes
from ske.storage.hashing import compute_digest, is_intact, write_checksum
from ske.storage.manifests import (
    FACTS_FILE,
    RUN_FILE,
    SELECTION_FILE,
    FactsManifest,
    RunManifest,
    TextSet,
    read_facts,
    read_manifest,
    write_manifest,
)

OptionalPath = Path | str | None
RUNS_DIRECTORY = Path("ensemble/runs")
# Contains the path of the last trained run, relative to the project.
LATEST_RUN_FILE = RUNS_DIRECTORY / "latest"


@dataclass(frozen=True)
class Run:
    directory: Path
    manifest: RunManifest

    def get_voting_members(self, vote: Vote) -> list[Path]:
        return get_voting_members(self.directory, self.manifest.members, vote)

    def list_members(self) -> list[Path]:
        return [self.directory / member for member in self.manifest.members]

    @property
    def is_blend(self) -> bool:
        return bool(self.manifest.sources)

    def find_external_source(self) -> str | None:
        """Return the name of a blend's first source that has no model."""
        return next((item.name for item in self.manifest.sources if not item.has_models), None)

    def check_extractable(self) -> None:
        if name := self.find_external_source():
            raise SkeError(
                f"{self.directory} cannot predict texts: its source {name} holds predictions "
                "without a model; repeat `ske blend`, with only runs if you need to extract"
            )

    @property
    def has_dev_set(self) -> bool:
        return any(not text_set.is_test for text_set in self.manifest.sets)

    def get_dev_set(self) -> TextSet:
        for text_set in self.manifest.sets:
            if not text_set.is_test:
                return text_set
        raise SkeError(
            f"{self.directory} has no dev set, and settings must not be selected on a test set; "
            "add a dev file to the data and call `ske run`"
        )

    @property
    def training_labels_path(self) -> Path:
        return self.directory / "data" / "train.json"

    def get_texts_path(self, text_set: TextSet) -> Path:
        return self.directory / "data" / f"{text_set.name}.json"

    def read_texts(self, text_set: TextSet) -> list[Sentence]:
        path = self.get_texts_path(text_set)
        sentences = list(read_sentences(path))
        if hash_texts(sentences) != text_set.digest:
            raise SkeError(f"{path} is damaged; restore it with `ske run`")
        return sentences

    def get_candidates_path(self, text_set: TextSet, member: Path) -> Path:
        return (
            self.directory / "candidates" / text_set.name / f"{member.name}-{text_set.digest}.json"
        )

    def get_votes_path(self, text_set: TextSet, vote: Vote) -> Path:
        members = self.get_voting_members(vote)
        file_names = [self.get_candidates_path(text_set, member).name for member in members]
        key = compute_digest(file_names, replace(vote, select=None))
        return self.directory / "votes" / text_set.name / f"{key}.json"

    def get_predictions_path(self, text_set: TextSet) -> Path:
        return self.directory / "predictions" / f"{text_set.name}.json"

    def _archive_previous_model(self) -> None:
        """Keep the stored model loadable under `earlier/`, unless this run has all its members."""
        previous_run = open_run(self.directory)
        previous = previous_run.manifest
        if (
            set(previous.members) <= set(self.manifest.members)
            or previous_run.find_external_source()
        ):
            return
        members = tuple(f"../../{member}" for member in previous.members)
        archive = self.directory / "earlier" / compute_digest(members)
        if not (archive / RUN_FILE).exists():
            load_rules(self.directory / "rules", model=self.directory).save(archive)
            write_manifest(archive / FACTS_FILE, read_facts(self.directory))
            if is_intact(self.directory / SELECTION_FILE):
                write_checksum((self.directory / SELECTION_FILE).copy_into(archive))
            write_manifest(archive / RUN_FILE, replace(previous, members=members, sets=()))
        logger.info(f"the data or the recipe changed; the earlier model is kept as {archive}")

    def save(self, rules: RuleSet, facts: FactsManifest) -> None:
        """Write the rules, the facts and the manifest, which makes this the directory's model."""
        if (self.directory / RUN_FILE).exists():
            self._archive_previous_model()
        rules.save(self.directory)
        write_manifest(self.directory / FACTS_FILE, facts)
        write_manifest(self.directory / RUN_FILE, self.manifest)

    def mark_latest(self) -> None:
        is_in_project = self.directory.resolve().is_relative_to(Path.cwd())
        path = os.fspath(self.directory.resolve() if is_in_project else self.directory)
        with suppress(ValueError):  # another Windows drive has no relative path
            path = os.path.relpath(path)
        with suppress(SkeError):  # the working directory may be read-only
            write_atomic_bytes(LATEST_RUN_FILE, os.fsencode(path))


def hash_texts(sentences: list[Sentence]) -> str:
    return compute_digest([sentence.words or sentence.text for sentence in sentences])


def get_voting_members(directory: Path, members: tuple[str, ...], vote: Vote) -> list[Path]:
    """Return the directories of the members that vote, after validating `vote`."""
    if vote.m > len(members):
        raise SkeError(
            f"{directory} has {len(members)} members, but vote.m is {vote.m}; reduce --m"
        )
    check_threshold_floors(vote)
    return [directory / members[number - 1] for number in vote.get_member_numbers()]


def check_threshold_floors(vote: Vote) -> None:
    for thresholds in vote.list_thresholds():
        for key, value, floor in (
            ("probability", thresholds.probability, PROBABILITY_FLOOR),
            ("log_likelihood", thresholds.log_likelihood, LOG_LIKELIHOOD_FLOOR),
        ):
            if value < floor:
                raise SkeError(
                    f"vote.{key} cannot be lower than {floor}, the floor of stored candidates, "
                    f"got {value}"
                )


def _read_latest_path() -> Path:
    """Format 1 stored an absolute path, which in a copied project points into the original."""
    path = Path(os.fsdecode(LATEST_RUN_FILE.read_bytes()))
    if path.is_absolute():
        for project_directory in path.parents:
            if (project_directory / LATEST_RUN_FILE).is_file():
                return path.relative_to(project_directory)
    return path


def find_latest_run() -> Path | None:
    directories = list(RUNS_DIRECTORY.glob("*"))
    if LATEST_RUN_FILE.is_file():
        directories.append(_read_latest_path())
    trained_runs = [directory for directory in directories if (directory / RUN_FILE).is_file()]
    return max(
        trained_runs, key=lambda directory: (directory / RUN_FILE).stat().st_mtime, default=None
    )


def read_dev_texts(run_directory: Path) -> list[str]:
    try:
        run = open_run(run_directory)
        return [sentence.text for sentence in run.read_texts(run.get_dev_set())]
    except SkeError:  # a new run, one without dev, or a damaged file that `ske run` rewrites
        return []


def open_run(directory: Path | str | None) -> Run:
    """Open the run in `directory`. If that is None, open the latest run and log its path."""
    if directory is None:
        directory = find_latest_run()
        if directory is None:
            raise SkeError(
                f"there is no run in {RUNS_DIRECTORY}: make one with `ske run`, or give --run"
            )
        logger.info(f"run: {directory} (the latest)")
    directory = Path(directory)
    if not (directory / RUN_FILE).is_file():
        raise SkeError(f"{directory} is not a trained run: it has no {RUN_FILE}")
    return Run(directory, read_manifest(directory / RUN_FILE, RunManifest))


def choose_run_directory(path: OptionalPath, data_directory: Path, recipe: Path | str) -> Path:
    """Return `path`, by default one named after the data and the recipe, for a run to write to.

    A directory with other content is refused: a run overwrites names such as `data` and `rules`.
    """
    directory = Path(
        path or RUNS_DIRECTORY / f"{data_directory.resolve().name}-{Path(recipe).stem}"
    )
    if not directory.is_dir():
        return directory
    if (directory / RUN_FILE).is_file() and open_run(directory).is_blend:
        raise SkeError(f"{directory} is a blend; update it with `ske blend`, or change --run")
    entry_names = {path.name for path in directory.iterdir()} - {".lock", "encoders"}
    run_markers = (RUN_FILE, "encoders/pretrained-*", "folds/**/pretrained-*")
    if entry_names and not any(any(directory.glob(pattern)) for pattern in run_markers):
        raise SkeError(f"{directory} holds other files than a run's; give --run a new directory")
    return directory


@contextmanager
def lock_run(directory: Path) -> Iterator[None]:
    with acquire_lock(directory / ".lock", directory):
        delete_abandoned_files(directory)
        yield
