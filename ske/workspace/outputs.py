"""The check that an output path overwrites no input and no file of a model."""

import io
import os
import stat
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from ske.errors import SkeError
from ske.formats.file_names import get_trailing_split
from ske.storage.manifests import DURATIONS_FILE, EXPORT_FILE, FACTS_FILE, RUN_FILE, SELECTION_FILE

if TYPE_CHECKING:
    from ske.rules.loader import RuleSet

MODEL_ENTRIES = (
    RUN_FILE, EXPORT_FILE, FACTS_FILE, "cache", "calibrations", "candidates", "data", "earlier",
    "encoders", "folds", "members", "predictions", "rules", "student", "votes", SELECTION_FILE,
    DURATIONS_FILE,
)  # fmt: skip
DATA_PATTERNS = ("train*", "dev*", "val*", "test*", "*schema*")


def check_output(
    output: Path | str | None,
    inputs: Iterable[Path] = (),
    *,
    model: Path | str | None = None,
    rules: RuleSet | None = None,
) -> None:
    """Raise SkeError if `output` is an input, a rule file or a file of any run or export.

    Files are compared by device and inode, which detects links and redirections.
    None and "-" are the standard streams. With `model`, the labels in ./data are inputs too.
    """
    path = None if output is None or str(output) == "-" else Path(output)
    inputs = list(inputs)
    for directory in filter(Path.is_dir, inputs):
        if path and path.resolve().is_relative_to(directory.resolve()):
            raise SkeError(f"{path} would join the inputs in {directory}; write it elsewhere")
    output_id = _get_file_id(path or sys.stdout)
    if output_id is None:
        return

    protected_paths = list(inputs)
    if rules:
        protected_paths += rules.directory.glob("*.toml*", case_sensitive=False)
        protected_paths += [
            rules.directory / name for rule in rules.rules for name in rule.list_file_names()
        ]
    if model:
        for pattern in DATA_PATTERNS:
            protected_paths += Path("data").glob(pattern, case_sensitive=False)
        protected_paths += filter(get_trailing_split, Path("data").glob("*"))
    name = path or "standard output"
    for file in _walk_paths(protected_paths):
        is_stdin = str(file) == "-"
        if _get_file_id(sys.stdin if is_stdin else file) == output_id:
            source = "standard input" if is_stdin else f"the input {file}"
            raise SkeError(f"{name} would overwrite {source}; write it elsewhere")

    if model and output_id in map(_get_file_id, [Path(model), *_find_models(Path(model))]):
        raise SkeError(f"{name} would overwrite the input {model}; write it elsewhere")
    for location in filter(None, [path and path.parent, path and path.resolve().parent, model]):
        for directory in _find_models(Path(location)):
            files = _walk_paths(directory / entry for entry in MODEL_ENTRIES)
            # The report of a nested model, such as a student, is an output like any other.
            if output_id in (_get_file_id(file) for file in files if file.suffix != ".html"):
                raise SkeError(f"{name} is a file of the model {directory}; write it elsewhere")


def _get_file_id(file: Path | TextIO) -> tuple[int, int] | None:
    """Return (device, inode), or None for a missing file, a pipe, a terminal or a device."""
    try:
        status = file.stat() if isinstance(file, Path) else os.fstat(file.fileno())
    except FileNotFoundError, NotADirectoryError, io.UnsupportedOperation:
        return None
    is_stored = stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode)
    return (status.st_dev, status.st_ino) if is_stored else None


def _walk_paths(paths: Iterable[Path]) -> Iterator[Path]:
    for path in paths:
        yield path
        if path.is_dir():
            yield from path.rglob("*")


def _find_models(path: Path) -> Iterator[Path]:
    """Yield the runs and exports that are at `path` or contain it."""
    for directory in (path.resolve(), *path.resolve().parents):
        has_manifest = (directory / RUN_FILE).is_file() or (directory / EXPORT_FILE).is_file()
        if has_manifest and (directory / FACTS_FILE).is_file():
            yield directory
