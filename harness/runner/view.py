"""What was found, as it may be shown: nothing from a hidden turn, and nothing outdated without a mark."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from heapq import nlargest
from itertools import groupby
from zlib import crc32

from harness import iri
from harness.records import Hit, Note
from harness.runner.workspace import Workspace
from harness.scope import Scope
from harness.store.notebook import Notebook
from harness.store.session import Session
from harness.text.terms import fingerprint
from harness.tokens import count

CARRIED = 8  # decisions
CARRIED_FOR = timedelta(days=7)


@dataclass(frozen=True)
class View:
    workspace: Workspace
    notebook: Notebook
    _sessions: dict[str, Session | None] = field(default_factory=dict)

    def shows(self, session: str, turn: int) -> bool:
        found = self._session(session)
        return found is not None and turn not in found.hidden

    def shows_note(self, note: Note) -> bool:
        sources = map(iri.parse, reversed(note.sources))
        return not note.sources or any(self.shows(source.session, source.turn or 0) for source in sources)

    def blackboard(self, now: datetime) -> list[Note]:
        catalogue = self.notebook.catalogue
        rules = (catalogue.notes[note] for note in catalogue.by_kind["rule"])
        revived = (
            replace(note, tier="blackboard", superseded_by=None) for note in rules if self._unsaid(note)
        )
        live = (n for n in (*self.notebook.board.values(), *revived) if n.live(now) and self.shows_note(n))
        return sorted(live, key=lambda note: (note.stated_at, note.iri))

    def at_hand(self, session: str, now: datetime) -> list[Note]:
        """The blackboard, and the latest decisions of the user's other sessions."""
        catalogue, since = self.notebook.catalogue, now - CARRIED_FOR
        decisions = (catalogue.notes[note] for note in catalogue.by_kind["decision"])
        recent = (
            n
            for n in decisions
            if n.stated_at > since and n.tier in ("blackboard", "long-term") and not n.live(now)
        )
        elsewhere = (
            note for note in recent if iri.parse(note.source).session != session and self.shows_note(note)
        )
        return self.blackboard(now) + nlargest(
            CARRIED, elsewhere, key=lambda note: (note.stated_at, note.iri)
        )

    def hit(self, note: Note, score: float) -> Hit:
        source, place = iri.parse(note.source), -1 - crc32(note.iri.encode())  # before the turn's messages
        text, outdated = note.text, self.remark(note)
        return Hit(
            source.session,
            source.turn or 0,
            "note",
            note.stated_at,
            text,
            count(text),
            score,
            place,
            0,
            note.iri,
            outdated,
        )

    def summaries(self, hits: Iterable[Hit]) -> Iterator[Hit]:
        """That of the turn that each is from."""
        for name, run in groupby(hits, lambda hit: hit.session):
            if session := self._session(name):
                some = list(run)
                for hit, text in zip(some, session.summaries([hit.turn for hit in some]), strict=True):
                    yield self.marked(
                        replace(hit, speaker="summary", text=text, tokens=count(text), message=-1, offset=0)
                    )

    def marked(self, hit: Hit) -> Hit:
        notes = [note for note in self.notebook.catalogue.derived_from(hit.iri) if note.superseded_by]
        if not notes:
            return hit
        said = fingerprint(hit.text)
        stated = (
            note for note in notes if fingerprint(note.claim.object if note.claim else note.text) in said
        )
        remarks = " ".join(dict.fromkeys(self.remark(note) or "" for note in stated))
        return replace(hit, outdated=remarks) if remarks else hit

    def remark(self, note: Note) -> str | None:
        if not note.superseded_by:
            return None
        wording, current, passed = self.workspace.wording, note, {note.iri}
        while (successor := self.notebook.note(current.superseded_by or "")) and successor.iri not in passed:
            passed.add((current := successor).iri)
        if current is not note and not self.shows_note(current):
            return None
        return wording.say(
            "outdated", current=wording.say("withdrawn") if current.superseded_by else current.text
        )

    def _unsaid(self, rule: Note) -> bool:
        """Whether the turn that withdrew it is on a branch that has been left."""
        by = iri.parse(rule.superseded_by) if rule.superseded_by and rule.tier == "archive" else None
        return bool(by and by.turn and not self.shows(by.session, by.turn))

    def _session(self, name: str) -> Session | None:
        if name not in self._sessions:
            self._sessions[name] = self.workspace.graph.find(name, Scope.reader(None))
        return self._sessions[name]
