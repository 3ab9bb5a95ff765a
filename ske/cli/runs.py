"""`ske runs`."""

import click

from ske.cli import options
from ske.cli.printing import print_json, print_table
from ske.progress import format_duration, logger


@click.command("runs")
@options.as_json
def print_runs(as_json: bool) -> None:
    """List each run's data, recipe, vote settings, dev score and training time."""
    from ske.pipeline.list_runs import list_runs

    summaries = list_runs()
    if as_json:
        print_json(summaries)
        return
    if not summaries:
        logger.info("this directory has no run: make one with `ske run`")
        return
    rows = []
    for summary in summaries:
        f1 = summary.dev_score["f1"] if summary.dev_score else None
        seconds = summary.training_seconds
        duration = None if seconds is None else format_duration(seconds)
        cells = summary.run, summary.data, summary.recipe, summary.encoder, f1, duration
        rows.append(["-" if cell is None else cell for cell in cells] + [str(summary.vote)])
    print_table(["run", "data", "recipe", "encoder", "dev F1", "training time", "vote"], rows)
