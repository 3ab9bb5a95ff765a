from collections import Counter

import numpy as np
import pytest
import torch

from ske.config import NetworkSettings
from ske.models.labels import Label
from ske.models.proposal import ProposalNetwork


def count_trained_tokens(*, extended):
    """Count the proposing tokens that 200 steps decode, for one subject with two objects."""
    settings = NetworkSettings(4, 2, "first", extended=extended)
    network = ProposalNetwork(input_width=2, relation_count=1, settings=settings, light_layer=False)
    counts, emit, rng = Counter(), network.emit, np.random.default_rng(0)

    def record_emit(*arguments):
        counts.update(arguments[-1][:, 1].tolist())
        return emit(*arguments)

    network.emit = record_emit
    labels = [[Label(0, [((0, 1), (2, 3))]), Label(0, [((0, 1), (3, 4))])]]
    for _ in range(200):
        network.compute_loss(torch.ones(1, 4, 2), torch.tensor([4]), labels, rng)
    return counts


def test_paper_network_does_not_train_the_decoder_from_shared_tokens():
    assert count_trained_tokens(extended=False) == {2: 200, 3: 200}


def test_extended_network_trains_the_decoder_equally_from_every_proposing_token():
    assert count_trained_tokens(extended=True) == pytest.approx({0: 200, 2: 200, 3: 200}, rel=0.15)


def create_network():
    torch.manual_seed(0)
    settings = NetworkSettings(16, 8, "likeliest")
    return ProposalNetwork(
        input_width=12, relation_count=3, settings=settings, light_layer=True
    ).eval()


def test_scores_are_independent_of_padding_and_other_rows():
    network, states, lengths = create_network(), torch.randn(2, 9, 12), torch.tensor([9, 5])
    batched, single = network.propose(states, lengths), network.propose(states[1:, :5], lengths[1:])
    torch.testing.assert_close(batched[2][1, :5], single[2][0])
    torch.testing.assert_close(
        network.emit(*batched, lengths, torch.tensor([[0, 1, 1], [1, 3, 2]]))[1, :5],
        network.emit(*single, lengths[1:], torch.tensor([[0, 3, 2]]))[0],
    )


def test_relation_target_covers_all_tokens_of_both_entities():
    network, gradients = create_network(), []
    network.proposal.register_forward_hook(
        lambda _, __, output: output.register_hook(gradients.append) and None
    )
    labels = [[Label(2, [((1, 3), (5, 6))])]]
    network.compute_loss(
        torch.randn(1, 7, 12), torch.tensor([7]), labels, np.random.default_rng(0)
    ).backward()
    assert (gradients[0][0] < 0).nonzero().tolist() == [[1, 2], [2, 2], [5, 2]]
