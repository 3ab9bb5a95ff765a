"""What every kind of network must do."""

import numpy as np
import pytest
import torch

from ske.config import NETWORKS, NetworkSettings
from ske.decoding.registry import DECODERS
from ske.inference.torch_backend import TorchNetwork
from ske.models.labels import Label
from ske.models.networks import build_network
from ske.models.span_pair import _compute_pair_loss

PARALLEL_CLAUSES = [(0, (0, 2), (3, 4)), (0, (5, 6), (7, 9))]
NESTED_AND_SHARED = [(0, (0, 3), (0, 1)), (1, (0, 3), (4, 5)), (1, (0, 3), (6, 8))]
TWO_BY_TWO = [(1, subject, (end - 1, end)) for subject in ((0, 1), (2, 3)) for end in (5, 7)]


def fit_network(kind, triples_by_row):
    torch.manual_seed(0)
    settings = NetworkSettings(32, 16, "likeliest", (kind,), extended=True)
    network = build_network(settings, input_width=16, relation_count=2, light_layer=False).eval()
    states, lengths = torch.randn(len(triples_by_row), 9, 16), np.full(len(triples_by_row), 9)
    labels = [
        [Label(relation, [tuple(pair)]) for relation, *pair in triples]
        for triples in triples_by_row
    ]
    optimizer, rng = torch.optim.Adam(network.parameters(), 1e-2), np.random.default_rng(0)
    for _ in range(150):
        optimizer.zero_grad()
        network.compute_loss(states, torch.from_numpy(lengths), labels, rng).backward()
        optimizer.step()
    return TorchNetwork(network.requires_grad_(False)), states, lengths


def decode_triples(kind, network, states, lengths):
    triples_by_row = [set() for _ in lengths]
    for triple in DECODERS[kind](network, states.to(network.device), lengths, 0.4):
        if triple.log_likelihood > -0.5:
            triples_by_row[triple.row].add((triple.relation, triple.subject, triple.object))
    return triples_by_row


@pytest.mark.parametrize("kind", NETWORKS)
def test_network_fits_parallel_nested_and_shared_entities(kind):
    expected = [PARALLEL_CLAUSES, NESTED_AND_SHARED, []]
    assert decode_triples(kind, *fit_network(kind, expected)) == list(map(set, expected))


def test_span_pairs_reach_triples_that_share_both_entities():
    assert decode_triples("span_pair", *fit_network("span_pair", [TWO_BY_TWO])) == [set(TWO_BY_TWO)]


def test_span_pair_step_reads_no_value_from_its_device():
    settings = NetworkSettings(32, 16, "likeliest", ("span_pair",), extended=True)
    network = build_network(settings, input_width=16, relation_count=2, light_layer=False)
    labels = [[Label(0, [((0, 2), (3, 4)), ((5, 7), (3, 4))]), Label(1, [((3, 4), (8, 9))])]]
    # A meta tensor has no values, so a copy from the device to the CPU raises an error.
    states, lengths = torch.zeros(1, 9, 16, device="meta"), torch.tensor([9], device="meta")
    network.to("meta").compute_loss(states, lengths, labels, np.random.default_rng(0)).backward()
    assert network.relation.weight.grad.is_meta


def test_pair_loss_trains_only_the_likeliest_placement_of_each_label():
    logits = torch.tensor([9.0, -1.0, 2.0, 0.0, -3.0, 1.0], requires_grad=True)
    _compute_pair_loss(logits, [[1, 2, 3], [4], [1, 3]]).backward()
    assert logits.grad.sign().tolist() == [1, 0, -1, -1, -1, 1]


@pytest.mark.parametrize("kind", NETWORKS)
def test_scores_are_independent_of_padding(kind):
    network, states, _ = fit_network(kind, [[(0, (0, 2), (3, 4))]])
    states, lengths = states.to(network.device), np.array([6])
    padded = list(DECODERS[kind](network, states, lengths, 0.1))
    unpadded = list(DECODERS[kind](network, states[:, :6], lengths, 0.1))
    assert padded
    assert [triple[:4] for triple in padded] == [triple[:4] for triple in unpadded]
    scores = [[triple[4:] for triple in triples] for triples in (padded, unpadded)]
    np.testing.assert_allclose(*scores, atol=1e-4)
