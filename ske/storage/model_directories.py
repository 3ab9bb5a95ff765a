"""Share an encoder's or a member's directory between runs."""

import os
import shutil
from pathlib import Path

from ske.storage.hashing import compute_checksum, compute_digest
from ske.storage.manifests import WEIGHTS_FILE


def format_encoder_path(encoder_directory: Path) -> str:
    """Return the path of a shared encoder, relative to a member of the same run."""
    return f"../../{encoder_directory.parent.name}/{encoder_directory.name}"


def hash_model_directory(directory: Path) -> str:
    """Hash the weights too: two trainings on the same inputs give one name to different weights."""
    weights = sorted(directory.glob(f"*{Path(WEIGHTS_FILE).suffix}"))
    return compute_digest(directory.resolve().name, list(map(compute_checksum, weights)))


def link_directory(source: Path, target: Path) -> None:
    """Hard links cost no space, and are safe because ske replaces files instead of editing them."""
    if not target.exists():
        partial_directory = target.with_name(f"{target.name}.partial")
        shutil.rmtree(partial_directory, ignore_errors=True)
        shutil.copytree(source, partial_directory, copy_function=_link_file)
        partial_directory.rename(target)


def _link_file(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:  # another file system
        shutil.copy2(source, target)
