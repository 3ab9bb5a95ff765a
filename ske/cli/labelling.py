"""`ske label`."""

from pathlib import Path
from typing import Any

import click

import ske
from ske.cli import options
from ske.progress import logger


@click.command("label")
@click.argument("texts", type=options.PATH)
@options.output
@click.option("--triples", type=options.PATH, help="A table of known triples.")
@click.option("--llm", metavar="URL", help="The base URL of an OpenAI-compatible server.")
@click.option("--model", metavar="NAME", multiple=True, help="Repeat it for a vote of models.")
@click.option("--schema", type=options.PATH, help="The predicates to ask for.")
@click.option("--examples", type=options.PATH, help="Labelled texts to include in the prompt.")
@click.option("--samples", default=1, show_default=True, help="Replies per text and model.")
@click.option("--concurrency", default=4, show_default=True, help="Simultaneous requests.")
def label_texts(texts: Path, output: Path | None, **settings: Any) -> None:
    """Label TEXTS for training, from known triples or with a language model.

    The API key, if the server needs one, is read from OPENAI_API_KEY.
    """
    ske.label(texts, output or "-", **settings)
    if settings["triples"]:
        logger.info("these labels are noisy and incomplete; the next step is `ske distill`")
