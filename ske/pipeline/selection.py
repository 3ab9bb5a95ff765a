"""The selection stage: the vote that a run uses, selected on its dev set."""

from pathlib import Path

from msgspec.structs import replace

from ske.config import Vote
from ske.evaluation.vote_matrix import VoteMatrix
from ske.formats.reader import read_sentences
from ske.pipeline.predict import has_candidates, read_candidates
from ske.progress import logger
from ske.storage.hashing import compute_digest, is_intact, write_checksum
from ske.storage.manifests import (
    MEMBER_FILE,
    SELECTION_FILE,
    MemberManifest,
    SelectionManifest,
    read_manifest,
    write_manifest,
)
from ske.tuning.soft_vote import MemberGroup
from ske.tuning.vote_search import RECIPE, SearchResult, search_votes
from ske.workspace.run_directory import RUNS_DIRECTORY, Run

DEV_SAMPLE_SIZE = 20


def resolve_vote(run: Run, **overrides: float | None) -> Vote:
    """Return the selected vote, or with any of `overrides` the recipe's. Nothing is written."""
    recipe_vote = run.manifest.recipe.vote
    if any(value is not None for value in overrides.values()):
        return recipe_vote.with_overrides(**overrides)
    selection = _load_or_select(run)
    return selection.vote if selection else recipe_vote


def update_selection(run: Run) -> Vote:
    """Like `resolve_vote` without overrides, but store and log the selection."""
    recipe_vote = run.manifest.recipe.vote
    selection = _load_or_select(run)
    if selection is None and recipe_vote.select and not run.has_dev_set:
        selection = _find_earlier_selection(run)
    if selection is None:
        if recipe_vote.select is None:
            logger.info(f"vote: {recipe_vote}, as in the recipe; `ske tune` selects one on dev")
        return recipe_vote
    store_selection(run, selection)
    origin = f"the dev set of {selection.origin}" if selection.origin else "dev"
    if selection.vote == recipe_vote:
        logger.info(f"vote: {recipe_vote}; no other vote is significantly better on {origin}")
    else:
        logger.info(
            f"vote: selected on {origin}, with a cross-validated F1 of {selection.f1:.4f} against "
            f"{selection.recipe_f1:.4f} for {recipe_vote}"
        )
    return selection.vote


def store_selection(run: Run, selection: SelectionManifest) -> None:
    if _read_selection(run.directory) != selection:
        write_manifest(run.directory / SELECTION_FILE, selection)
        write_checksum(run.directory / SELECTION_FILE)


def build_dev_matrix(run: Run) -> VoteMatrix:
    dev_set = run.get_dev_set()
    candidates = read_candidates(run, dev_set, run.list_members())
    return VoteMatrix(run.read_texts(dev_set), candidates, run.manifest.recipe.vote)


def select_vote(run: Run, matrix: VoteMatrix) -> tuple[SelectionManifest, list[SearchResult]]:
    recipe = run.manifest.recipe
    results = search_votes(matrix, recipe.vote, read_member_groups(run), is_blend=run.is_blend)
    chosen = next(result for result in results if result.chosen)
    selection = SelectionManifest(
        vote=recipe.vote if chosen is results[RECIPE] else replace(chosen.vote, select=True),
        f1=round(chosen.f1, 4),
        recipe_f1=round(results[RECIPE].f1, 4),
        model_key=_hash_model(run),
        dev_key=_hash_dev_labels(run),
        recipe_key=_hash_recipe(run),
        dev_sample=tuple(compute_digest(item.text) for item in matrix.gold[:DEV_SAMPLE_SIZE]),
    )
    return selection, results


def read_member_groups(run: Run) -> dict[int, MemberGroup]:
    """Return the group of each member that votes under the recipe, by member number."""
    groups, members = {}, run.list_members()
    source_indices = []
    for index, source in enumerate(run.manifest.sources):
        source_indices += [index] * source.member_count
    for number in run.manifest.recipe.vote.get_member_numbers():
        member = members[number - 1]
        kind = member.name  # predictions without a model are a kind of their own
        if member.is_dir():
            kind = read_manifest(member / MEMBER_FILE, MemberManifest).network.kinds[0]
        groups[number] = MemberGroup(source_indices[number - 1] if run.is_blend else 0, kind)
    return groups


def _load_or_select(run: Run) -> SelectionManifest | None:
    select = run.manifest.recipe.vote.select
    stored = _read_selection(run.directory)
    if stored and stored.model_key != _hash_model(run):
        stored = None
    if not select and (select is False or stored is None):
        return None
    if not run.has_dev_set or not has_candidates(run, run.get_dev_set(), run.list_members()):
        return stored
    if stored and stored.dev_key == _hash_dev_labels(run):
        return stored
    return select_vote(run, build_dev_matrix(run))[0]


def _read_selection(directory: Path) -> SelectionManifest | None:
    path = directory / SELECTION_FILE
    return read_manifest(path, SelectionManifest) if is_intact(path) else None


def _find_earlier_selection(run: Run) -> SelectionManifest | None:
    """Return the latest selection for the same kinds of member on texts that `run` trained on."""
    paths = {path.resolve() for path in RUNS_DIRECTORY.glob(f"*/{SELECTION_FILE}")}
    paths.update(run.directory.resolve().parent.glob(f"*/{SELECTION_FILE}"))
    training_keys = {compute_digest(item.text) for item in read_sentences(run.training_labels_path)}
    for path in sorted(paths, key=lambda path: path.stat().st_mtime, reverse=True):
        earlier = _read_selection(path.parent)
        if earlier is None or earlier.recipe_key != _hash_recipe(run):
            continue
        if 2 * len(training_keys.intersection(earlier.dev_sample)) > len(earlier.dev_sample):
            origin = earlier.origin or str(path.parent.relative_to(Path.cwd(), walk_up=True))
            return replace(earlier, model_key=_hash_model(run), origin=origin)
    logger.warning(
        "this run has no dev set, and no earlier run of this recipe and data has selected a vote; "
        "to select one, call `ske run` once with a dev set and data.train_on_dev = false"
    )
    return None


def _hash_model(run: Run) -> str:
    return compute_digest([member.name for member in run.list_members()], run.manifest.recipe.vote)


def _hash_recipe(run: Run) -> str:
    """Hash the settings that determine the scale of each member's scores."""
    recipe = run.manifest.recipe
    tuned_layers = recipe.trunk.tuned_layers, recipe.members.tuned_layers
    return compute_digest(recipe.encoder, recipe.network, tuned_layers, recipe.vote)


def _hash_dev_labels(run: Run) -> str:
    return compute_digest(run.get_texts_path(run.get_dev_set()).read_bytes())
