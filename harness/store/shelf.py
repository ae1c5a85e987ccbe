"""The part of the index that one scope may search, as columns that numpy can score."""

import json
import sqlite3
from collections.abc import Sequence
from datetime import datetime, timedelta, timezone
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.records import Hit
from harness.store.columns import Growing, Ints
from harness.store.postings import Hashes, Postings
from harness.store.vectors import Vectors

SPEAKERS = ("user", "assistant", "tool", "system")
ERASED = -1  # the speaker of a passage that is only a gap

_STORED = ("session", "number", "position", "offset", "speaker", "at", "zone", "tokens", "length")
_DERIVED = ("message", "turn", "tokens_so_far")  # the first two count up by one along the shelf
_AT_ONCE = 20_000


def bounds(shelf: int) -> tuple[int, int]:
    """A passage's id is its shelf's, then its place there, so that a shelf is a range of ids."""
    return shelf << 32, (shelf + 1 << 32) - 1


def size(db: sqlite3.Connection, table: str, shelf: int) -> int:
    (newest,) = db.execute(f"SELECT max(id) FROM {table} WHERE id BETWEEN ? AND ?", bounds(shelf)).fetchone()
    return 0 if newest is None else int(newest) - bounds(shelf)[0] + 1


class Shelf:
    """Passages are numbered from 0 in the order in which they were added."""

    def __init__(self, db: sqlite3.Connection, id: int) -> None:
        self.id = id
        self.size = 0
        self.total_length = 0  # in terms
        self.checked = False  # whether it has been compared with the graph
        self.postings = Postings()
        self.vectors = Vectors()
        self._db = db
        self._base, self._end = bounds(id)
        self._columns = {name: Growing(np.int64) for name in (*_STORED, *_DERIVED)}
        self._names: dict[int, str] = {}

    def __getitem__(self, column: str) -> Ints:
        return self._columns[column].values

    def refresh(self, *, with_vectors: bool) -> None:
        """Read what was added since the last time."""
        query = f"SELECT hashes, {', '.join(_STORED)} FROM passages WHERE id BETWEEN ? AND ?"
        cursor = self._db.execute(query, (self._base + self.size, self._end))
        while rows := cursor.fetchmany(_AT_ONCE):
            hashes, *columns = zip(*rows, strict=True)
            self.postings.extend(self.size, hashes)
            self._extend(dict(zip(_STORED, np.array(columns), strict=True)))
        if with_vectors:
            query = "SELECT id - ?1, vector FROM vectors WHERE id BETWEEN ?1 + ?2 AND ?3"
            cursor = self._db.execute(query, (self._base, self.vectors.seen, self._end))
            while rows := cursor.fetchmany(_AT_ONCE):
                self.vectors.extend(rows)

    def of_session(self, name: str) -> NDArray[np.bool_]:
        (key,) = self._db.execute("SELECT id FROM sessions WHERE name = ?", [name]).fetchone() or (-1,)
        return np.asarray(self["session"] == key)

    def hashes(self, passages: Ints) -> list[Hashes]:
        return [np.frombuffer(blob, np.uint32) for blob in self._read("hashes", "passages", passages)]

    def containing(self, text: str, limit: int) -> Ints:
        """A scan, for what has no terms, such as a quotation mark."""
        query = """SELECT id - ?1 FROM texts WHERE id BETWEEN ?1 AND ?2 AND instr(text, ?3)
            ORDER BY id DESC LIMIT ?4"""
        return np.array(
            [id for (id,) in self._db.execute(query, (self._base, self._end, text, limit))], np.int64
        )

    def hits(self, passages: Ints, scores: Sequence[float]) -> dict[int, Hit]:
        """By passage. An erased one has none."""
        rows = zip(*(self[name][passages].tolist() for name in _STORED[:-1]), strict=True)
        texts, hits = self._read("text", "texts", passages), {}
        for passage, row, text, score in zip(passages.tolist(), rows, texts, scores, strict=True):
            session, turn, message, offset, speaker, at, zone, tokens = row
            if speaker != ERASED:
                when = datetime.fromtimestamp(at, _zone(zone))
                hits[passage] = Hit(
                    self._name(session), turn, SPEAKERS[speaker], when, text, tokens, score, message, offset
                )
        return hits

    def _extend(self, new: dict[str, Ints]) -> None:
        def before(name: str, default: int) -> int:
            return int(self[name][-1]) if self.size else default

        def changes(name: str) -> NDArray[np.bool_]:
            return np.asarray(np.diff(new[name], prepend=before(name, -1)) != 0)

        new["message"] = before("message", -1) + (new["offset"] == 0).cumsum()
        new["turn"] = before("turn", -1) + (changes("session") | changes("number")).cumsum()
        new["tokens_so_far"] = before("tokens_so_far", 0) + new["tokens"].cumsum()
        for name, values in new.items():
            self._columns[name].extend(values)
        self.size += len(new["at"])
        self.total_length += int(new["length"].sum())

    def _read(self, column: str, table: str, passages: Ints) -> list[Any]:
        query = f"SELECT {column} FROM json_each(?) AS wanted CROSS JOIN {table} ON {table}.id = wanted.value"
        return [value for (value,) in self._db.execute(query, [json.dumps((passages + self._base).tolist())])]

    def _name(self, session: int) -> str:
        if session not in self._names:
            (self._names[session],) = self._db.execute(
                "SELECT name FROM sessions WHERE id = ?", [session]
            ).fetchone()
        return self._names[session]


@cache
def _zone(seconds: int) -> timezone:
    return timezone(timedelta(seconds=seconds))
