"""The training loop for trunks and members, with a frozen or a trainable encoder."""

import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from ske.config import TrainingSettings
from ske.errors import SkeError
from ske.inference.out_of_memory import run_with_oom_retry
from ske.models.device import copy_to_device, enable_mixed_precision
from ske.models.encoder import Encoder
from ske.models.networks import Network
from ske.progress import logger, track_progress
from ske.training import schedule
from ske.training.checkpoint import load_checkpoint, save_checkpoint
from ske.training.examples import Example
from ske.training.regularization import NumpyDropout, run_fgm_step

SECONDS_BETWEEN_CHECKPOINTS = 90


def fit(
    *,
    networks: Sequence[Network],
    encoder: Encoder | None,
    read_states: Callable[[list[int]], Tensor],
    examples: Sequence[Example],
    evaluate_dev: Callable[[], float] | None,
    compute_state_loss: Callable[[list[int], Tensor, Tensor], Tensor] | None = None,
    settings: TrainingSettings,
    seed: int,
    checkpoint_path: Path,
    label: str,
) -> list[float]:
    """Train, resuming from `checkpoint_path` if it exists, and return each step's loss.

    `read_states` returns the encoder's output for a batch, from `encoder` or from a cache. If
    `evaluate_dev` is given, it returns dev F1: with `settings.patience` the weights of the best
    epoch are restored, and otherwise a plateau shortens the learning rate's decay.
    `compute_state_loss(batch, states, lengths)` is added to the networks' losses.
    """
    device = next(networks[0].parameters()).device
    on_gpu = device.type == "cuda"
    if on_gpu:  # its steps differ, so it cannot resume those of a CPU
        checkpoint_path = checkpoint_path.with_stem(f"{checkpoint_path.stem}.gpu")
    groups = [(list(nn.ModuleList(networks).train().parameters()), settings.learning_rate)]
    if encoder is not None:
        trainable = [
            parameter for parameter in encoder.train().parameters() if parameter.requires_grad
        ]
        groups.append((trainable, settings.encoder_learning_rate))
    optimizer = torch.optim.AdamW([{"params": group} for group, _ in groups], fused=True)
    parameters = [parameter for group, _ in groups for parameter in group]
    for parameter in parameters:  # allocated once, to avoid page faults at every step
        parameter.grad = torch.zeros_like(parameter)
    lengths = [len(example.ids) for example in examples]
    epochs = schedule.count_epochs(settings, encoder, sum(lengths))
    steps = schedule.plan_steps(lengths, settings, epochs, seed, on_gpu=on_gpu)
    completed_epochs = np.cumsum([0, *map(len, steps)]) // len(lengths)  # before each step
    epoch_ends = sorted({*(np.flatnonzero(np.diff(completed_epochs)) + 1).tolist(), len(steps)})
    if encoder is not None and settings.minutes:
        logger.info(f"{label}: {schedule.describe_plan(encoder, lengths, steps)}")
    best_path = checkpoint_path.with_suffix(".best")
    losses, scores = history = load_checkpoint(checkpoint_path, optimizer)
    if losses:
        logger.info(f"{label}: resuming from step {len(losses):,} of {len(steps):,}")

    def run_backward(batch: list[int], rng: np.random.Generator) -> float:
        batch_lengths = copy_to_device([lengths[index] for index in batch], device)
        labels = [examples[index].labels for index in batch]
        with enable_mixed_precision(device):
            with nullcontext() if on_gpu else NumpyDropout(rng):
                states = read_states(batch)
            loss = torch.stack(
                [network.compute_loss(states, batch_lengths, labels, rng) for network in networks]
            ).sum()
        if compute_state_loss:
            loss = loss + compute_state_loss(batch, states, batch_lengths)
        loss_value = loss.item()  # after `backward`, this would wait for all of a GPU's kernels
        loss.backward()
        return loss_value

    def accumulate_gradients(batch: list[int], rng: np.random.Generator) -> float:
        if encoder is None or not settings.adversarial:
            return run_backward(batch, rng)
        embeddings = encoder.transformer.get_input_embeddings()
        return run_fgm_step(partial(run_backward, batch, rng), embeddings, settings.adversarial)

    def run_step(batch: list[int], rng: np.random.Generator, part_count: int) -> float:
        optimizer.zero_grad(set_to_none=False)
        return sum(accumulate_gradients(batch[part::part_count], rng) for part in range(part_count))

    last_save_time = time.monotonic()
    for step in track_progress(range(len(losses), len(steps)), label, len(steps), done=len(losses)):
        cooldown = None
        if not settings.patience:
            cooldown = schedule.find_cooldown(scores, epoch_ends, settings.min_steps)
        if cooldown and step == cooldown.stop:
            logger.info(f"{label}: stopped early, since dev F1 no longer rose")
            break
        # Seeding each step makes a resumed run identical to an uninterrupted one.
        rng = np.random.default_rng([seed, step])
        torch.manual_seed(rng.integers(2**63))
        batch = steps[step]
        row_lengths = [lengths[index] for index in batch]
        loss = run_with_oom_retry(
            partial(run_step, batch, rng), row_lengths, torch.OutOfMemoryError
        )
        if not np.isfinite(loss):
            raise SkeError(
                f"{label}: training diverged at step {step} (loss {loss}); reduce learning_rate "
                f"({settings.learning_rate}) and encoder_learning_rate "
                f"({settings.encoder_learning_rate})"
            )

        rate_factor = schedule.compute_rate_factor(step, len(steps), cooldown)
        for group, (_, peak_rate) in zip(optimizer.param_groups, groups, strict=True):
            group["lr"] = peak_rate * rate_factor
        nn.utils.clip_grad_norm_(parameters, 1.0, foreach=True)
        optimizer.step()
        losses.append(float(np.float32(loss / sum(row_lengths))))
        if evaluate_dev and step + 1 in epoch_ends:
            scores.append(float(np.float32(evaluate_dev())))
            logger.info(f"{label}: epoch {len(scores)}, dev F1 {scores[-1]:.4f}")
            if settings.patience:
                # Early stopping starts once F1 is above 0, which can take several epochs.
                stale_epochs = history.count_stale_epochs() if max(scores) else 0
                if stale_epochs >= settings.patience:
                    break
                if not stale_epochs:
                    save_checkpoint(best_path, optimizer, history)
        if time.monotonic() - last_save_time > SECONDS_BETWEEN_CHECKPOINTS:
            save_checkpoint(checkpoint_path, optimizer, history)
            last_save_time = time.monotonic()
    load_checkpoint(best_path, optimizer)
    return losses
