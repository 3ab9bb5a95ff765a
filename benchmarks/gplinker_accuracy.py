"""Train the peer for --seconds or --epochs, and write its candidates, in the peer's environment.

DATA holds train.json, dev.json and test.json, as accuracy.py writes them. The settings are those of
the peer at its best: batches of 16 by length, AdamW at 5e-5 (heads 5e-4), linear decay, and bf16
where the hardware has it. A candidate's probability is the sigmoid of the least of its four scores.
"""

import argparse
import json
import math
import random
import time
from itertools import batched, product
from pathlib import Path

import torch
from bert4torch.losses import SparseMultilabelCategoricalCrossentropy
from bert4torch.tokenizers import Tokenizer
from gplinker import DEVICE, HAS_BFLOAT16, GPLinker
from torch.nn.utils.rnn import pad_sequence

MAX_TOKENS, BATCH_SIZE, WARMUP_FRACTION = 320, 16, 0.06
MIN_LOGIT, MAX_SPANS = -4, 50


def read_examples(path, tokenizer):
    """Return each row with its token ids, and each token's character offsets."""
    rows = [json.loads(line) for line in path.read_bytes().splitlines()]
    for row in rows:
        tokens = tokenizer.tokenize(row["text"], maxlen=MAX_TOKENS)
        row["ids"] = tokenizer.tokens_to_ids(tokens)
        row["offsets"] = tokenizer.rematch(row["text"], tokens)
    return rows


def list_targets(row, predicates):
    """Return (head, channel, token, token) for each positive score of a training row."""
    token_by_character = {
        character: token for token, offsets in enumerate(row["offsets"]) for character in offsets
    }
    targets = set()
    for triple in row["spo_list"]:
        characters = [*triple["subject_span"], *triple["object_span"]]
        tokens = [token_by_character.get(c - index % 2) for index, c in enumerate(characters)]
        if None not in tokens:
            relation = predicates.index(triple["predicate"])
            targets |= {(0, 0, *tokens[:2]), (0, 1, *tokens[2:])}
            targets |= {(1, relation, *tokens[0::2]), (2, relation, *tokens[1::2])}
    return targets


def run_model(model, rows):
    ids = pad_sequence([torch.tensor(row["ids"]) for row in rows], True).to(DEVICE)
    with torch.autocast(DEVICE.type, torch.bfloat16, enabled=HAS_BFLOAT16):
        return [scores.float() for scores in model(ids)]


def compute_loss(model, rows, predicates):
    criterion, loss = SparseMultilabelCategoricalCrossentropy(mask_zero=True), 0
    targets_by_row = [list_targets(row, predicates) for row in rows]
    for head, scores in enumerate(run_model(model, rows)):
        indices = torch.zeros(
            *scores.shape[:2], max(map(len, targets_by_row)) + 1, dtype=torch.long
        )
        for row, targets in enumerate(targets_by_row):
            for position, (target_head, channel, first, second) in enumerate(targets):
                if target_head == head:
                    indices[row, channel, position] = first * scores.shape[3] + second
        loss += criterion(scores.flatten(2), indices.to(DEVICE)).sum(1).mean()
    return loss / 3


def generate_batches(rows):
    rng = random.Random(0)
    while True:
        ordered = sorted(rows, key=lambda row: len(row["ids"]) + rng.uniform(0, 3))
        batches = list(batched(ordered, BATCH_SIZE, strict=False))
        yield from rng.sample(batches, len(batches))


def train_model(model, rows, predicates, seconds, epochs):
    peak_rates = 5e-5, 5e-4
    groups = [{"params": module.parameters()} for module in (model.bert, model.heads)]
    optimizer, start_time = torch.optim.AdamW(groups, fused=True), time.monotonic()
    model.train()
    for step, batch in enumerate(generate_batches(rows)):
        elapsed_seconds = time.monotonic() - start_time
        completed_epochs = step / math.ceil(len(rows) / BATCH_SIZE)
        if (progress := max(elapsed_seconds / seconds, completed_epochs / epochs)) >= 1:
            print(f"GPLinker: {completed_epochs:.2f} epochs in {elapsed_seconds:.0f} s")
            return
        factor = min(progress / WARMUP_FRACTION, (1 - progress) / (1 - WARMUP_FRACTION))
        for group, peak_rate in zip(optimizer.param_groups, peak_rates, strict=True):
            group["lr"] = peak_rate * factor
        compute_loss(model, batch, predicates).backward()
        optimizer.step()
        optimizer.zero_grad()


def decode_candidates(row, entities, starts, ends, predicates):
    spans_by_role = []
    for scores in entities[:, 1 : len(row["ids"]) - 1, 1 : len(row["ids"]) - 1]:
        spans = [
            (float(scores[a, b]), a + 1, b + 1) for a, b in (scores > MIN_LOGIT).nonzero().tolist()
        ]
        spans_by_role.append(sorted(spans, reverse=True)[:MAX_SPANS])
    for subject, object_ in product(*spans_by_role):
        scores = starts[:, subject[1], object_[1]].minimum(ends[:, subject[2], object_[2]])
        scores = scores.clamp(max=min(subject[0], object_[0]))
        names = [
            row["text"][row["offsets"][first][0] : row["offsets"][last][-1] + 1]
            for _, first, last in (subject, object_)
        ]
        for [relation] in (scores > MIN_LOGIT).nonzero().tolist():
            triple = {"subject": names[0], "predicate": predicates[relation], "object": names[1]}
            yield triple | {"probability": float(scores[relation].sigmoid())}


@torch.inference_mode()
def write_candidates(model, rows, predicates, path):
    model.eval()
    with path.open("w", encoding="utf-8") as file:
        ordered = sorted(rows, key=lambda row: len(row["ids"]))
        for batch in batched(ordered, BATCH_SIZE, strict=False):
            outputs = [scores.cpu() for scores in run_model(model, batch)]
            for row, *scores in zip(batch, *outputs, strict=True):
                triples = list(decode_candidates(row, *scores, predicates))
                print(json.dumps({"text": row["text"], "spo_list": triples}), file=file)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seconds", type=float, default=math.inf)
    parser.add_argument("--epochs", type=float, default=math.inf)
    arguments = parser.parse_args()
    torch.manual_seed(0)
    tokenizer = Tokenizer(str(arguments.model / "vocab.txt"), do_lower_case=True)
    train_rows = read_examples(arguments.data / "train.json", tokenizer)
    predicates = sorted({triple["predicate"] for row in train_rows for triple in row["spo_list"]})
    model = GPLinker(arguments.model, len(predicates)).to(DEVICE)
    train_model(model, train_rows, predicates, arguments.seconds, arguments.epochs)
    for name in ("dev", "test"):
        rows = read_examples(arguments.data / f"{name}.json", tokenizer)
        write_candidates(model, rows, predicates, arguments.data / f"{name}-candidates.json")


if __name__ == "__main__":
    main()
