"""Search, for users and for the model: passages, notes, and the turns of a period."""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from datetime import datetime, timedelta

import numpy as np

from harness.errors import InputError
from harness.iri import check_name
from harness.messages import mend
from harness.recall import notes as note_search
from harness.recall import search as passage_search
from harness.recall.matching import Flags
from harness.recall.query import Query, query_text
from harness.records import Hit, Note
from harness.runner.reading import find
from harness.runner.remembering import of_kind
from harness.runner.view import View
from harness.runner.workspace import Workspace, moment
from harness.scope import Scope
from harness.store.index.shelf import Shelf
from harness.store.notebook import Notebook
from harness.store.session import Session
from harness.transcripts.messages import read_time

Period = tuple[datetime | None, datetime | None]  # from the first, up to but not including the second

_GOOD_NOTE = 0.5  # the least share of terms with which a note is listed among passages


def period(since: object, until: object) -> Period:
    """A bare date is a whole day, at either end."""

    def read(value: object, name: str, days: int) -> datetime | None:
        if value is None or value == "" or str(value).startswith("9999"):
            return None
        try:
            time = read_time(value if isinstance(value, datetime) else str(value))
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
        whole_day = not isinstance(value, datetime) and ":" not in str(value) and not str(value).isdecimal()
        return time.replace(tzinfo=None).astimezone() + timedelta(days) if whole_day else time

    return read(since, "since", 0), read(until, "until", 1)


def embedded(workspace: Workspace, text: str, now: datetime) -> Query:
    """Call it without the lock: an embedder may take its time."""
    embedding = workspace.embedding if any(map(str.isalnum, text)) else None
    return Query(text, now, embedding.query(workspace.masker.text(text)) if embedding else None)


def search(
    workspace: Workspace,
    text: str,
    name: str | None,
    user: str | None,
    kind: str | None,
    within: Period,
    limit: int,
) -> list[Hit]:
    """In one session, or else in all of the user's."""
    if name is None and user is None:
        raise InputError("Say whose memory to search: give a session, a user, or both.")
    if not isinstance(text, str) or not isinstance(limit, int) or limit < 1:
        raise InputError("A search takes a string, and a whole number of at least 1 as its limit.")
    if name is not None:
        check_name(name, "session")
    scope, query = Scope(user, name), embedded(workspace, query_text(mend(text)), moment(None))
    with workspace.lock:
        sessions = workspace.graph.sessions(scope) if name is None else [find(workspace, name, scope)]
        notebooks = workspace.graph.notebooks(scope) if name is None else [sessions[0].notebook]
    for notebook in dict.fromkeys(session.notebook for session in sessions) if kind is None else ():
        workspace.index.approach(notebook)
    with workspace.lock:
        return _search(workspace, sessions, notebooks, query, name, kind, within, limit)


def from_inside(
    workspace: Workspace,
    session: Session,
    text: str,
    within: Period,
    now: datetime,
    limit: int,
    held: AbstractContextManager[object] | None = None,
) -> list[Hit]:
    """In all that `session` may recall. `held` takes the lock, if it must also choose a branch."""
    query = embedded(workspace, query_text(mend(text)), now)
    with held or workspace.lock:
        return _search(workspace, [session], [session.notebook], query, None, None, within, limit)


def episodes(
    workspace: Workspace,
    sessions: Sequence[Session],
    since: datetime | None,
    until: datetime | None,
    name: str | None = None,
    limit: int | None = None,
) -> list[Hit]:
    """The summaries of the turns of a period, oldest first."""
    found: list[Hit] = []
    for session, shelf in _shelves(workspace, sessions):
        view, within = View(workspace, session.notebook), _within(shelf, name, (since, until))
        opening = (shelf["position"] == 0) & (shelf["offset"] == 0)
        passages = np.flatnonzero(opening if within is None else opening & within)
        passages = passages[np.argsort(shelf["at"][passages], kind="stable")][:limit]
        hits = shelf.hits(passages, [1.0] * len(passages)).values()
        found += view.summaries(hit for hit in hits if view.shows(hit.session, hit.turn))
    return sorted(found, key=lambda hit: hit.at)[:limit]


def _search(
    workspace: Workspace,
    sessions: Sequence[Session],
    notebooks: Iterable[Notebook],
    query: Query,
    name: str | None,
    kind: str | None,
    within: Period,
    limit: int,
) -> list[Hit]:
    hits: list[Hit] = []
    if kind is not None:
        hits += (
            hit
            for notebook in notebooks
            for hit in _notes(View(workspace, notebook), query.text, kind, within)
        )
    elif not query.text:
        return episodes(workspace, sessions, *within, name, limit) if any(within) else []
    else:
        for session, shelf in _shelves(workspace, sessions):
            view = View(workspace, session.notebook)
            found = passage_search.search(
                shelf, query, limit + len(session.hidden), _within(shelf, name, within)
            )
            hits += (view.marked(hit) for hit in found if view.shows(hit.session, hit.turn))
        quoted = {hit.iri for hit in hits}
        noted = (
            hit
            for notebook in notebooks
            for hit in _notes(View(workspace, notebook), query.text, None, within)
        )
        here = (hit for hit in noted if name in (None, hit.session) or not hit.turn)
        hits += (hit for hit in here if hit.score >= _GOOD_NOTE and hit.iri not in quoted)
    return sorted(hits, key=lambda hit: -hit.score)[:limit]


def _notes(view: View, text: str, kind: str | None, within: Period) -> list[Hit]:
    since, until, wanted = *within, of_kind(kind)

    def allowed(note: Note) -> bool:
        in_time = (since is None or since <= note.stated_at) and (until is None or note.stated_at < until)
        return in_time and wanted(note) and view.shows_note(note)

    catalogue = view.notebook.catalogue
    everything = ((note, 1.0) for note in catalogue.notes.values() if allowed(note))
    found = note_search.matching(catalogue, text, allowed) if text else everything
    return [view.hit(note, share * (0.5 if note.superseded_by else 0.99)) for note, share in found]


def _shelves(workspace: Workspace, sessions: Sequence[Session]) -> list[tuple[Session, Shelf]]:
    one_each = {session.notebook: session for session in sessions if not session.gone}
    return [(session, workspace.shelf(session)) for session in one_each.values()]


def _within(shelf: Shelf, name: str | None, within: Period) -> Flags | None:
    since, until = within
    conditions = [shelf.of_session(name)] if name is not None else []
    conditions += [shelf["at"] >= int(since.timestamp())] if since else []
    conditions += [shelf["at"] < until.timestamp()] if until else []
    return np.logical_and.reduce(conditions) if conditions else None
