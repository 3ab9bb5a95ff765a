"""The papers' baseline encoder, a BiLSTM over words, as a transformers model."""

from typing import Any

from torch import Tensor, nn
from transformers import AutoConfig, AutoModel, PreTrainedConfig, PreTrainedModel
from transformers.modeling_outputs import BaseModelOutput

from ske.models.layers import BiLSTM

DROPOUT = 0.3


class LstmConfig(PreTrainedConfig):
    model_type = "ske-lstm"

    def __init__(
        self,
        vocab_size: int = 3,
        embedding_size: int = 200,
        hidden_size: int = 400,
        num_hidden_layers: int = 2,
        **kwargs: Any,
    ) -> None:
        self.vocab_size, self.embedding_size = vocab_size, embedding_size
        self.hidden_size, self.num_hidden_layers = hidden_size, num_hidden_layers
        super().__init__(**kwargs)


class LstmModel(PreTrainedModel):
    config_class = LstmConfig
    _input_embed_layer = "embeddings"

    def __init__(self, config: LstmConfig) -> None:
        super().__init__(config)
        width, layer_count = config.hidden_size, config.num_hidden_layers
        self.embeddings = nn.Embedding(config.vocab_size, config.embedding_size)
        self.projection = nn.Linear(config.embedding_size, width)
        self.layers = nn.ModuleList(BiLSTM(width=width) for _ in range(layer_count))
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(layer_count))
        self.dropout = nn.Dropout(DROPOUT)
        self.post_init()  # type: ignore[no-untyped-call]

    def _init_weights(self, module: nn.Module) -> None:
        """Keep torch's default initialization."""

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> BaseModelOutput:
        lengths = attention_mask.sum(dim=1)
        hidden = self.projection(self.embeddings(input_ids))
        for layer, norm in zip(self.layers, self.norms, strict=True):
            hidden = norm(layer(self.dropout(hidden), lengths))
        return BaseModelOutput(last_hidden_state=hidden)


AutoConfig.register(LstmConfig.model_type, LstmConfig)
AutoModel.register(LstmConfig, LstmModel)
