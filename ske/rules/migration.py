"""Migration of rule directories from ske 0.2.0, whose default rule files were different."""

import hashlib
from pathlib import Path

from ske import resources
from ske.progress import logger
from ske.storage.hashing import compute_checksum
from ske.storage.manifests import RuleManifest, read_manifest, write_manifest
from ske.storage.sources import read_text
from ske.storage.toml import read_toml

UNSTATED_FILE = "40-unstated.toml"
MANIFEST_FILE = ".manifest.json"
KNOWN_FACTS_SHA256 = "132cd1c84d7e683cc748d87fb662f15ef25c5e4299c9f8702f374a9ad00fbc54"
FORMER_DEFAULTS = {
    "05-known-facts.toml": KNOWN_FACTS_SHA256,
    "10-normalization.toml": "fea37978897becf6e71e484fce60cf539c3ce0bd162b912b95447db565c5b4e8",
    "15-dates.toml": "ff3bce93f8f04db30e9623e76141b7d9a552adc062d8801c9b49aab59a972512",
    "20-deduplication.toml": "f45985c32ccb96db950b12e4d8a358246c31e6c439a9a8737ac9e61f83bce88c",
    "30-spouses.toml": "4af7c08b3a29afaa19954081e6da88c7d4e9b13b7478d7513be2d9a99f0f7672",
}


def is_retired_default(path: Path) -> bool:
    """Detect an unedited `05-known-facts.toml`, under any name, encoding and line ending."""
    return _hash_content(path) == KNOWN_FACTS_SHA256


def is_former_default(path: Path) -> bool:
    """Detect an unedited copy of a default rule file of ske 0.2.0."""
    expected_hash = FORMER_DEFAULTS.get(path.name)
    return expected_hash is not None and _hash_content(path) == expected_hash


def predates_unstated_file(directory: Path) -> bool:
    """Detect a copy of the format 1 defaults, which lacks `UNSTATED_FILE` but did not delete it."""
    if any(directory.glob(f"{UNSTATED_FILE}*")):
        return False
    manifest_path = directory / MANIFEST_FILE
    if (
        manifest_path.exists()
        and UNSTATED_FILE in read_manifest(manifest_path, RuleManifest).checksums
    ):
        return False
    paths = [directory / name for name in FORMER_DEFAULTS if name != "05-known-facts.toml"]
    formats = [read_toml(path).table.get("format", 1) for path in paths if path.is_file()]
    return bool(formats) and all(version == 1 for version in formats)


def record_unstated_file(directory: Path) -> None:
    """Call before adding `UNSTATED_FILE` to a project, so that deleting it disables its rules."""
    if predates_unstated_file(directory):
        checksum = compute_checksum(resources.RULES_DIRECTORY / UNSTATED_FILE)
        write_manifest(directory / MANIFEST_FILE, RuleManifest(checksums={UNSTATED_FILE: checksum}))


def report_added_default(directory: Path) -> None:
    logger.info(
        f"{directory} predates {UNSTATED_FILE}, so the packaged file drops denied and questioned "
        f"facts. To turn it off, create an empty {directory / UNSTATED_FILE}"
    )


def _hash_content(path: Path) -> str:
    content = "\n".join(read_text(path).strip().splitlines())
    return hashlib.sha256(content.encode()).hexdigest()


def report_retired_default(path: Path) -> None:
    logger.warning(
        f"{path} is turned off: this former default adds known facts that no member voted for. "
        f"Delete it, or to opt in, overwrite it with "
        f"{resources.RULES_DIRECTORY / 'optional/known-facts.toml'}"
    )
