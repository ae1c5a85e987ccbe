"""A table that keeps only what was put in it last."""

import threading
from typing import Generic, TypeVar

K = TypeVar("K")
V = TypeVar("V")


class Latest(Generic[K, V]):
    def __init__(self, most: int) -> None:
        self._most = most
        self._table: dict[K, V] = {}
        self._lock = threading.Lock()

    def get(self, key: K) -> V | None:
        with self._lock:
            return self._table.get(key)

    def put(self, key: K, value: V) -> V | None:
        """Returns what had to leave, if anything."""
        with self._lock:
            self._table.pop(key, None)
            self._table[key] = value
            return self._table.pop(next(iter(self._table))) if len(self._table) > self._most else None
