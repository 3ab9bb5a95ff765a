"""Train the student of a run, and compare it with the ensemble on dev and test.

python benchmarks/student.py RUN [--texts FILE --first N --count N]

The texts from index --first of FILE, without their labels, are the student's unlabelled texts.
"""

import argparse
import time
from itertools import islice
from pathlib import Path

from harness import WORK_DIRECTORY, describe_machine

import ske
from ske.evaluation.bootstrap import compare_paired
from ske.metrics import sum_scores
from ske.progress import configure_logging
from ske.workspace.run_directory import open_run


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--texts", type=Path)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--count", type=int, default=10_000)
    arguments = parser.parse_args()
    configure_logging()
    paths = []
    if arguments.texts:
        stop = arguments.first + arguments.count
        sentences = islice(ske.read_sentences(arguments.texts), arguments.first, stop)
        paths = [WORK_DIRECTORY / "unlabelled.json"]
        ske.write_sentences((ske.Sentence(sentence.text) for sentence in sentences), paths[0])
    start_time = time.monotonic()
    student = ske.load(ske.train_student(arguments.run, texts=paths))
    print(f"{describe_machine()}: {(time.monotonic() - start_time) / 60:.0f} minutes")
    print(f"members: {[decode.__name__ for decode in student.ensemble.decoders]}")
    run = open_run(arguments.run)
    for text_set in run.manifest.sets:
        gold = run.read_texts(text_set)
        predictions = ske.read_sentences(run.get_predictions_path(text_set)), student.extract(gold)
        before, after = (ske.Metric().score_by_text(gold, item).values() for item in predictions)
        print(
            f"{text_set.name}: ensemble {sum_scores(before).f1:.3f}, "
            f"student {sum_scores(after).f1:.3f}, {compare_paired(before, after)}"
        )


if __name__ == "__main__":
    main()
