"""One shelf on disk: passages with their terms and vectors, in SQLite. It can be rebuilt from the graph."""

import json
import secrets
import sqlite3
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import Stemmer
from numpy.typing import NDArray

from harness import tokens
from harness.errors import StoreError
from harness.files import make_private
from harness.records import Turn
from harness.store.index.postings import hashed
from harness.store.index.vectors import packed
from harness.text import dates
from harness.text.passages import split
from harness.text.terms import speaker_terms, terms

# Raise the number when passages, terms or tables change, and existing files are rebuilt.
VERSION = f"4 {tokens.ENCODING} {Stemmer.version()}"
SPEAKERS = ("user", "assistant", "tool", "system")
ERASED = -1  # the speaker of a passage that is only a gap

_SCHEMA = """
PRAGMA journal_mode = WAL;
BEGIN;
CREATE TABLE about (version, notebook, edition, revision, unscrubbed);
CREATE TABLE embedders (id INTEGER PRIMARY KEY, name);
CREATE TABLE sessions (id INTEGER PRIMARY KEY, name, identity);
CREATE INDEX by_name ON sessions (name);
CREATE TABLE turns (session, turn, messages, stored, size, open, PRIMARY KEY (session, turn)) WITHOUT ROWID;
CREATE TABLE passages (
    id INTEGER PRIMARY KEY, session, number, position, offset, speaker, at, zone, tokens, length, hashes);
CREATE TABLE texts (id INTEGER PRIMARY KEY, text);
CREATE TABLE vectors (id INTEGER PRIMARY KEY, vector);
"""
_LONGEST_PATH = 504  # bytes
_DAMAGE = ("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR", "SQLITE_IOERR_SHORT_READ", "SQLITE_CONSTRAINT")


class Damaged(StoreError):
    """The file has been removed, so the next use makes it again."""


class About(NamedTuple):
    version: str
    notebook: str
    edition: str  # changes whenever the file does otherwise than by growing
    revision: str | None  # of the tenant, up to which it has every turn
    unscrubbed: bool


class Held(NamedTuple):
    """What the file has of one session."""

    name: str
    identity: str = ""
    turns: int = 0
    last: int = 0
    last_stored: float | None = None
    last_size: int = 0  # in characters
    open: Sequence[int] = ()  # the turns that had not ended


