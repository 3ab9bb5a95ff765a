"""Valid replies of language models, stored as they arrive so that no request is repeated."""

import hashlib
import sqlite3
import threading
from pathlib import Path
from typing import Any

import msgspec

from ske.errors import SkeError

CACHE_FILE = ".ske-replies-1.sqlite"  # hidden, so that a data directory ignores it; 1 is the format


def compute_request_key(*request: object) -> str:
    return hashlib.sha256(msgspec.json.encode(request, order="sorted")).hexdigest()


class ReplyCache:
    """Safe to share between threads and processes."""

    def __init__(self, directory: Path) -> None:
        directory.mkdir(parents=True, exist_ok=True)
        self.path, self._lock = directory / CACHE_FILE, threading.Lock()
        self.path.touch()  # an OSError names the cause, which SQLite's error does not
        self._connection = sqlite3.connect(
            self.path, timeout=60, autocommit=True, check_same_thread=False
        )
        self._execute("CREATE TABLE IF NOT EXISTS replies (key TEXT PRIMARY KEY, content TEXT)")

    def get_reply(self, key: str) -> str | None:
        row = self._execute("SELECT content FROM replies WHERE key = ?", key)
        return row[0] if row else None

    def store_reply(self, key: str, content: str) -> None:
        self._execute("INSERT OR REPLACE INTO replies VALUES (?, ?)", key, content)

    def close(self) -> None:
        self._connection.close()

    def _execute(self, statement: str, *parameters: str) -> Any:
        try:
            with self._lock:
                return self._connection.execute(statement, parameters).fetchone()
        except sqlite3.Error as error:
            raise SkeError(f"cannot use the reply cache {self.path}: {error}") from error
