"""The time spent on training each trunk and member of a run."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ske.storage.manifests import DURATIONS_FILE, Manifest, read_manifest, write_manifest
from ske.workspace.plan import Plan


class DurationsManifest(Manifest, frozen=True, kw_only=True):
    seconds: dict[str, float]  # by the name of the trunk's or member's directory


@contextmanager
def record_duration(directories: list[Path]) -> Iterator[None]:
    """Divide the elapsed time among `directories`. An interrupted attempt counts too."""
    start_time = time.monotonic()
    try:
        yield
    finally:
        share = (time.monotonic() - start_time) / len(directories)
        run_directory = directories[0].parents[1]
        seconds = _read_durations(run_directory)
        for directory in directories:
            seconds[directory.name] = round(seconds.get(directory.name, 0) + share, 3)
        write_manifest(run_directory / DURATIONS_FILE, DurationsManifest(seconds=seconds))


def sum_durations(run_directory: Path, plan: Plan) -> float | None:
    """Return the training time of `plan` in seconds, or None if a member has no recorded time."""
    seconds = _read_durations(run_directory)
    names = {member.name for member in plan.list_members()}
    if not names <= seconds.keys():
        return None
    names |= {trunk.directory.name for trunk in plan.trunks}
    return round(sum(seconds.get(name, 0) for name in sorted(names)), 1)


def _read_durations(run_directory: Path) -> dict[str, float]:
    path = run_directory / DURATIONS_FILE
    return read_manifest(path, DurationsManifest).seconds if path.is_file() else {}
