"""`ske rules`."""

from pathlib import Path

import click

import ske
from ske.cli import options
from ske.cli.printing import print_line, print_table
from ske.errors import SkeError
from ske.progress import logger

MAX_PRINTED_CHANGES = 2
scoring_options = options.compose_decorators(
    click.argument("files", metavar="[GOLD PREDICTED]", nargs=-1, type=options.PATH),
    options.run,
    options.rules,
)
run_option = click.option(
    "--run", "run_directory", type=options.PATH, help="The run that the rules are for."
)


@click.group("rules")
def manage_rules() -> None:
    """Work with the rule files."""


@manage_rules.command("apply")
@click.argument("file", type=options.PATH)
@options.output
@options.rules
@run_option
@click.option("--explain", is_flag=True, help="Show each change and its rule on standard error.")
def apply_rules(
    file: Path, output: Path | None, rules: Path | None, run_directory: Path | None, explain: bool
) -> None:
    """Apply the rules to a prediction file."""
    from ske.formats.object_shape import ObjectShape
    from ske.rules.loader import choose_rules
    from ske.workspace.outputs import check_output
    from ske.workspace.run_directory import open_run

    rule_set = choose_rules(
        rules, model=open_run(run_directory).directory if run_directory else None
    )
    check_output(output, [file], model=run_directory, rules=rule_set)

    def apply_to_sentence(sentence: ske.Sentence) -> ske.Sentence:
        result = rule_set.explain(sentence)
        if explain and result.changes:
            logger.info("\n  ".join([sentence.text[:200], *map(str, result.changes)]))
        return result.sentence

    shape = ObjectShape()
    sentences = shape.observe_input(ske.read_sentences(file, plain_text=False))
    ske.convert(shape.mark_output(map(apply_to_sentence, sentences)), output, "json")


@manage_rules.command("check")
@options.rules
@run_option
@options.data
def check_rules(rules: Path | None, run_directory: Path | None, data: Path | None) -> None:
    """Run the rules' examples, and validate their predicates and types."""
    from ske.pipeline.rule_inputs import load_project_schema
    from ske.rules.loader import choose_rules
    from ske.rules.validation import find_failing_examples, find_unknown_names
    from ske.workspace.run_directory import open_run

    rule_set = choose_rules(
        rules, model=open_run(run_directory).directory if run_directory else None
    )
    validation_errors = [
        *find_unknown_names(rule_set, load_project_schema(run_directory, data)),
        *find_failing_examples(rule_set),
    ]
    if validation_errors:
        raise SkeError("\n".join(map(str, validation_errors)))
    example_count = sum(len(rule.example) for rule in rule_set.rules)
    print_line(f"{len(rule_set.rules)} rules and {example_count} examples are in order")


@manage_rules.command("score")
@scoring_options
def score_rules(files: tuple[Path, ...], run_directory: Path | None, rules: Path | None) -> None:
    """Show what each rule fixes and breaks, on a run's dev set or on two files."""
    from ske.evaluation.rule_ablation import measure_rule_effects
    from ske.pipeline.rule_inputs import load_rule_inputs

    inputs = load_rule_inputs(files, run_directory, rules)
    effects = measure_rule_effects(inputs.gold, inputs.voted, inputs.rules)
    rows = []
    for effect in effects:
        rows.append([effect.name, len(effect.fixed), len(effect.broken), effect.difference])
    print_table(["rule", "fixed", "broken", "change in F1 [95% interval]"], rows)
    for effect in effects[:-1]:
        if changes := effect.fixed[:MAX_PRINTED_CHANGES] + effect.broken[:MAX_PRINTED_CHANGES]:
            print_line(f"\n{effect.name}")
            for change in changes:
                print_line(f"  {'fixed ' if change.fixes else 'broken'} {change}")


@manage_rules.command("suggest")
@scoring_options
def suggest_rules(files: tuple[Path, ...], run_directory: Path | None, rules: Path | None) -> None:
    """Mine rules from labels and errors, and print those that improve held-out F1, as TOML."""
    from ske.pipeline.rule_inputs import load_rule_inputs
    from ske.tuning import rule_selection

    suggestions = list(rule_selection.suggest_rules(*load_rule_inputs(files, run_directory, rules)))
    logger.info(f"rules that help on sentences that they were not mined from: {len(suggestions)}")
    for rule in suggestions:
        print_line(f"{rule}\n")
