"""Measure the default `unstated` rules: the gold triples that they remove, and the facts they miss.

    python benchmarks/unstated.py LABELLED_FILE...
    python benchmarks/unstated.py --twins FILE [--model RUN]

The texts of --twins alternate: one that denies or questions its labels, then its affirmative twin.
Without --model, the labels stand for the predictions. unstated_twins.json has 100 model-labelled
pairs, written after the rules and without sight of them; do not fit the patterns to it.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import ske
from ske import resources
from ske.rules.context import TrainingFacts
from ske.rules.engine import apply_rules, subtract_triples
from ske.rules.migration import UNSTATED_FILE
from ske.rules.unstated import Unstated

RULES = [
    rule for rule in ske.load_rules(resources.RULES_DIRECTORY).rules if isinstance(rule, Unstated)
]


def print_rate(title, count, total):
    print(f"{title}: {count} of {total} ({count / max(total, 1):.2%})")


def measure_gold_loss(path, verbose):
    removed_count = triple_count = 0
    for sentence in ske.read_sentences(path):
        result = apply_rules(RULES, sentence, TrainingFacts())
        triple_count += len({triple.to_fact() for triple in sentence.triples})
        for change in result.changes:
            removed_count += len(change.removed)
            if verbose:
                print(change, repr(sentence.text))
    print_rate(f"{path}, gold triples removed", removed_count, triple_count)


def contains_labels(predicted, gold):
    return len(subtract_triples(gold.triples, predicted.triples)) < len(gold.triples)


def measure_twins(path, model, verbose):
    gold = baseline = list(ske.read_sentences(path))
    if model:
        with TemporaryDirectory() as rules_directory:
            for name, content in ske.load(model).rules.read_files().items():
                Path(rules_directory, name).write_bytes(b"" if name == UNSTATED_FILE else content)
            extractor = ske.load(model, rules=rules_directory)
            baseline = list(extractor.extract([sentence.text for sentence in gold]))
    was_found, is_found = [], []
    for index, (sentence, predicted) in enumerate(zip(gold, baseline, strict=True)):
        output = apply_rules(RULES, predicted, TrainingFacts()).sentence
        was_found.append(contains_labels(predicted, sentence))
        is_found.append(contains_labels(output, sentence))
        if verbose and was_found[-1] and is_found[-1] != index % 2:
            print("kept:" if is_found[-1] else "removed:", sentence.text)
    print_rate("denied or questioned, without the rules", sum(was_found[::2]), len(gold[::2]))
    print_rate("denied or questioned texts that give the fact", sum(is_found[::2]), len(gold[::2]))
    print_rate("affirmative twins that are kept", sum(is_found[1::2]), sum(was_found[1::2]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("files", nargs="*")
    parser.add_argument("--twins")
    parser.add_argument("--model")
    parser.add_argument("--verbose", action="store_true", help="print each error")
    arguments = parser.parse_args()
    for file in arguments.files:
        measure_gold_loss(file, arguments.verbose)
    if arguments.twins:
        measure_twins(arguments.twins, arguments.model, arguments.verbose)
