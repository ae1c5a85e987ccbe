"""Taking things out of the graph, with all that names them as its source, and then off the disk."""

from collections.abc import Collection, Iterable

from pyoxigraph import NamedNode

from harness import iri
from harness.store.database import Change, Database
from harness.store.notebook import Notebook
from harness.store.rdf import MARK, term
from harness.store.session import Session
from harness.store.sparql import Sandbox

_TOMBSTONE = ("number", "parent", "forksAfter", "storedAt")  # what keeps numbers and branches as they were


class Eraser:
    def __init__(self, db: Database, sandbox: Sandbox) -> None:
        self.count = 0  # of erasures begun; work that started before one is not to be trusted
        self._db = db
        self._sandbox = sandbox

    def batch_mates(self, session: Session, turn: str) -> set[int]:
        """The turns that a model summarised while it could see this one."""
        batches = (node for node in self._derived(session.iri, turn) if "/batch-" in node)
        mates = (mate for batch in batches for mate in self._db.node(batch).all("wasDerivedFrom"))
        return {iri.parse(mate).turn or 0 for mate in mates if mate != turn}

    def remove_sources(self, notebook: Notebook, notes: Collection[str], turns: Collection[str]) -> None:
        """Remove notes, and each entity that only they and these turns mention."""
        change, sources = Change(), {*notes, *turns}
        for entity in {each for source in sources for each in self._db.node(source).all("mentions")}:
            known_from = set(self._db.node(entity).all("wasDerivedFrom"))
            for source in known_from & sources:
                change.remove(entity, "wasDerivedFrom", NamedNode(source))
            if known_from <= sources:
                change.remove(entity)
        for note in notes:
            change.remove(note)
        self._db.commit(change)
        notebook.reload()

    def remove_turn(self, session: Session, turn: str) -> None:
        change, node = Change(), self._db.node(turn)
        for name in node.names.difference(_TOMBSTONE):
            change.remove(turn, name)
        change.add(turn, {"type": term("ErasedTurn"), "status": "erased"})
        change.add(turn, {"erasedMark": [digest[:MARK] for digest in node.all("digest")]})
        for result in self._db.subjects(session.iri, "turn", NamedNode(turn)):
            change.remove(result)
        for derived in self._derived(session.iri, turn):
            change.remove(derived, "wasDerivedFrom", NamedNode(turn))
        self._db.commit(change)
        session.reload()

    def remove_prompts(self, sessions: Iterable[Session]) -> None:
        """Frames, roll-ups and kept states hold copies of summaries and notes, and are made anew."""
        for session in sessions:
            change = Change()
            change.remove(session.iri, "frame")
            for node in (
                *self._db.subjects(session.iri, "state"),
                *self._db.subjects(session.iri, "firstTurn"),
            ):
                change.remove(node)
            self._db.commit(change)
            session.reload()

    def remove_graph(self, holder: Session | Notebook) -> None:
        self._db.drop(holder.iri)
        holder.reload()
        if isinstance(holder, Session):
            holder.gone, holder.last, holder.tip = True, 0, 0  # whoever still holds it finds it empty

    def scrub(self) -> None:
        self._sandbox.close()  # its snapshot holds the old files
        self._db.rewrite()

    def _derived(self, graph: str, source: str) -> list[str]:
        return self._db.subjects(graph, "wasDerivedFrom", NamedNode(source))
