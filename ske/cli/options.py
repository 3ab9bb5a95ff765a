"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

Decorator = Callable[[Callable[..., None]], Callable[..., None]]
PATH = click.Path(path_type=Path, allow_dash=True)


def compose_decorators(*decorators: Decorator) -> Decorator:
    def decorate_command(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate_command


def _check_json_suffix(_context: object, _option: object, path: Path | None) -> Path | None:
    if path and path.suffix.lower() in (".csv", ".tsv", ".xlsx", ".ttl", ".graphml", ".zip", ".gz"):
        raise click.BadParameter(
            f"this writes JSON Lines, not {path.suffix}; "
            "`ske convert` makes .csv, .ttl or .graphml of them"
        )
    return path


output = click.option(
    "-o",
    "--output",
    type=PATH,
    callback=_check_json_suffix,
    help="Write here, not to standard output.",
)
data = click.option("--data", type=PATH, help="A data directory.  [default: ./data, the sample]")
run = click.option(
    "--run", "run_directory", type=PATH, help="The run's directory.  [default: the latest]"
)
rules = click.option(
    "--rules", type=PATH, help="A directory of rules.  [default: ./rules, the run's, the packaged]"
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
scheduler = click.option("--scheduler", metavar="ADDRESS", help="Work on this Dask cluster.")
confidence = click.option(
    "--confidence", type=float, default=0, help="Drop triples at or below this confidence."
)
vote = compose_decorators(
    click.option("--n", type=int, help="Minimum number of votes for a triple."),
    click.option("--m", type=int, help="Number of members that vote."),
    click.option("--probability", type=float, help="Drop candidates at or below this probability."),
    click.option(
        "--log-likelihood", type=float, help="Drop candidates at or below this log-likelihood."
    ),
)
