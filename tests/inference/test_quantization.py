from pathlib import Path

import numpy as np
import torch
import transformers

from ske.inference.onnx_backend import OnnxGraph
from ske.inference.onnx_export import trace_encoder
from ske.inference.quantization import quantize_graph
from ske.models.encoder import Encoder


def test_vocabulary_is_stored_in_int8_with_a_scale_for_each_token():
    torch.manual_seed(0)
    config = transformers.BertConfig(
        vocab_size=20_000, hidden_size=64, num_hidden_layers=1, num_attention_heads=1
    )
    encoder = Encoder(transformer=transformers.BertModel(config)).eval().requires_grad_(False)
    encoder.transformer.get_input_embeddings().weight[0] = 1000  # must not affect other tokens
    path = Path("encoder.onnx")
    path.write_bytes(quantize_graph(trace_encoder(encoder)).SerializeToString())
    assert path.stat().st_size < 4 * encoder.transformer.num_parameters() / 2
    ids, lengths = torch.randint(1, 20_000, (2, 9)), torch.tensor([7, 7])
    states = OnnxGraph(path)(ids=ids.numpy(), lengths=lengths.numpy())["states"]
    np.testing.assert_allclose(states, encoder(ids, lengths), atol=0.03)
