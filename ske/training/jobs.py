"""The training jobs: fine-tune a trunk, or train a member. Both resume after an interruption."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import msgspec
import safetensors.torch
import torch
from msgspec.structs import replace
from torch import Tensor

from ske.config import Recipe, TrainingSettings
from ske.data.schema import Schema
from ske.models.device import choose_device, copy_to_device, prefers_int8
from ske.models.encoder import Encoder, load_encoder, save_encoder
from ske.models.networks import Network, build_network
from ske.storage.atomic import create_atomic_directory, write_atomic_bytes
from ske.storage.manifests import (
    LOSSES_FILE,
    MEMBER_FILE,
    TOKENIZER_FILE,
    WEIGHTS_FILE,
    MemberManifest,
    write_manifest,
)
from ske.storage.model_directories import format_encoder_path
from ske.text.batching import IntArray, pad_token_ids
from ske.text.tokenizer import Tokenizer, copy_tokenization_version
from ske.training.approximate_linear import ApproximateLinear
from ske.training.encoder_cache import EncoderCache
from ske.training.examples import Example
from ske.training.loop import fit
from ske.training.validation import compute_dev_f1, limit_dev_tokens

CHECKPOINT_FILE = "checkpoint.safetensors"
_TRAINING_LOCK = threading.Lock()


@dataclass(frozen=True, kw_only=True)
class TrainingData:
    """The inputs that all training jobs of a run share."""

    recipe: Recipe
    schema: Schema
    examples: list[Example]
    train_indices_by_fold: list[list[int]]  # members and trunks cycle through the folds
    dev_indices: range  # the examples for early stopping
    window: int
    by_sentence: bool
    encoder_width: int

    def pad_batch(self, batch: list[int], tokenizer: Tokenizer) -> tuple[IntArray, IntArray]:
        return pad_token_ids([self.examples[index].ids for index in batch], tokenizer)

    def encode_batch(self, batch: list[int], encoder: Encoder, tokenizer: Tokenizer) -> Tensor:
        arrays, device = self.pad_batch(batch, tokenizer), encoder.transformer.device
        with ApproximateLinear() if prefers_int8(device) else nullcontext():
            states: Tensor = encoder(*(copy_to_device(array, device) for array in arrays))
        return states


class Job(NamedTuple):
    role: str
    number: int
    seed: int
    training: TrainingSettings
    kinds: tuple[str, ...] = ()  # of the networks whose losses are summed; by default the member's


def tune_trunk(
    data: TrainingData, pretrained_directory: Path, directory: Path, number: int
) -> None:
    """Fine-tune an encoder with temporary networks, and save only the encoder."""
    with create_atomic_directory(directory) as temporary_directory:
        recipe = data.recipe
        job = Job("trunk", number, recipe.get_trunk_seed(number), recipe.trunk, recipe.trunk.kinds)
        _train_networks(data, job, pretrained_directory, temporary_directory)
    delete_checkpoints(directory)


def train_member(
    data: TrainingData,
    trunk_directory: Path,
    cache: EncoderCache | None,
    directory: Path,
    number: int,
) -> tuple[int, float]:
    """Train a member on the trunk's output in `cache`, or without one, on a copy of the trunk.

    Return `number` and the duration in seconds.
    """
    start_time = time.monotonic()
    with _limit_torch_threads(thread_count=1 if cache else torch.get_num_threads()):
        if not directory.exists():  # a cluster can rerun a job that had finished
            _build_member(data, trunk_directory, cache, directory, number)
    delete_checkpoints(directory)
    return number, time.monotonic() - start_time


def delete_checkpoints(directory: Path) -> None:
    for path in directory.glob(f"{Path(CHECKPOINT_FILE).stem}.*"):
        path.unlink(missing_ok=True)


@contextmanager
def _limit_torch_threads(*, thread_count: int) -> Iterator[None]:
    """Run one job at a time with `thread_count` threads, so that results are reproducible.

    A cluster's worker threads would share torch's global generator, and the thread count affects
    rounding.
    """
    with _TRAINING_LOCK:
        previous_thread_count = torch.get_num_threads()
        torch.set_num_threads(thread_count)
        try:
            yield
        finally:
            torch.set_num_threads(previous_thread_count)


def _build_member(
    data: TrainingData,
    trunk_directory: Path,
    cache: EncoderCache | None,
    directory: Path,
    number: int,
) -> None:
    recipe = data.recipe
    with create_atomic_directory(directory) as temporary_directory:
        job = Job("member", number, recipe.get_member_seed(number), recipe.members)
        [network] = _train_networks(data, job, cache or trunk_directory, temporary_directory)
        manifest = MemberManifest(
            encoder=format_encoder_path(trunk_directory) if cache else ".",
            window=data.window,
            by_sentence=data.by_sentence,
            input_width=data.encoder_width,
            light_layer=cache is not None,
            network=recipe.network.for_member(number),
            schema=data.schema,
        )
        save_member(network, manifest, temporary_directory)


def save_member(network: Network, manifest: MemberManifest, directory: Path) -> None:
    # On a GPU an LSTM's weights are views of one buffer, which safetensors does not store.
    weights = {name: value.cpu().clone() for name, value in network.state_dict().items()}
    write_atomic_bytes(directory / WEIGHTS_FILE, safetensors.torch.save(weights))
    write_manifest(directory / MEMBER_FILE, manifest)


def save_tuned_encoder(encoder: Encoder, source_directory: Path, directory: Path) -> None:
    save_encoder(encoder, directory)
    (source_directory / TOKENIZER_FILE).copy_into(directory)
    copy_tokenization_version(source_directory, directory)


def _train_networks(
    data: TrainingData, job: Job, source: Path | EncoderCache, directory: Path
) -> list[Network]:
    """Fit networks above `source`. An encoder is tuned with them, and saved in `directory`."""
    role, number, seed, training, kinds = job
    settings = data.recipe.network.for_member(number)
    kinds = kinds or settings.kinds
    train_indices = data.train_indices_by_fold[(number - 1) % len(data.train_indices_by_fold)]
    device = choose_device()
    encoder = None
    if isinstance(source, Path):
        encoder = load_encoder(source, device)
        encoder.unfreeze_top_layers(training.tuned_layers)
        tokenizer = Tokenizer(source / TOKENIZER_FILE)

        def read_states(batch: list[int], /) -> Tensor:
            return data.encode_batch(batch, encoder, tokenizer)

    else:

        def read_states(batch: list[int], /) -> Tensor:
            return copy_to_device(source.read(batch), device).float()

    torch.manual_seed(seed)
    networks = [
        build_network(
            replace(settings, kinds=(kind,)),
            input_width=data.encoder_width,
            relation_count=len(data.schema),
            light_layer=encoder is None,
        ).to(device)
        for kind in kinds
    ]
    dev_indices = data.dev_indices
    if not training.patience:
        dev_indices = limit_dev_tokens(data.examples, dev_indices)

    def evaluate_dev() -> float:
        return compute_dev_f1(networks, kinds, encoder, read_states, data.examples, dev_indices)

    losses = fit(
        networks=networks,
        encoder=encoder,
        read_states=lambda batch: read_states([train_indices[index] for index in batch]),
        examples=[data.examples[index] for index in train_indices],
        evaluate_dev=evaluate_dev if training.reads_dev and dev_indices else None,
        settings=training,
        seed=seed,
        checkpoint_path=directory / CHECKPOINT_FILE,
        label=f"{role} {number}",
    )
    write_atomic_bytes(
        directory / LOSSES_FILE, msgspec.json.encode([round(loss, 4) for loss in losses])
    )
    if encoder is not None and isinstance(source, Path):
        save_tuned_encoder(encoder, source, directory)
    return networks
