import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
import safetensors.torch
import tokenizers
import torch
import toy
from hypothesis import given, settings
from hypothesis import strategies as st
from toy_encoders import ENGLISH_TEXTS, FAMILIES, save_family

from ske import load
from ske.config import EncoderSettings
from ske.inference.onnx_backend import OnnxEncoder
from ske.models.encoder import fetch_encoder, load_encoder
from ske.text.batching import pad_token_ids
from ske.text.tokenizer import Tokenizer

MARKED_FAMILIES = ["albert", "xlm-roberta", "deberta-v2", "roberta"]
RECIPE = """
encoder = { name = "encoder", layers = 2, window = 48 }
network = { kinds = ["tagging"], width = 16, decoder_width = 16 }
trunk = { tuned_layers = 1, epochs = 0.01, min_steps = 3, patience = 0 }
members = { epochs = 0.01, min_steps = 3, patience = 0 }
vote = { n = 1, m = 1 }
"""


@pytest.mark.parametrize("family", FAMILIES)
def test_family_trains_quantizes_and_exports(ske, family):
    save_family(family, Path("encoder"))
    toy.write(Path("data/train.json"), toy.sentences(12, 0))
    Path("tiny.toml").write_text(RECIPE)
    ske("train", "--recipe", "tiny.toml", "--run", "run")
    ske("export", "run", "-o", "export")

    [pretrained], [tuned] = (Path("run/encoders").glob(f"{kind}-*") for kind in ("pre*", "tuned"))
    before, after = (
        safetensors.torch.load_file(path / "model.safetensors") for path in (pretrained, tuned)
    )
    changed_keys = [key for key in before if not torch.equal(before[key], after[key])]
    assert changed_keys
    assert not [key for key in changed_keys if key.startswith("embeddings.")]

    exported = Path("export/encoders") / tuned.name
    graph = onnx.load(exported / "encoder.onnx").graph
    assert sum(node.op_type == "MatMulIntegerToFloat" for node in graph.node) >= 8
    float_shapes = [tensor.dims for tensor in graph.initializer if tensor.data_type == tensor.FLOAT]
    assert [128, 128] not in float_shapes

    tokenizer = Tokenizer(exported / "tokenizer.json")
    assert tokenizer.version == Tokenizer(tuned / "tokenizer.json").version == 2
    texts = ["《青瓷》是林舟写的小说，" * 2, "林舟", ENGLISH_TEXTS[1]]
    ids, lengths = pad_token_ids([tokenizer(text).ids for text in texts], tokenizer)
    with torch.no_grad():
        reference = load_encoder(tuned, torch.device("cpu"))
        expected = reference(torch.from_numpy(ids), torch.from_numpy(lengths)).numpy()
    is_token = np.arange(expected.shape[1]) < lengths[:, None]
    assert np.abs(OnnxEncoder(exported)(ids, lengths) - expected)[is_token].max() < 0.1
    assert [sentence.text for sentence in load("export").extract(texts)] == texts


@pytest.fixture(scope="module", params=MARKED_FAMILIES)
def tokenizer_path(request, tmp_path_factory):
    source, fetched = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("fetched")
    save_family(request.param, source, width=16)
    fetch_encoder(EncoderSettings(str(source), layers=1, window=48), fetched)
    shutil.rmtree(source)
    return fetched / "tokenizer.json"


@pytest.fixture(scope="module")
def tokenizer(tokenizer_path):
    return Tokenizer(tokenizer_path)


@pytest.mark.parametrize("text", [*ENGLISH_TEXTS, "林 舟 a"])
def test_tokens_equal_those_of_pretraining(tokenizer, tokenizer_path, text):
    native_tokenizer = tokenizers.Tokenizer.from_file(str(tokenizer_path))
    assert tokenizer(text).ids == native_tokenizer.encode(text, add_special_tokens=False).ids


def test_chinese_character_gets_no_space_marker(tokenizer):
    pieces = map(tokenizer.backend.id_to_token, tokenizer("《青瓷》是林舟写的小说").ids[1:])
    assert not [piece for piece in pieces if piece[0] in "▁Ġ"]


CONTEXTS = st.lists(
    st.sampled_from(
        [*"ab2 \n\u200b\ufeff.“ﬁİ½😀", "e\u0301", "'s", "<s>", "</s>", "[SEP]", "[CLS]"]
    )
).map("".join)


@settings(max_examples=40)
@given(CONTEXTS, st.sampled_from([("", "星河2", ""), (" ", "Ann Lee", ",")]), CONTEXTS)
def test_entity_span_is_exact_in_any_context(tokenizer, before, parts, after):
    prefix, entity, suffix = parts
    text, start = before + prefix + entity + suffix + after, len(before + prefix)
    tokens, span = tokenizer(text), (start, start + len(entity))
    assert tokens.to_character_span(tokens.to_token_span(span)) == span
    assert (tokens.starts, tokens.ends) == (sorted(tokens.starts), sorted(tokens.ends))
    assert not {tokenizer.cls_token_id, tokenizer.sep_token_id} & set(tokens.ids)
