"""Erasure. It is noted in the graph first, and each step can be repeated, so a crash only delays it."""

import shutil
from contextlib import suppress
from dataclasses import dataclass, field, replace

from harness import iri
from harness.errors import InputError, NotFoundError
from harness.files import storing
from harness.memory import digest, minutes, pinned
from harness.memory.noting import Edit
from harness.records import Note
from harness.runner.workspace import ERASING, Workspace
from harness.scope import Scope
from harness.store.notebook import Notebook
from harness.store.session import Session
from harness.text.terms import fingerprint

_SCRUB = "scrub"  # all is removed, and only the files are left to rewrite


@dataclass(frozen=True)
class Erasure:
    """What goes."""

    iri: str
    sessions: tuple[str, ...]
    turns: dict[str, str]  # each one's summary, by its IRI
    notes: tuple[Note, ...]
    files: tuple[str, ...]


@dataclass
class _Plan:
    notebook: Notebook
    whole_user: bool = False
    sessions: list[Session] = field(default_factory=list)  # that go whole
    turns: dict[Session, list[int]] = field(default_factory=dict)
    mates: dict[Session, set[int]] = field(default_factory=dict)  # summarised by a model that saw those turns
    notes: list[Note] = field(default_factory=list)

    @property
    def turn_iris(self) -> list[str]:
        return [iri.turn(s.name, n) for s, numbers in self.turns.items() for n in numbers]


def forget(workspace: Workspace, target: str, scope: Scope, *, dry_run: bool) -> Erasure:
    address = iri.parse(target)
    with workspace.lock:
        plan = _plan(workspace, address, scope)
        user = plan.notebook.user if plan.whole_user else None
        files = sorted(pinned.folder(workspace.config.memory, user).rglob("*.md")) if user else []
        names = tuple(session.name for session in plan.sessions)
        summaries = (session.summary(n) for session, numbers in plan.turns.items() for n in numbers)
        erasure = Erasure(
            address.iri,
            names,
            dict(zip(plan.turn_iris, summaries, strict=True)),
            tuple(plan.notes),
            tuple(map(str, files)),
        )
        if not dry_run:
            workspace.graph.configure(**{ERASING: address.iri})
            finish(workspace)
            workspace.worker.resume()
            if plan.notebook.user and not plan.whole_user:
                workspace.reviews.write_digests(plan.notebook.user)
    return erasure


def finish(workspace: Workspace) -> None:
    """Carry out the erasure that the graph has noted."""
    graph = workspace.graph
    graph.eraser.count += 1
    if (target := graph.setting(ERASING)) and target != _SCRUB:
        with suppress(NotFoundError):  # it is already gone
            _remove(workspace, _plan(workspace, iri.parse(target), Scope.reader(None)))
        graph.configure(**{ERASING: _SCRUB})
    workspace.index.scrub()
    graph.eraser.scrub()
    graph.configure(**{ERASING: None})


def _plan(workspace: Workspace, address: iri.Address, scope: Scope) -> _Plan:
    graph = workspace.graph
    if address.span or address.result or (address.node and not address.node.startswith("note-")):
        raise InputError(
            f"Only a turn, a note, a session or a user can be erased, and {address.iri} is none."
        )
    notebook, session = graph.find_notebook(address.session, scope), graph.find(address.session, scope)
    if address.node:
        if notebook and (note := notebook.note(address.iri)):
            return _Plan(notebook, notes=[note])
    elif session and address.turn is None:
        return _with_notes(_Plan(session.notebook, sessions=[session], turns={session: _kept(session)}))
    elif session and address.turn in _kept(session):
        mates = graph.eraser.batch_mates(session, address.iri) - session.erased
        return _with_notes(_Plan(session.notebook, turns={session: [address.turn]}, mates={session: mates}))
    elif notebook and notebook.user and address.turn is None:
        sessions, notes = graph.sessions(Scope(notebook.user)), list(notebook.catalogue.notes.values())
        if sessions or notes or pinned.folder(workspace.config.memory, notebook.user).exists():
            return _Plan(notebook, True, sessions, {each: _kept(each) for each in sessions}, notes=notes)
    raise NotFoundError(f"There is no {address.iri} to erase.")


def _kept(session: Session) -> list[int]:
    return [number for number in range(1, session.last + 1) if number not in session.erased]


def _with_notes(plan: _Plan) -> _Plan:
    """A note goes if one of its sources does. So does what a model wrote while it could see one."""
    catalogue = plan.notebook.catalogue
    notes = [note for turn in plan.turn_iris for note in catalogue.derived_from(turn)]
    for session, mates in plan.mates.items():
        for mate in map(session.turn, mates):
            own = fingerprint(mate.content)
            notes += (note for note in catalogue.derived_from(mate.iri) if fingerprint(note.text) not in own)
    if any(session.name == plan.notebook.name for session in plan.sessions):
        notes = list(catalogue.notes.values())
    return replace(plan, notes=list({note.iri: note for note in notes}.values()))


def _remove(workspace: Workspace, plan: _Plan) -> None:
    """What names the target goes last, so that the plan can be made again after a crash."""
    graph, notebook, settings = workspace.graph, plan.notebook, workspace.config.memory
    if plan.whole_user and notebook.user:
        if (home := pinned.folder(settings, notebook.user)).exists():
            with storing(home):
                shutil.rmtree(home)
    elif notebook.user:
        digest.prune(settings, notebook.user, keep=[])
        for note in plan.notes:
            workspace.pinning(notebook).unpin(note, "erased")
    for session, numbers in plan.turns.items():
        workspace.index.erase(session, None if session in plan.sessions else numbers)
    if plan.whole_user or notebook.name in (session.name for session in plan.sessions):
        workspace.index.erase_shelf(notebook.name)
    else:
        _reconsider(workspace, plan)
        graph.eraser.remove_sources(notebook, [note.iri for note in plan.notes], plan.turn_iris)
    readers = graph.sessions(
        Scope(notebook.user) if notebook.user else Scope(session=notebook.name, alone=True)
    )
    graph.eraser.remove_prompts(readers)
    for session, numbers in plan.turns.items():
        if session in plan.sessions:
            graph.eraser.remove_graph(session)
        else:
            graph.eraser.remove_turn(session, iri.turn(session.name, numbers[0]))
    if plan.whole_user:
        graph.eraser.remove_graph(notebook)


def _reconsider(workspace: Workspace, plan: _Plan) -> None:
    """Other turns are summarised anew and yield their notes anew; what the notes superseded holds again."""
    going, notes = set(plan.turn_iris), {note.iri for note in plan.notes}
    others = [iri.parse(source) for note in plan.notes for source in note.sources if source not in going]
    others += (iri.Address(session.name, mate) for session, mates in plan.mates.items() for mate in mates)
    for address in others:
        if session := workspace.graph.find(address.session, Scope.reader(None)):
            turn = session.turn(address.turn or 0)
            turn = minutes.summarised(turn) if turn.number in plan.mates.get(session, ()) else turn
            # The sources of a note that is erased for its own sake must not yield it again.
            session.write(summaries=[replace(turn, pending="extractive" if going else None)])
    edit = Edit(plan.notebook, workspace.config.memory)
    edit.do_without(notes)
    plan.notebook.write(edit.notes)
