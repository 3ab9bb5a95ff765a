"""`ske init`, `ske stats` and `ske convert`."""

from pathlib import Path

import click

import ske
from ske.cli import options
from ske.cli.printing import print_json, print_line, print_table
from ske.progress import logger


@click.command("init")
@click.argument("directory", metavar="DIR", type=options.PATH)
def init_project(directory: Path) -> None:
    """Create a project: a recipe, the rules, and a data directory to fill."""
    from ske.workspace.project import create_project

    create_project(directory)
    logger.info(f"put your labels in {directory / 'data'}, then call `ske run` in {directory}")
    logger.info("with texts but no labels, start with `ske label`; see data/README.md")


@click.command("stats")
@click.argument("file", type=options.PATH)
@options.as_json
def print_statistics(file: Path, as_json: bool) -> None:
    """Show sizes, lengths, predicates, overlaps, and labels that their text lacks."""
    from ske.evaluation.dataset_statistics import compute_statistics
    from ske.formats.reader import explain_missing_labels
    from ske.workspace.dataset import has_labels, load_dataset

    if has_labels(file):
        logger.info(f"{file} is a data directory: these are its training and dev texts")
        statistics = compute_statistics(load_dataset(file, train_on_dev=True).train)
    else:
        statistics = compute_statistics(ske.read_sentences(file, plain_text=True))
        if not statistics["triples"] and (cause := explain_missing_labels(file)):
            logger.warning(f"read as texts without labels: {cause}")
    if as_json:
        print_json(statistics)
        return
    print_line(f"{statistics['sentences']:,} sentences, {statistics['triples']:,} triples")
    for title, key in (
        ("characters", "length"),
        ("sentences by overlap", "overlap"),
        ("sentences by their triples", "triples_per_sentence"),
    ):
        counts = [f"{name}: {count:,}" for name, count in statistics[key].items()]
        print_line(f"{title}:  " + "  ".join(counts))
    missing = statistics["missing_from_text"]
    print_line(
        "\n  ".join([f"labels missing from their text: {missing['count']:,}", *missing["examples"]])
    )
    print_line()
    print_table(["predicate", "triples"], statistics["predicates"].items())


@click.command("convert")
@click.argument("file", type=options.PATH)
@click.option("-o", "--output", type=options.PATH, help="Write here, not to standard output.")
@click.option(
    "--to",
    metavar="FORMAT",
    help="json, csv, xlsx, doccano, label-studio, neo4j, turtle or graphml.  "
    "[default: by -o's suffix]",
)
@options.confidence
@click.option(
    "--aliases",
    metavar="FILE|PREDICATE",
    help="Merge a graph's nodes by a table of names, or by a predicate such as 同义词.",
)
def convert_file(
    file: Path, output: Path | None, to: str | None, confidence: float, aliases: str | None
) -> None:
    """Write labels or predictions as a table, as pre-annotations or as a graph."""
    from ske.workspace.outputs import check_output

    inputs = [file, Path(aliases)] if aliases and Path(aliases).is_file() else [file]
    check_output(output, inputs)
    if output and output.is_dir():  # a format of several files, such as Neo4j's
        for name in ("nodes.csv", "relationships.csv"):
            check_output(output / name, inputs)
    # Only an annotation tool may get unlabelled texts; elsewhere they would read as negatives.
    is_for_annotation = to in ("doccano", "label-studio")
    sentences = ske.read_sentences(file, plain_text=is_for_annotation)
    ske.convert(sentences, output, to, confidence=confidence, aliases=aliases)
