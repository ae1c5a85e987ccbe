"""What an export holds, read from the graph a few turns at a time, so that nobody waits for all of it."""

from collections.abc import Iterator
from dataclasses import dataclass

from pyoxigraph import Quad

from harness import iri
from harness.errors import NotFoundError
from harness.messages import to_json
from harness.pieces import pieces
from harness.records import Note
from harness.store import dump
from harness.store.change import Change, to_quad
from harness.store.graph import Graph
from harness.store.rdf import PINNED, STORE, term
from harness.store.session import Session
from harness.transcripts.archive import Head, Header, Page, PinnedText, Record

_AT_ONCE = 50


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
            with session.tenant:
                head = Head(session.name, session.last, session.owner, session.group, session.frame)
                batches = dump.batches(session)
            yield head
            for numbers in pieces(range(1, head.turns + 1), _AT_ONCE):
                with session.tenant:
                    if session.gone:
                        raise NotFoundError(f"{session.iri} was erased during the export. Export again.")
                    turns = session.turns(numbers)
                    entities = dump.entities(self.graph, [turn.iri for turn in turns])
                    session.unload()
                yield from (Page(t, tuple(names.values())) for t, names in zip(turns, entities, strict=True))
            yield from batches
        yield from self.notes
        yield from self.pinned

    def quads(self) -> Iterator[Quad]:
        yield from map(to_quad, self._outside().added)
        notes = [note.iri for note in self.notes]
        shared = set(notes).union(*dump.entities(self.graph, notes))
        for session in self.sessions:
            for quad in self._about(dump.subjects(session)):
                if quad.predicate == term("mentions"):
                    shared.add(str(quad.object)[1:-1])
                yield quad
        exported = {session.name for session in self.sessions}
        yield from self._about(sorted(node for node in shared if iri.parse(node).session not in exported))

    def _about(self, subjects: list[str]) -> Iterator[Quad]:
        for some in pieces(subjects, _AT_ONCE):
            yield from dump.quads(self.graph, some)

    def _outside(self) -> Change:
        """The notebooks themselves, with their files, and the store's token ratios and salt."""
        change, names = Change(), {iri.parse(note.iri).session for note in self.notes}
        change.add(STORE, {"tokenRatios": to_json(self.header.token_ratios), "salt": self.header.salt})
        owners = {name.removeprefix(iri.NOTEBOOK) for name in names if name.startswith(iri.NOTEBOOK)}
        for owner in sorted(owners.union(each.owner for each in self.pinned)):
            files = {PINNED[each.file]: each.text for each in self.pinned if each.owner == owner}
            change.add(iri.mint(iri.NOTEBOOK + owner), {"type": term("Notebook"), "owner": owner, **files})
        return change
