"""The student's training job: a pruned copy of the trunk learns to reproduce the trunk's output.

Copies of some members are tuned above it at the same time, on the labels.
"""

import shutil
from collections.abc import Mapping
from pathlib import Path

import torch
from msgspec.structs import replace
from torch import Tensor, nn

from ske.inference.torch_backend import load_network
from ske.models.device import choose_device, copy_to_device
from ske.models.encoder import Encoder, load_encoder
from ske.models.layers import build_token_mask
from ske.models.pruning import narrow_feed_forward, remove_layers
from ske.storage.atomic import create_atomic_directory
from ske.storage.manifests import MEMBER_FILE, TOKENIZER_FILE, MemberManifest, read_manifest
from ske.storage.model_directories import format_encoder_path
from ske.text.batching import pad_token_ids
from ske.text.tokenizer import Tokenizer
from ske.training.encoder_cache import EncoderCache
from ske.training.jobs import (
    CHECKPOINT_FILE,
    TrainingData,
    delete_checkpoints,
    save_member,
    save_tuned_encoder,
)
from ske.training.loop import fit

REGRESSION_WEIGHT = 10  # of a token's mean squared error, against the members' losses
PRUNING_TEXT_COUNT, PRUNING_LENGTH = 128, 40


def train_student_encoder(
    data: TrainingData,
    trunk_directory: Path,
    cache: EncoderCache,
    directory: Path,
    source_by_member: Mapping[Path, Path],
) -> None:
    """Write the encoder to `directory`, and a tuned copy of each source member to its key."""
    settings, device = data.recipe.student, choose_device()
    tokenizer = Tokenizer(trunk_directory / TOKENIZER_FILE)
    encoder = load_encoder(trunk_directory, device)
    remove_layers(encoder, settings.layers)
    narrow_feed_forward(encoder, settings.feed_forward, *_sample_tokens(data, tokenizer, device))
    encoder.unfreeze_top_layers(settings.tuned_layers)
    _disable_dropout(encoder)
    manifests, networks = [], []
    for source in source_by_member.values():
        manifests.append(read_manifest(source / MEMBER_FILE, MemberManifest))
        networks.append(load_network(source, manifests[-1]).to(device).requires_grad_())

    def compute_regression_loss(batch: list[int], states: Tensor, lengths: Tensor) -> Tensor:
        targets = copy_to_device(cache.read(batch), device)
        errors = (states.float() - targets).square().mean(dim=2)
        return REGRESSION_WEIGHT * (errors * build_token_mask(states, lengths)).sum()

    with create_atomic_directory(directory) as temporary_directory:
        fit(
            networks=networks,
            encoder=encoder,
            read_states=lambda batch: data.encode_batch(batch, encoder, tokenizer),
            examples=data.examples,
            evaluate_dev=None,
            compute_state_loss=compute_regression_loss,
            settings=settings,
            seed=data.recipe.seed,
            checkpoint_path=temporary_directory / CHECKPOINT_FILE,
            label="student",
        )
        save_tuned_encoder(encoder, trunk_directory, temporary_directory)
        for member, manifest, network in zip(source_by_member, manifests, networks, strict=True):
            shutil.rmtree(member, ignore_errors=True)  # of an attempt that stopped in this loop
            with create_atomic_directory(member) as member_directory:
                encoder_path = format_encoder_path(directory)
                save_member(network, replace(manifest, encoder=encoder_path), member_directory)
    delete_checkpoints(directory)


def _sample_tokens(
    data: TrainingData, tokenizer: Tokenizer, device: torch.device
) -> tuple[Tensor, Tensor]:
    """Return a batch of text beginnings, from the longest texts so that it has little padding."""
    sequences = sorted((example.ids[:PRUNING_LENGTH] for example in data.examples), key=len)
    ids, lengths = pad_token_ids(sequences[-PRUNING_TEXT_COUNT:], tokenizer)
    return copy_to_device(ids, device), copy_to_device(lengths, device)


def _disable_dropout(encoder: Encoder) -> None:
    """The student underfits its targets, so noise only slows it."""
    for module in encoder.modules():
        if isinstance(module, nn.Dropout):
            module.p = 0
