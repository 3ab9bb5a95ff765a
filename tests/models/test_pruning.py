from pathlib import Path

import pytest
import torch
import transformers
from toy_encoders import FAMILIES, save_family

from ske.models.encoder import Encoder, load_encoder, save_encoder
from ske.models.pruning import narrow_feed_forward, remove_layers

IDS, LENGTHS = torch.arange(5, 25).reshape(2, 10), torch.tensor([8, 8])


def build_encoder(directory, **changes):
    values = transformers.AutoConfig.from_pretrained(directory).to_dict() | changes
    values.pop("layer_types", None)
    config = transformers.AutoConfig.for_model(**values)
    torch.manual_seed(0)
    return Encoder(transformer=transformers.AutoModel.from_config(config)).eval()


@pytest.mark.parametrize("family", FAMILIES)
def test_pruned_encoder_loads_with_the_same_output(family):
    save_family(family, Path("encoder"))
    encoder = build_encoder("encoder", num_hidden_layers=5, intermediate_size=256)
    parameter_count = encoder.transformer.num_parameters()
    remove_layers(encoder, 3)
    narrow_feed_forward(encoder, 0.25, IDS, LENGTHS)
    save_encoder(encoder, Path("pruned"))
    loaded = load_encoder("pruned", torch.device("cpu"))
    assert loaded.transformer.config.num_hidden_layers == 3
    assert loaded.transformer.config.intermediate_size == 64
    assert loaded.transformer.num_parameters() < parameter_count
    torch.testing.assert_close(loaded(IDS, LENGTHS), encoder(IDS, LENGTHS))


def test_constant_units_are_removed_without_changing_the_output(encoder):
    model = build_encoder(encoder, intermediate_size=64)
    for layer in model.find_layers():
        layer.intermediate.dense.weight.data[::2] = 0
        layer.intermediate.dense.bias.data[::2] = 3
    expected = model(IDS, LENGTHS)
    narrow_feed_forward(model, 0.5, IDS, LENGTHS)
    assert model.find_layers()[0].output.dense.weight.shape == (128, 32)
    torch.testing.assert_close(model(IDS, LENGTHS), expected)


def test_remaining_layers_are_evenly_spaced(encoder):
    model = build_encoder(encoder, num_hidden_layers=10)
    expected = [model.find_layers()[index] for index in (0, 3, 6, 9)]
    remove_layers(model, 4)
    assert list(model.find_layers()) == expected
