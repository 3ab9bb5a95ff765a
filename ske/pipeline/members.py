"""The member stage: train the members that a run lacks, and compile their ONNX graphs."""

import dataclasses
from pathlib import Path

from msgspec.structs import asdict, replace

from ske.config import ContinuedTrunkSettings, Recipe
from ske.data.records import Fact
from ske.data.schema import has_subject_links, remove_subject_links
from ske.data.slots import SLOT_SEPARATOR
from ske.formats.predictions import write_sentences
from ske.inference.onnx_backend import ensure_member_graphs
from ske.progress import logger
from ske.storage.manifests import RUN_FILE, BlendSource, FactsManifest, RunManifest, TextSet
from ske.workspace.continuation import SourceTrunk, prepare_initial_trunk
from ske.workspace.dataset import Dataset
from ske.workspace.durations import sum_durations
from ske.workspace.plan import make_plan
from ske.workspace.recipes import migrate_recipe
from ske.workspace.run_directory import Run, hash_texts, open_run


def train_run(
    dataset: Dataset,
    recipe: Recipe,
    run_directory: Path,
    scheduler: str | None,
    recipe_name: str | None = None,
    source_trunk: SourceTrunk | None = None,
) -> Run:
    """Train the missing members. The directory's stored model is unchanged until `Run.save`."""
    is_stored = (run_directory / RUN_FILE).is_file()
    recipe = migrate_recipe(recipe, open_run(run_directory).manifest.recipe if is_stored else None)
    dataset = _keep_slot_encoding(dataset, recipe, run_directory)
    initial_trunk = prepare_initial_trunk(run_directory, recipe, dataset, source_trunk)
    plan = make_plan(run_directory, recipe, dataset, initial_trunk)
    if not any(trunk.find_missing_members() for trunk in plan.trunks):
        logger.info(f"members: all {recipe.vote.m} are up to date")
    else:
        from ske.pipeline.train import train_missing_members  # imports torch

        trunk = ContinuedTrunkSettings(**asdict(recipe.trunk)) if initial_trunk else recipe.trunk
        train_missing_members(plan, replace(recipe, trunk=trunk), dataset, scheduler)
    for member in plan.list_members():
        ensure_member_graphs(member)
    member_names = [member.name for member in plan.list_members()]
    seconds = sum_durations(run_directory, plan)
    return create_run(
        run_directory,
        dataset,
        recipe,
        member_names,
        recipe_name=recipe_name,
        training_seconds=seconds,
        initial_trunk=initial_trunk,
    )


def create_run(
    run_directory: Path,
    dataset: Dataset,
    recipe: Recipe,
    member_names: list[str],
    *,
    recipe_name: str | None,
    training_seconds: float | None = None,
    sources: tuple[BlendSource, ...] = (),
    initial_trunk: str | None = None,
) -> Run:
    """Copy the data into `run_directory`, and return the run without saving its manifest."""
    sentences_by_set = dataset.dev | dataset.tests
    text_sets = []
    for name, sentences in sentences_by_set.items():
        is_test, is_jsonl = name in dataset.tests, name in dataset.jsonl_tests
        text_sets.append(TextSet(name, hash_texts(sentences), is_test, is_jsonl))
    has_slots = any(SLOT_SEPARATOR in relation.predicate for relation in dataset.schema)
    manifest = RunManifest(
        recipe=recipe,
        members=tuple(f"members/{name}" for name in member_names),
        sources=sources,
        sets=tuple(text_sets),
        with_slots=has_slots or dataset.has_dictionary_objects,
        data_directory=dataset.name,
        recipe_name=recipe_name,
        training_seconds=training_seconds,
        initial_trunk=initial_trunk,
    )
    run = Run(run_directory, manifest)
    for text_set in text_sets:
        write_sentences(sentences_by_set[text_set.name], run.get_texts_path(text_set))
    write_sentences(dataset.train, run.training_labels_path)
    return run


def build_facts(dataset: Dataset) -> FactsManifest:
    facts: dict[Fact, None] = {}  # an ordered set
    for sentence in dataset.train:
        facts |= dict.fromkeys(triple.to_fact() for triple in sentence.triples)
    return FactsManifest(schema=dataset.schema, facts=tuple(facts), has_checked_types=True)


def _keep_slot_encoding(dataset: Dataset, recipe: Recipe, run_directory: Path) -> Dataset:
    """Return `dataset` without subject links if the run has members that were trained so."""
    if not has_subject_links(dataset.schema):
        return dataset
    unlinked = dataclasses.replace(
        dataset,
        schema=remove_subject_links(dataset.schema),
        schema_key=remove_subject_links(dataset.schema_key),
    )
    if not any(map(Path.exists, make_plan(run_directory, recipe, unlinked).list_members())):
        return dataset
    logger.warning(
        "this run keeps its earlier slot encoding, in which subjects that share an object also "
        "share its slots; to train with the current one, give --run a new directory"
    )
    return unlinked
