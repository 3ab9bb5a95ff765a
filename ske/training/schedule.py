"""How long training lasts: the batch and the learning rate of each step."""

import math
from collections.abc import Sequence

import numpy as np

from ske.config import TrainingSettings
from ske.models.encoder import Encoder
from ske.text.batching import batch_by_length

MIN_BATCH_TOKENS = 256
WARMUP_FRACTION = 0.06
# `minutes` is converted to dense operations at this rate, which is that of two AVX2 cores. Reading
# the clock instead would make a model depend on the machine's load.
REFERENCE_OPERATIONS_PER_MINUTE = 60 * 157.5e9
MIN_ESTIMATED_STEP_TOKENS = 430  # a smaller batch takes as long, to update and quantize the weights
MAX_BUDGET_EPOCHS = 8
MIN_BUDGET_STEPS = 1000  # batches shrink to reach this
MAX_GPU_BATCH_FACTOR = 4  # the time of a step on a GPU hardly depends on its tokens
PLATEAU_EPOCHS = 2  # without a dev F1 gain, after which a time budget is cut short


def estimate_minutes(encoder: Encoder, token_count: float) -> float:
    """Estimate training time on the reference machine from the encoder's matrix products."""
    operations_per_token = 0
    for name, parameter in encoder.named_parameters():
        if "embed" not in name and "pooler" not in name:
            operations_per_token += parameter.numel() * (6 if parameter.requires_grad else 2)
    return token_count * operations_per_token / REFERENCE_OPERATIONS_PER_MINUTE


def describe_plan(encoder: Encoder, lengths: Sequence[int], steps: list[list[int]]) -> str:
    token_counts = np.array([sum(lengths[index] for index in batch) for batch in steps])
    minutes = estimate_minutes(encoder, int(token_counts.clip(MIN_ESTIMATED_STEP_TOKENS).sum()))
    return (
        f"at most {token_counts.sum() / sum(lengths):.1f} epochs, "
        f"or about {minutes:.0f} minutes on two AVX2 cores"
    )


def count_epochs(settings: TrainingSettings, encoder: Encoder | None, token_count: int) -> float:
    """Return `epochs`, or as many more as fit in `minutes`."""
    if encoder is None or not settings.minutes:
        return settings.epochs
    affordable_epochs = settings.minutes / estimate_minutes(encoder, token_count)
    return max(settings.epochs, min(affordable_epochs, MAX_BUDGET_EPOCHS))


def plan_steps(
    lengths: Sequence[int], settings: TrainingSettings, epochs: float, seed: int, *, on_gpu: bool
) -> list[list[int]]:
    """Return each step's batch. To reach `min_steps`, shrink the batches, then add epochs."""
    tokens_per_step = int(sum(lengths) * settings.epochs / settings.min_steps)
    if epochs > settings.epochs:
        tokens_per_step = int(sum(lengths) * epochs / MIN_BUDGET_STEPS)
    batch_tokens = min(settings.batch_tokens, max(tokens_per_step, MIN_BATCH_TOKENS))
    if on_gpu:
        largest_batch = int(sum(lengths) * epochs / max(MIN_BUDGET_STEPS, settings.min_steps))
        batch_tokens = min(max(batch_tokens, largest_batch), MAX_GPU_BATCH_FACTOR * batch_tokens)
    rng = np.random.default_rng(seed)
    steps = batch_by_length(lengths, batch_tokens, rng)
    step_count = max(round(len(steps) * epochs), settings.min_steps)
    step_count = math.ceil(step_count * settings.step_fraction)
    while len(steps) < step_count:
        steps += batch_by_length(lengths, batch_tokens, rng)
    return steps[:step_count]


def compute_rate_factor(step: int, step_count: int, cooldown: range | None) -> float:
    """Warm up, then decay linearly to zero at the last step, or at the end of `cooldown`."""
    if cooldown and step in cooldown:
        remaining = (cooldown.stop - step - 0.5) / len(cooldown)
        return remaining * compute_rate_factor(cooldown.start, step_count, None)
    progress = (step + 0.5) / step_count
    return min(progress / WARMUP_FRACTION, (1 - progress) / (1 - WARMUP_FRACTION))


def find_cooldown(
    scores: Sequence[float], epoch_ends: Sequence[int], min_steps: int
) -> range | None:
    """Return the steps of the last epoch to train, once dev `scores` have reached a plateau."""
    for epoch in range(PLATEAU_EPOCHS, min(len(scores), len(epoch_ends) - 1)):
        earlier_best = max(scores[: epoch + 1 - PLATEAU_EPOCHS])
        has_plateaued = earlier_best > 0 and max(scores[: epoch + 1]) == earlier_best
        if has_plateaued and epoch_ends[epoch + 1] >= min_steps:
            return range(epoch_ends[epoch], epoch_ends[epoch + 1])
    return None
