"""What an export holds, read from the graph a turn at a time, so that nobody waits for all of it."""

from collections.abc import Iterator
from dataclasses import dataclass

from pyoxigraph import Quad

from harness import iri
from harness.errors import NotFoundError
from harness.messages import to_json
from harness.records import Note
from harness.store.database import Change
from harness.store.graph import STORE, Graph
from harness.store.rdf import term
from harness.store.session import Session
from harness.transcripts.archive import Head, Header, Page, PinnedText, Record

PINNED = {"MEMORY.md": "memoryFile", "USER.md": "userFile"}  # the property that carries each in RDF


@dataclass(frozen=True)
class Contents:
    graph: Graph
    header: Header
    sessions: list[Session]
    notes: list[Note]
    pinned: list[PinnedText]

    def records(self) -> Iterator[Record]:
        yield self.header
        for session in self.sessions:
            with self.graph.lock:
                head = Head(session.name, session.last, session.owner, session.group, session.frame)
                batches = self.graph.dump.batches(session.iri)
            yield head
            for number in range(1, head.turns + 1):
                with self.graph.lock:
                    if session.gone:
                        raise NotFoundError(f"{session.iri} was erased during the export. Export again.")
                    turn = session.turn(number)
                    entities = self.graph.dump.entities(turn.iri)
                yield Page(turn, tuple(entities.values()))
            yield from batches
        yield from self.notes
        yield from self.pinned

    def quads(self) -> Iterator[Quad]:
        yield from self._outside().quads
        dump, shared = self.graph.dump, {note.iri for note in self.notes}
        for note in self.notes:
            with self.graph.lock:
                shared.update(dump.entities(note.iri))
        for session in self.sessions:
            with self.graph.lock:
                subjects = dump.subjects(session.iri)
            for quad in self._about(subjects):
                if quad.predicate == term("mentions"):
                    shared.add(str(quad.object)[1:-1])
                yield quad
        exported = {session.name for session in self.sessions}
        yield from self._about(sorted(node for node in shared if iri.parse(node).session not in exported))

    def _about(self, subjects: list[str]) -> Iterator[Quad]:
        for subject in subjects:
            with self.graph.lock:
                quads = self.graph.dump.quads(subject)
            yield from quads

    def _outside(self) -> Change:
        """The notebooks themselves, with their files, and the store's token ratios."""
        change, names = Change(), {iri.parse(note.iri).session for note in self.notes}
        change.add(STORE, {"tokenRatios": to_json(self.header.token_ratios)})
        owners = {name.removeprefix(iri.NOTEBOOK) for name in names if name.startswith(iri.NOTEBOOK)}
        for owner in sorted(owners.union(each.owner for each in self.pinned)):
            files = {PINNED[each.file]: each.text for each in self.pinned if each.owner == owner}
            change.add(iri.mint(iri.NOTEBOOK + owner), {"type": term("Notebook"), "owner": owner, **files})
        return change
