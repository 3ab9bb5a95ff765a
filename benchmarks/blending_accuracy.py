"""Compare a blend of runs with each of them, and with the same blend plus random triples.

python benchmarks/blending_accuracy.py DATA RUN RUN...

DATA has dev.json and test.json, as accuracy.py writes them. The random source has three triples
for each text, from the schema's predicates and the text's substrings.
"""

import argparse
import contextlib
import random
from pathlib import Path

from harness import WORK_DIRECTORY

import ske
from ske.evaluation.bootstrap import compare_paired
from ske.metrics import sum_scores
from ske.progress import configure_logging
from ske.workspace.dataset import load_dataset


def write_random_source(dataset, directory):
    rng = random.Random(0)

    def sample_entity(text):
        start = rng.randrange(len(text))
        return text[start : start + rng.randint(2, 6)].strip() or text

    def sample_triple(text):
        predicate = rng.choice(dataset.schema).predicate
        return ske.Triple(sample_entity(text), predicate, sample_entity(text))

    for name, sentences in (dataset.dev | dataset.tests).items():
        rows = []
        for sentence in sentences:
            triples = [sample_triple(sentence.text) for _ in range(3)]
            rows.append(ske.Sentence(sentence.text, triples))
        ske.write_sentences(rows, directory / f"{name}.json")


def print_comparison(name, gold, runs):
    scores = {}
    for run in runs:
        predicted = ske.read_sentences(Path(run, "predictions", f"{name}.json"))
        scores[run] = list(ske.Metric().score_by_text(gold, predicted).values())
    for run, run_scores in scores.items():
        difference = compare_paired(run_scores, scores["blend"])
        print(f"{name}, {run}: F1 {sum_scores(run_scores).f1:.4f}; the blend gains {difference}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=lambda name: Path(name).resolve())
    parser.add_argument("runs", nargs="+", type=lambda name: Path(name).resolve())
    arguments = parser.parse_args()
    configure_logging()
    dataset, directory = load_dataset(arguments.data), WORK_DIRECTORY / "blending-accuracy"
    directory.mkdir(parents=True, exist_ok=True)
    with contextlib.chdir(directory):
        write_random_source(dataset, Path("random"))
        ske.blend(arguments.runs, "blend", data=arguments.data)
        ske.blend([*arguments.runs, "random"], "with-random", data=arguments.data)
        for name, gold in (dataset.dev | dataset.tests).items():
            print_comparison(name, gold, [*arguments.runs, "blend", "with-random"])


if __name__ == "__main__":
    main()
