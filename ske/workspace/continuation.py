"""`--continue-from`: an earlier run's tuned trunk, which replaces the pretrained encoder."""

import os
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from ske.config import Recipe
from ske.errors import SkeError, quote_start
from ske.formats.reader import read_sentences
from ske.storage.manifests import (
    EXPORT_FILE,
    MEMBER_FILE,
    RUN_FILE,
    Manifest,
    MemberManifest,
    read_manifest,
    write_manifest,
)
from ske.storage.model_directories import hash_model_directory, link_directory
from ske.workspace.dataset import Dataset
from ske.workspace.plan import make_plan
from ske.workspace.run_directory import Run, open_run, read_dev_texts


class TrunkOrigin(Manifest, frozen=True, kw_only=True):
    """Stored beside the copy of a trunk, so that its source run is no longer needed."""

    source: str  # relative to the run directory
    trained_texts: tuple[str, ...]  # also those of the runs that the source continued from
    dev_texts: tuple[str, ...]


@dataclass(frozen=True)
class SourceTrunk:
    name: str  # of the copy in the run's `encoders` directory
    directory: Path
    origin: TrunkOrigin
    is_own: bool = False  # whether the run continues from itself


def open_source_trunk(source: Path, run_directory: Path, recipe: Recipe) -> SourceTrunk:
    """Return the trunk of the run at `source` or, if that was deleted, its latest copy."""
    if not recipe.trunk.tuned_layers or recipe.encoder.by_word:
        raise SkeError(
            "--continue-from needs a recipe that tunes a transformer trunk, got encoder.name "
            f"{recipe.encoder.name!r} and trunk.tuned_layers {recipe.trunk.tuned_layers!r}"
        )
    source_path = source.resolve()
    if not source.exists():
        origin_paths = (run_directory / "encoders").glob("pretrained-*.json")
        for path in sorted(origin_paths, key=os.path.getmtime, reverse=True):
            origin, directory = read_manifest(path, TrunkOrigin), path.with_suffix("")
            if (run_directory / origin.source).resolve() == source_path and directory.is_dir():
                return SourceTrunk(directory.name, directory, origin)
    run = _open_source_run(source, recipe)
    member = run.list_members()[0]
    directory = (member / read_manifest(member / MEMBER_FILE, MemberManifest).encoder).resolve()
    name = f"pretrained-{hash_model_directory(directory)}"
    is_own = source_path == run_directory.resolve()
    if _get_origin_path(run_directory, name).is_file():
        return SourceTrunk(name, directory, _read_origin(run_directory, name), is_own)
    trained_texts = [sentence.text for sentence in read_sentences(run.training_labels_path)]
    if run.manifest.initial_trunk:
        trained_texts += _read_origin(source, run.manifest.initial_trunk).trained_texts
    is_same_drive = source_path.drive == run_directory.resolve().drive
    origin = TrunkOrigin(
        source=os.path.relpath(source_path, run_directory.resolve())
        if is_same_drive
        else str(source_path),
        trained_texts=tuple(dict.fromkeys(trained_texts)),
        dev_texts=tuple(read_dev_texts(source)),
    )
    return SourceTrunk(name, directory, origin, is_own)


def check_source_trunk(trunk: SourceTrunk, dataset: Dataset) -> None:
    if text := dataset.find_leaked_dev_text(trunk.origin.trained_texts):
        raise SkeError(
            "the trunk of --continue-from was trained on this run's dev texts, such as "
            f"{quote_start(text)}; keep the earlier dev file, or omit --continue-from"
        )


def prepare_initial_trunk(
    run_directory: Path, recipe: Recipe, dataset: Dataset, source: SourceTrunk | None
) -> str | None:
    """Return the name of the copied trunk to tune, or None for the pretrained encoder.

    Unless `source` is another run, a trunk that is up to date is kept, however it was initialized.
    """
    if (source is None or source.is_own) and (run_directory / RUN_FILE).is_file():
        name = open_run(run_directory).manifest.initial_trunk
        if name is None and source is None:
            return None
        trunk = make_plan(run_directory, recipe, dataset, name).trunks[0]
        trained_texts = _read_origin(run_directory, name).trained_texts if name else ()
        is_tuned = recipe.trunk.tuned_layers and trunk.directory.exists()
        if is_tuned and not dataset.find_leaked_dev_text(trained_texts):
            return name
    if source is None:
        return None
    link_directory(source.directory, run_directory / "encoders" / source.name)
    write_manifest(_get_origin_path(run_directory, source.name), source.origin)
    return source.name


def _open_source_run(source: Path, recipe: Recipe) -> Run:
    prefix = f"cannot continue from {source}"
    if (source / EXPORT_FILE).is_file():
        raise SkeError(f"{prefix}: an export has no trainable weights; give its run directory")
    run = open_run(source)
    source_recipe = run.manifest.recipe
    if run.is_blend:
        raise SkeError(f"{prefix}: a blend has no single trunk; give one of its source runs")
    if not source_recipe.trunk.tuned_layers:
        raise SkeError(f"{prefix}: it has no tuned trunk, since its trunk.tuned_layers is 0")
    if not run.training_labels_path.is_file():
        raise SkeError(f"{prefix}: {run.training_labels_path} is missing, so dev cannot be checked")
    if replace(source_recipe.encoder, window=recipe.encoder.window) != recipe.encoder:
        raise SkeError(
            f"{prefix}: it has {source_recipe.encoder}, but the recipe has {recipe.encoder}; "
            "only encoder.window may differ"
        )
    return run


def _get_origin_path(run_directory: Path, name: str) -> Path:
    return run_directory / "encoders" / f"{name}.json"


def _read_origin(run_directory: Path, name: str) -> TrunkOrigin:
    return read_manifest(_get_origin_path(run_directory, name), TrunkOrigin)
