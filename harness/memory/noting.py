"""How statements become notes: repeats merge, and what is newer supersedes what is older."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cached_property

from harness import iri
from harness.config.schema import Memory
from harness.memory import extractive
from harness.memory.extractive import Point
from harness.memory.superseding import successors
from harness.records import USER, Claim, Kind, Note, Turn
from harness.store.notebook import Notebook, slot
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
            # Turns may come in out of order, and a rule that was given later may already have replaced this.
            later = (
                n
                for n in rules.values()
                if n.stated_at > turn.at and extractive.withdrawn(n.text, [point.text])
            )
            if (successor := next(later, None)) and (note := self.current(self._name(point))):
                self.supersede(note, successor.iri)

    def learn(self, point: Point, turn: Turn) -> None:
        batch = self._settings.batch
        wanted = (batch.write_to_l0 or batch.write_to_l2) and count(
            point.text
        ) <= self._settings.notes.max_tokens
        if wanted and (point.by_user or not self._echoes(point.text)):
            self.state(point, turn.at, turn.iri)

    def state(self, point: Point, at: datetime, source: str | None = None) -> Note:
        """A repeat adds a source to the note that exists, and renews it."""
        name = self._name(point)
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
            by_user=point.by_user,
            given=source is None,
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

    def reconcile(self, claim: Claim, without: Collection[str] = ()) -> None:
        """Settle which of the claims on the same subject and relation hold."""
        catalogue, place = self._notebook.catalogue, slot(claim)
        stored = {key: catalogue.notes[key] for key in sorted(catalogue.by_slot[place])}
        changed = {
            key: note for key, note in self._changed.items() if note.claim and slot(note.claim) == place
        }
        rivals = {
            key: note for key, note in (stored | changed).items() if key not in without and not note.withdrawn
        }
        for note, successor in successors(rivals.values()):
            if successor and successor.iri != note.superseded_by:
                self.supersede(note, successor.iri)
            elif not successor and note.superseded_by in rivals and note.claim and note.claim.sole:
                self._restore(note)

    def do_without(self, gone: Collection[str]) -> None:
        """What these notes and turns superseded holds again, unless something later has superseded it too."""
        for note in list(self._notebook.catalogue.notes.values()):
            if note.iri not in gone and note.superseded_by in gone:
                self._restore(self.current(note.iri) or note)
                if note.claim:
                    self.reconcile(note.claim, gone)

    def supersede(self, note: Note, by: str) -> None:
        """A pinned note keeps its tier: a user's line is theirs to remove, and review removes its own."""
        note = replace(note, superseded_by=by)
        why = "withdrawn" if note.withdrawn else "superseded"
        self.put(replace(note, tier="pinned" if note.tier == "pinned" else "archive", why=why))

    def use(self, note: Note, now: datetime, *, lift: bool) -> None:
        """Use raises a note's value. With `lift` it also returns to the blackboard, or stays there longer."""
        note = replace(note, uses=note.uses + 1, used_at=max(now, note.used_at))
        if lift and note.tier != "pinned" and not note.superseded_by and self._settings.batch.write_to_l2:
            expires = note.expires and max(note.expires, self._expiry(now))
            note = replace(note, tier="blackboard", why="looked up", expires=expires)
        self.put(note)

    def drop_sources(self, note: Note, survivors: Sequence[Turn]) -> bool:
        """Keep a note on the strength of the turns that are left, in their words. False if none states it."""
        if not note.given:
            points = (
                (p, turn)
                for turn in survivors
                for p in extractive.key_points(turn.said_by("user"), turn.said_by("assistant"))
            )
            stated = [(point.text, turn.at) for point, turn in points if self._name(point) == note.iri]
            if not stated or (note.tier == "pinned" and fingerprint(stated[-1][0]) != fingerprint(note.text)):
                return False
            note = replace(note, text=stated[-1][0], stated_at=stated[-1][1])
        sources = tuple(turn.iri for turn in survivors)
        self.put(replace(note, sources=sources, occasions=min(note.occasions, len(sources) + note.given)))
        if note.claim:
            self.reconcile(note.claim)
        return True

    def touch(self, looked_up: str, now: datetime) -> None:
        """A lookup is a use of the note that it names, and of the live notes that came from it."""
        if note := self.current(looked_up):
            self.use(note, now, lift=True)
        for note in list(self._notebook.board.values()):
            if note.live(now) and looked_up in note.sources:
                self.use(note, now, lift=True)

    def _name(self, point: Point) -> str:
        return iri.mint(self._notebook.name, iri.node("note", _identity(point)))

    def _restore(self, note: Note) -> None:
        note = replace(note, superseded_by=None, why="what superseded it is gone")
        self.put(note if note.tier == "pinned" else replace(note, tier=note.home))

    def _merged(self, known: Note, new: Note) -> Note:
        newer = new.stated_at >= known.stated_at
        gap = abs((new.stated_at - known.stated_at).total_seconds())
        elsewhere = iri.parse(new.source).session != iri.parse(known.source).session
        separate = elsewhere or gap >= self._settings.review.occasion_gap_seconds or not known.occasions
        # A repeat does not reword or demote a rule, what was given or pinned, or the user's own words.
        stands = (known.given or known.kind == "rule") and not known.superseded_by
        keeps = not newer or stands or known.tier == "pinned" or known.by_user > new.by_user
        return replace(
            known if keeps else replace(new, why="stated again"),
            sources=(*known.sources, *new.sources) if newer else (*new.sources, *known.sources),
            stated_at=max(known.stated_at, new.stated_at),
            used_at=max(known.used_at, new.used_at),
            superseded_by=known.superseded_by if (keeps and known.tier != "pinned") or not newer else None,
            by_user=known.by_user or new.by_user,
            given=known.given or new.given,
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
            note
            for note in notes.values()
            if note.kind == "rule" and not note.superseded_by and note.tier != "archive"
        ]

    @cached_property
    def _stored_rules(self) -> dict[str, Note]:
        notes = (*self._notebook.board.values(), *self._notebook.pinned.values())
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
