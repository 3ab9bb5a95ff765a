"""`ske distill`: correction of the training labels by five-fold cross-validation."""

import dataclasses
from pathlib import Path

from msgspec.structs import replace

from ske.config import Recipe
from ske.errors import SkeError
from ske.formats.predictions import write_sentences
from ske.pipeline.members import train_run
from ske.pipeline.predict import predict_set, read_candidates
from ske.progress import logger
from ske.storage.atomic import write_atomic_bytes
from ske.storage.hashing import compute_digest
from ske.tuning.relabelling import RelabelledSentence, list_changes, relabel_sentence
from ske.voting import combine_voters
from ske.workspace.dataset import Dataset, choose_data_directory, load_dataset
from ske.workspace.outputs import check_output
from ske.workspace.recipes import find_recipe, load_recipe
from ske.workspace.run_directory import OptionalPath, choose_run_directory, lock_run

FOLD_COUNT = 5
FOLDS_RECIPE = "folds"


def distill(
    data: OptionalPath = None,
    output: OptionalPath = None,
    *,
    recipe: OptionalPath = None,
    folder: OptionalPath = None,
    scheduler: str | None = None,
) -> Path:
    """Write a training file with corrected labels, and beside it a list of the changes."""
    data_directory = choose_data_directory(Path(data) if data else None)
    recipe = recipe or FOLDS_RECIPE
    output_path = Path(output or "distilled/train.json")
    for path in (output_path, get_changes_path(output_path)):
        check_output(path, [data_directory, find_recipe(recipe)])
    settings = load_recipe(recipe)
    run_directory = choose_run_directory(folder, data_directory, recipe)
    dataset = load_dataset(data_directory, split=False, words=settings.encoder.by_word)
    with lock_run(run_directory):
        write_distilled(relabel_folds(dataset, settings, run_directory, scheduler), output_path)
    return output_path


def get_changes_path(path: Path) -> Path:
    return path.with_name(f"changes-{path.stem}.txt")  # not a name of a train, dev or test file


def write_distilled(results: list[RelabelledSentence], path: Path) -> None:
    changes_path = get_changes_path(path)
    write_sentences((result.sentence for result in results), path)
    changes = "".join(f"{line}\n" for line in list_changes(results))
    write_atomic_bytes(changes_path, changes.encode())
    added_count = sum(len(result.added) for result in results)
    removed_count = sum(len(result.removed) for result in results)
    logger.info(
        f"distilled: {added_count:,} triples added and {removed_count:,} removed, "
        f"listed in {changes_path}"
    )


def relabel_folds(
    dataset: Dataset, recipe: Recipe, run_directory: Path, scheduler: str | None
) -> list[RelabelledSentence]:
    """Relabel each text with the members and tuned trunk that were not trained on it."""
    if len(dataset.train) < FOLD_COUNT:
        raise SkeError(
            f"distillation needs at least {FOLD_COUNT} training texts, got {len(dataset.train)}"
        )
    shuffled = sorted(
        dataset.train, key=lambda sentence: compute_digest("fold", recipe.seed, sentence.text)
    )
    fold_dataset = dataclasses.replace(dataset, train=shuffled, dev={}, tests={}, folds=FOLD_COUNT)
    for number, sentences in enumerate(fold_dataset.split_folds(), 1):
        fold_dataset.tests[f"fold-{number}"] = sentences
    vote = recipe.vote
    fold_recipe = replace(recipe, vote=replace(vote, m=FOLD_COUNT * vote.m))
    run = train_run(fold_dataset, fold_recipe, run_directory / "folds", scheduler)
    results = {}
    for fold, text_set in enumerate(run.manifest.sets):
        out_of_fold_members = run.list_members()[fold::FOLD_COUNT]
        members = [out_of_fold_members[number - 1] for number in vote.get_member_numbers()]
        predict_set(run, text_set, members, scheduler)
        candidates_by_member = read_candidates(run, text_set, members)
        gold = fold_dataset.tests[text_set.name]
        for index, voted in enumerate(combine_voters(candidates_by_member, vote)):
            candidates = []
            for sentences in candidates_by_member:
                candidates += sentences[index].triples
            results[voted.text] = relabel_sentence(gold[index], voted.triples, candidates)
    for sentence in dataset.train:
        if sentence.text in dataset.reviewed_texts:  # or a rejected triple would be restored
            results[sentence.text] = RelabelledSentence(sentence, [], [])
    return [results[sentence.text] for sentence in dataset.train]
