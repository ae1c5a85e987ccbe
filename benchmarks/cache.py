"""Slow functions of a text, remembered on disk, so that all systems and runs share the results."""

import hashlib
import sqlite3
import threading
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

import numpy as np
import platformdirs

from harness.config import Config
from harness.recall import embedders

DEFAULT = platformdirs.user_cache_path("harness") / "benchmarks.sqlite"


class Cache:
    def __init__(self, file: Path) -> None:
        file.parent.mkdir(parents=True, exist_ok=True)
        self._lock = threading.Lock()
        self._db = sqlite3.connect(file, timeout=60, check_same_thread=False)
        self._db.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
            "CREATE TABLE IF NOT EXISTS results (maker TEXT, sha1 TEXT, value, PRIMARY KEY (maker, sha1))"
        )

    def get(self, maker: str, text: str, make: Callable[[str], bytes | str]) -> bytes | str:
        key = maker, hashlib.sha1(text.encode()).hexdigest()
        with self._lock:
            row = self._db.execute("SELECT value FROM results WHERE maker = ? AND sha1 = ?", key).fetchone()
        if row:
            return row[0]
        value = make(text)
        with self._lock, self._db:
            self._db.execute("INSERT OR IGNORE INTO results VALUES (?, ?, ?)", (*key, value))
        return value


class CachedEmbedder:
    """The default embedder. Vectors are kept at half precision, and are the same on a miss as on a hit."""

    def __init__(self, file: Path) -> None:
        self.real = embedders.load(Config())
        self.name = self.real.name
        self.cache = Cache(file)

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        rows = [np.frombuffer(self.cache.get(self.name, text, self._make), np.float16) for text in texts]
        return np.array(rows, np.float32)

    def _make(self, text: str) -> bytes:
        return self.real.embed([text])[0].astype(np.float16).tobytes()


shared = cache(CachedEmbedder)  # one a process
