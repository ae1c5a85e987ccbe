"""Bringing a shelf's file up to the graph, whoever wrote to that, and whatever crashed in between."""

from collections.abc import Iterable, Sequence
from itertools import groupby

from harness import iri
from harness.records import Turn
from harness.store.graph import Graph
from harness.store.index.file import Held, ShelfFile
from harness.store.notebook import Notebook
from harness.store.session import SAID, Session

_AT_ONCE = 200  # turns


def catch_up(
    graph: Graph, notebook: Notebook, file: ShelfFile, since: str | None, known: Sequence[Turn]
) -> None:
    """`known` turns need not be read."""
    if (news := notebook.tenant.news(since)) is None:
        sessions = sharing(graph, notebook)
        held = prune(file, sessions)
        for session in sessions:
            _add(file, session, _doubtful(file, session, held.get(session.name)), known)
    else:
        said = (iri.parse(each.removesuffix(SAID)) for each in dict.fromkeys(news) if each.endswith(SAID))
        for name, turns in groupby(said, lambda address: address.session):
            if (found := graph.find(name, notebook.scope)) and found.notebook.name == notebook.name:
                _add(file, found, [turn.turn or 0 for turn in turns], known)
    file.reached(notebook.tenant.revision)


def sharing(graph: Graph, notebook: Notebook) -> list[Session]:
    with notebook.tenant:
        return [each for each in graph.sessions(notebook.scope) if each.notebook.name == notebook.name]


def prune(file: ShelfFile, sessions: Iterable[Session]) -> dict[str, Held]:
    """Take out what was erased, or is not in an older copy that was restored, and return what is left."""
    current, left = {session.name: session for session in sessions}, {}
    for held in file.sessions():
        if (session := current.get(held.name)) is None or not _is_start_of(held, session):
            file.blank(held.name, None)
            continue
        left[held.name] = held
        if session.erased and (
            erased := [n for n, said in file.turns(held.name, session.erased).items() if said]
        ):
            file.blank(held.name, erased)
    if (about := file.about()) and about.unscrubbed:
        file.scrub()
    return left


def _is_start_of(held: Held, session: Session) -> bool:
    if session.id != held.identity or held.last > session.last:
        return False
    return not held.last or held.last_stored == session.turn(held.last).stored_at.timestamp()


def _doubtful(file: ShelfFile, session: Session, held: Held | None) -> list[int]:
    """The turns that the file lacks, and those that may have grown."""
    numbers = set(range(max(1, held.last if held else 1), session.last + 1)).union(held.open if held else ())
    if held and held.turns < held.last:
        numbers |= set(range(1, held.last)).difference(file.turns(held.name, range(1, held.last)))
    return sorted(numbers)


def _add(file: ShelfFile, session: Session, numbers: list[int], known: Sequence[Turn]) -> None:
    at_hand = {turn.number: turn for turn in known if turn.session == session.name}
    for start in range(0, len(numbers), _AT_ONCE):
        some = numbers[start : start + _AT_ONCE]
        read = iter(session.turns([number for number in some if number not in at_hand]))
        file.add(session.name, session.id or "", [at_hand.get(number) or next(read) for number in some])
