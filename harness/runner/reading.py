"""Reading: the text behind an IRI, a session's turns, and the list of sessions."""

from datetime import datetime
from itertools import islice

from harness import iri
from harness.errors import InputError, NotFoundError
from harness.iri import Address
from harness.memory.noting import Edit
from harness.messages import of_type, result_text
from harness.pieces import pieces
from harness.records import SessionInfo, Turn
from harness.runner.past import Past
from harness.runner.workspace import Workspace
from harness.scope import Scope
from harness.store import survey
from harness.store.session import Session

_AT_ONCE = 100  # turns
_LISTED = 20  # a longer range lists ranges, not turns


def lookup(workspace: Workspace, address: Address, scope: Scope, now: datetime) -> str:
    with workspace.lock:
        if address.node:
            text, notebook = (
                _node(workspace, address, scope),
                workspace.graph.find_notebook(address.session, scope),
            )
        else:
            session = find(workspace, address.session, scope)
            if address.turn in session.erased:
                raise NotFoundError(f"{address.iri} was erased.")
            if address.turn in session.hidden and scope.session is not None:
                raise NotFoundError(f"There is no {iri.block(address.turn or 0)} in this conversation.")
            text, notebook = _read(session, address), session.notebook
        if notebook:
            edit = Edit(notebook, workspace.config.memory)
            edit.touch(address.iri, now)
            notebook.write(edit.notes)
        return text


def turns(workspace: Workspace, name: str, user: str | None, last: int | None) -> list[Turn]:
    """A few at a time, so that nobody waits for all of them."""
    if last is not None and (type(last) is not int or last < 0):
        raise InputError(f"`last` is a number of turns, not {last!r:.60}.")
    with workspace.lock:
        session = workspace.graph.enter(name, user, create=False)
        erased = session.erased
        numbers = list(islice((n for n in range(session.last, 0, -1) if n not in erased), last))[::-1]
    return [turn for some in pieces(numbers, _AT_ONCE) for turn in session.turns(some)]


def sessions(workspace: Workspace, scope: Scope) -> list[SessionInfo]:
    return survey.infos(workspace.graph.sessions(scope))


def find(workspace: Workspace, name: str, scope: Scope) -> Session:
    """Someone else's session looks like one that does not exist."""
    if (session := workspace.graph.find(name, scope)) is None:
        whose = "" if scope.everything else f" for {f'user {scope.user!r}' if scope.user else 'no user'}"
        raise NotFoundError(f"There is no session {name!r}{whose}.")
    return session


def _read(session: Session, address: Address) -> str:
    if address.turn is None:
        return _range(session, *(address.span or (1, session.last)))
    _check(session, address.turn, address.turn)
    turn = session.turn(address.turn)
    if address.result is None:
        return turn.content
    results = list(of_type("tool_result", turn.messages))
    if not 1 <= address.result <= len(results):
        raise NotFoundError(f"{turn.iri} has {len(results)} tool results, and no result {address.result}.")
    return result_text(results[address.result - 1])


def _range(session: Session, first: int, last: int) -> str:
    """Its children: turns, or round ranges of them, so that any turn is a few lookups away."""
    _check(session, first, last)
    step = 1
    while last - first >= step * _LISTED:
        step *= 10
    ends = [*range(first + -first % step, last, step), last]
    past = Past(session, session.last)
    lines = (past.line(before + 1, end) for before, end in zip([first - 1, *ends], ends, strict=False))
    return "\n".join(
        f"[{iri.mint(session.name, iri.blocks(line.first, line.last))}] {line.text}"
        for line in lines
        if line.text
    )


def _node(workspace: Workspace, address: Address, scope: Scope) -> str:
    if (node := workspace.graph.node(address, scope)) is None:
        raise NotFoundError(f"There is no {address.iri}.")
    text = node.get("text") or node.get("label") or node.get("error") or f"Summarised by {node.get('model')}."
    lines = [text, "From: " + (", ".join(node.all("wasDerivedFrom")[-_LISTED:]) or "the user, directly")]
    if successor := node.get("supersededBy"):
        lines.append(f"No longer holds since: {successor}")
    return "\n".join(lines)


def _check(session: Session, first: int, last: int) -> None:
    if not 1 <= first <= last <= session.last:
        held = f"turns {iri.block(1)} to {iri.block(session.last)}" if session.last else "no turns"
        raise NotFoundError(f"There is no {iri.blocks(first, last)}: session {session.name!r} has {held}.")
