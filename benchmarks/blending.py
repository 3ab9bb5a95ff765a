"""Time `ske blend` on five sources of 20,000 test texts, up to the submission.

    python benchmarks/blending.py DATA [--dev-texts 2000]

The texts are DATA's training texts, numbered to make them distinct. Each source is the labels with
random scores, omissions and wrong boundaries, so only the time is meaningful.
"""

import argparse
import random
import resource
import shutil
from itertools import cycle, islice
from pathlib import Path

from harness import SKE_COMMAND, WORK_DIRECTORY, describe_machine, measure_command

from ske import Sentence, Triple, write_sentences
from ske.workspace.dataset import load_dataset

SOURCE_COUNT = 5
TEST_COUNT = 20_000


def simulate_prediction(sentence, rng):
    triples = []
    for label in sentence.triples:
        wrong_object = label.object[: rng.randint(1, 3)] + rng.choice(sentence.text)
        for object_, mean_score in ((label.object, 0.75), (wrong_object, 0.3)):
            if rng.random() < 0.8:
                score = round(rng.betavariate(4 * mean_score, 4 * (1 - mean_score)), 4)
                triples.append(Triple(label.subject, label.predicate, object_, probability=score))
    return Sentence(sentence.text, triples)


def write_project(directory, train, dev_count):
    shutil.rmtree(directory, ignore_errors=True)
    write_sentences(train, directory / "data/train.json")
    rng = random.Random(0)
    for name, text_count in (("dev", dev_count), ("test", TEST_COUNT)):
        numbered = enumerate(islice(cycle(train), text_count))
        gold = [Sentence(f"{item.text} {name} {index}", item.triples) for index, item in numbered]
        unlabelled = [Sentence(sentence.text) for sentence in gold]
        write_sentences(gold if name == "dev" else unlabelled, directory / f"data/{name}.json")
        for number in range(SOURCE_COUNT):
            predicted = [simulate_prediction(sentence, rng) for sentence in gold]
            write_sentences(predicted, directory / f"source-{number}/{name}.json")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--dev-texts", type=int, default=2000)
    arguments = parser.parse_args()
    project_directory = WORK_DIRECTORY / "blending"
    write_project(project_directory, load_dataset(arguments.data).train, arguments.dev_texts)
    sources = [f"source-{number}" for number in range(SOURCE_COUNT)]
    command = [*SKE_COMMAND, "blend", *sources, "-o", "blend"]
    seconds, gigabytes = measure_command(command, cwd=project_directory, quiet=False)
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(describe_machine())
    print(f"{seconds:.1f} s, {usage.ru_utime + usage.ru_stime:.1f} CPU s, {gigabytes:.2f} GB")
