"""`ske blend`."""

from pathlib import Path

import click

import ske
from ske.cli import options
from ske.cli.printing import print_line, print_stage_scores, print_table


@click.command("blend")
@click.argument("sources", nargs=-1, required=True, type=options.PATH)
@click.option("-o", "--output", required=True, type=options.PATH, help="The run to create.")
@options.data
@options.rules
def blend_sources(
    sources: tuple[Path, ...], output: Path, data: Path | None, rules: Path | None
) -> None:
    """Make one run from several, weighted on dev, and write its submissions.

    A source is a run, or a directory with another tool's predictions for each dev and test file,
    under the same stem.
    """
    result = ske.blend(sources, output, data=data, rules=rules)
    header = ["source", "members", "weight", "dev F1", "agreement", "change without it [95%]"]
    print_table(header, result.sources)
    print_line()
    print_stage_scores(result.scores)
