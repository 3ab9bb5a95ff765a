"""Time `ske extract` beside the peer and bare BERT: whole commands, interleaved, on the same texts.

python benchmarks/extraction.py RUN TEXTS

The peer at its best is the faster of its batched mode, in bf16 where the hardware has it, and its
int8 mode. The size `prose` is one sentence of TEXTS for every nine that state no fact.
"""

import argparse
from itertools import cycle, islice
from pathlib import Path
from statistics import median

import peer
from harness import SKE_COMMAND, describe_machine, measure_command, write_texts

import ske

SIZES = ["1", "100", "2000", "20000", "document", "prose"]
SENTENCE_COUNTS = {"document": 200, "prose": 2000}
PEER_MODES = ["int8", "batched", "shipped", "bare"]
PROSE_PATH = peer.SCRIPT_DIRECTORY / "prose.txt"


def select_texts(texts, size):
    count = SENTENCE_COUNTS.get(size) or int(size)
    if size != "prose":
        return list(islice(cycle(texts), count))
    factual, prose = cycle(texts), cycle(PROSE_PATH.read_text(encoding="utf-8").splitlines())
    return [next(prose if index % 10 else factual) for index in range(count)]


def build_peer_command(mode, lines_path):
    if mode == "int8":
        return peer.prepare_int8_command(lines_path)
    if mode == "bare":
        script_path = peer.SCRIPT_DIRECTORY / "bare_bert.py"
        return [SKE_COMMAND[0], script_path, peer.BERT_DIRECTORY, lines_path]
    return peer.build_command(mode, lines_path)


def print_measurements(size, texts, commands, model_names, round_count):
    measurements = {name: [] for name in commands}
    for _ in range(round_count):
        for name, command in commands.items():
            measurements[name].append(measure_command(command))
    seconds = {
        name: median(measurement.seconds for measurement in rounds)
        for name, rounds in measurements.items()
    }
    optimized_names = seconds.keys() & {"peer int8", "peer batched"}
    best_name = min(optimized_names, key=seconds.get, default=None)
    for name, duration in seconds.items():
        memory = max(measurement.gigabytes for measurement in measurements[name])
        line = f"{size:>8} {name:<13}{duration:7.1f} s {len(texts) / duration:6.1f}/s"
        line += f" {sum(map(len, texts)) / duration:6.0f} characters/s {memory:5.2f} GB"
        if name not in model_names:
            line += "".join(f"  {model} {duration / seconds[model]:.2f}x" for model in model_names)
        print(line + "  (the peer at its best)" * (name == best_name), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("texts")
    parser.add_argument("--sizes", nargs="+", default=SIZES)
    parser.add_argument("--peers", nargs="*", choices=PEER_MODES, default=PEER_MODES)
    parser.add_argument("--rounds", type=int, default=1, help="the median of this many rounds")
    parser.add_argument(
        "--rivals-up-to", type=int, default=2000, help="the largest size at which to time the peers"
    )
    arguments = parser.parse_args()

    if arguments.rivals_up_to and arguments.peers:
        peer.prepare_peer()
    all_texts = [sentence.text for sentence in ske.read_sentences(arguments.texts, plain_text=True)]
    models = {"ensemble": arguments.run}
    if (arguments.run / "student").exists():
        models["student"] = arguments.run / "student"
    print(describe_machine())
    for size in arguments.sizes:
        texts = select_texts(all_texts, size)
        lines_path = input_path = write_texts("lines", texts)
        # The peer truncates a document at 128 tokens, so it is given the sentences already split.
        if size == "document":
            input_path = write_texts("document", ["。".join(texts)])
        commands = {
            name: [*SKE_COMMAND, "extract", model, input_path] for name, model in models.items()
        }
        if len(texts) <= arguments.rivals_up_to:
            for mode in arguments.peers:
                name = "bare BERT" if mode == "bare" else f"peer {mode}"
                commands[name] = build_peer_command(mode, lines_path)
        print_measurements(size, texts, commands, list(models), arguments.rounds)


if __name__ == "__main__":
    main()
