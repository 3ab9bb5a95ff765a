"""Atomic writes of files and directories, and file locks."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from glob import escape
from pathlib import Path
from typing import BinaryIO

from safetensors import SafetensorError

from ske.errors import SkeError

TEMPORARY_NAME = re.compile(r"\..+\.(?P<pid>\d{1,9})\.partial")


def get_temporary_path(target: Path) -> Path:
    return target.with_name(f".{target.name}.{os.getpid()}.partial")


def find_abandoned_paths(target: Path) -> list[Path]:
    """Return the temporary paths for `target` whose processes have exited."""
    return list(filter(_is_abandoned, target.parent.glob(f".{escape(target.name)}.*.partial")))


def delete_abandoned_files(directory: Path) -> None:
    """Delete, recursively, the temporary files whose processes have exited."""
    _delete_files(list(filter(_is_abandoned, directory.rglob(".*.partial"))))


def _is_abandoned(path: Path) -> bool:
    if not (match := TEMPORARY_NAME.fullmatch(path.name)):
        return False
    import psutil

    return not psutil.pid_exists(int(match["pid"]))


def _delete_files(paths: list[Path]) -> None:
    for path in paths:
        with suppress(OSError):  # another user's file must not fail this write
            path.unlink()


def is_regular_file(path: Path) -> bool:
    """Return False for a pipe or device, which must be written in place. True if absent."""
    return path.is_file() or not (path.exists() or str(path) == "-")


@contextmanager
def create_atomic_path(path: Path) -> Iterator[Path]:
    """Yield a temporary path. On success, sync it to disk and rename it to `path`."""
    if not is_regular_file(path):
        yield path
        return
    target = path.resolve()
    temporary_path = get_temporary_path(target)
    _delete_files(find_abandoned_paths(target))
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        yield temporary_path
        sync_file(temporary_path)
        temporary_path.replace(target)
    except (OSError, SafetensorError) as error:
        cause = getattr(error, "strerror", None) or error
        raise SkeError(f"cannot write {path}: {cause}") from error
    finally:
        if temporary_path.exists():
            temporary_path.unlink()


@contextmanager
def open_atomic_file(path: Path) -> Iterator[BinaryIO]:
    with create_atomic_path(path) as temporary_path, temporary_path.open("wb") as file:
        yield file


def sync_file(path: Path) -> None:
    with path.open("r+b") as file:
        os.fsync(file.fileno())


@contextmanager
def acquire_lock(lock_path: Path, resource_path: Path) -> Iterator[None]:
    """Lock `resource_path` or raise SkeError. The OS releases the lock if the process dies."""
    from filelock import FileLock, Timeout

    try:
        lock = FileLock(lock_path, timeout=0).acquire()
    except Timeout as error:
        raise SkeError(
            f"{resource_path} is in use by another ske process; wait for it or use another path"
        ) from error
    with lock:
        yield


def write_atomic_bytes(path: Path, content: bytes) -> None:
    with open_atomic_file(path) as file:
        file.write(content)


@contextmanager
def create_atomic_directory(directory: Path) -> Iterator[Path]:
    """Yield a temporary directory, and rename it on success. Interrupted work there is kept."""
    temporary_path = directory.with_name(directory.name + ".partial")
    temporary_path.mkdir(parents=True, exist_ok=True)
    yield temporary_path
    for abandoned_path in temporary_path.glob(".*"):  # temporary files of killed processes
        abandoned_path.unlink()
    for (
        path
    ) in temporary_path.iterdir():  # sync first, so that a power failure leaves no empty files
        if path.is_file():
            sync_file(path)
    temporary_path.rename(directory)
