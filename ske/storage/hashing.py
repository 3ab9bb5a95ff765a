"""Content hashes: digests that name stage outputs, and checksums that detect corruption.

A stage is up to date if a file named with the digest of its inputs exists. The checksum of a
derived file is stored in a hidden sidecar file.
"""

import hashlib
import zlib
from pathlib import Path

import msgspec

from ske.storage.atomic import write_atomic_bytes

SIDECAR_SUFFIX = ".crc32"
CHUNK_BYTES = 2**20
DERIVED_SUFFIXES = ".onnx", SIDECAR_SUFFIX, ".partial"


def compute_digest(*inputs: object) -> str:
    return hashlib.sha256(msgspec.json.encode(inputs, order="sorted")).hexdigest()[:12]


def hash_encoder(name: str) -> str:
    """Return the digest of a local encoder directory, or the name of a hub model."""
    if not Path(name).is_dir():
        return name
    hashes = {}
    for path in Path(name).iterdir():
        if path.is_file() and path.suffix not in DERIVED_SUFFIXES:
            with path.open("rb") as file:
                hashes[path.name] = hashlib.file_digest(file, "sha256").hexdigest()
    return compute_digest(hashes)


def hash_file_prefix(path: Path) -> str:
    """Hash the size and first 16 MiB: a word vector file is too large to hash on every run."""
    with path.open("rb") as file:
        return compute_digest(path.stat().st_size, hashlib.sha256(file.read(2**24)).hexdigest())


def compute_checksum(path: Path) -> str:
    """Return the CRC-32, which is fast enough to check every ONNX graph at start-up."""
    checksum = 0
    with path.open("rb") as file:
        while chunk := file.read(CHUNK_BYTES):
            checksum = zlib.crc32(chunk, checksum)
    return f"{checksum:08x}"


def get_sidecar_path(path: Path) -> Path:
    return path.with_name(f".{path.name}{SIDECAR_SUFFIX}")


def write_checksum(path: Path) -> None:
    write_atomic_bytes(get_sidecar_path(path), compute_checksum(path).encode())


def has_checksum(path: Path) -> bool:
    return get_sidecar_path(path).is_file()


def is_intact(path: Path) -> bool:
    """Return True if `path` exists, has a checksum and matches it."""
    return (
        path.is_file()
        and has_checksum(path)
        and get_sidecar_path(path).read_bytes() == compute_checksum(path).encode()
    )


def delete_with_checksum(path: Path) -> None:
    path.unlink()
    get_sidecar_path(path).unlink(missing_ok=True)
