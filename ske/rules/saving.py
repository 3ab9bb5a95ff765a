"""The copy of the rule files in a run or an export. Files that users add or edit are preserved."""

from pathlib import Path

from ske import resources
from ske.progress import logger
from ske.rules.migration import MANIFEST_FILE, is_former_default
from ske.storage.atomic import write_atomic_bytes
from ske.storage.hashing import compute_checksum
from ske.storage.manifests import RuleManifest, read_manifest, write_manifest


def save_rule_files(content_by_name: dict[str, bytes], directory: Path) -> None:
    """Replace the files that an earlier call wrote to `directory` with `content_by_name`."""
    owned_names = _find_owned_names(directory)
    for name, content in content_by_name.items():
        path = directory / name
        if path.is_file() and name not in owned_names and path.read_bytes() != content:
            backup_name = f"{name}.{compute_checksum(path)}.bak"
            path.copy(directory / backup_name)
            logger.warning(
                f"the model's rule file {name} is replaced; its backup is rules/{backup_name}"
            )
        write_atomic_bytes(path, content)
    for name in owned_names - content_by_name.keys():
        (directory / name).unlink()
    checksums = {name: compute_checksum(directory / name) for name in sorted(content_by_name)}
    write_manifest(directory / MANIFEST_FILE, RuleManifest(checksums=checksums))


def _find_owned_names(directory: Path) -> set[str]:
    """Return the names of the files that ske wrote and that are unchanged since."""
    paths = [path for path in directory.glob("*") if path.is_file()]
    if (directory / MANIFEST_FILE).exists():
        checksums = read_manifest(directory / MANIFEST_FILE, RuleManifest).checksums
    else:  # format 1 has no manifest, so only copies of the defaults are identifiable
        checksums = {
            path.name: compute_checksum(path) for path in resources.RULES_DIRECTORY.glob("*.toml")
        }
        for path in filter(is_former_default, paths):
            checksums[path.name] = compute_checksum(path)
    return {path.name for path in paths if checksums.get(path.name) == compute_checksum(path)}
