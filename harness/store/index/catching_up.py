"""Bringing a shelf's file up to the graph, whoever wrote to that, and whatever crashed in between."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from itertools import groupby

from harness import iri
from harness.pieces import pieces
from harness.records import Turn
from harness.store.graph import Graph
from harness.store.index.file import Held, ShelfFile
from harness.store.notebook import Notebook
from harness.store.session import SAID, Session

_AT_ONCE = 200  # turns


def catch_up(
    graph: Graph, notebook: Notebook, file: ShelfFile, since: str | None, known: Sequence[Turn], most: float
) -> None:
    """`known` turns need not be read. A file that lacks more than `most` turns gets about that many."""
    if (news := notebook.tenant.news(since)) is None:
        sessions = graph.sharing(notebook)
        left = prune(notebook, file, sessions)
        holdings = [left.get(session.name) or Held(session.name) for session in sessions]
        contents = _of_last(notebook, holdings, "content")
        for session, held, content in zip(sessions, holdings, contents, strict=True):
            numbers = [n for n in _doubtful(file, session, held, content) if n <= held.last + most]
            _add(file, session, numbers, known)
            if numbers:  # a user may have thousands of sessions
                session.unload()
            if (most := most - (session.last - held.last)) < 0:
                return
    else:
        said = (iri.parse(each.removesuffix(SAID)) for each in dict.fromkeys(news) if each.endswith(SAID))
        for name, turns in groupby(said, lambda address: address.session):
            if (found := graph.find(name, notebook.scope)) and found.notebook.name == notebook.name:
                _add(file, found, [turn.turn or 0 for turn in turns], known)
    file.reached(notebook.tenant.revision)


def prune(notebook: Notebook, file: ShelfFile, sessions: Iterable[Session]) -> dict[str, Held]:
    """Take out what was erased, or is not in an older copy that was restored, and return what is left."""
    current, left = {session.name: session for session in sessions}, {}
    holdings = file.sessions()
    for held, stored in zip(holdings, _of_last(notebook, holdings, "storedAt"), strict=True):
        session, begun = current.get(held.name), stored and datetime.fromisoformat(stored).timestamp()
        if session is None or (session.id, begun) != (held.identity, held.last_stored):
            file.blank(held.name, None)
            continue
        left[held.name] = held
        messages = file.turns(held.name, session.erased) if session.erased else {}
        if any(messages.values()):
            file.blank(held.name, list(messages))
    if (about := file.about()) and about.unscrubbed:
        file.scrub()
    return left


def _of_last(notebook: Notebook, holdings: Iterable[Held], name: str) -> list[str | None]:
    """What the graph says of the last turn that the file has of each session."""
    return notebook.tenant.values([iri.turn(held.name, held.last) for held in holdings], name)


def _doubtful(file: ShelfFile, session: Session, held: Held, last_content: str | None) -> list[int]:
    """The turns that the file lacks, and those that have grown or may have."""
    numbers = {*range(held.last + 1, session.last + 1), *held.open}
    if held.last and len(last_content or "") != held.last_size:
        numbers.add(held.last)
    if held.turns < held.last:
        numbers |= set(range(1, held.last)).difference(file.turns(held.name, range(1, held.last)))
    return sorted(numbers)


def _add(file: ShelfFile, session: Session, numbers: list[int], known: Sequence[Turn]) -> None:
    at_hand = {turn.number: turn for turn in known if turn.session == session.name}
    for some in pieces(numbers, _AT_ONCE):
        read = iter(session.turns([number for number in some if number not in at_hand]))
        file.add(session.name, session.id or "", [at_hand.get(number) or next(read) for number in some])
