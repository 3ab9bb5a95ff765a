"""The peer: GPLinker from bert4torch's layers. It runs in its own environment; see peer.py.

Its heads are untrained, which does not change the cost of a forward pass. No score passes the
threshold, so the measured time includes thresholding but not the pairing of real triples.
"""

import argparse
import json
import random
import time
from pathlib import Path

import torch
from bert4torch.layers import GlobalPointer
from bert4torch.losses import SparseMultilabelCategoricalCrossentropy
from bert4torch.models import build_transformer_model
from bert4torch.tokenizers import Tokenizer
from torch.nn.utils.rnn import pad_sequence

PREDICATE_COUNT, MAX_TOKENS, THRESHOLD = 49, 128, 1e4
DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
HAS_BFLOAT16 = DEVICE.type == "cuda" or torch.cpu._is_avx512_bf16_supported()
OPTIMIZED_BATCH_SIZE = 256 if DEVICE.type == "cuda" else 16


class GPLinker(torch.nn.Module):
    def __init__(self, model_directory, predicate_count=PREDICATE_COUNT):
        super().__init__()
        self.bert = build_transformer_model(
            str(model_directory / "bert4torch_config.json"),
            str(model_directory / "model.safetensors"),
            segment_vocab_size=2,
        )
        pairing = {"heads": predicate_count, "head_size": 64, "RoPE": False, "tril_mask": False}
        self.heads = torch.nn.ModuleList(
            [
                GlobalPointer(768, 2, 64),
                GlobalPointer(768, **pairing),
                GlobalPointer(768, **pairing),
            ]
        )

    def forward(self, ids):
        states = self.bert([ids, torch.zeros_like(ids)])
        return [head(states, ids.gt(0).long()) for head in self.heads]


def extract_triples(model, tokenizer, texts, *, optimized):
    encoded = [tokenizer.encode(text, maxlen=MAX_TOKENS)[0] for text in texts]
    model.to(DEVICE)
    if optimized:
        encoded.sort(key=len)
        if HAS_BFLOAT16:
            model.bfloat16()
    batch_size = OPTIMIZED_BATCH_SIZE if optimized else 1
    with torch.inference_mode():
        for start in range(0, len(encoded), batch_size):
            ids = pad_sequence(list(map(torch.tensor, encoded[start : start + batch_size])), True)
            print((model(ids.to(DEVICE))[0] > THRESHOLD).nonzero().tolist())


def time_training(model, tokenizer, texts, batch_count=3):
    """Print sentences per second, as shipped: fp32, shuffled batches of 32."""
    loss, optimizer = (
        SparseMultilabelCategoricalCrossentropy(),
        torch.optim.Adam(model.parameters(), 1e-5),
    )
    random.seed(0)
    model.train()
    for step in range(batch_count + 1):
        if step == 1:  # the first batch only warms up
            start_time = time.perf_counter()
        rows = [tokenizer.encode(text, maxlen=MAX_TOKENS)[0] for text in random.sample(texts, 32)]
        outputs = [
            output.flatten(2) for output in model(pad_sequence(list(map(torch.tensor, rows)), True))
        ]
        targets = [torch.randint(1, 9, (*output.shape[:2], 4)) for output in outputs]
        sum(loss(*pair).sum(1).mean() for pair in zip(outputs, targets, strict=True)).backward()
        optimizer.step()
        optimizer.zero_grad()
    print(32 * batch_count / (time.perf_counter() - start_time))


def print_states(model, tokenizer, texts):
    ids = torch.tensor([tokenizer.encode(texts[0])[0]])
    states = model.bert([ids, torch.zeros_like(ids)])
    print(json.dumps({"ids": ids.tolist(), "states": states.tolist()}))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mode", choices=["shipped", "batched", "train", "states"])
    parser.add_argument("model", type=Path)
    parser.add_argument("texts", type=Path)
    arguments = parser.parse_args()
    mode, model_directory = arguments.mode, arguments.model
    texts = arguments.texts.read_text(encoding="utf-8").splitlines()
    tokenizer = Tokenizer(str(model_directory / "vocab.txt"), do_lower_case=True)
    model = GPLinker(model_directory).eval()
    if mode == "train":
        time_training(model, tokenizer, texts)
    elif mode == "states":
        print_states(model, tokenizer, texts)
    else:
        extract_triples(model, tokenizer, texts, optimized=mode == "batched")


if __name__ == "__main__":
    main()
