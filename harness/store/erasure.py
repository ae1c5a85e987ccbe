"""Taking things out of the graph, with all that names them as its source. Whoever kept any of it rereads."""

from collections.abc import Collection, Iterable

from pyoxigraph import NamedNode

from harness import iri
from harness.store.change import Change
from harness.store.notebook import Notebook
from harness.store.rdf import MARK, term
from harness.store.session import Session

_TOMBSTONE = ("number", "parent", "forksAfter", "storedAt")  # what keeps numbers and branches as they were


def batch_mates(session: Session, turn: str) -> set[int]:
    """The turns that a model summarised while it could see this one."""
    batches = session.tenant.nodes([node for node in _derived(session, turn) if "/batch-" in node])
    mates = (mate for batch in batches for mate in batch.all("wasDerivedFrom"))
    return {iri.parse(mate).turn or 0 for mate in mates if mate != turn}


def remove_sources(notebook: Notebook, notes: Collection[str], turns: Collection[str]) -> None:
    """Remove notes, and each entity that only they and these turns mention."""
    change, sources, tenant = Change(news=None), {*notes, *turns}, notebook.tenant
    mentioned = {entity for source in tenant.nodes(list(sources)) for entity in source.all("mentions")}
    for entity in tenant.nodes(list(mentioned)):
        known_from = set(entity.all("wasDerivedFrom"))
        for source in known_from & sources:
            change.remove(entity.iri, "wasDerivedFrom", NamedNode(source))
        if known_from <= sources:
            change.remove(entity.iri)
    for note in notes:
        change.remove(note)
    tenant.commit(change)


def remove_turn(session: Session, turn: str) -> None:
    change, node = Change(news=None), session.tenant.node(turn)
    for name in node.names.difference(_TOMBSTONE):
        change.remove(turn, name)
    change.add(turn, {"type": term("ErasedTurn"), "status": "erased"})
    change.add(turn, {"erasedMark": [digest[:MARK] for digest in node.all("digest")]})
    for result in session.tenant.subjects(session.iri, "turn", NamedNode(turn)):
        change.remove(result)
    for derived in _derived(session, turn):
        change.remove(derived, "wasDerivedFrom", NamedNode(turn))
    session.tenant.commit(change)


def remove_prompts(notebook: Notebook, sessions: Iterable[Session]) -> None:
    """Frames, roll-ups and kept states hold copies of summaries and notes, and are made anew."""
    change, tenant = Change(news=None), notebook.tenant
    for session in sessions:
        change.remove(session.iri, "frame")
        for node in (*tenant.subjects(session.iri, "state"), *tenant.subjects(session.iri, "firstTurn")):
            change.remove(node)
    tenant.commit(change)


def remove_graphs(notebook: Notebook, holders: Iterable[Session | Notebook]) -> None:
    notebook.tenant.commit(Change(dropped=[holder.iri for holder in holders], news=None))


def _derived(session: Session, source: str) -> list[str]:
    return session.tenant.subjects(session.iri, "wasDerivedFrom", NamedNode(source))
