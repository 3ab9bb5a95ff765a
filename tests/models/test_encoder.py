import json
import shutil
from pathlib import Path

import pytest
import safetensors.torch
import transformers
from toy import FORMAT_1

from ske import SkeError
from ske.config import EncoderSettings
from ske.models.encoder import fetch_encoder

SOURCE = Path("source")


@pytest.fixture(autouse=True)
def _copy_encoder(tmp_path):
    shutil.copytree(FORMAT_1 / "encoder", tmp_path / SOURCE)


def fetch_source():
    fetch_encoder(EncoderSettings(str(SOURCE), layers=1, window=48), Path("fetched"))
    return Path("fetched")


def rename_weights(rename):
    path = SOURCE / "model.safetensors"
    weights = safetensors.torch.load(path.read_bytes())
    safetensors.torch.save_file({rename(key): value for key, value in weights.items()}, path)


@pytest.mark.parametrize(
    "files",
    [{}, {"vocab.txt": ""}, {"tokenizer.json": "{}"}, {"tokenizer_config.json": "{}"}],
    ids=["no-files", "empty-vocabulary", "empty-tokenizer", "config-only"],
)
def test_encoder_without_usable_tokenizer_is_refused(files):
    for path in SOURCE.glob("tokenizer*"):
        path.unlink()
    for name, content in files.items():
        (SOURCE / name).write_text(content)
    with pytest.raises(SkeError, match="no usable tokenizer"):
        fetch_source()


@pytest.mark.parametrize(
    ("old", "new"), [("e", "x"), ("query", "q")], ids=["all-keys", "some-keys"]
)
def test_checkpoint_with_other_keys_is_refused(old, new):
    rename_weights(lambda key: key.replace(old, new))
    with pytest.raises(SkeError, match="does not match"):
        fetch_source()


def test_fetching_restores_logging_settings_of_transformers():
    transformers.logging.set_verbosity_warning()
    had_progress_bar = transformers.logging.is_progress_bar_enabled()
    fetch_source()
    assert transformers.logging.get_verbosity() == transformers.logging.WARNING
    assert transformers.logging.is_progress_bar_enabled() == had_progress_bar


def test_checkpoint_with_other_shapes_is_refused():
    config = json.loads((SOURCE / "config.json").read_bytes())
    (SOURCE / "config.json").write_text(json.dumps(config | {"intermediate_size": 7}))
    with pytest.raises(SkeError, match="does not match"):
        fetch_source()


def test_masked_lm_checkpoint_with_only_vocab_txt_is_accepted():
    rename_weights(lambda key: f"bert.{key}".replace("bert.pooler", "cls"))
    vocabulary = json.loads((SOURCE / "tokenizer.json").read_bytes())["model"]["vocab"]
    (SOURCE / "vocab.txt").write_text("\n".join(vocabulary), encoding="utf-8")
    (SOURCE / "tokenizer.json").unlink()
    assert (
        json.loads((fetch_source() / "tokenizer.json").read_bytes())["model"]["vocab"] == vocabulary
    )
