"""Results on standard output, in UTF-8 under any locale."""

import io
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from ske.evaluation.summary import StageScores


def print_line(text: str = "") -> None:
    click.echo(text.encode(errors="surrogateescape"))


def print_json(value: object) -> None:
    import msgspec

    click.echo(msgspec.json.encode(value))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print the first column left-aligned and the others right-aligned, without wrapping."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text  # unlike a str, it is never parsed as markup

    table = Table(box=None, pad_edge=False)
    for index, title in enumerate(header):
        table.add_column(Text(title), justify="right" if index else "left", no_wrap=True)
    for row in rows:
        table.add_row(*(Text(_format_cell(value)) for value in row))
    buffer = io.StringIO()
    Console(file=buffer, width=sys.maxsize, color_system=None, force_terminal=False).print(table)
    for line in buffer.getvalue().removesuffix("\n").split("\n"):
        print_line(line.rstrip())


def print_stage_scores(scores_by_file: list[StageScores]) -> None:
    for scores in scores_by_file:
        rows = ([f"  {name}", *rates.values()] for name, rates in scores.rates().items())
        print_table([scores.name, "precision", "recall", "F1"], rows)
        member_f1s = [f"{score.f1:.4f}" for score in scores.members]
        print_line("  F1 of each member: " + " ".join(member_f1s))
    if scores_by_file:
        print_line(f"voted by {scores_by_file[0].settings}")


def _format_cell(value: object) -> str:
    return format(value, {float: ".4f", int: ","}.get(type(value), ""))
