"""Removal of training data from the files of an export."""

from collections.abc import Iterable
from pathlib import Path

import tomlkit

from ske.errors import SkeError
from ske.formats.reader import read_sentences
from ske.rules.loader import RuleSet
from ske.storage.sources import read_text


def list_fact_predicates(rules: RuleSet) -> tuple[str, ...] | None:
    """Return the predicates whose training facts `rules` read, or None for all predicates."""
    predicates: set[str] = set()
    for rule in rules.rules:
        if rule.READS_FACTS:
            if rule.predicates is None:
                return None
            predicates.update(rule.predicates)
    return tuple(sorted(predicates))


def check_facts_available(rules: RuleSet, predicates: tuple[str, ...] | None) -> None:
    """Refuse rules that read training facts outside `predicates`. None allows all predicates."""
    if predicates is None:
        return
    names = []
    for rule in rules.rules:
        if rule.READS_FACTS and (rule.predicates is None or set(rule.predicates) - set(predicates)):
            names.append(repr(rule.name))
    if names:
        raise SkeError(
            f"these rules need training facts, which an export omits: {', '.join(names)}; "
            "remove them, or export the run with them and --include-facts"
        )


def read_redacted_rule_files(rules: RuleSet, data_paths: Iterable[Path]) -> dict[str, bytes]:
    """Return the rule files without the examples that quote a text of `data_paths`.

    `ske rules suggest` takes its examples from the run's data.
    """
    corpus = "\0".join(sentence.text for path in data_paths for sentence in read_sentences(path))
    content_by_name = rules.read_files()
    for rule, (file, index) in zip(rules.rules, rules.locations, strict=True):
        retained = [example for example in rule.example if example.text not in corpus]
        if len(retained) == len(rule.example):
            continue
        name = file.path.name
        is_original = content_by_name[name] == file.path.read_bytes()
        document = tomlkit.parse(read_text(file.path) if is_original else content_by_name[name])
        examples = document["rule"][index]["example"]
        for example_index in reversed(range(len(examples))):
            if rule.example[example_index] not in retained:
                del examples[example_index]
        content_by_name[name] = tomlkit.dumps(document).encode()
    return content_by_name
