"""The transformers encoder, which maps tokens to hidden states: fetching, loading, saving."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import huggingface_hub.constants
import tokenizers
import torch
import transformers
from safetensors import SafetensorError
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from transformers.utils.hub import has_file

from ske.config import EncoderSettings, LayerCount
from ske.errors import SkeError
from ske.models import lstm  # noqa: F401  (registers the LSTM encoder with transformers)
from ske.models.device import limit_kernel_caches
from ske.storage.manifests import TOKENIZER_FILE
from ske.text.tokenizer import write_tokenization_version

# Excludes cuDNN, which builds a plan for each new input shape, at a cost of many training steps.
ATTENTION_BACKENDS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
# Chinese checkpoints of these types have BERT's vocab.txt, which their own tokenizer classes cannot
# read or, in RoFormer's case, serialize.
VOCAB_TXT_MODEL_TYPES = {"albert", "deberta-v2", "roberta", "roformer"}


class Encoder(nn.Module):
    def __init__(self, *, transformer: Any) -> None:
        super().__init__()
        self.transformer = transformer
        self.width: int = transformer.config.hidden_size

    def forward(self, ids: Tensor, lengths: Tensor) -> Tensor:
        mask = torch.arange(ids.shape[1], device=ids.device) < lengths[:, None] + 2
        with sdpa_kernel(ATTENTION_BACKENDS):
            # DeBERTa's convolution subtracts the mask, which a bool tensor does not support.
            output = self.transformer(input_ids=ids, attention_mask=mask.long())
        states: Tensor = output.last_hidden_state
        return states[:, 1:-1]  # (batch, tokens, width), without [CLS] and [SEP]

    def unfreeze_top_layers(self, layers: LayerCount) -> None:
        """Make only the top `layers` trainable. Only "all" includes the embeddings."""
        self.requires_grad_(layers == "all")
        if layers == "all" or layers == 0:
            return
        if (layer_list := self.find_layers()) is None:
            raise SkeError(
                f'tuned_layers is {layers}, but the encoder has no layer list; set it to 0 or "all"'
            )
        layer_list[-layers:].requires_grad_(True)

    def find_layers(self) -> nn.ModuleList | None:
        config = self.transformer.config
        # ALBERT's layers share the weights of a few groups, usually one.
        layer_count = getattr(config, "num_hidden_groups", config.num_hidden_layers)
        for module in self.modules():
            if isinstance(module, nn.ModuleList) and len(module) == layer_count:
                return module
        return None


@contextmanager
def silence_transformers() -> Iterator[None]:
    """Suppress transformers' warnings and progress bars, then restore the caller's settings."""
    verbosity = transformers.logging.get_verbosity()
    had_progress_bar = transformers.logging.is_progress_bar_enabled()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        yield
    finally:
        transformers.logging.set_verbosity(verbosity)
        if had_progress_bar:
            transformers.logging.enable_progress_bar()


@silence_transformers()
def load_encoder(source: Path | str, device: torch.device, config: Any = None) -> Encoder:
    limit_kernel_caches()
    transformer, loading_info = transformers.AutoModel.from_pretrained(
        source,
        dtype=torch.float32,
        trust_remote_code=False,
        # For short sequences, fused attention is faster on a GPU and slower on a CPU.
        attn_implementation=None if device.type == "cuda" else "eager",
        output_loading_info=True,
        ignore_mismatched_sizes=True,  # reported below, by name
        config=config,
    )
    # transformers initializes these at random. The pooler is never used.
    unloaded_keys = {
        *loading_info["missing_keys"],
        *(key for key, *_ in loading_info["mismatched_keys"]),
    }
    if keys := sorted(key for key in unloaded_keys if not key.startswith("pooler.")):
        raise SkeError(
            f"the checkpoint of the encoder {str(source)!r} does not match its config.json: "
            f"{len(keys)} weights are missing or have another shape, such as {keys[0]}"
        )
    return Encoder(transformer=transformer).to(device).eval()


@silence_transformers()
def save_encoder(encoder: Encoder, directory: Path) -> None:
    try:
        encoder.transformer.save_pretrained(directory)
    except SafetensorError as error:
        raise SkeError(f"cannot write {directory}: {error}") from error


@contextmanager
def _download_from_mirror() -> Iterator[None]:
    """Disable Xet if HF_ENDPOINT is set: it fetches large files from the hub's own storage host."""
    was_disabled = huggingface_hub.constants.HF_HUB_DISABLE_XET
    if os.environ.get("HF_ENDPOINT") and "HF_HUB_DISABLE_XET" not in os.environ:
        huggingface_hub.constants.HF_HUB_DISABLE_XET = True
    try:
        yield
    finally:
        huggingface_hub.constants.HF_HUB_DISABLE_XET = was_disabled


