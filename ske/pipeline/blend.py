"""`ske blend`: a run whose members are those of other runs and other tools' predictions."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from ske.arguments import check_arguments
from ske.config import Recipe, Vote
from ske.errors import SkeError
from ske.evaluation.summary import StageScores
from ske.inference.onnx_backend import ensure_member_graphs
from ske.pipeline.members import build_facts, create_run
from ske.pipeline.predict import predict_all_sets
from ske.pipeline.selection import (
    build_dev_matrix,
    read_member_groups,
    select_vote,
    store_selection,
    update_selection,
)
from ske.pipeline.submit import write_submissions
from ske.progress import logger
from ske.rules.loader import choose_rules
from ske.storage.hashing import delete_with_checksum
from ske.storage.manifests import RUN_FILE, BlendSource
from ske.tuning.source_ablation import SourceEffect, measure_source_effects
from ske.workspace.blend_sources import (
    PredictionSource,
    RunSource,
    check_run_source,
    read_prediction_source,
)
from ske.workspace.dataset import Dataset, choose_data_directory, load_dataset
from ske.workspace.outputs import MODEL_ENTRIES
from ske.workspace.recipes import load_recipe
from ske.workspace.run_directory import OptionalPath, Run, lock_run, open_run, read_dev_texts


class BlendResult(NamedTuple):
    sources: list[SourceEffect]
    scores: list[StageScores]


@check_arguments
def blend(
    sources: Sequence[Path | str],
    output: Path | str,
    *,
    data: OptionalPath = None,
    rules: OptionalPath = None,
) -> BlendResult:
    """Make the run `output` from runs and directories of predictions, up to the submissions."""
    paths, output_directory = list(map(Path, sources)), Path(output)
    _check_paths(paths, output_directory)
    runs = {path: open_run(path) for path in paths if (path / RUN_FILE).is_file()}
    recipes = [run.manifest.recipe for run in runs.values()] or [load_recipe()]
    dataset = load_dataset(
        choose_data_directory(Path(data) if data else None),
        seed=recipes[0].seed,  # without a dev file, it determines the held-out texts
        words=any(recipe.encoder.by_word for recipe in recipes),
        previous_dev_texts=read_dev_texts(next(iter(runs), output_directory)),
    )
    logger.info(f"data: {dataset.name}")
    if not any(sentence.triples for dev in dataset.dev.values() for sentence in dev):
        raise SkeError(f"{dataset.name} has no dev labels to select weights on; add a dev file")
    checked_sources: dict[Path, RunSource | PredictionSource] = {}
    for path in paths:
        if path in runs:
            checked_sources[path] = check_run_source(runs[path], dataset)
        else:
            checked_sources[path] = read_prediction_source(path, dataset)
    rule_set = choose_rules(rules, model=output_directory)

    with lock_run(output_directory):
        run = _copy_sources(checked_sources, dataset, recipes[0], output_directory)
        predict_all_sets(run, scheduler=None)  # what a source run has not predicted
        run.save(rule_set, build_facts(dataset))
        run.mark_latest()
        _delete_unused_candidates(run)
        matrix = build_dev_matrix(run)
        store_selection(run, select_vote(run, matrix)[0])
        vote = update_selection(run)
        effects = measure_source_effects(
            matrix, read_member_groups(run), list(map(str, paths)), vote
        )
        return BlendResult(effects, write_submissions(run, vote, rule_set))


def _check_paths(paths: list[Path], output_directory: Path) -> None:
    if len(paths) < 2:
        raise SkeError(f"a blend needs at least 2 sources, got {len(paths)}")
    resolved_paths = [path.resolve() for path in paths]
    for path, resolved_path in zip(paths, resolved_paths, strict=True):
        if resolved_paths.count(resolved_path) > 1:
            raise SkeError(f"the source {path} is given more than once")
        if resolved_path.is_relative_to(output_directory.resolve()):
            raise SkeError(f"{output_directory} would overwrite the source {path}; change -o")
    if (output_directory / RUN_FILE).is_file():
        is_writable = open_run(output_directory).is_blend
    else:
        names = {path.name for path in output_directory.glob("*")}
        is_interrupted = ".lock" in names and names <= {".lock", *MODEL_ENTRIES}
        is_writable = not names or is_interrupted
    if not is_writable:
        raise SkeError(f"{output_directory} holds other files than a blend's; give -o a new path")


def _copy_sources(
    sources: dict[Path, RunSource | PredictionSource],
    dataset: Dataset,
    recipe: Recipe,
    output_directory: Path,
) -> Run:
    member_names: list[str] = []
    descriptions = []
    for path, source in sources.items():
        keys = source.list_member_keys()
        for number, key in enumerate(keys, len(member_names) + 1):
            member_names.append(f"{number:02}-{key}")
        has_models = isinstance(source, RunSource) and source.run.find_external_source() is None
        descriptions.append(BlendSource(path.as_posix(), len(keys), has_models))
    vote = replace(Vote().with_overrides(m=len(member_names)), select=True)
    run = create_run(
        output_directory,
        dataset,
        replace(recipe, vote=vote),
        member_names,
        recipe_name="blend",
        sources=tuple(descriptions),
    )
    members = run.list_members()
    for source, description in zip(sources.values(), descriptions, strict=True):
        source.copy_members(run, members[: description.member_count])
        del members[: description.member_count]
    if run.find_external_source() is None:
        for member in run.list_members():
            ensure_member_graphs(member)
    return run


def _delete_unused_candidates(run: Run) -> None:
    """Delete the copies that an earlier blend in this directory made."""
    unused_paths = set(run.directory.glob("candidates/*/[0-9]*.json"))
    for text_set in run.manifest.sets:
        unused_paths -= {run.get_candidates_path(text_set, item) for item in run.list_members()}
    for path in unused_paths:
        delete_with_checksum(path)
