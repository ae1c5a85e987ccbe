"""What one scope may search, in memory, as columns that numpy can score."""

import json
from collections.abc import Sequence
from datetime import datetime, timedelta, timezone
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.records import Hit
from harness.store.index.columns import Growing, Ints
from harness.store.index.file import ERASED, SPEAKERS, ShelfFile
from harness.store.index.postings import Hashes, Postings
from harness.store.index.vectors import Vectors

_STORED = ("session", "number", "position", "offset", "speaker", "at", "zone", "tokens", "length")
_DERIVED = ("message", "turn", "tokens_so_far")  # the first two count up by one along the shelf
_AT_ONCE = 20_000


class Shelf:
    """Passages are numbered from 0 in the order in which they were added."""

    def __init__(self, file: ShelfFile, edition: str) -> None:
        self.file, self.edition = file, edition
        self.size = 0
        self.total_length = 0  # in terms
        self.postings = Postings()
        self.vectors = Vectors()
        self._columns = {name: Growing(np.int64) for name in (*_STORED, *_DERIVED)}
        self._names: dict[int, str] = {}

    def __getitem__(self, column: str) -> Ints:
        return self._columns[column].values

    def refresh(self, embedder: str) -> None:
        """Read what was added since the last time."""
        query = f"SELECT hashes, {', '.join(_STORED)} FROM passages WHERE id >= ? LIMIT ?"
        try:
            while rows := self.file.rows(query, self.size, _AT_ONCE):
                hashes, *columns = zip(*rows, strict=True)
                self.postings.extend(self.size, hashes)
                self._extend(dict(zip(_STORED, np.array(columns, np.int64), strict=True)))
            while embedder and (vectors := self.file.vectors(embedder, self.vectors.seen, _AT_ONCE)):
                self.vectors.extend(vectors)
        except (TypeError, ValueError):  # SQLite does not check what its cells hold
            raise self.file.damaged() from None

    def of_session(self, name: str) -> NDArray[np.bool_]:
        ((key,),) = self.file.rows("SELECT min(id) FROM sessions WHERE name = ?", name)
        return np.asarray(self["session"] == (key or -1))

    def hashes(self, passages: Ints) -> list[Hashes]:
        return [np.frombuffer(blob, np.uint32) for blob in self._read("hashes", "passages", passages)]

    def containing(self, text: str, limit: int) -> Ints:
        """A scan, for what has no terms, such as a quotation mark."""
        query = "SELECT id FROM texts WHERE id < ? AND instr(text, ?) ORDER BY id DESC LIMIT ?"
        return np.array([id for (id,) in self.file.rows(query, self.size, text, limit)], np.int64)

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
        if len(rows := self.file.rows(query, json.dumps(passages.tolist()))) != len(passages):
            raise self.file.damaged()
        return [value for (value,) in rows]

    def _name(self, session: int) -> str:
        if session not in self._names:
            ((self._names[session],),) = self.file.rows("SELECT name FROM sessions WHERE id = ?", session)
        return self._names[session]


@cache
def _zone(seconds: int) -> timezone:
    return timezone(timedelta(seconds=seconds))