class ShelfFile:
    """Passages are numbered from 0. A vector's id is its embedder's, then its passage's."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._db: sqlite3.Connection | None = None
        self._inode = 0

    def about(self) -> About | None:
        """None if there is no file. Each use begins here, since anyone may have removed or replaced it."""
        with self._explained():
            try:
                found = self.path.stat()
            except FileNotFoundError:
                self.close()
                return None
            if found.st_ino != self._inode:
                self.close()
            rows = self.rows("SELECT * FROM about")
            if not rows or rows[0][0] != VERSION:
                raise self.damaged()
            return About(*rows[0])

    def create(self, notebook: str) -> About:
        about = About(VERSION, notebook, secrets.token_hex(8), None, False)
        with self._explained():
            self.remove()
            make_private(self.path.parent)
            self.path.touch(mode=0o600)
            self._connection.executescript(_SCHEMA)
            with self._connection as db:
                db.execute("INSERT INTO about VALUES (?, ?, ?, ?, ?)", about)
        return about

    def rows(self, query: str, *values: object) -> list[Any]:
        with self._explained():
            return self._connection.execute(query, values).fetchall()

    def size(self) -> int:
        return self._count("texts", 0)

    def sessions(self) -> list[Held]:
        query = """SELECT name, identity, count(turn), coalesce(max(turn), 0), stored, size,
                json_group_array(turn) FILTER (WHERE open)
            FROM sessions LEFT JOIN turns ON id = session WHERE name NOT NULL GROUP BY id"""
        return [Held._make([*row, json.loads(unended)]) for *row, unended in self.rows(query)]

    def turns(self, session: str, among: Iterable[int]) -> dict[int, int]:
        """How many messages it has of each of these turns that it knows."""
        query = """SELECT turn, messages FROM turns JOIN sessions ON id = session
            WHERE name = ? AND turn IN (SELECT value FROM json_each(?))"""
        return dict(self.rows(query, session, json.dumps(list(among))))

    def add(self, session: str, identity: str, turns: Iterable[Turn]) -> None:
        """Those of their messages that it lacks."""
        with self._explained(), self._connection as db:
            (key,) = (
                db.execute("SELECT id FROM sessions WHERE name = ?", [session]).fetchone()
                or db.execute(
                    "INSERT INTO sessions VALUES (NULL, ?, ?) RETURNING id", [session, identity]
                ).fetchone()
            )
            passage = self.size()
            for turn in turns:
                passage = _add(db, key, turn, passage)

    def reached(self, revision: str | None) -> None:
        with self._explained(), self._connection as db:
            db.execute("UPDATE about SET revision = ?", [revision])

    def blank(self, session: str, turns: Collection[int] | None) -> None:
        """The passages of these turns, or of the whole session. Blanks keep the others' numbers."""
        which = "session IN (SELECT id FROM sessions WHERE name = ?1)"
        which += " AND (?2 = 'null' OR {} IN (SELECT value FROM json_each(?2)))"
        doomed = f"SELECT id FROM passages WHERE {which.format('number')}"
        gap = f"speaker = {ERASED}, at = 0, tokens = 0, length = 0, hashes = x''"
        with self._explained(), self._connection as db:
            for statement in (
                f"UPDATE texts SET text = '' WHERE id IN ({doomed})",
                f"UPDATE vectors SET vector = x'' WHERE id & 0xFFFFFFFF IN ({doomed})",
                f"UPDATE passages SET {gap} WHERE {which.format('number')}",
                f"UPDATE turns SET messages = 0, open = 0 WHERE {which.format('turn')}",
                "UPDATE sessions SET name = NULL WHERE name = ?1 AND ?2 = 'null'",
            ):
                db.execute(statement, (session, json.dumps(turns and list(turns))))
            db.execute("UPDATE about SET edition = ?, unscrubbed = 1", [secrets.token_hex(8)])

    def scrub(self) -> None:
        """Rewrite the file, and empty its log, so that nothing that was blanked is left in either."""
        with self._explained():
            self._connection.execute("VACUUM")
            if self.rows("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]:
                raise StoreError(f"Another program is reading {self.path}. Close it, and try again.")
            with self._connection as db:
                db.execute("UPDATE about SET unscrubbed = 0")

    def vectors(self, embedder: str, first: int, most: int) -> list[tuple[int, bytes]]:
        query = "SELECT id - ?1, vector FROM vectors WHERE id BETWEEN ?1 + ?2 AND ?1 | 0xFFFFFFFF LIMIT ?3"
        return self.rows(query, self._base(embedder), first, most)

    def embedded(self, embedder: str) -> int:
        return self._count("vectors", self._base(embedder))

    def texts(self, first: int, most: int) -> dict[int, str]:
        return dict(self.rows("SELECT id, text FROM texts WHERE id >= ? LIMIT ?", first, most))

    def add_vectors(
        self, embedder: str, texts: dict[int, str], vectors: Sequence[NDArray[np.float32] | None]
    ) -> None:
        """Two embedders' vectors are never mixed. A passage that was erased since it was read gets none."""
        with self._explained(), self._connection as db:
            if not (base := self._base(embedder)):
                base = (db.execute("INSERT INTO embedders VALUES (NULL, ?)", [embedder]).lastrowid or 0) << 32
            db.executemany(
                "REPLACE INTO vectors SELECT ?1 + id, iif(text = ?4, ?2, x'') FROM texts WHERE id = ?3",
                [(base, packed(v), *passage) for passage, v in zip(texts.items(), vectors, strict=True)],
            )

    def damaged(self) -> Damaged:
        self.remove()
        return Damaged(f"The search index {self.path} was damaged, and is being rebuilt. Try again.")

    def remove(self) -> None:
        self.close()
        with self._explained():
            for ending in ("-wal", "-shm", ""):
                Path(f"{self.path}{ending}").unlink(missing_ok=True)

    def close(self) -> None:
        """The next use opens it again."""
        db, self._db = self._db, None
        if db:
            with suppress(sqlite3.Error):
                db.close()

    @property
    def _connection(self) -> sqlite3.Connection:
        if self._db is None:
            self._inode, address = self.path.stat().st_ino, f"{self.path.absolute().as_uri()}?mode=rw"
            self._db = sqlite3.connect(address, timeout=30, check_same_thread=False, uri=True)
            self._db.execute("PRAGMA synchronous = OFF")
        return self._db

    def _base(self, embedder: str) -> int:
        """Where its vectors' ids start. There are none from 0."""
        return int(self.rows("SELECT min(id) FROM embedders WHERE name = ?", embedder)[0][0] or 0) << 32

    def _count(self, table: str, base: int) -> int:
        ((newest,),) = self.rows(f"SELECT max(id) FROM {table} WHERE id BETWEEN ?1 AND ?1 | 0xFFFFFFFF", base)
        return 0 if newest is None else int(newest) - base + 1

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            code = getattr(
                error, "sqlite_errorname", "SQLITE_ERROR" if isinstance(error, sqlite3.Error) else ""
            )
            if code.startswith(_DAMAGE) or isinstance(error, FileNotFoundError):
                raise self.damaged() from None
            self.close()
            if len(bytes(self.path.absolute())) > _LONGEST_PATH:
                advice = "Its path is too long for SQLite."
            elif code.startswith("SQLITE_READONLY") or isinstance(error, PermissionError):
                advice = "Check its owner and permissions, and its folder's."
            else:
                advice = "Is the disk full?"
            raise StoreError(f"The search index {self.path} cannot be used: {error}. {advice}") from None


def _add(db: sqlite3.Connection, session: int, turn: Turn, passage: int) -> int:
    row = db.execute("SELECT messages FROM turns WHERE session = ? AND turn = ?", (session, turn.number))
    (done,) = row.fetchone() or (0,)
    for position, message in enumerate(turn.messages[done:], done):
        plain, offset, speaker = message.plain, 0, SPEAKERS.index(message.speaker)
        zone, speakers = message.at.utcoffset(), speaker_terms(plain)
        when = int(message.at.timestamp()), int(zone.total_seconds()) if zone else 0
        for text in split(plain):
            words = terms(text)
            days = dates.day_terms(dates.spans(text, message.at.date()))
            hashes = hashed({*words, *days, *speakers}).tobytes()
            place = passage, session, turn.number, position, offset, speaker
            columns = *place, *when, tokens.count(text), len(words), hashes
            db.execute("INSERT INTO passages VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", columns)
            db.execute("INSERT INTO texts VALUES (?, ?)", (passage, text))
            passage, offset = passage + 1, offset + len(text)
    held = (
        len(turn.messages),
        turn.stored_at.timestamp(),
        len(turn.content),
        turn.status in ("open", "failed"),
    )
    db.execute("REPLACE INTO turns VALUES (?, ?, ?, ?, ?, ?)", (session, turn.number, *held))
    return passage
