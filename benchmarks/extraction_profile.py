"""Split the CPU time of extraction by part, on one thread, and the encoder's by ONNX operator.

python benchmarks/extraction_profile.py MODEL TEXTS

Operator times are wall-clock times, so on a loaded machine only their shares are meaningful.
"""

import argparse
import json
import os
import time
from collections import Counter
from itertools import islice
from pathlib import Path

from harness import WORK_DIRECTORY, describe_machine

import ske
from ske.inference.onnx_backend import ENCODER_GRAPH, SLOWER_FUSIONS, OnnxGraph, onnxruntime

OPERATOR_COUNT = 8


def add_timer(owner, method_name, part, seconds):
    method = getattr(owner, method_name)

    def call_timed(*arguments, **keywords):
        start_time = time.process_time()
        result = method(*arguments, **keywords)
        seconds[part] += time.process_time() - start_time
        return result

    setattr(owner, method_name, call_timed)


def print_shares(seconds, total):
    for part, duration in seconds:
        print(f"  {part:<24}{duration / total:6.1%}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("texts")
    parser.add_argument("--count", type=int, default=200)
    arguments = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"
    texts = list(islice(ske.read_sentences(arguments.texts, plain_text=True), arguments.count))
    model = ske.load(arguments.model)
    print(f"{describe_machine()}\nstart-up: {time.process_time():.2f} CPU seconds")

    ensemble, seconds = model.ensemble, Counter()
    encoder_path, encoder = next(iter(ensemble.encoders.items()))
    add_timer(encoder, "graph", "encoder", seconds)
    add_timer(ensemble, "split_sentence", "tokenizer", seconds)
    add_timer(model, "_can_exit_early", "early exit", seconds)
    add_timer(model, "combine_candidates", "vote and rules", seconds)
    for network in ensemble.networks:
        add_timer(network, "propose", "members: propose", seconds)
        add_timer(network, "emit", "members: emit", seconds)
    start_time = time.process_time()
    model.extract(texts)
    total = time.process_time() - start_time
    seconds["decoding and the rest"] = total - seconds.total()
    print(f"{1e6 * total / sum(len(text.text) for text in texts):.0f} µs per character")
    print_shares(seconds.most_common(), total)

    WORK_DIRECTORY.mkdir(exist_ok=True)
    encoder.graph = graph = OnnxGraph(encoder_path / ENCODER_GRAPH)
    options = graph.session.get_session_options()
    options.enable_profiling, options.profile_file_prefix = True, str(WORK_DIRECTORY / "profile")
    graph.session = onnxruntime.InferenceSession(
        encoder_path / ENCODER_GRAPH, options, disabled_optimizers=SLOWER_FUSIONS
    )
    model.extract(texts[:20])
    durations = Counter()
    for event in json.loads(Path(graph.session.end_profiling()).read_text()):
        if event["cat"] == "Node":
            durations[event["args"]["op_name"]] += event["dur"]
    print("the encoder's operators")
    print_shares(durations.most_common(OPERATOR_COUNT), durations.total())


if __name__ == "__main__":
    main()
