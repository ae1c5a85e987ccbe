"""Notes as users handle them: adding, changing and listing."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import islice
from typing import Any, NamedTuple, get_args

from harness import iri, tokens
from harness.context.quoting import one_line
from harness.errors import InputError, NotFoundError
from harness.memory.noting import Edit
from harness.memory.pinning import given
from harness.memory.value import Valuer
from harness.messages import mend
from harness.records import USER, Kind, Note, Tier
from harness.runner.workspace import Workspace
from harness.scope import Scope
from harness.store.notebook import Notebook
from harness.store.session import Session

MAX_TAGS = 1000


@dataclass(frozen=True)
class ValuedNote(Note):
    value: float = 0.0


class Wishes(NamedTuple):
    """What the user asks of a note. None leaves that as it is."""

    priority: float | None
    tags: Iterable[str] | None
    pin: bool | None


def notebook_of(
    workspace: Workspace, session: str | None, user: str | None, *, create: bool = False
) -> Notebook:
    if session is not None:
        return workspace.graph.enter(session, user, create=create).notebook
    if user is None:
        raise InputError("Say whose notes: give a user, or the session if it has none.")
    return workspace.graph.notebook(user)


def remember(
    workspace: Workspace,
    notebook: Notebook,
    text: str,
    kind: Kind | None,
    wishes: Wishes,
    now: datetime,
    by_user: bool,
) -> Note:
    """It stays on the blackboard until the room is needed or it is superseded, whatever the time to live."""
    if kind is not None and kind not in get_args(Kind):
        raise InputError(f"A note's kind is one of {', '.join(get_args(Kind))}, not {kind!r}.")
    with workspace.lock:
        workspace.pinning(notebook).read_back()
        edit = Edit(notebook, workspace.config.memory)
        point = given(_checked(workspace, text), kind)
        if not by_user:
            point = replace(point, by_user=False, kind="fact" if point.kind == "rule" else point.kind)
        note = edit.state(point, now)
        if note.tier != "pinned" and not note.superseded_by and note.by_user == by_user:
            tier: Tier = "long-term" if note.kind == "environment" else "blackboard"
            note = replace(note, text=point.text, tier=tier, why="given to remember", expires=None)
        return _finish(
            workspace, notebook, edit, note, wishes._replace(tags=[*note.tags, *_listed(wishes.tags or ())])
        )


def amend(
    workspace: Workspace, target: str, scope: Scope, text: str | None, wishes: Wishes, now: datetime
) -> Note:
    """New words make a new note, which supersedes the old one."""
    with workspace.lock:
        address = iri.parse(target)
        notebook = workspace.graph.find_notebook(address.session, scope)
        if notebook:
            workspace.pinning(notebook).read_back()
        if notebook is None or (note := notebook.note(address.iri)) is None:
            raise NotFoundError(f"There is no note {target}.")
        edit = Edit(notebook, workspace.config.memory)
        if text is None or (text := _checked(workspace, text)) == note.text:
            return _finish(workspace, notebook, edit, note, wishes)
        was_pinned = note.tier == "pinned"
        new = edit.state(given(text, note.kind), now)
        new = replace(new, text=text, why="edited", priority=note.priority, tags=note.tags, expires=None)
        if new.iri != note.iri:
            edit.supersede(replace(note, tier="archive", promoted=False), new.iri)
        if was_pinned and wishes.pin is not False:
            new = workspace.pinning(notebook).pin(new, "edited", instead_of=note.text)
        elif was_pinned:
            workspace.pinning(notebook).unpin(note, "edited")
        return _finish(workspace, notebook, edit, new, wishes)


def notes(
    workspace: Workspace, notebook: Notebook, now: datetime, kind: str | None, tier: str | None
) -> list[ValuedNote]:
    """By tier, then by value."""
    tiers = get_args(Tier)
    if tier is not None and tier not in tiers:
        raise InputError(f"A tier is one of {', '.join(tiers)}, not {tier!r}.")
    wanted = of_kind(kind)
    with workspace.lock:
        workspace.pinning(notebook).read_back()
        value = valuer(workspace, notebook, now)
        found = (n for n in notebook.catalogue.notes.values() if tier in (None, n.tier) and wanted(n))
        valued = [ValuedNote(**vars(note), value=round(value(note), 3)) for note in found]
    return sorted(valued, key=lambda note: (tiers.index(note.tier), -note.value, note.iri))


def profile(workspace: Workspace, notebook: Notebook, now: datetime) -> dict[str, Any]:
    """What holds of the user now: each relation with its value or values, then the statements by kind."""
    current = [note for note in notes(workspace, notebook, now, "profile", None) if _holds(note)]
    current.sort(key=lambda note: note.stated_at)
    facts: dict[str, Any] = {}
    for claim in (note.claim for note in current if note.claim and note.claim.subject == USER):
        if not claim.denied:
            others = facts[claim.relation] if isinstance(facts.get(claim.relation), list) else []
            facts[claim.relation] = claim.object if claim.sole else [*others, claim.object]
    statements = {f"{kind}s": [n.text for n in current if n.kind == kind] for kind in ("preference", "rule")}
    return {"facts": facts, **statements}


def of_kind(kind: str | None) -> Callable[[Note], bool]:
    """Besides the kinds, "profile" is what concerns the user, and "knowledge" what concerns anything else."""
    views: dict[str | None, Callable[[Note], bool]] = {
        "profile": lambda note: note.personal,
        "knowledge": lambda note: note.kind in ("fact", "decision") and not note.personal,
        None: lambda note: True,
    }
    if kind not in (*views, *get_args(Kind)):
        raise InputError(f"A kind is one of {', '.join(get_args(Kind))}, profile or knowledge, not {kind!r}.")
    return views.get(kind, lambda note: note.kind == kind)


def valuer(workspace: Workspace, notebook: Notebook, now: datetime, latest: Session | None = None) -> Valuer:
    """Relevance is to the session that last wrote to the notebook."""
    if latest is None:
        writers = (session for session in workspace.graph.sharing(notebook) if session.last_at)
        latest = max(writers, key=lambda session: session.last_at or now, default=None)
    return Valuer.of(notebook, latest, workspace.config.memory.notes, now)


def _holds(note: Note) -> bool:
    return not note.superseded_by and (note.tier != "archive" or note.kind != "rule")


def _checked(workspace: Workspace, text: str) -> str:
    if not isinstance(text, str) or not any(map(str.isalnum, text)):
        raise InputError("A note needs some words.")
    limit = workspace.config.memory.notes.max_tokens
    if tokens.count(text[: limit * 100]) > limit:
        raise InputError(f"The note is over {limit} tokens. Shorten it, or raise memory.notes.max_tokens.")
    return one_line(workspace.masker.text(mend(text)))


def _listed(tags: Iterable[str]) -> list[str]:
    if not isinstance(tags, Iterable):
        raise InputError(f"Tags come as a list of strings, not {tags!r:.60}.")
    listed = [
        one_line(mend(str(tag))) for tag in islice([tags] if isinstance(tags, str) else tags, MAX_TAGS + 1)
    ]
    if len(listed) > MAX_TAGS or any(len(tag) > iri.MAX_NAME for tag in listed):
        raise InputError(f"A note has at most {MAX_TAGS:,} tags, of at most {iri.MAX_NAME} characters each.")
    return listed


def _finish(workspace: Workspace, notebook: Notebook, edit: Edit, note: Note, wishes: Wishes) -> Note:
    priority, tags, pin = wishes
    if priority is not None:
        if not isinstance(priority, int | float) or not 0 <= priority <= 1:
            raise InputError(f"A priority is from 0 to 1, not {priority!r}.")
        note = replace(note, priority=priority)
    if tags is not None:
        note = replace(
            note, tags=tuple(dict.fromkeys(workspace.masker.text(tag) for tag in _listed(tags) if tag))
        )
    if pin:
        note = workspace.pinning(notebook).pin(note, "pinned by the user")
    elif pin is False and note.tier == "pinned":
        note = workspace.pinning(notebook).unpin(note, "unpinned by the user")
    edit.put(note)
    notebook.write(edit.notes)
    return note
