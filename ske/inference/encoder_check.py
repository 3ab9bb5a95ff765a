"""Refuse an encoder that would fail or give wrong states after training, before any training."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
import transformers

from ske.data.records import Sentence
from ske.errors import SkeError
from ske.inference.onnx_backend import ENCODER_GRAPH, OnnxGraph
from ske.inference.onnx_export import trace_encoder
from ske.inference.quantization import is_quantized_matrix, is_quantized_table
from ske.models.encoder import Encoder, read_encoder_limits, silence_transformers, truncate_layers
from ske.storage.manifests import TOKENIZER_FILE
from ske.text.tokenizer import Tokenizer

MAX_GRAPH_BYTES = 2_100_000_000  # protobuf's limit of 2 GiB, less a margin for the nodes
PROBE_LAYER_COUNT = 3  # ModernBERT alternates between two kinds of attention
PROBE_VOCABULARY_SIZE = 100
PROBE_LENGTH = 150  # longer than usual local attention windows
TOLERANCE = 1e-3
MAX_UNKNOWN_RATE = 0.5
SAMPLE_TEXT_COUNT = 200


@silence_transformers()
def check_encoder(name: str, directory: Path, sentences: Sequence[Sentence]) -> None:
    """Check the encoder in `directory`, fetched from `name`, for training on `sentences`."""
    config = transformers.AutoConfig.from_pretrained(directory, trust_remote_code=False)
    length = min(PROBE_LENGTH, read_encoder_limits(directory)[1])
    try:
        problem = _find_size_problem(config) or _find_state_problem(config, length)
    except Exception as error:  # any architecture's code, the exporter or onnxruntime
        cause = error.__cause__ or error
        problem = f"a trial run failed with {cause!r:.300}"
    if problem := problem or _find_vocabulary_problem(directory, sentences):
        raise SkeError(
            f"the encoder {name!r} (model_type {config.model_type!r}) cannot be used: {problem}"
        )


def _find_vocabulary_problem(directory: Path, sentences: Sequence[Sentence]) -> str | None:
    tokenizer = Tokenizer(directory / TOKENIZER_FILE)
    unknown_ids = set(map(tokenizer.backend.token_to_id, ("[UNK]", "<unk>")))
    token_ids = []
    for sentence in sentences[:: max(len(sentences) // SAMPLE_TEXT_COUNT, 1)]:
        token_ids += tokenizer(sentence).ids
    unknown_count = sum(token_id in unknown_ids for token_id in token_ids)
    if unknown_count <= MAX_UNKNOWN_RATE * len(token_ids):
        return None
    return (
        f"{unknown_count / len(token_ids):.0%} of the training texts' tokens are not in its "
        "vocabulary; choose an encoder that was pretrained on their language"
    )


def _find_size_problem(config: Any) -> str | None:
    with torch.device("meta"):
        transformer = transformers.AutoModel.from_config(config)
    byte_count = 4 * transformer.num_parameters()
    for module in transformer.modules():
        match module:
            case torch.nn.Linear() if is_quantized_matrix(module.weight.shape):
                byte_count -= 3 * module.weight.numel()
            case torch.nn.Embedding() if is_quantized_table(module.weight.shape):
                byte_count -= 3 * module.weight.numel()
    if byte_count <= MAX_GRAPH_BYTES:
        return None
    return (
        f"its int8 graph would take {byte_count / 2**30:.1f} GiB, and ONNX allows 2 GiB; "
        "reduce encoder.layers or choose a smaller encoder"
    )


@torch.no_grad()
def _find_state_problem(config: Any, length: int) -> str | None:
    """Run a few randomly initialized layers in torch and in onnxruntime."""
    if config.model_type == "bert" and not config.is_decoder:
        return None  # the default, which the trial would only delay
    truncate_layers(config, PROBE_LAYER_COUNT)
    config.vocab_size = PROBE_VOCABULARY_SIZE
    config.pad_token_id = 0
    torch.manual_seed(0)
    encoder = Encoder(transformer=transformers.AutoModel.from_config(config).float()).eval()
    ids = torch.randint(1, PROBE_VOCABULARY_SIZE, (3, length + 2))
    short_length = length // 2
    lengths = torch.tensor([length, length, short_length])
    ids[1, :short_length] = ids[0, :short_length]
    states = encoder(ids, lengths)
    if torch.allclose(states[0, : short_length - 1], states[1, : short_length - 1], atol=1e-6):
        return "its attention is causal, so a token's state ignores the text after it"
    unpadded_states = encoder(ids[2:, : short_length + 2], lengths[2:])
    if not torch.allclose(unpadded_states[0], states[2, :short_length], atol=TOLERANCE):
        return "padding changes its states, so a text's triples would depend on its batch"
    with TemporaryDirectory() as directory:
        graph_path = Path(directory, ENCODER_GRAPH)
        graph_path.write_bytes(trace_encoder(encoder).SerializeToString())
        graph = OnnxGraph(graph_path)
    graph_states = torch.from_numpy(graph(ids=ids.numpy(), lengths=lengths.numpy())["states"])
    if not torch.allclose(graph_states[:2], states[:2], atol=TOLERANCE):
        return "its ONNX graph gives other states than torch"
    return None
