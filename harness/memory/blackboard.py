"""How key points become notes, stay on the blackboard and leave it."""

import re
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime, timedelta

from harness import iri
from harness.config.schema import Memory
from harness.memory import extractive
from harness.records import Kind, Note, Tier, Turn
from harness.store.session import Session


def live(session: Session, now: datetime) -> list[Note]:
    notes = (note for note in session.board.values() if note.live(now))
    return sorted(notes, key=lambda note: (note.stated_at, note.iri))


class Edit:
    """Changes to one session's notes, gathered so that they are written with what caused them."""

    def __init__(self, session: Session, settings: Memory) -> None:
        self._session = session
        self._settings = settings
        self._changed: dict[str, Note] = {}

    @property
    def notes(self) -> list[Note]:
        return list(self._changed.values())

    def hear_rules(self, turn: Turn) -> None:
        """Rules cannot wait for a batch: the very next turn must keep to them."""
        said = turn.said_by("user")
        rules = {
            note.text: note for note in self._board() if note.kind == "rule" and turn.iri not in note.sources
        }
        for text in extractive.withdrawn(said, list(rules)) if rules else ():
            self._put(replace(rules[text], tier="archive", superseded_by=turn.iri))
        for point in extractive.key_points(said, ""):
            if point.kind == "rule":
                self.state("rule", point.text, turn)

    def state(self, kind: Kind, text: str, turn: Turn) -> None:
        """Note a key point. A repeat adds a source to the note that exists, and renews it."""
        batch = self._settings.batch
        if not batch.write_to_l0 and not batch.write_to_l2:
            return
        name = iri.mint(turn.session, iri.node("note", fingerprint(text)))
        tier: Tier = "blackboard" if batch.write_to_l2 else "long-term"
        note = Note(name, kind, text, (turn.iri,), turn.at, tier, self._expiry(kind, turn.at))
        if known := self._changed.get(name) or self._session.note(name):
            if turn.iri in known.sources:
                return
            outdated = known.stated_at > turn.at or (known.kind == "rule" and kind != "rule")
            note = replace(known if outdated else note, sources=(*known.sources, turn.iri), uses=known.uses)
        self._put(note)

    def touch(self, looked_up: str, now: datetime) -> None:
        """Looking up a live note, or a turn that it came from, starts its time to live again."""
        for note in self._board():
            if note.live(now) and looked_up in (note.iri, *note.sources):
                self._put(replace(note, expires=self._expiry(note.kind, now), uses=note.uses + 1))

    def sweep(self, now: datetime) -> None:
        """Expired notes leave the blackboard, and never the graph."""
        for note in self._board():
            if not note.live(now):
                self._put(replace(note, tier="long-term" if self._settings.batch.write_to_l0 else "archive"))

    def _board(self) -> Iterable[Note]:
        return [note for note in (self._session.board | self._changed).values() if note.tier == "blackboard"]

    def _expiry(self, kind: Kind, start: datetime) -> datetime | None:
        latest = datetime.max.replace(year=9998, tzinfo=start.tzinfo)
        seconds = min(self._settings.l2_blackboard_ttl, (latest - start).total_seconds())
        return None if kind == "rule" else start + timedelta(seconds=seconds)

    def _put(self, note: Note) -> None:
        self._changed[note.iri] = note


def fingerprint(text: str) -> str:
    """The text without what differs between two statements of the same thing: case, spaces, stops."""
    return re.sub(r"[\s,!?\"'，。！？、“”]|\.(?!\d)", "", text.casefold())
