import json
import tomllib
from pathlib import Path

import pytest
import torch
import toy
import transformers
from packaging.requirements import Requirement
from packaging.version import Version
from toy_encoders import save_wordpiece_vocabulary

from ske import SkeError
from ske.inference.encoder_check import check_encoder

ENCODER = Path("encoder")
SIZES = {"vocab_size": 480, "hidden_size": 16, "num_attention_heads": 2, "num_hidden_layers": 1}


def save_model(model_type, **values):
    config = transformers.AutoConfig.for_model(model_type, **SIZES, **values)
    transformers.AutoModel.from_config(config).save_pretrained(ENCODER)
    save_wordpiece_vocabulary(ENCODER)
    transformers.BertTokenizer.from_pretrained(ENCODER).save_pretrained(ENCODER)


def assert_training_is_refused(ske, cause, sentences=None):
    toy.write(Path("data/train.json"), sentences or toy.sentences(12, 0))
    Path("tiny.toml").write_text('encoder.name = "encoder"')
    assert cause in ske("train", "--recipe", "tiny.toml", "--run", "run", fails=True).stderr
    assert not list(Path("run").rglob("*.safetensors"))


@pytest.mark.parametrize(
    ("model_type", "cause"),
    [("t5", "encoder-decoder"), ("vit", "no vocab_size"), ("custom", "does not implement")],
)
def test_model_that_is_no_text_encoder_is_refused_without_weights(ske, model_type, cause):
    ENCODER.mkdir()
    (ENCODER / "config.json").write_text(json.dumps({"model_type": model_type}))
    assert_training_is_refused(ske, cause)


@pytest.mark.parametrize(
    ("model_type", "values", "cause"),
    [
        ("gpt2", {}, "causal"),
        ("bert", {"is_decoder": True}, "causal"),
        ("convbert", {"embedding_size": 16, "initializer_range": 0.2}, "padding changes"),
        ("xmod", {}, "trial run failed"),
    ],
)
def test_architecture_that_cannot_work_is_refused(ske, model_type, values, cause):
    save_model(model_type, **values)
    assert_training_is_refused(ske, cause)


def test_tokenizer_without_special_tokens_is_refused(ske):
    save_model("bert")
    path = ENCODER / "tokenizer.json"
    path.write_text(json.dumps(json.loads(path.read_bytes()) | {"post_processor": None}))
    assert_training_is_refused(ske, "adds 0 special tokens")


def test_vocabulary_of_another_language_is_refused(ske):
    save_model("bert")
    sentences = [toy.sentence("哮喘首选吸入激素", ("哮喘", "药物", "激素"))]
    assert_training_is_refused(ske, "100% of the training texts' tokens", sentences)


def test_int8_graph_over_2_gib_is_refused():
    transformers.XLMRobertaXLConfig().save_pretrained(ENCODER)
    with pytest.raises(SkeError, match="ONNX allows 2 GiB"):
        check_encoder("large", ENCODER, [])


def test_torch_is_bounded_to_the_version_whose_exporter_is_tested():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8"))
    requirements = map(Requirement, project["project"]["dependencies"])
    [specifier] = [item.specifier for item in requirements if item.name == "torch"]
    installed = Version(torch.__version__)
    assert installed in specifier
    assert f"{installed.major}.{installed.minor + 1}" not in specifier
