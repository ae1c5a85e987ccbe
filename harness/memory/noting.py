"""How statements become notes: repeats merge, and what is newer supersedes what is older."""

from collections.abc import Collection
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cached_property

from harness import iri
from harness.config.schema import Memory
from harness.memory import extractive
from harness.memory.extractive import Point
from harness.records import USER, Claim, Kind, Note, Tier, Turn
from harness.store.notebook import Notebook
from harness.text.terms import fingerprint, subject_terms
from harness.tokens import count

PRIORITIES: dict[Kind, float] = {
    "rule": 1.0,
    "decision": 0.7,
    "preference": 0.7,
    "fact": 0.6,
    "environment": 0.6,
    "experience": 0.6,
    "task": 0.4,
}
_ECHO = 0.7  # the share of its terms by which the assistant's statement only repeats a note


class Edit:
    """Changes to a notebook, gathered so that they are written with what caused them."""

    def __init__(self, notebook: Notebook, settings: Memory) -> None:
        self._notebook = notebook
        self._settings = settings
        self._changed: dict[str, Note] = {}

    @property
    def notes(self) -> list[Note]:
        return list(self._changed.values())

    def current(self, note: str) -> Note | None:
        return self._changed.get(note) or self._notebook.note(note)

    def put(self, note: Note) -> Note:
        self._changed[note.iri] = note
        return note

    def hear_rules(self, turn: Turn) -> None:
        """Rules cannot wait for a batch: the very next turn must keep to them."""
        said = turn.said_by("user")
        rules = {note.text: note for note in self._standing() if turn.iri not in note.sources}
        for text in extractive.withdrawn(said, list(rules)) if rules else ():
            if rules[text].stated_at <= turn.at:
                self.supersede(rules[text], turn.iri)
        for point in extractive.rules_in(said):
            self.learn(point, turn)

    def learn(self, point: Point, turn: Turn) -> None:
        batch = self._settings.batch
        wanted = (batch.write_to_l0 or batch.write_to_l2) and count(
            point.text
        ) <= self._settings.notes.max_tokens
        if wanted and (point.by_user or not self._echoes(point.text)):
            self.state(point, turn.at, turn.iri)

    def state(self, point: Point, at: datetime, source: str | None = None) -> Note:
        """A repeat adds a source to the note that exists, and renews it."""
        name = iri.mint(self._notebook.name, iri.node("note", _identity(point)))
        # What concerns a tool waits until that tool is called.
        on_board = self._settings.batch.write_to_l2 and point.kind != "environment"
        note = Note(
            iri=name,
            kind=point.kind,
            text=point.text,
            sources=(source,) if source else (),
            stated_at=at,
            used_at=at,
            tier="blackboard" if on_board else "long-term",
            why="a standing rule" if point.kind == "rule" else "newly stated",
            expires=None if point.kind == "rule" else self._expiry(at),
            priority=PRIORITIES[point.kind],
            claim=point.claim,
            occasions=int(point.by_user),
        )
        if known := self.current(name):
            if source in known.sources:
                return known
            note = self._merged(known, note)
        self.put(note)
        if note.claim:
            self.reconcile(note.claim)
        return self._changed[name]

    def reconcile(self, claim: Claim) -> None:
        """Settle which claims on the same thing hold, by when they were said and not when they came in."""
        subject = fingerprint(claim.subject)
        stored = {note.iri: note for note in self._notebook.about(claim.subject)} | self._changed
        rivals = [
            note
            for note in stored.values()
            if note.claim
            and (fingerprint(note.claim.subject), note.claim.relation) == (subject, claim.relation)
        ]
        rivals.sort(key=_order)
        for position, note in enumerate(rivals):
            successor = next((later for later in rivals[position + 1 :] if _ends(note, later)), None)
            if successor and successor.iri != note.superseded_by:
                self.supersede(note, successor.iri)

    def do_without(self, notes: Collection[str]) -> None:
        """What these notes superseded holds again, unless something later superseded them in turn."""
        for note in self._notebook.catalogue.notes.values():
            if note.iri not in notes and (by := note.superseded_by) in notes:
                while by in notes and (erased := self.current(by or "")):
                    by = erased.superseded_by
                if by and "/note-" in by:
                    self.supersede(note, by)
                else:
                    tier: Tier = (
                        "pinned" if note.tier == "pinned" else "long-term" if note.expires else "blackboard"
                    )
                    self.put(replace(note, tier=tier, why="what superseded it is gone", superseded_by=None))

    def supersede(self, note: Note, by: str) -> None:
        """What the user pinned stays until the user removes it, and review unpins the rest."""
        tier: Tier = "pinned" if note.tier == "pinned" else "archive"
        self.put(
            replace(note, tier=tier, why="superseded" if "/note-" in by else "withdrawn", superseded_by=by)
        )

    def use(self, note: Note, now: datetime, *, lift: bool) -> None:
        """Use raises a note's value. With `lift` it also returns to the blackboard, or stays there longer."""
        note = replace(note, uses=note.uses + 1, used_at=max(now, note.used_at))
        if lift and note.tier != "pinned" and not note.superseded_by and self._settings.batch.write_to_l2:
            expires = note.expires and max(note.expires, self._expiry(now))
            note = replace(note, tier="blackboard", why="looked up", expires=expires)
        self.put(note)

    def touch(self, looked_up: str, now: datetime) -> None:
        """A lookup is a use of the note that it names, and of the live notes that came from it."""
        if note := self.current(looked_up):
            self.use(note, now, lift=True)
        for note in list(self._notebook.board.values()):
            if note.live(now) and looked_up in note.sources:
                self.use(note, now, lift=True)

    def _merged(self, known: Note, new: Note) -> Note:
        newer = new.stated_at >= known.stated_at
        gap = abs((new.stated_at - known.stated_at).total_seconds())
        elsewhere = iri.parse(new.source).session != iri.parse(known.source).session
        separate = elsewhere or gap >= self._settings.review.occasion_gap_seconds or not known.occasions
        # A pinned note keeps the words that are in its file, and a rule is not demoted by a repeat.
        keeps = not newer or known.tier == "pinned" or (known.expires is None and not known.superseded_by)
        return replace(
            known if keeps else replace(new, why="stated again"),
            sources=(*known.sources, *new.sources) if newer else (*new.sources, *known.sources),
            stated_at=max(known.stated_at, new.stated_at),
            used_at=max(known.used_at, new.used_at),
            superseded_by=None if newer else known.superseded_by,
            priority=max(known.priority, new.priority),
            tags=known.tags,
            occasions=known.occasions + (new.occasions and separate),
            uses=known.uses,
        )

    def _echoes(self, text: str) -> bool:
        terms, catalogue = set(subject_terms(text.replace("用户", " "))) - {USER}, self._notebook.catalogue
        others = {note for term in terms for note in catalogue.by_term.get(term, ())}
        known = [catalogue.terms[note] for note in others] + [set(subject_terms(n.text)) for n in self.notes]
        figures = {term for term in terms if any(map(str.isdigit, term))}
        return any(len(terms & other) >= _ECHO * len(terms) and figures <= other for other in known)

    def _standing(self) -> list[Note]:
        notes = self._stored_rules | self._changed
        return [
            note for note in notes.values() if note.kind == "rule" and note.tier in ("pinned", "blackboard")
        ]

    @cached_property
    def _stored_rules(self) -> dict[str, Note]:
        notes = (*self._notebook.board.values(), *self._notebook.pinned())
        return {note.iri: note for note in notes if note.kind == "rule" and not note.superseded_by}

    def _expiry(self, start: datetime) -> datetime:
        latest = datetime.max.replace(year=9998, tzinfo=start.tzinfo)
        return start + timedelta(
            seconds=min(self._settings.l2_blackboard_ttl, (latest - start).total_seconds())
        )


def _identity(point: Point) -> str:
    """Two wordings of one claim are one note. A rule may say more than its claim, and keeps its own."""
    if not (claim := point.claim) or point.kind == "rule":
        return fingerprint(point.text)
    return repr((fingerprint(claim.subject), claim.relation, fingerprint(claim.object), claim.denied))


def _order(note: Note) -> tuple[datetime, int]:
    """Turns that were recorded together, without dates, are told apart by their numbers."""
    return note.stated_at, iri.parse(note.source).turn or 0


def _ends(note: Note, later: Note) -> bool:
    assert note.claim and later.claim
    if _order(later) == _order(note):
        return False
    if fingerprint(note.claim.object) == fingerprint(later.claim.object):
        return note.claim.denied != later.claim.denied
    return note.claim.sole and later.claim.sole and not later.claim.denied and not note.claim.denied
