"""A tiny encoder of each supported family, with that family's kind of tokenizer files."""

import io
import string

import sentencepiece
import tokenizers
import torch
import toy
import transformers

ENGLISH_TEXTS = ["Ann Lee's novel was written in Paris, France.", "Lee wrote the novel in 2019."]
CORPUS = [sentence.text for sentence in toy.sentences(100, 0)] + ENGLISH_TEXTS * 20
ALPHABET = sorted({*toy.CHARACTERS, *string.ascii_letters, *string.digits, *",.'[]<>()"})


def save_wordpiece_vocabulary(directory):
    """Only vocab.txt, as in Chinese checkpoints of any architecture."""
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *ALPHABET, "小说", "大学"]
    pieces += [f"##{character}" for character in string.ascii_lowercase + string.digits]
    (directory / "vocab.txt").write_text("\n".join(pieces), encoding="utf-8")


def save_byte_level_bpe(directory):
    tokenizer = tokenizers.ByteLevelBPETokenizer()
    tokenizer.train_from_iterator(
        CORPUS, vocab_size=480, special_tokens=["<s>", "<pad>", "</s>"], show_progress=False
    )
    tokenizer.post_processor = tokenizers.processors.RobertaProcessing(("</s>", 2), ("<s>", 0))
    tokenizer.save(str(directory / "tokenizer.json"))


def save_sentencepiece_model(name, **options):
    """Return a function that saves only a SentencePiece model, which transformers converts."""

    def save(directory):
        model = io.BytesIO()
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter([*CORPUS, "".join(ALPHABET)]),
            model_writer=model,
            vocab_size=250,
            hard_vocab_limit=False,
            character_coverage=1.0,
            num_threads=1,
            minloglevel=2,
            **options,
        )
        (directory / name).write_bytes(model.getvalue())

    return save


BERT_PIECES = {
    **{"pad_id": 0, "unk_id": 1, "bos_id": 2, "eos_id": 3},
    **{"bos_piece": "[CLS]", "eos_piece": "[SEP]"},
}
DEBERTA = {
    "relative_attention": True,
    "position_buckets": 8,
    "pos_att_type": ["p2c", "c2p"],
    "share_att_key": True,
    "norm_rel_ebd": "layer_norm",
    "position_biased_input": False,
}
# name: (model_type, the function that saves its tokenizer, its own configuration values)
FAMILIES = {
    "distilbert": ("distilbert", save_wordpiece_vocabulary, {"hidden_dim": 128}),
    "electra": ("electra", save_wordpiece_vocabulary, {}),
    "ernie": ("ernie", save_wordpiece_vocabulary, {"use_task_id": True}),
    "roformer": ("roformer", save_wordpiece_vocabulary, {}),
    "albert-chinese": ("albert", save_wordpiece_vocabulary, {}),
    "albert": ("albert", save_sentencepiece_model("spiece.model", **BERT_PIECES), {}),
    "xlm-roberta": ("xlm-roberta", save_sentencepiece_model("sentencepiece.bpe.model"), {}),
    "deberta-v2": (
        "deberta-v2",
        save_sentencepiece_model("spm.model", **BERT_PIECES, pad_piece="[PAD]", unk_piece="[UNK]"),
        DEBERTA | {"conv_kernel_size": 3},
    ),
    "roberta": ("roberta", save_byte_level_bpe, {}),
    "modernbert": ("modernbert", save_byte_level_bpe, {"pad_token_id": 1, "local_attention": 16}),
}


def save_family(family, directory, width=128):
    model_type, save_tokenizer, config_values = FAMILIES[family]
    config = transformers.AutoConfig.for_model(
        model_type,
        vocab_size=480,
        hidden_size=width,
        intermediate_size=width,
        num_hidden_layers=3,
        num_attention_heads=2,
        max_position_embeddings=64,
        **config_values,
    )
    torch.manual_seed(0)
    transformers.AutoModel.from_config(config).save_pretrained(directory)
    save_tokenizer(directory)
