"""The directories of a run's encoders and members, named by a hash of their inputs."""

from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from ske.config import ContinuedTrunkSettings, Recipe
from ske.storage.hashing import compute_digest, hash_encoder, hash_file_prefix
from ske.storage.manifests import FORMAT_VERSION
from ske.workspace.dataset import Dataset


@dataclass(frozen=True)
class TrunkPlan:
    number: int
    directory: Path  # the pretrained encoder's when the trunk is not tuned
    cache: Path
    members: dict[int, Path]  # directories, by member number

    def find_missing_members(self) -> dict[int, Path]:
        return {number: path for number, path in self.members.items() if not path.exists()}


@dataclass(frozen=True)
class Plan:
    pretrained: Path
    trunks: list[TrunkPlan]

    def list_members(self) -> list[Path]:
        directories: dict[int, Path] = {}
        for trunk in self.trunks:
            directories |= trunk.members
        return [directories[number] for number in sorted(directories)]


def make_plan(
    run_directory: Path, recipe: Recipe, dataset: Dataset, initial_trunk: str | None = None
) -> Plan:
    """`initial_trunk` names a directory in `encoders` that replaces the pretrained encoder."""
    run_directory = run_directory.resolve()  # workers may have another working directory
    encoder_key = _hash_pretrained_encoder(recipe, dataset)
    data_key = _hash_training_data(recipe, dataset)
    pretrained_directory = run_directory / "encoders" / f"pretrained-{encoder_key}"
    if initial_trunk:
        pretrained_directory = pretrained_directory.with_name(initial_trunk)
        step_fraction = ContinuedTrunkSettings.step_fraction
        encoder_key = compute_digest(encoder_key, initial_trunk, step_fraction)
    # A tuned trunk must hold out the same fold as its members.
    trunk_count = (dataset.folds or recipe.trunk.count) if recipe.trunk.tuned_layers else 1

    def hash_training_split(number: int) -> str:
        if not dataset.folds:
            return data_key
        return compute_digest(data_key, dataset.folds, number % dataset.folds)

    def get_member_directory(number: int, trunk_directory: Path) -> Path:
        split_key, network = hash_training_split(number), recipe.network.for_member(number)
        key = compute_digest(trunk_directory.name, split_key, recipe.seed, network, recipe.members)
        return run_directory / "members" / f"{number:02}-{key}"

    def plan_trunk(number: int) -> TrunkPlan:
        directory = pretrained_directory
        if recipe.trunk.tuned_layers:
            settings = recipe.network.for_member(number), replace(recipe.trunk, count=1)
            seed = recipe.get_trunk_seed(number)
            key = compute_digest(encoder_key, hash_training_split(number), seed, *settings)
            directory = run_directory / "encoders" / f"tuned-{key}"
        members = {}
        for member_number in range(number, recipe.vote.m + 1, trunk_count):
            members[member_number] = get_member_directory(member_number, directory)
        cache_path = run_directory / "cache" / f"{compute_digest(directory.name, data_key)}.f16"
        return TrunkPlan(number, directory, cache_path, members)

    return Plan(pretrained_directory, [plan_trunk(number) for number in range(1, trunk_count + 1)])


def _hash_pretrained_encoder(recipe: Recipe, dataset: Dataset) -> str:
    encoder = recipe.encoder
    key = compute_digest(FORMAT_VERSION, hash_encoder(encoder.name), encoder.layers)
    if encoder.random:
        key = compute_digest(key, "random")
    if encoder.by_word:  # the vocabulary is built from the data
        vector_inputs = encoder.vectors and [
            hash_file_prefix(Path(encoder.vectors)),
            dataset.list_unlabelled_texts(),
        ]
        key = compute_digest(key, dataset.train, vector_inputs)
    return key


def _hash_training_data(recipe: Recipe, dataset: Dataset) -> str:
    schema = dataset.schema_key or dataset.schema
    key = compute_digest(schema, dataset.train, recipe.encoder.window, recipe.data.negatives)
    if recipe.data.augment:
        key = compute_digest(key, "augment")
    # Dev also ends a time budget early, but too rarely to retrain whenever a dev label is edited.
    if recipe.trunk.patience or recipe.members.patience:
        key = compute_digest(key, dataset.dev)
    return key
