"""Gathering what a prompt is assembled from."""

from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np

from harness import tokens
from harness.context.assemble import Assembly
from harness.context.prompt import Prompt
from harness.errors import InputError
from harness.messages import check_size, mend, of_type
from harness.recall import notes, search
from harness.recall.query import Query, query_text
from harness.recall.references import named_turns
from harness.records import Note, Offer
from harness.runner import reminding, searching, tools
from harness.runner.past import Past
from harness.runner.view import View
from harness.runner.workspace import Workspace
from harness.store.session import Session
from harness.text.terms import fingerprint

CACHE_LIFE = timedelta(minutes=5)
_SURE = 4  # the first offers will be in the prompt, and a note that they quote is not repeated


def checked(text: str) -> str:
    if not isinstance(text, str):
        raise InputError(f"A message is a string, not {type(text).__name__}.")
    if not text.strip():
        raise InputError("The message is empty.")
    check_size(len(text))
    return mend(text)


def preview(workspace: Workspace, name: str, text: str, user: str | None, now: datetime) -> Prompt:
    session, text = workspace.graph.enter(name, user, create=False), checked(text)
    wanted = query(workspace, session, text, now)
    with workspace.lock:
        prompt = gather(workspace, session, text, wanted).prompt()
    return replace(prompt, request=workspace.models.wire.body(prompt.request))


def query(workspace: Workspace, session: Session, text: str, now: datetime) -> Query:
    """What to recall by. Call it without the lock: an embedder may take its time."""
    config = workspace.config
    tokens.prepare()
    workspace.pace.busy()
    with workspace.lock:
        previous = Past(session, session.last).turn(session.tip).said_by("user") if session.tip else ""
    wanted = query_text(text, previous)
    recalls = config.memory.l3_projection_enabled and config.context.history_mode == "summary_with_iri"
    has_past = session.last or session.notebook.user
    if not (recalls and has_past):
        return Query(wanted, now)
    workspace.index.approach(session.notebook)
    return searching.embedded(workspace, wanted, now)


def gather(workspace: Workspace, session: Session, text: str, wanted: Query) -> Assembly:
    config, now = workspace.config, wanted.at
    workspace.pace.busy()
    budget, meter = workspace.models.limits(config.provider.default_model)
    past = Past(session, session.last)
    plain = Assembly(config, workspace.wording, meter, budget, [], session.name, past, None, text, now.date())
    if config.context.history_mode != "summary_with_iri":
        return plain
    view = View(workspace, session.notebook)
    return replace(
        plain,
        tools=tools.definitions(workspace.wording) if config.context.include_raw_on_demand else [],
        frame=session.frame,
        pinned=workspace.pinning(session.notebook).text(view.remark),
        notes=view.at_hand(session.name, now),
        offers=recall(workspace, session, wanted, int(budget / min(meter.narrow, meter.wide))),
        refreeze=_must_refreeze(session, now),
    )


def recall(workspace: Workspace, session: Session, wanted: Query, room: int) -> list[Offer]:
    """Best first: the turns that are named, the notes that bear on the query, and then passages."""
    if not workspace.config.memory.l3_projection_enabled or not (session.last or session.notebook.user):
        return []
    view, shelf = View(workspace, session.notebook), workspace.shelf(session)
    numbers = [number for number in named_turns(wanted.text) if number <= session.last]
    named = [np.flatnonzero(shelf.of_session(session.name) & (shelf["number"] == n)) for n in numbers]
    offers = [o for o in search.recall(shelf, wanted, room, named) if view.shows(o[0].session, o[0].turn)]
    # A named turn may not fit, or match no word of the question, so its summary goes first.
    firsts = {o[0].turn: o[0] for o in offers if o[0].session == session.name and o[0].turn in numbers}
    lead = list(view.summaries(firsts.values()))

    def current(note: Note) -> bool:
        return note.tier in ("blackboard", "long-term") and view.shows_note(note)

    surest = fingerprint("".join(hit.text for offer in offers[:_SURE] for hit in offer))
    noted = notes.recalled(session.notebook.catalogue, wanted.text, current)
    calls = of_type("tool_use", Past(session, session.last).turn(session.tip).messages if session.tip else ())
    noted += reminding.concerning(view, calls)
    lead += (view.hit(note, 1.0) for note in noted if fingerprint(note.text) not in surest)
    marked = {id(hit): view.marked(hit) for offer in offers for hit in offer}
    return [*((hit,) for hit in lead), *(tuple(marked[id(hit)] for hit in offer) for offer in offers)]


def _must_refreeze(session: Session, now: datetime) -> bool:
    """A note that no longer holds must go at once. After a pause the cache is cold, and the rest is free."""
    if session.frame is None or session.last_at is None:
        return False
    frozen = (session.notebook.note(note) for note, _ in session.frame.notes)
    changed = any(note is None or note.superseded_by or note.tier == "pinned" for note in frozen)
    return changed or now - session.last_at > CACHE_LIFE
