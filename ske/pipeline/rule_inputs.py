"""The inputs of `ske rules check`, `score` and `suggest`."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from ske import resources
from ske.data.records import Sentence
from ske.data.schema import Schema
from ske.errors import SkeError
from ske.formats.reader import read_gold_and_predictions, read_sentences
from ske.pipeline.selection import resolve_vote
from ske.pipeline.vote import load_or_compute_votes
from ske.rules.loader import RuleSet, choose_rules
from ske.storage.manifests import read_facts
from ske.workspace.dataset import choose_data_directory, has_labels, load_dataset
from ske.workspace.run_directory import find_latest_run, open_run


class RuleInputs(NamedTuple):
    gold: list[Sentence]
    voted: list[Sentence]
    training_labels: Iterable[Sentence]
    rules: RuleSet


def load_rule_inputs(
    files: Sequence[Path], run_directory: Path | None, rules_directory: Path | None
) -> RuleInputs:
    """Read the gold and predicted `files`, or without them the run's dev set and its votes."""
    if len(files) not in (0, 2):
        raise SkeError("give both GOLD and PREDICTED, or neither to use a run's dev set")
    run = open_run(run_directory) if run_directory or not files else None
    rules = choose_rules(rules_directory, model=run.directory if run else None)
    if run and not files:
        dev_set = run.get_dev_set()
        gold = run.read_texts(dev_set)
        voted = load_or_compute_votes(run, dev_set, resolve_vote(run))
    else:
        gold, voted = read_gold_and_predictions(*files)
    return RuleInputs(gold, voted, read_sentences(run.training_labels_path) if run else (), rules)


def load_project_schema(run_directory: Path | None, data_directory: Path | None) -> Schema:
    """Return the relations of the run, or the latest, and of the data, which may have more."""
    run_directory = run_directory or find_latest_run()
    run_schema = read_facts(open_run(run_directory).directory).schema if run_directory else ()
    directory = choose_data_directory(data_directory)
    if not data_directory and not has_labels(directory):
        return run_schema or load_dataset(resources.SAMPLE_DIRECTORY).schema
    return run_schema + load_dataset(directory, train_on_dev=True).schema
