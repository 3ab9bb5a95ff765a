import safetensors.torch
import torch

from ske.config import NetworkSettings
from ske.data.schema import Relation
from ske.decoding.tagging import decode_taggings
from ske.inference.torch_backend import TorchNetwork, load_network
from ske.models.labels import Label
from ske.models.tagging import TaggingNetwork
from ske.storage.manifests import WEIGHTS_FILE, MemberManifest

SETTINGS = NetworkSettings(8, 8, "first", ("tagging",))


def test_tagger_learns_direction_between_single_tokens():
    torch.manual_seed(0)
    network = TaggingNetwork(input_width=3, relation_count=2, settings=SETTINGS, light_layer=False)
    states, lengths = torch.eye(3)[None], torch.tensor([3])
    labels = [Label(index, [((index, index + 1), (index + 1, index + 2))]) for index in (0, 1)]
    optimizer = torch.optim.Adam(network.parameters(), 0.3)
    for _ in range(150):
        optimizer.zero_grad()
        network.compute_loss(states, lengths, [labels], None).backward()
        optimizer.step()
    inference_network = TorchNetwork(network.requires_grad_(False))
    states = states.to(inference_network.device)
    decoded = [
        triple
        for triple in decode_taggings(inference_network, states, lengths.numpy(), 0.4)
        if triple.log_likelihood > -1
    ]
    assert [
        Label(triple.relation, [(triple.subject, triple.object)]) for triple in decoded
    ] == labels


def test_tagger_stored_with_one_matrix_uses_paper_formula(tmp_path):
    torch.manual_seed(0)
    stored = TaggingNetwork(input_width=6, relation_count=2, settings=SETTINGS, light_layer=False)
    del stored.leader
    safetensors.torch.save_file(stored.state_dict(), WEIGHTS_FILE)
    manifest = MemberManifest(
        encoder=".",
        window=8,
        by_sentence=True,
        input_width=6,
        light_layer=False,
        network=SETTINGS,
        schema=(Relation("p"), Relation("q")),
    )
    network = load_network(tmp_path, manifest)
    states, lengths = torch.randn(2, 5, 6), torch.tensor([5, 5])
    actual = network.emit(*network.propose(states, lengths), lengths, torch.tensor([[1, 1, 4]]))
    expected = stored.object(states[1] + states[1, 1:4].mean(0)) + stored.object_bias
    torch.testing.assert_close(actual[0], expected)
