from itertools import batched
from pathlib import Path

import pytest
import torch
from msgspec.structs import replace

from ske.models.encoder import load_encoder
from ske.training import schedule
from ske.workspace.recipes import load_recipe


@pytest.mark.parametrize(
    ("minutes_per_epoch", "expected"), [(0.1, 8), (4, 5), (60, 3)], ids=["tiny", "small", "large"]
)
def test_time_budget_adds_epochs_only_to_small_sets(encoder, minutes_per_epoch, expected):
    model = load_encoder(encoder, torch.device("cpu"))
    token_count = minutes_per_epoch / schedule.estimate_minutes(model, 1)
    assert schedule.count_epochs(load_recipe().trunk, model, token_count) == pytest.approx(expected)


@pytest.mark.parametrize(("batch_size", "expected"), [(1, 16), (2, 8), (4, 8), (16, 8)])
def test_estimate_counts_the_fixed_cost_of_small_batches(
    encoder, monkeypatch, batch_size, expected
):
    model = load_encoder(encoder, torch.device("cpu"))
    monkeypatch.setattr(schedule, "REFERENCE_OPERATIONS_PER_MINUTE", 1)
    operation_count = schedule.estimate_minutes(model, schedule.MIN_ESTIMATED_STEP_TOKENS)
    monkeypatch.setattr(schedule, "REFERENCE_OPERATIONS_PER_MINUTE", operation_count)
    lengths = [schedule.MIN_ESTIMATED_STEP_TOKENS // 2] * 16
    steps = list(batched(range(16), batch_size, strict=True))
    description = schedule.describe_plan(model, lengths, steps)
    assert description.startswith(f"at most 1.0 epochs, or about {expected} minutes")


def test_recipe_that_sets_epochs_inherits_no_time_budget():
    Path("short.toml").write_text("trunk.epochs = 1")
    assert load_recipe().trunk.minutes > 0
    assert load_recipe("short.toml").trunk.minutes == 0


def test_cooldown_continues_the_schedule_down_to_zero():
    factors = [schedule.compute_rate_factor(step, 100, range(40, 50)) for step in range(50)]
    assert factors[:40] == [schedule.compute_rate_factor(step, 100, None) for step in range(40)]
    assert factors[39:] == sorted(factors[39:], reverse=True)
    assert factors[40] > 0.9 * factors[39]
    assert 0 < factors[-1] < 0.05


@pytest.mark.parametrize(("text_count", "expected"), [(2000, 1280), (20_000, 3840), (40_000, 5120)])
def test_gpu_batches_grow_while_enough_steps_remain(text_count, expected):
    trunk = replace(load_recipe().trunk, min_steps=1)
    steps = schedule.plan_steps([64] * text_count, trunk, trunk.epochs, seed=0, on_gpu=True)
    assert 64 * max(map(len, steps)) == expected
