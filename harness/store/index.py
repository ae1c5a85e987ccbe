"""The search index: passages with their terms and vectors, in SQLite. It can be rebuilt from the graph."""

import json
import sqlite3
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from weakref import WeakSet

import numpy as np
import Stemmer
from numpy.typing import NDArray

from harness import tokens
from harness.errors import StoreError
from harness.records import Turn
from harness.store.postings import hashed
from harness.store.session import Session
from harness.store.shelf import ERASED, SPEAKERS, Shelf, bounds, size
from harness.store.vectors import packed
from harness.text import dates
from harness.text.passages import split
from harness.text.terms import speaker_terms, terms

# Raise the number when passages, terms or tables change, and existing indexes are rebuilt.
VERSION = f"2 {tokens.ENCODING} {Stemmer.version()}"

_SHELVES_IN_MEMORY = 64
_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS about (version TEXT, embedder TEXT);
CREATE TABLE IF NOT EXISTS shelves (id INTEGER PRIMARY KEY, name TEXT UNIQUE);
CREATE TABLE IF NOT EXISTS sessions (id INTEGER PRIMARY KEY, name TEXT UNIQUE);
CREATE TABLE IF NOT EXISTS turns (session, turn, messages, PRIMARY KEY (session, turn)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS passages (
    id INTEGER PRIMARY KEY, session, number, position, offset, speaker, at, zone, tokens, length, hashes);
CREATE TABLE IF NOT EXISTS texts (id INTEGER PRIMARY KEY, text);
CREATE TABLE IF NOT EXISTS vectors (id INTEGER PRIMARY KEY, vector);
"""


class Index:
    def __init__(self, file: Path) -> None:
        self._file = file
        self._shelves: dict[str, Shelf] = {}
        self._current = WeakSet[Session]()
        self._embedder = ""
        self._unembedded: dict[int, None] = {}  # shelves that may have passages without vectors, in turn
        with self._explained():
            file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            try:
                self._connect()
            except sqlite3.DatabaseError:
                self._start_over()

    def shelf(self, session: Session) -> Shelf:
        """All that can be recalled from inside `session`: the passages of all who share its notebook."""
        name = session.notebook.name
        with self._explained(), self._db:
            shelf = self._shelves.pop(name, None) or Shelf(self._db, self._id("shelves", name))
        self._shelves[name] = shelf
        if len(self._shelves) > _SHELVES_IN_MEMORY:
            del self._shelves[next(iter(self._shelves))]
        return shelf

    def refresh(self, shelf: Shelf) -> None:
        with self._explained():
            shelf.refresh(with_vectors=bool(self._embedder))

    def catch_up(self, session: Session) -> None:
        """Add whatever the graph has and a crash, or a lost file, kept from the index."""
        if session in self._current or not session.last:
            return
        with self._explained():
            query = "SELECT turn FROM turns JOIN sessions ON id = session WHERE name = ?"
            held = {turn for (turn,) in self._db.execute(query, [session.name])}
            if max(held, default=0) > session.last:  # the graph was restored from an older copy
                self._start_over()
                held = set()
        doubtful = {*range(1, session.last + 1)} - held | {session.last, *session.pending()}
        self.add(session, map(session.turn, sorted(doubtful)))
        self._current.add(session)

    def add(self, session: Session, turns: Iterable[Turn]) -> None:
        """Index the messages of these turns that are not indexed yet."""
        shelf = self.shelf(session)
        was_current = session in self._current
        self._current.discard(session)  # so that a failure here is made up for later
        with self._explained(), self._db:
            key = self._id("sessions", session.name)
            passage = bounds(shelf.id)[0] + size(self._db, "texts", shelf.id)
            for turn in turns:
                passage = self._add(key, turn, passage)
        self._unembedded[shelf.id] = None
        if was_current:
            self._current.add(session)

    def embed_with(self, embedder: str) -> None:
        """Vectors of two embedders are never mixed: any other's are dropped, to be made again."""
        with self._explained(), self._db:
            if self._db.execute("UPDATE about SET embedder = ?1 WHERE embedder != ?1", [embedder]).rowcount:
                self._db.execute("DELETE FROM vectors")
                self._shelves.clear()
            self._embedder = embedder
            self._unembedded = dict.fromkeys(id for (id,) in self._db.execute("SELECT id FROM shelves"))

    def to_embed(self, count: int) -> dict[int, str]:
        """The next passages that lack vectors, by id. Shelves take turns."""
        with self._explained():
            for shelf in list(self._unembedded):
                del self._unembedded[shelf]
                first, last = bounds(shelf)
                query = "SELECT id, text FROM texts WHERE id BETWEEN ? AND ? LIMIT ?"
                if batch := dict(
                    self._db.execute(query, (first + size(self._db, "vectors", shelf), last, count))
                ):
                    self._unembedded[shelf] = None
                    return batch
        return {}

    def add_vectors(self, batch: dict[int, str], vectors: Sequence[NDArray[np.float32] | None]) -> None:
        """A passage that was erased since `to_embed` gets none."""
        rows = [(packed(vector), *passage) for passage, vector in zip(batch.items(), vectors, strict=True)]
        with self._explained(), self._db:
            self._db.executemany(
                "REPLACE INTO vectors SELECT id, iif(text = ?3, ?1, x'') FROM texts WHERE id = ?2", rows
            )

    def unembedded(self) -> int:
        return sum(size(self._db, "texts", id) - size(self._db, "vectors", id) for id in self._unembedded)

    def erase(self, session: Session, turns: Collection[int] | None) -> None:
        """Blank the passages of these turns, or of the whole session. Blanks keep the others' numbers."""
        shelf = self.shelf(session)
        with self._explained(), self._db:
            key = self._id("sessions", session.name)
            doomed = "SELECT id FROM passages WHERE id BETWEEN ?1 AND ?2 AND session = ?3"
            doomed += " AND (?4 = 'null' OR number IN (SELECT value FROM json_each(?4)))"
            which = *bounds(shelf.id), key, json.dumps(turns and list(turns))
            blank = f"speaker = {ERASED}, at = 0, tokens = 0, length = 0, hashes = x''"
            for table, change in (("texts", "text = ''"), ("vectors", "vector = x''"), ("passages", blank)):
                self._db.execute(f"UPDATE {table} SET {change} WHERE id IN ({doomed})", which)
            if turns is None:
                self._db.execute("UPDATE sessions SET name = NULL WHERE id = ?", [key])
        del self._shelves[session.notebook.name]

    def erase_shelf(self, notebook: str) -> None:
        with self._explained(), self._db:
            self._db.execute("UPDATE shelves SET name = NULL WHERE name = ?", [notebook])
        self._shelves.pop(notebook, None)

    def scrub(self) -> None:
        """Rewrite the file, and empty its log, so that nothing erased is left in either."""
        with self._explained():
            self._db.executescript("VACUUM; PRAGMA wal_checkpoint(TRUNCATE);")

    def close(self) -> None:
        self._db.close()

    def _add(self, session: int, turn: Turn, passage: int) -> int:
        execute = self._db.execute
        row = execute("SELECT messages FROM turns WHERE session = ? AND turn = ?", (session, turn.number))
        (done,) = row.fetchone() or (0,)
        for position, message in enumerate(turn.messages[done:], done):
            plain, offset, speaker = message.plain, 0, SPEAKERS.index(message.speaker)
            zone = message.at.utcoffset()
            when = int(message.at.timestamp()), int(zone.total_seconds()) if zone else 0
            for text in split(plain):
                words = terms(text)
                days = dates.day_terms(dates.spans(text, message.at.date()))
                hashes = hashed({*words, *days, *speaker_terms(plain)}).tobytes()
                place = passage, session, turn.number, position, offset, speaker
                columns = *place, *when, tokens.count(text), len(words), hashes
                execute("INSERT INTO passages VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", columns)
                execute("INSERT INTO texts VALUES (?, ?)", (passage, text))
                passage, offset = passage + 1, offset + len(text)
        execute("REPLACE INTO turns VALUES (?, ?, ?)", (session, turn.number, len(turn.messages)))
        return passage

    def _id(self, table: str, name: str) -> int:
        row = self._db.execute(f"SELECT id FROM {table} WHERE name = ?", [name]).fetchone()
        row = (
            row or self._db.execute(f"INSERT INTO {table} (name) VALUES (?) RETURNING id", [name]).fetchone()
        )
        return int(row[0])

    def _connect(self) -> None:
        self._file.touch(mode=0o600)
        self._db = sqlite3.connect(self._file, check_same_thread=False)
        self._db.executescript(_SCHEMA)
        with self._db:
            self._db.execute(
                "INSERT INTO about SELECT ?, '' WHERE NOT EXISTS (SELECT * FROM about)", [VERSION]
            )
        if self._db.execute("SELECT version FROM about").fetchone() != (VERSION,):
            raise sqlite3.DatabaseError("another version")

    def _start_over(self) -> None:
        self._db.close()
        for file in self._file.parent.glob(f"{self._file.name}*"):
            file.unlink()
        self._shelves.clear()
        self._current.clear()
        self._connect()
        self.embed_with(self._embedder)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise StoreError(
                f"The search index {self._file} cannot be used: {error}. If deleted, it is rebuilt."
            ) from None
