"""`ske extract`, `ske export` and `ske serve`."""

from pathlib import Path
from typing import Any

import click

import ske
from ske.cli import options
from ske.cli.printing import print_line
from ske.errors import require_extra


@click.command("extract")
@click.argument("model", metavar="RUN", type=options.PATH)
@click.argument("paths", metavar="[PATH]...", type=options.PATH, nargs=-1)
@options.output
@options.rules
@options.vote
@options.confidence
@click.option("--all-votes", is_flag=True, help="Run every member, with no early exit.")
@click.option("--fp32", is_flag=True, help="Use torch at full precision, which is slower.")
@options.scheduler
def extract_triples(
    model: Path, paths: tuple[Path, ...], output: Path | None, **settings: Any
) -> None:
    """Extract triples from files, directories or standard input, with a run, member or export."""
    from ske.pipeline.extract import extract_corpus

    extract_corpus(model, paths or [Path("-")], output, **settings)


@click.command("export")
@click.argument("model", metavar="[RUN]", type=options.PATH, required=False)
@click.option("-o", "--output", type=options.PATH, default="export", show_default=True)
@options.rules
@options.vote
@click.option("--include-facts", is_flag=True, help="Add the training triples that the rules need.")
def export_model(model: Path | None, output: Path, **settings: Any) -> None:
    """Write a run, or the latest, as one directory that extracts without torch."""
    print_line(str(ske.export(model, output, **settings)))


@click.command("serve")
@click.argument("model", metavar="[RUN]", type=options.PATH, required=False)
@click.option("--host", default="127.0.0.1", show_default=True)
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True)
@options.rules
@options.vote
@options.confidence
def serve_model(model: Path | None, host: str, port: int, **settings: Any) -> None:
    """Serve a run, a member or an export, or the latest run, over HTTP and in a page."""
    from ske.workspace.run_directory import open_run

    with require_extra("serve"):
        from ske.server.serve import run_server

    model = model or open_run(None).directory
    run_server(ske.load(model, **settings), model_name=model.resolve().name, host=host, port=port)
