"""`ske eval` and `ske report`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import ske
from ske.cli import options
from ske.cli.printing import print_json, print_line, print_table

if TYPE_CHECKING:
    from ske.metrics import Match


@click.command("eval")
@click.argument("gold", type=options.PATH)
@click.argument("predicted", type=options.PATH)
@options.as_json
@click.option("--aliases", type=options.PATH, help="A table of other names for entities.")
@click.option(
    "--locations", type=options.PATH, help="A table of locations accepted for a location."
)
@click.option("--match", type=click.Choice(["official", "exact", "partial"]), default="official")
@click.option("--against", type=options.PATH, help="Earlier predictions, for a paired test.")
def evaluate_predictions(
    gold: Path,
    predicted: Path,
    as_json: bool,
    aliases: Path | None,
    locations: Path | None,
    match: Match,
    against: Path | None,
) -> None:
    """Score a prediction file, or a submission's zip, against labels."""
    from ske.evaluation.summary import summarize_predictions
    from ske.formats.lookups import read_lookup
    from ske.formats.reader import read_gold_and_predictions

    lookups = [read_lookup(path) if path else {} for path in (aliases, locations)]
    files = read_gold_and_predictions(gold, predicted, *filter(None, [against]))
    with_slots = bool(aliases) and _has_dictionary_objects(gold)
    metric = ske.Metric(match, lookups[0], lookups[1], with_slots).adapt_to(files[0])
    summary = summarize_predictions(metric, *files)
    if as_json:
        print_json(summary)
    else:
        _print_summary(summary)


def _has_dictionary_objects(path: Path) -> bool:
    """Return True for labels in DuIE 2.0's format, which need not use any slot."""
    from ske.storage.sources import open_sources

    if not path.is_file() and not path.is_dir():  # a pipe cannot be read again
        return False
    return any(b'"@value"' in source.head for source in open_sources(path))


def _print_summary(summary: dict[str, Any]) -> None:
    print_line("precision {precision:.4f}  recall {recall:.4f}  F1 {f1:.4f}".format(**summary))
    intervals = [f"{low:.4f} to {high:.4f}" for low, high in summary["intervals"].values()]
    print_line("95% intervals: precision {}, recall {}, F1 {}".format(*intervals))
    if paired_test := summary.get("against"):
        template = "change in F1: {change:+.4f}, from {low:+.4f} to {high:+.4f}, p = {p:.3f}"
        print_line(template.format(**paired_test))
    if "calibration_error" in summary:
        print_line("expected calibration error: {calibration_error:.4f}".format(**summary))
    print_line(summary["signature"])
    for title, table in summary["by"].items():
        print_line()
        rows = []
        for name, score in table.items():
            rows.append([name, score["gold"], score["precision"], score["recall"], score["f1"]])
        print_table([title.replace("_", " "), "labels", "precision", "recall", "F1"], rows)


@click.command("report")
@options.run
@options.rules
@click.option("-o", "--output", type=options.PATH, help="[default: report.html in the run]")
def write_report(run_directory: Path | None, rules: Path | None, output: Path | None) -> None:
    """Write one HTML page about a run's dev results and errors, and print its path."""
    print_line(str(ske.write_report(run_directory, output, rules=rules)))
