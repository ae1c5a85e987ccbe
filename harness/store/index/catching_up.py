"""Bringing a shelf's file up to the graph, whoever wrote to that, and whatever crashed in between."""

from collections.abc import Iterable, Sequence
from itertools import groupby

from harness import iri
from harness.records import Turn
from harness.store.graph import Graph
from harness.store.index.file import ShelfFile
from harness.store.notebook import Notebook
from harness.store.session import SAID, Session

_AT_ONCE = 200  # turns


def catch_up(
    graph: Graph, notebook: Notebook, file: ShelfFile, since: str | None, known: Sequence[Turn]
) -> None:
    """`known` turns need not be read."""
    if (news := notebook.tenant.news(since)) is None:
        sessions = sharing(graph, notebook)
        prune(file, sessions)
        for session in sessions:
            _add(file, session, _doubtful(file, session), known)
    else:
        said = (iri.parse(each.removesuffix(SAID)) for each in dict.fromkeys(news) if each.endswith(SAID))
        for name, turns in groupby(said, lambda address: address.session):
            if (found := graph.find(name, notebook.scope)) and found.notebook.name == notebook.name:
                _add(file, found, [turn.turn or 0 for turn in turns], known)
    file.reached(notebook.tenant.revision)


def sharing(graph: Graph, notebook: Notebook) -> list[Session]:
    with notebook.tenant:
        return [each for each in graph.sessions(notebook.scope) if each.notebook.name == notebook.name]


def prune(file: ShelfFile, sessions: Iterable[Session]) -> None:
    """Take out what the graph no longer has, because it was erased or an older copy was restored."""
    current = {session.name: session for session in sessions}
    for name, identity in file.sessions().items():
        session = current.get(name)
        if session is None or session.id != identity:
            file.blank(name, None)
            continue
        held = file.turns(name)
        last = max(held, default=0)
        if last > session.last or (last and held[last].stored != session.turn(last).stored_at.timestamp()):
            file.blank(name, None)
        elif erased := [number for number in session.erased if number in held and held[number].messages]:
            file.blank(name, erased)
    if (about := file.about()) and about.unscrubbed:
        file.scrub()


def _doubtful(file: ShelfFile, session: Session) -> list[int]:
    """The turns that the file lacks, and those that may have grown."""
    held = file.turns(session.name)
    growing = {max(held, default=0), *(number for number, turn in held.items() if turn.open)}
    return [number for number in range(1, session.last + 1) if number not in held or number in growing]


def _add(file: ShelfFile, session: Session, numbers: list[int], known: Sequence[Turn]) -> None:
    at_hand = {turn.number: turn for turn in known if turn.session == session.name}
    for start in range(0, len(numbers), _AT_ONCE):
        some = numbers[start : start + _AT_ONCE]
        read = iter(session.turns([number for number in some if number not in at_hand]))
        file.add(session.name, session.id or "", [at_hand.get(number) or next(read) for number in some])
