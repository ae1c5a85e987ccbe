"""Search, for users and for the model."""

from harness.errors import InputError
from harness.messages import mend
from harness.recall import search as ranking
from harness.records import Hit
from harness.runner.reading import find
from harness.runner.workspace import Workspace
from harness.scope import Scope


def search(workspace: Workspace, query: str, session: str | None, user: str | None, limit: int) -> list[Hit]:
    """In one session, or else in all of the user's."""
    if session is None and user is None:
        raise InputError("Say whose memory to search: give a session, a user, or both.")
    scope = Scope(user, session)
    with workspace.lock:
        sessions = workspace.graph.sessions(scope) if session is None else [find(workspace, session, scope)]
        shelves = {shelf.id: shelf for shelf in map(workspace.shelf, sessions)}
        hits = [
            hit for shelf in shelves.values() for hit in ranking.search(shelf, mend(query), limit, session)
        ]
    return sorted(hits, key=lambda hit: -hit.score)[:limit]
