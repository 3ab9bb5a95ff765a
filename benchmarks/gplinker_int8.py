"""The peer in int8, as it would be deployed: onnxruntime and tokenizers, without torch.

`gplinker_export.py` prepares the graph. As in `gplinker.py`, no score passes the threshold.
"""

import argparse
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

MAX_TOKENS, THRESHOLD = 128, 1e4
BATCH_TOKENS = 256


def split_into_batches(sequences):
    batches = [[]]
    for sequence in sorted(sequences, key=len):
        if batches[-1] and len(sequence) * (len(batches[-1]) + 1) > BATCH_TOKENS:
            batches.append([])
        batches[-1].append(sequence)
    return batches


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("texts", type=Path)
    arguments = parser.parse_args()
    tokenizer = Tokenizer.from_file(str(arguments.model / "tokenizer.json"))
    tokenizer.enable_truncation(MAX_TOKENS)
    texts = arguments.texts.read_text(encoding="utf-8").lower().splitlines()
    batches = split_into_batches(encoding.ids for encoding in tokenizer.encode_batch(texts))

    # One batch per core scales better than several cores per batch.
    core_count = int(os.environ.get("OMP_NUM_THREADS") or os.cpu_count())
    worker_count = min(core_count, len(batches))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = core_count // worker_count
    options.enable_mem_pattern = False
    session = onnxruntime.InferenceSession(
        arguments.model / "int8.onnx",
        options,
        disabled_optimizers=["SkipLayerNormFusion"],  # slower than the unfused operators
    )

    def find_entities(batch):
        ids = np.zeros((len(batch), len(batch[-1])), np.int64)
        for row, sequence in enumerate(batch):
            ids[row, : len(sequence)] = sequence
        entity_scores, _, _ = session.run(None, {"ids": ids, "mask": np.sign(ids)})
        return np.argwhere(entity_scores > THRESHOLD).tolist()

    with ThreadPoolExecutor(worker_count) as pool:
        for entities in pool.map(find_entities, batches):
            print(entities)


if __name__ == "__main__":
    main()
