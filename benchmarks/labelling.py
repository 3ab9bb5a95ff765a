"""Measure `ske label --triples`: its labels against true ones, and its cost at scale.

python benchmarks/labelling.py path/to/ske/train_data.json [--accuracy-only]
"""

import os
import random
import sys
from itertools import islice

from harness import SKE_COMMAND, WORK_DIRECTORY, describe_machine, measure_command, write_texts

import ske

ACCURACY_TEXT_COUNT = 6_000
SCALE_TEXT_COUNT, SCALE_TRIPLE_COUNT = 100_000, 1_000_000


def write_table(facts):
    rows = ["\t".join(" ".join(value.split()) for value in fact) for fact in facts]
    return write_texts("known-triples", ["subject\tpredicate\tobject", *rows])


def list_facts(sentences):
    return sorted({triple.to_fact() for sentence in sentences for triple in sentence.triples})


def measure_accuracy(gold):
    facts = list_facts(gold)
    known_facts = set(random.Random(0).sample(facts, len(facts) // 2))
    texts_path = WORK_DIRECTORY / "unlabelled.json"
    ske.write_sentences([ske.Sentence(sentence.text) for sentence in gold], texts_path)
    output = WORK_DIRECTORY / "labelled.json"
    ske.label(texts_path, output, triples=write_table(sorted(known_facts)))
    labelled = list(ske.read_sentences(output))
    labelled_texts = {sentence.text for sentence in labelled}
    known_gold = []
    for sentence in gold:
        triples = [triple for triple in sentence.triples if triple.to_fact() in known_facts]
        known_gold.append(ske.Sentence(sentence.text, triples))
    references = {
        "all true labels": gold,
        "those of the labelled texts": [row for row in gold if row.text in labelled_texts],
        "those in the table": known_gold,
    }
    print(f"{len(known_facts):,} known triples label {len(labelled):,} of {len(gold):,} texts")
    for name, reference in references.items():
        score = ske.Metric()(reference, labelled)
        print(f"against {name}: precision {score.precision:.3f}, recall {score.recall:.3f}")


def measure_scale(gold):
    """The table has every true triple, so nearly every text matches; the rest is synthetic."""
    rng, facts = random.Random(0), list_facts(gold)
    real_facts = list(facts)
    while len(facts) < SCALE_TRIPLE_COUNT:
        first, second = rng.sample(real_facts, 2)
        subject = first[0][:3] + second[2][-2:] + rng.choice(first[2])
        facts.append((subject, first[1], first[2][:4] + second[0][-2:] + rng.choice(first[0])))
    texts = []
    for index in range(SCALE_TEXT_COUNT):
        texts.append(f"{' '.join(gold[index % len(gold)].text.split())}（{index}）")
    paths = write_texts("many-texts", texts), "--triples", write_table(facts)
    start_seconds = sum(os.times()[2:4])  # of child processes
    cost = measure_command([*SKE_COMMAND, "label", *paths, "-o", WORK_DIRECTORY / "labelled.json"])
    print(
        f"{SCALE_TRIPLE_COUNT:,} triples and {SCALE_TEXT_COUNT:,} texts: {cost.seconds:.0f} s, "
        f"{sum(os.times()[2:4]) - start_seconds:.0f} CPU-s, {cost.gigabytes:.2f} GB"
    )


if __name__ == "__main__":
    print(describe_machine())
    measure_accuracy(list(islice(ske.read_sentences(sys.argv[1]), ACCURACY_TEXT_COUNT)))
    if "--accuracy-only" not in sys.argv:
        measure_scale(list(ske.read_sentences(sys.argv[1])))
