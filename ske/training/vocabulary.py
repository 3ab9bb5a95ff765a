"""Create an untrained word-level LSTM encoder, with the vocabulary of a data set."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import tokenizers
import torch

from ske.config import EncoderSettings
from ske.data.records import Sentence
from ske.formats.word_vectors import read_vectors
from ske.models.encoder import Encoder, save_encoder
from ske.models.lstm import LstmConfig, LstmModel
from ske.progress import logger
from ske.storage.manifests import TOKENIZER_FILE
from ske.text.tokenizer import split_words, write_tokenization_version

SPECIAL_TOKENS = ("[UNK]", "[CLS]", "[SEP]")


def create_lstm_encoder(
    settings: EncoderSettings,
    train: Iterable[Sentence],
    unlabelled: Iterable[Sentence],
    directory: Path,
) -> None:
    """Words that occur once and have no vector map to [UNK], so that its embedding is trained."""
    counts = Counter(_iterate_words(train))
    words = {word for word, count in counts.items() if count > 1}
    vectors = {}
    if settings.vectors:
        corpus_words = {*counts, *_iterate_words(unlabelled)}
        file_vectors = read_vectors(
            Path(settings.vectors), corpus_words | {word.lower() for word in corpus_words}
        )
        for word in corpus_words:
            key = word if word in file_vectors else word.lower()
            if key in file_vectors:
                vectors[word] = file_vectors[key]
        logger.info(
            f"{settings.vectors}: vectors for {len(vectors):,} of {len(corpus_words):,} words"
        )
    ids = {word: index for index, word in enumerate([*SPECIAL_TOKENS, *sorted({*words, *vectors})])}

    config = LstmConfig(vocab_size=len(ids))
    if settings.layers != "all":
        config.num_hidden_layers = settings.layers
    matrix = torch.tensor(list(vectors.values()))
    config.embedding_size = matrix.shape[1] if vectors else config.embedding_size
    torch.manual_seed(0)
    model = LstmModel(config)
    if vectors:
        model.embeddings.weight.data[[ids[word] for word in vectors]] = matrix / matrix.std()
    save_encoder(Encoder(transformer=model), directory)

    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel(ids, unk_token=SPECIAL_TOKENS[0]))
    tokenizer.post_processor = tokenizers.processors.BertProcessing(
        ("[SEP]", ids["[SEP]"]), ("[CLS]", ids["[CLS]"])
    )
    (directory / TOKENIZER_FILE).write_text(tokenizer.to_str(), encoding="utf-8")
    write_tokenization_version(directory)


def _iterate_words(sentences: Iterable[Sentence]) -> Iterable[str]:
    for sentence in sentences:
        for start, end in split_words(sentence):
            yield sentence.text[start:end]
