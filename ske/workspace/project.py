"""The template files of a new project."""

from pathlib import Path

from ske import resources
from ske.progress import logger
from ske.rules.migration import record_unstated_file
from ske.storage.atomic import write_atomic_bytes

DATA_README = """\
Put labelled files here. The start of a name tells its use:

- `train*`: required; there may be several.
- `dev*`: optional; without one, a tenth of the training texts is set aside.
- `test*`: optional; each gets a submission.
- `reviewed*`: optional; corrections, which replace the earlier labels of their texts.

A file may be JSON Lines, an export of doccano or Label Studio, CSV or xlsx. A table has a triple
to a row, and a row with only a text says that it has none:

    text,subject,predicate,object
    《青瓷记》是林小舟创作的长篇小说,青瓷记,作者,林小舟
    今天的天气很好,,,

With texts but no labels, generate a training file in one of two ways:

    ske label TEXTS -o data/train.json --triples FILE
    ske label TEXTS -o data/train.json --llm URL --model NAME --schema FILE

Then train, and review the disputed predictions: see docs/labelling.md in ske's repository.

While this directory holds nothing else, `ske run` uses the bundled sample.
"""


def create_project(directory: Path) -> None:
    """Write the template files that do not exist in `directory`."""
    files = {
        "data/README.md": DATA_README.encode(),
        ".gitignore": b"/ensemble/runs/\n/submissions/\n",
        "ensemble/default.toml": (resources.RECIPES_DIRECTORY / "default.toml").read_bytes(),
    }
    for path in resources.RULES_DIRECTORY.glob("*.toml"):
        files[f"rules/{path.name}"] = path.read_bytes()
    record_unstated_file(directory / "rules")
    for name, content in files.items():
        if (directory / name).exists():
            logger.info(f"{directory / name} already exists; keeping it")
        else:
            write_atomic_bytes(directory / name, content)
