"""`ske run`, `ske train` and `ske distill`."""

from pathlib import Path
from typing import Any

import click

import ske
from ske.cli import options
from ske.cli.printing import print_line, print_stage_scores

training_options = options.compose_decorators(
    options.data,
    click.option("--recipe", help="default, quick, paper, or a TOML file."),
    click.option(
        "--run", "folder", type=options.PATH, help="[default: ensemble/runs/<data>-<recipe>]"
    ),
    click.option(
        "--continue-from",
        metavar="RUN",
        type=options.PATH,
        help="Start from this run's tuned trunk, and tune it for fewer steps. It may be --run.",
    ),
    options.rules,
    options.scheduler,
)


@click.command("run")
@training_options
def run_pipeline(**arguments: Any) -> None:
    """Run every stage that is out of date, up to the submission."""
    print_stage_scores(ske.run(**arguments))


@click.command("train")
@training_options
@click.option("--student", is_flag=True, help="Also train a smaller, faster model from the run.")
@click.option(
    "--texts",
    type=options.PATH,
    multiple=True,
    help="Unlabelled texts from which the student learns too. Repeat it for several paths.",
)
def train_members(student: bool, texts: tuple[Path, ...], **arguments: Any) -> None:
    """Train the members, and print the run's directory.

    With --student and no --data, --recipe or --continue-from, the ensemble is --run, or the latest.
    """
    if texts and not student:
        raise click.UsageError("--texts requires --student")
    run_directory = arguments["folder"]
    if not student or arguments["data"] or arguments["recipe"] or arguments["continue_from"]:
        run_directory = ske.train(**arguments)
    if student:
        run_directory = ske.train_student(
            run_directory, texts=texts, rules=arguments["rules"], scheduler=arguments["scheduler"]
        )
    print_line(str(run_directory))


@click.command("distill")
@options.data
@click.option("-o", "--output", type=options.PATH, help="[default: distilled/train.json]")
@click.option("--recipe", help="For the members of each fold.  [default: folds]")
@click.option("--run", "folder", type=options.PATH, help="The directory for those members.")
@options.scheduler
def distill_labels(**arguments: Any) -> None:
    """Correct the training labels by cross-validation, into a new file, and print its path."""
    print_line(str(ske.distill(**arguments)))
