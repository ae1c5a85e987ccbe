"""Gathering what a prompt is assembled from."""

from dataclasses import replace
from datetime import datetime, timedelta

from harness.context.assemble import Assembly
from harness.context.prompt import Prompt
from harness.errors import InputError
from harness.memory import blackboard
from harness.messages import check_size, mend
from harness.recall import search
from harness.recall.references import named_turns
from harness.records import Hit
from harness.runner import tools
from harness.runner.past import Past
from harness.runner.workspace import Workspace
from harness.store.session import Session

CACHE_LIFE = timedelta(minutes=5)


def checked(text: str) -> str:
    if not isinstance(text, str):
        raise InputError(f"A message is a string, not {type(text).__name__}.")
    if not text.strip():
        raise InputError("The message is empty.")
    check_size(len(text))
    return mend(text)


def preview(workspace: Workspace, name: str, text: str, user: str | None, now: datetime) -> Prompt:
    with workspace.lock:
        prompt = gather(
            workspace, workspace.graph.enter(name, user, create=False), checked(text), now
        ).prompt()
    return replace(prompt, request=workspace.models.wire.body(prompt.request))


def gather(workspace: Workspace, session: Session, text: str, now: datetime) -> Assembly:
    config = workspace.config
    budget, meter = workspace.models.limits(config.provider.default_model)
    past = Past(session, session.last)
    plain = Assembly(config, workspace.wording, meter, budget, [], session.name, past, None, text, now.date())
    if config.context.history_mode != "summary_with_iri":
        return plain
    return replace(
        plain,
        tools=tools.definitions(workspace.wording) if config.context.include_raw_on_demand else [],
        frame=session.frame,
        notes=blackboard.live(session, now),
        hits=_recall(workspace, session, text) if config.memory.l3_projection_enabled else [],
        refreeze=_must_refreeze(session, now),
    )


def _recall(workspace: Workspace, session: Session, text: str) -> list[Hit]:
    if not session.last and session.owner is None:
        return []
    named = [number for number in named_turns(text[-4000:]) if number <= session.last]
    hits = search.recall(workspace.shelf(session), session.name, text, named)
    return [hit for hit in hits if hit.session != session.name or hit.turn not in session.hidden]


def _must_refreeze(session: Session, now: datetime) -> bool:
    """A withdrawn rule must go at once. After a pause the cache is cold, and the rest costs nothing."""
    if session.frame is None or not session.last:
        return False
    gone = (session.note(note) for note, _ in session.frame.notes if note not in session.board)
    return (
        any(note and note.superseded_by for note in gone) or now - session.turn(session.last).at > CACHE_LIFE
    )
