"""Sessions, pages of their turns, and what else an IRI may name."""

from dataclasses import asdict
from itertools import islice

from harness import iri
from harness.errors import NotFoundError
from harness.messages import Json
from harness.runner import reading
from harness.runner.workspace import Workspace
from harness.scope import Scope
from harness.store.session import Session, outlined

OWNER = Scope.reader(None)
PAGE = 50
SHOWN = 6000  # characters of a message, until the whole is asked for


def find(workspace: Workspace, name: str) -> Session:
    return reading.find(workspace, name, OWNER)


def listing(workspace: Workspace) -> list[Json]:
    """The most recently used first."""
    rows: list[Json] = []
    for some in outlined(workspace.graph.sessions(OWNER)):
        with (tenant := some[0].tenant):
            latest = tenant.values([iri.turn(session.name, session.last) for session in some], "summary")
            rows += (
                _heading(session) | {"latest": text or ""} for session, text in zip(some, latest, strict=True)
            )
    return sorted(rows, key=lambda row: row["at"].timestamp() if row["at"] else 0, reverse=True)


def page(workspace: Workspace, name: str, first: int = 1, last: int | None = None) -> Json:
    """The newest turns from `first` to `last`, and where the next page ends."""
    with workspace.lock:
        session = find(workspace, name)
        numbers = range(min(last or session.last, session.last), max(first, 1) - 1, -1)
        rows = [outline(session, number) for number in islice(numbers, PAGE)]
        return _heading(session) | {"rows": rows, "next": next(iter(numbers[PAGE:]), None)}


def outline(session: Session, number: int) -> Json:
    node = session.node(iri.block(number))
    return {
        "iri": node.iri,
        "number": number,
        "at": node.get("at"),
        "summary": node.get("summary"),
        "status": node["status"],
        "abandoned": number in session.hidden and number not in session.erased,
    }


def spoken(session: Session, number: int, most: int | None = SHOWN) -> Json:
    """A turn with its messages, each cut to `most` characters."""
    texts = ((message.speaker, message.plain) for message in session.turn(number).messages)
    messages = [{"speaker": who, "text": text[:most], "length": len(text)} for who, text in texts]
    cut = most is not None and any(len(message.plain) > most for message in session.turn(number).messages)
    return outline(session, number) | {"messages": messages, "cut": cut}


def turn(workspace: Workspace, name: str, number: int, whole: bool = False) -> Json:
    with workspace.lock:
        session = holding(workspace, name, number)
        found = session.turn(number)
        return spoken(session, number, None if whole else SHOWN) | {
            "session": _heading(session),
            "model": found.model,
            "usage": found.usage and asdict(found.usage),
            "summarised_by": found.summarised_by,
            "notes": [
                {"iri": note.iri, "kind": note.kind, "text": note.text}
                for note in session.notebook.catalogue.derived_from(found.iri)
            ],
        }


def holding(workspace: Workspace, name: str, number: int) -> Session:
    session = find(workspace, name)
    if not 1 <= number <= session.last:
        raise NotFoundError(f"There is no {iri.block(number)}: session {name!r} ends at turn {session.last}.")
    return session


def node(workspace: Workspace, target: str) -> Json:
    """All that the graph says of a note, an entity or a call of the worker's."""
    with workspace.lock:
        address = iri.parse(target)
        if (found := workspace.graph.node(address, OWNER)) is None:
            raise NotFoundError(f"There is no {address.iri}. It may have been erased.")
        return {name: found.all(name) for name in sorted(found.names)}


def _heading(session: Session) -> Json:
    return {
        "iri": session.iri,
        "name": session.name,
        "owner": session.owner,
        "notebook": session.notebook.name,
        "turns": session.last - len(session.erased),
        "last": session.last,
        "at": session.last_at,
    }
