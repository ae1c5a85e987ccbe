"""The notes and entities of one user or, where there is no user's memory, of one session."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

from pyoxigraph import NamedNode

from harness import iri
from harness.records import Claim, Note
from harness.scope import Scope
from harness.store import rdf
from harness.store.change import Change
from harness.store.tenant import Tenant, drop, has, kept
from harness.text.terms import fingerprint, subject_terms


def slot(claim: Claim) -> tuple[str, str]:
    """Claims with the same one are about the same thing."""
    return fingerprint(claim.subject), claim.relation


class Notebook:
    def __init__(self, tenant: Tenant, name: str, user: str | None) -> None:
        self.tenant = tenant
        self.name = name
        self.iri = iri.mint(name)
        self.user = user  # whose personal memory it is, if anyone's
        self.outdate(None)
        tenant.readers.add(self)

    def outdate(self, news: Collection[str] | None) -> None:
        self.files_read: object = None  # how its pinned files stood when they were last read back
        drop(self, "files", "stored")
        if news is None:
            self._notes: dict[str, Note] = {}
            drop(self, "board", "pinned", "catalogue")
        elif notes := sorted(filter(self._names_note, news)):
            self.absorb([rdf.to_note(node) for node in self.tenant.nodes(notes)])

    @kept
    def board(self) -> dict[str, Note]:
        """The notes of the blackboard tier, some of which may have expired."""
        return {note.iri: note for note in self._where("tier", "blackboard")}

    @kept
    def pinned(self) -> dict[str, Note]:
        return {note.iri: note for note in self._where("tier", "pinned")}

    @property
    def scope(self) -> Scope:
        """What admits the sessions that share it."""
        return Scope(self.user) if self.user else Scope(session=self.name, alone=True)

    @kept
    def catalogue(self) -> "Catalogue":
        return Catalogue(self._where("type", rdf.term("Note")))

    @kept
    def stored(self) -> bool:
        return bool(self.tenant.value(self.iri, "owner"))

    @kept
    def files(self) -> dict[str, str]:
        """The text of the user's pinned files, by their names, where the graph keeps a copy."""
        node = self.tenant.node(self.iri)
        return {file: node.get(name) or "" for file, name in rdf.PINNED.items()}

    def note(self, note: str) -> Note | None:
        with self.tenant:
            self._read([note] if self._names_note(note) else [])
            return self._notes.get(note)

    def write(self, notes: Sequence[Note], files: Mapping[str, str] | None = None) -> None:
        with self.tenant:
            change = Change()
            self.stage(change, notes)
            if files:
                change.set(self.iri, {rdf.PINNED[file]: text or None for file, text in files.items()})
                change.announce([self.iri])
                drop(self, "files")
            self.tenant.commit(change)
            self.absorb(notes)

    def stage(self, change: Change, notes: Sequence[Note]) -> None:
        """Add the notes to a larger change. Call `absorb` when that has been committed."""
        if self.user is not None and not self.stored:
            change.add(self.iri, {"type": rdf.term("Notebook"), "owner": self.user})
            drop(self, "stored")
        change.announce(note.iri for note in notes)
        for note in notes:
            change.set(note.iri, rdf.from_note(note))
            self.stage_entities(
                change, note.iri, (note.claim.subject, note.claim.object) if note.claim else ()
            )

    def stage_entities(self, change: Change, source: str, names: Iterable[str]) -> None:
        for name in names:
            entity = rdf.entity_node(self.name, name)
            change.set(entity.value, {"label": name})
            change.add(entity.value, {"type": rdf.term("Entity"), "wasDerivedFrom": NamedNode(source)})
            change.add(source, {"mentions": entity})

    def absorb(self, notes: Sequence[Note]) -> None:
        for note in notes:
            self._notes[note.iri] = note
            for tier, held in (("blackboard", self.board), ("pinned", self.pinned)):
                held.pop(note.iri, None)
                held.update({note.iri: note} if note.tier == tier else {})
            if has(self, "catalogue"):
                self.catalogue.put(note)

    def _names_note(self, subject: str) -> bool:
        return subject.startswith(f"{self.iri}/note-")

    def _where(self, name: str, value: rdf.Value) -> list[Note]:
        self._read(notes := sorted(self.tenant.subjects(self.iri, name, value)))
        return [self._notes[note] for note in notes]

    def _read(self, notes: Sequence[str]) -> None:
        if unread := [note for note in notes if note not in self._notes]:
            self._notes.update((node.iri, rdf.to_note(node)) for node in self.tenant.nodes(unread) if node)


class Catalogue:
    """All of a notebook's notes, by their terms, kinds, claims and sources."""

    def __init__(self, notes: Iterable[Note]) -> None:
        self.notes: dict[str, Note] = {}
        self.terms: dict[str, frozenset[str]] = {}
        self.by_term: defaultdict[str, set[str]] = defaultdict(set)
        self.by_kind: defaultdict[str, set[str]] = defaultdict(set)
        self.by_slot: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
        self.by_source: defaultdict[str, set[str]] = defaultdict(set)
        for note in notes:
            self.put(note)

    def put(self, note: Note) -> None:
        old, self.notes[note.iri] = self.notes.get(note.iri), note
        if old is None or (old.text, old.tags) != (note.text, note.tags):
            for term in self.terms.get(note.iri, ()):
                self.by_term[term].discard(note.iri)
            self.terms[note.iri] = frozenset(subject_terms(" ".join((note.text, *note.tags))))
            for term in self.terms[note.iri]:
                self.by_term[term].add(note.iri)
        if note.claim:
            self.by_slot[slot(note.claim)].add(note.iri)
        if old:
            self.by_kind[old.kind].discard(note.iri)
        self.by_kind[note.kind].add(note.iri)
        for source in old.sources if old else ():
            self.by_source[source].discard(note.iri)
        for source in note.sources:
            self.by_source[source].add(note.iri)

    def derived_from(self, turn: str) -> list[Note]:
        return [self.notes[note] for note in sorted(self.by_source[turn])] if turn in self.by_source else []
