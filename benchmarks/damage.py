"""Evaluate distillation against known gold labels: remove 25% of the labels and corrupt 5%.

python benchmarks/damage.py DATA SENTENCES

It trains two `quick` members each on the original, the damaged and the distilled labels.
"""

import argparse
import contextlib
import random
from pathlib import Path
from statistics import fmean

from harness import WORK_DIRECTORY
from msgspec.structs import replace

import ske
from ske.workspace.dataset import load_dataset


def damage_triple(triple, predicates, rng):
    random_value = rng.random()
    if random_value < 0.25:
        return []
    if random_value >= 0.30:
        return [triple]
    corruptions = [
        {"predicate": rng.choice([name for name in predicates if name != triple.predicate])},
        {"subject": triple.object, "object": triple.subject},
        *[{"object": triple.object[:-1]}] * (len(triple.object) > 1),
    ]
    return [replace(triple, **rng.choice(corruptions))]


def collect_facts(sentences):
    return {(row.text, triple.to_fact()) for row in sentences for triple in row.triples}


def compute_member_f1(name, train, dataset):
    ske.write_sentences(train, f"{name}/train.json")
    ske.write_sentences(*dataset.dev.values(), f"{name}/dev.json")
    [stage_scores] = ske.run(name, recipe="two.toml")
    return fmean(member.f1 for member in stage_scores.members)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("sentence_count", type=int)
    arguments = parser.parse_args()
    dataset, rng = load_dataset(arguments.data), random.Random(0)
    gold = dataset.train[: arguments.sentence_count]
    predicates = [relation.predicate for relation in dataset.schema]
    project_directory = WORK_DIRECTORY / f"damage-{len(gold)}"
    project_directory.mkdir(parents=True, exist_ok=True)
    with contextlib.chdir(project_directory):
        Path("two.toml").write_text('base = "quick"\nvote = { n = 2, m = 2 }')
        damaged = []
        for sentence in gold:
            triples = []
            for triple in sentence.triples:
                triples += damage_triple(triple, predicates, rng)
            damaged.append(ske.Sentence(sentence.text, triples))
        scores = [
            compute_member_f1("whole", gold, dataset),
            compute_member_f1("damaged", damaged, dataset),
        ]
        distilled = list(ske.read_sentences(ske.distill("damaged", "distilled.json")))
        scores.append(compute_member_f1("distilled", distilled, dataset))

    gold_facts, damaged_facts, distilled_facts = map(collect_facts, (gold, damaged, distilled))
    lost, corrupt = gold_facts - damaged_facts, damaged_facts - gold_facts
    added, removed = distilled_facts - damaged_facts, damaged_facts - distilled_facts
    print(f"restored {len(added & lost):,} of {len(lost):,} lost labels")
    print(f"removed {len(removed & corrupt):,} of {len(corrupt):,} corrupt ones")
    print(f"added {len(added - lost):,} others, removed {len(removed - corrupt):,} true")
    print("dev F1: original {:.4f}, damaged {:.4f}, distilled {:.4f}".format(*scores))
    print(f"recovered {(scores[2] - scores[1]) / (scores[0] - scores[1]):.0%}")


if __name__ == "__main__":
    main()
