"""Time a step of the default trunk with exact and with approximate linear layers, alternately.

python benchmarks/training_step.py

A random gradient replaces the networks' losses, which take about 3% of a step.
"""

import argparse
import time
from contextlib import nullcontext
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import torch
from harness import describe_machine

from ske.models.encoder import fetch_encoder, load_encoder
from ske.training.approximate_linear import ApproximateLinear
from ske.training.regularization import NumpyDropout
from ske.workspace.recipes import load_recipe

TEXT_LENGTH, ROW_COUNTS, ROUND_COUNT = 62, (4, 20), 4


def time_step(encoder, optimizer, row_count, context):
    ids = torch.randint(1000, 5000, (row_count, TEXT_LENGTH + 2))
    start_time = time.perf_counter()
    optimizer.zero_grad(set_to_none=False)
    with NumpyDropout(np.random.default_rng(0)), context():
        states = encoder(ids, torch.full((row_count,), TEXT_LENGTH))
    states.backward(torch.randn_like(states))
    torch.nn.utils.clip_grad_norm_(encoder.parameters(), 1.0, foreach=True)
    optimizer.step()
    return time.perf_counter() - start_time


def main():
    argparse.ArgumentParser(description=__doc__).parse_args()
    recipe = load_recipe()
    with TemporaryDirectory() as directory:
        fetch_encoder(recipe.encoder, Path(directory))
        encoder = load_encoder(directory, torch.device("cpu")).train()
    encoder.unfreeze_top_layers(recipe.trunk.tuned_layers)
    optimizer = torch.optim.AdamW(encoder.parameters(), lr=1e-6, fused=True)
    print(describe_machine())
    for row_count in ROW_COUNTS:
        seconds_by_context = {nullcontext: [], ApproximateLinear: []}
        for _ in range(ROUND_COUNT):
            for context, seconds in seconds_by_context.items():
                seconds.append(time_step(encoder, optimizer, row_count, context))
        exact, approximate = (median(seconds[1:]) for seconds in seconds_by_context.values())
        print(
            f"{row_count * (TEXT_LENGTH + 2):,} tokens: {exact:.2f} s exact, "
            f"{approximate:.2f} s approximate, speedup {exact / approximate:.2f}"
        )


if __name__ == "__main__":
    main()
