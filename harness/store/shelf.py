"""The part of the index that one scope may search, as columns that numpy can score."""

import sqlite3
from datetime import datetime, timedelta, timezone

import numpy as np
from numpy.typing import NDArray

from harness.records import Hit
from harness.store.columns import Ints

SPEAKERS = ("user", "assistant", "tool", "system")

_COLUMNS = ("session", "turn", "message", "offset", "speaker", "at", "zone", "tokens", "terms")
_CACHED_TERMS = 20_000


def bounds(shelf: int) -> tuple[int, int]:
    """A passage's id is its shelf's, then its position there, so that a shelf is a range of ids."""
    return shelf << 32, (shelf + 1 << 32) - 1


def size(db: sqlite3.Connection, table: str, shelf: int) -> int:
    (newest,) = db.execute(f"SELECT max(id) FROM {table} WHERE id BETWEEN ? AND ?", bounds(shelf)).fetchone()
    return 0 if newest is None else int(newest) - bounds(shelf)[0] + 1


class Shelf:
    """Passages are numbered from 0 in the order in which they were added, and are never changed."""

    def __init__(self, db: sqlite3.Connection, id: int) -> None:
        self.id = id
        self.size = 0
        self.checked = False  # whether it has been compared with the graph
        self._db = db
        self._base, self._end = bounds(id)
        self._table: Ints = np.empty((len(_COLUMNS), 0), np.int64)
        self._postings: dict[str, tuple[Ints, int]] = {}
        self._names: dict[int, str] = {}

    def __getitem__(self, column: str) -> Ints:
        return self._table[_COLUMNS.index(column), : self.size]

    def refresh(self) -> None:
        """Read the passages that were added since the last time."""
        query = f"SELECT {', '.join(_COLUMNS)} FROM passages WHERE id BETWEEN ? AND ?"
        cursor = self._db.execute(query, (self._base + self.size, self._end))
        while rows := cursor.fetchmany(10_000):
            size = self.size + len(rows)
            if size > self._table.shape[1]:
                self._table = np.pad(self._table, ((0, 0), (0, size)))
            self._table[:, self.size : size] = np.array(rows).T
            self.size = size

    def postings(self, term: str) -> Ints:
        """The passages that have the term, in order."""
        found, known = self._postings.get(term) or (np.empty(0, np.int64), 0)
        if known < self.size:
            query = "SELECT group_concat(rowid) FROM words WHERE words MATCH ? AND rowid BETWEEN ? AND ?"
            phrase = '"' + term.replace('"', '""') + '"'
            (ids,) = self._db.execute(
                query, (phrase, self._base + known, self._base + self.size - 1)
            ).fetchone()
            if ids:
                found = np.concatenate([found, np.fromstring(ids, np.int64, sep=",") - self._base])
            if len(self._postings) >= _CACHED_TERMS:
                self._postings.clear()
            self._postings[term] = found, self.size
        return found

    def of_session(self, name: str) -> NDArray[np.bool_]:
        (key,) = self._db.execute("SELECT id FROM sessions WHERE name = ?", [name]).fetchone() or (-1,)
        return np.equal(self["session"], key)

    def text(self, passage: int) -> str:
        return str(
            self._db.execute("SELECT text FROM texts WHERE id = ?", [self._base + passage]).fetchone()[0]
        )

    def hit(self, passage: int, score: float) -> Hit:
        session, turn, message, offset, speaker, at, zone, tokens, _ = self._table[:, passage].tolist()
        if session not in self._names:
            (self._names[session],) = self._db.execute(
                "SELECT name FROM sessions WHERE id = ?", [session]
            ).fetchone()
        when = datetime.fromtimestamp(at, timezone(timedelta(seconds=zone)))
        text = self.text(passage)
        return Hit(self._names[session], turn, SPEAKERS[speaker], when, text, tokens, score, message, offset)