@silence_transformers()
@_download_from_mirror()
def fetch_encoder(settings: EncoderSettings, directory: Path) -> None:
    """Copy the pretrained encoder's first layers and its tokenizer into `directory`."""
    name = settings.name
    try:
        config = _read_config(name)
        tokenizer_json = _read_tokenizer(name, config)
        truncate_layers(config, settings.layers)
        torch.manual_seed(0)  # for weights that the checkpoint lacks, such as a pooler
        if settings.random:
            encoder = Encoder(transformer=transformers.AutoModel.from_config(config))
        else:
            encoder = load_encoder(name, torch.device("cpu"), config=config)
    except (OSError, ValueError, SafetensorError) as error:
        raise SkeError(
            f"cannot load the encoder {name!r}: {str(error).strip().splitlines()[0]}\n"
            "Set encoder.name in the recipe to a local directory that contains the model, "
            "or set HF_ENDPOINT to a reachable mirror of the Hugging Face hub."
        ) from error
    save_encoder(encoder, directory)
    (directory / TOKENIZER_FILE).write_bytes(tokenizer_json)
    write_tokenization_version(directory)


def _read_config(name: str) -> Any:
    """Return a text encoder's configuration. Refuse other models before downloading weights."""
    values, _ = transformers.PreTrainedConfig.get_config_dict(name)
    model_type = values.get("model_type")
    message_prefix = f"the model {name!r} (model_type {model_type!r}) cannot be an encoder"
    if model_type and model_type not in transformers.CONFIG_MAPPING:
        raise SkeError(
            f"{message_prefix}: transformers does not implement it, and ske runs no code "
            "from a checkpoint"
        )
    config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
    if config.is_encoder_decoder:
        raise SkeError(f"{message_prefix}: it is an encoder-decoder model")
    for key in ("vocab_size", "hidden_size", "num_hidden_layers"):
        if not hasattr(config, key):
            raise SkeError(f"{message_prefix}: its config.json has no {key}")
    return config


def truncate_layers(config: Any, layers: LayerCount) -> None:
    if layers != "all" and layers < config.num_hidden_layers:
        select_layers(config, range(layers))


def select_layers(config: Any, indices: Sequence[int]) -> None:
    """Keep the layers at `indices` in `config`, and in its per-layer lists."""
    for key in ("layer_types", "attention_window"):
        if isinstance(values := getattr(config, key, None), list):
            setattr(config, key, [values[index] for index in indices])
    config.num_hidden_layers = len(indices)


def _read_tokenizer(name: str, config: Any) -> bytes:
    """Return the content of tokenizer.json, converting other tokenizer files if necessary."""
    message_prefix = f"the encoder {name!r} has no usable tokenizer"
    try:
        # With only this file, as in a run, transformers would override its case setting.
        if (path := Path(name) / TOKENIZER_FILE).is_file():
            content = path.read_bytes()
        else:
            tokenizer_class: Any = transformers.AutoTokenizer
            if config.model_type in VOCAB_TXT_MODEL_TYPES and has_file(name, "vocab.txt"):
                tokenizer_class = transformers.BertTokenizer
            loaded = tokenizer_class.from_pretrained(name, trust_remote_code=False)
            content = loaded.backend_tokenizer.to_str().encode()
        tokenizer = tokenizers.Tokenizer.from_buffer(content)
    except Exception as error:  # the tokenizers library raises the base class
        raise SkeError(f"{message_prefix}: {str(error).strip().partition('\n')[0]}") from error
    # Without vocabulary files, transformers builds a tokenizer of the special tokens alone.
    token_ids = set(tokenizer.get_vocab().values()) - set(tokenizer.get_added_tokens_decoder())
    if len(token_ids) < 2:
        raise SkeError(f"{message_prefix}: its {TOKENIZER_FILE} or vocab.txt is missing or empty")
    if max(token_ids) >= config.vocab_size:
        raise SkeError(
            f"{message_prefix}: token ids reach {max(token_ids):,}, "
            f"but vocab_size is {config.vocab_size:,}"
        )
    tokenizer.no_padding()
    if (special_token_count := len(tokenizer.encode("").ids)) != 2:
        raise SkeError(
            f"{message_prefix}: it adds {special_token_count} special tokens to a text; "
            "use a bidirectional encoder, which adds 2, such as [CLS] and [SEP]"
        )
    return content


def read_encoder_limits(directory: Path) -> tuple[int, int]:
    """Return the encoder's hidden width and its maximum length without special tokens."""
    config = transformers.AutoConfig.from_pretrained(directory, trust_remote_code=False)
    # [CLS] and [SEP] take two positions, and RoBERTa reserves two more.
    return config.hidden_size, getattr(config, "max_position_embeddings", 512) - 4
