"""`ske run` and `ske train`: the stages in order."""

import dataclasses
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from ske import resources
from ske.config import Recipe
from ske.evaluation.summary import StageScores
from ske.pipeline.distill import FOLDS_RECIPE, relabel_folds, write_distilled
from ske.pipeline.members import build_facts, train_run
from ske.pipeline.predict import predict_all_sets, predict_set
from ske.pipeline.selection import update_selection
from ske.pipeline.submit import write_submissions
from ske.progress import logger
from ske.rules.loader import RuleSet, choose_rules
from ske.rules.validation import find_unknown_names
from ske.workspace.continuation import SourceTrunk, check_source_trunk, open_source_trunk
from ske.workspace.dataset import (
    Dataset,
    choose_data_directory,
    load_dataset,
    report_rare_predicates,
)
from ske.workspace.recipes import DEFAULT_RECIPE, load_recipe
from ske.workspace.reviews import write_review_report
from ske.workspace.run_directory import (
    OptionalPath,
    Run,
    check_threshold_floors,
    choose_run_directory,
    lock_run,
    read_dev_texts,
)

SAMPLE_MESSAGE = (
    "This was the bundled sample, a few hundred model-labelled sentences: its score is no "
    "benchmark.\nFor the real task, download Baidu's SKE data from "
    "https://ai.baidu.com/broad/download?dataset=sked and unpack it into ./data."
)


class RunInputs(NamedTuple):
    dataset: Dataset
    recipe: Recipe
    run_directory: Path
    rules: RuleSet
    source_trunk: SourceTrunk | None


def train(
    data: OptionalPath = None,
    *,
    recipe: OptionalPath = None,
    folder: OptionalPath = None,
    rules: OptionalPath = None,
    scheduler: str | None = None,
    continue_from: OptionalPath = None,
) -> Path:
    """Train the members that the run lacks, select its vote, and return its directory."""
    inputs = _load_inputs(data, recipe, folder, rules, continue_from)
    with lock_run(inputs.run_directory):
        trained_run = _train_and_save(inputs, scheduler, recipe)
        if inputs.recipe.vote.select and trained_run.has_dev_set:
            dev_set = trained_run.get_dev_set()
            predict_set(trained_run, dev_set, trained_run.list_members(), scheduler)
        update_selection(trained_run)
    return inputs.run_directory


def run(
    data: OptionalPath = None,
    *,
    recipe: OptionalPath = None,
    folder: OptionalPath = None,
    rules: OptionalPath = None,
    scheduler: str | None = None,
    continue_from: OptionalPath = None,
) -> list[StageScores]:
    """Run every stage that is out of date, up to the submissions, and return the scores."""
    inputs = _load_inputs(data, recipe, folder, rules, continue_from)
    with lock_run(inputs.run_directory):
        trained_run = _train_and_save(inputs, scheduler, recipe)
        predict_all_sets(trained_run, scheduler)
        scores = write_submissions(trained_run, update_selection(trained_run), inputs.rules)
    if inputs.dataset.directory == resources.SAMPLE_DIRECTORY:
        logger.info(SAMPLE_MESSAGE)
    return scores


def _train_and_save(inputs: RunInputs, scheduler: str | None, recipe_name: OptionalPath) -> Run:
    dataset, recipe, run_directory, rules, source_trunk = inputs
    if recipe.data.distill:
        folds_recipe = load_recipe(FOLDS_RECIPE)
        if not recipe.encoder.by_word:
            folds_recipe = replace(
                folds_recipe, encoder=replace(folds_recipe.encoder, name=recipe.encoder.name)
            )
        results = relabel_folds(dataset, folds_recipe, run_directory, scheduler)
        write_distilled(results, run_directory / "folds" / "distilled.json")
        dataset = dataclasses.replace(dataset, train=[result.sentence for result in results])
    trained_run = train_run(
        dataset, recipe, run_directory, scheduler, str(recipe_name or DEFAULT_RECIPE), source_trunk
    )
    trained_run.save(rules, build_facts(dataset))
    write_review_report(dataset.review_changes, run_directory)
    trained_run.mark_latest()
    return trained_run


def _load_inputs(
    data: OptionalPath,
    recipe: OptionalPath,
    run_path: OptionalPath,
    rules: OptionalPath,
    continue_from: OptionalPath,
) -> RunInputs:
    """Load and validate every input, so that an error is reported before training starts."""
    data_directory = choose_data_directory(Path(data) if data else None)
    recipe = recipe or DEFAULT_RECIPE
    settings = load_recipe(recipe)
    check_threshold_floors(settings.vote)
    run_directory = choose_run_directory(run_path, data_directory, recipe)
    rule_set = choose_rules(rules, model=run_directory)
    source_trunk, previous_dev_texts = None, read_dev_texts(run_directory)
    if continue_from:
        source_trunk = open_source_trunk(Path(continue_from), run_directory, settings)
        previous_dev_texts += source_trunk.origin.dev_texts
    dataset = load_dataset(
        data_directory,
        seed=settings.seed,
        train_on_dev=settings.data.train_on_dev,
        words=settings.encoder.by_word,
        previous_dev_texts=previous_dev_texts,
        trained_texts=source_trunk.origin.trained_texts if source_trunk else (),
    )
    if source_trunk:
        check_source_trunk(source_trunk, dataset)
    logger.info(
        f"data: {dataset.name}, {len(dataset.train):,} training texts, "
        f"{len(dataset.schema)} predicates"
    )
    logger.info(f"run: {run_directory}")
    report_rare_predicates(dataset)
    for validation_error in find_unknown_names(rule_set, dataset.schema):
        logger.warning(str(validation_error))
    return RunInputs(dataset, settings, run_directory, rule_set, source_trunk)
