"""Dev F1 of a network during training."""

from collections.abc import Callable, Sequence
from statistics import fmean

import numpy as np
import torch
from torch import Tensor, nn

from ske.config import Vote
from ske.decoding.registry import DECODERS
from ske.inference.torch_backend import TorchNetwork
from ske.metrics import Score
from ske.models.device import choose_device, enable_mixed_precision
from ske.models.labels import SpanPair
from ske.models.networks import Network
from ske.text.batching import batch_by_length
from ske.training.examples import Example

BATCH_TOKENS = 1024
MAX_PLATEAU_TOKENS = 12_000  # of dev; more would take a noticeable share of a small set's epoch


def limit_dev_tokens(examples: Sequence[Example], dev_indices: range) -> range:
    """Return evenly spaced `dev_indices` with about `MAX_PLATEAU_TOKENS` tokens at most."""
    token_count = sum(len(examples[index].ids) for index in dev_indices)
    return dev_indices[:: token_count // MAX_PLATEAU_TOKENS + 1]


def compute_dev_f1(
    networks: Sequence[Network],
    kinds: Sequence[str],
    encoder: nn.Module | None,
    read_states: Callable[[list[int]], Tensor],
    examples: Sequence[Example],
    dev_indices: range,
) -> float:
    """Return the networks' mean F1 at the paper's thresholds, comparing entities by token ids."""

    def build_fact(index: int, relation: int, pair: SpanPair) -> tuple[object, ...]:
        return index, relation, *(tuple(examples[index].ids[start:end]) for start, end in pair)

    vote = Vote()
    gold = set()
    for index in dev_indices:
        for label in examples[index].labels:
            gold.add(build_fact(index, label.relation, label.placements[0]))
    predictions: list[set[tuple[object, ...]]] = [set() for _ in networks]
    modules = nn.ModuleList(filter(None, [*networks, encoder])).eval()
    for rows in batch_by_length([len(examples[index].ids) for index in dev_indices], BATCH_TOKENS):
        batch = [dev_indices[row] for row in rows]
        lengths = np.array([len(examples[index].ids) for index in batch])
        with torch.no_grad():
            with enable_mixed_precision(choose_device()):
                states = read_states(batch)
            for network, kind, predicted in zip(networks, kinds, predictions, strict=True):
                decode = DECODERS[kind]
                for triple in decode(
                    TorchNetwork(network), states.float(), lengths, vote.probability
                ):
                    if triple.log_likelihood > vote.log_likelihood:
                        pair = triple.subject, triple.object
                        predicted.add(build_fact(batch[triple.row], triple.relation, pair))
    modules.train()
    scores = []
    for predicted in predictions:
        correct_count = len(gold & predicted)
        scores.append(Score(correct_count, len(predicted), correct_count, len(gold)).f1)
    return fmean(scores)
