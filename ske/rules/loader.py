"""Finds the rules directory, and reads its TOML files into a `RuleSet`."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from ske import resources
from ske.arguments import check_value
from ske.config import Settings
from ske.data.records import Sentence, Span
from ske.errors import SkeError
from ske.progress import logger
from ske.rules.base import Rule, RuleValidationError
from ske.rules.context import TrainingFacts
from ske.rules.engine import RuleResult, apply_rules, depends_on_votes
from ske.rules.migration import (
    UNSTATED_FILE,
    is_retired_default,
    predates_unstated_file,
    report_added_default,
    report_retired_default,
)
from ske.rules.registry import AnyRule
from ske.rules.saving import save_rule_files
from ske.rules.scope import MaskedText
from ske.rules.unstated import Unstated
from ske.storage.manifests import EXPORT_FILE, read_facts
from ske.storage.sources import is_ignored_file
from ske.storage.toml import TomlFile, read_toml


class RuleFile(Settings, frozen=True):
    format: Literal[1, 2] = 1
    rule: tuple[AnyRule, ...] = ()


@dataclass(frozen=True)
class RuleSet:
    """The rules of a directory, ordered by file name and then by position in the file."""

    directory: Path
    rules: tuple[Rule, ...]
    locations: tuple[tuple[TomlFile, int], ...]  # each rule's file, and its index there
    training_facts: TrainingFacts

    def apply(self, sentence: Sentence) -> Sentence:
        return self.explain(sentence).sentence

    def explain(self, sentence: Sentence) -> RuleResult:
        """Like `apply`, and also return the change that each rule made."""
        check_value(sentence, Sentence, "sentence")
        return apply_rules(self.rules, sentence, self.training_facts)

    def depends_on_votes(self, sentence: Sentence) -> bool:
        return depends_on_votes(self.rules, sentence, self.training_facts)

    def is_stated(
        self, text: str, subject_span: Span, object_span: Span, predicate: str = ""
    ) -> bool:
        """Return False if an `unstated` rule drops the fact between the two spans."""
        pair = subject_span, object_span
        masked_text = MaskedText(text, pair)
        return all(
            rule.is_stated(masked_text, pair, predicate)
            for rule in self.rules
            if isinstance(rule, Unstated) and rule.is_applicable({predicate})
        )

    def read_files(self) -> dict[str, bytes]:
        """Return the content of each active rule file, and of each file that a rule names."""
        paths = [path for path in _list_rule_files(self.directory) if not is_retired_default(path)]
        paths += [self.directory / name for rule in self.rules for name in rule.list_file_names()]
        return {path.name: path.read_bytes() for path in paths}

    def save(self, model: Path) -> None:
        """Copy the rule files into `model`, so that it gives the same triples when it is moved."""
        if self.directory.resolve() != (model / "rules").resolve():
            save_rule_files(self.read_files(), model / "rules")


def load_rules(folder: Path | str | None = None, *, model: Path | None = None) -> RuleSet:
    """Load `folder`, else `./rules`, else the copy saved with `model`, else the defaults.

    `./rules` applies only if it contains a rule file, and never to an export.
    """
    directory = Path(folder or _find_default_directory(model))
    if not directory.is_dir():
        raise SkeError(f"the rules directory {directory} does not exist; check --rules")
    entries = list(_read_rules(directory))
    if not entries:
        logger.warning(f"{directory} has no rule in a .toml file, so no rule is applied")
    return RuleSet(
        directory,
        rules=tuple(rule for rule, _ in entries),
        locations=tuple(location for _, location in entries),
        training_facts=TrainingFacts(partial(read_facts, model)),
    )


def choose_rules(directory: Path | str | None, *, model: Path | None) -> RuleSet:
    """Like `load_rules`, and log the chosen directory."""
    rule_set = load_rules(directory, model=model)
    logger.info(f"rules: {rule_set.directory}")
    return rule_set


def _find_default_directory(model: Path | None) -> Path:
    project_rules = Path("rules")
    is_export = model is not None and (model / EXPORT_FILE).is_file()
    if (
        not is_export
        and project_rules.is_dir()
        and any(map(_is_rule_file, _list_toml_files(project_rules)))
    ):
        return project_rules
    return model / "rules" if model and (model / "rules").is_dir() else resources.RULES_DIRECTORY


def _is_rule_file(path: Path) -> bool:
    """Return False for another tool's TOML. A rule file with a typo must still be reported."""
    table = read_toml(path).table
    arrays = [value for value in table.values() if isinstance(value, list)]
    return (
        table.keys() <= {"format", "rule"}
        or isinstance(table.get("format"), int)
        or any(isinstance(item, dict) and "kind" in item for array in arrays for item in array)
    )


def _list_toml_files(directory: Path) -> list[Path]:
    return sorted(
        path
        for path in directory.iterdir()
        if path.name.lower().endswith((".toml", ".toml.txt"))  # Notepad adds the second
        and not is_ignored_file(path.relative_to(directory))
        and not path.is_dir()
    )


def _list_rule_files(directory: Path) -> list[Path]:
    paths = _list_toml_files(directory)
    if predates_unstated_file(directory):
        paths.append(resources.RULES_DIRECTORY / UNSTATED_FILE)
    return sorted(paths, key=lambda path: path.name)


def _read_rules(directory: Path) -> Iterator[tuple[Rule, tuple[TomlFile, int]]]:
    names = set()
    for path in _list_rule_files(directory):
        if path.parent != directory:
            report_added_default(directory)
        if is_retired_default(path):
            report_retired_default(path)
            continue
        file = read_toml(path)
        for index, rule in enumerate(file.convert(RuleFile).rule):
            try:
                if rule.name in names:
                    problem = f"duplicate rule name {rule.name!r}; rename one of the rules"
                    raise RuleValidationError("name", problem)
                names.add(rule.name)
                yield rule.validate_and_load(directory), (file, index)
            except RuleValidationError as error:
                key, problem = error.args
                raise file.make_error(f".rule[{index}].{key}", problem) from error
