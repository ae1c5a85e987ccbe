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
    kept: list[Note] = field(default_factory=list)  # that lose a source, and stand without it

    @property
    def turn_iris(self) -> list[str]:
        return [iri.turn(s.name, n) for s, numbers in self.turns.items() for n in numbers]


def forget(workspace: Workspace, target: str, scope: Scope, *, dry_run: bool) -> Erasure:
    address = iri.parse(target)
    with workspace.lock:
        if workspace.graph.setting(ERASING):  # one that failed, for lack of disk space say
            finish(workspace)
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
        return _with_notes(
            workspace, _Plan(session.notebook, sessions=[session], turns={session: _kept(session)})
        )
    elif session and address.turn in _kept(session):
        mates = graph.eraser.batch_mates(session, address.iri) - session.erased
        return _with_notes(
            workspace, _Plan(session.notebook, turns={session: [address.turn]}, mates={session: mates})
        )
    elif notebook and notebook.user and address.turn is None:
        sessions, notes = graph.sessions(Scope(notebook.user)), list(notebook.catalogue.notes.values())
        if sessions or notes or pinned.folder(workspace.config.memory, notebook.user).exists():
            return _Plan(notebook, True, sessions, {each: _kept(each) for each in sessions}, notes=notes)
    raise NotFoundError(f"There is no {address.iri} to erase.")


def _kept(session: Session) -> list[int]:
    return [number for number in range(1, session.last + 1) if number not in session.erased]


def _with_notes(workspace: Workspace, plan: _Plan) -> _Plan:
    """A note goes with its sources, unless it was given or a turn that is left states it too.

    So does what a model wrote of other turns while it could see these.
    """
    catalogue, going = plan.notebook.catalogue, set(plan.turn_iris)
    if any(session.name == plan.notebook.name for session in plan.sessions):
        return replace(plan, notes=list(catalogue.notes.values()))
    edit, notes = Edit(plan.notebook, workspace.config.memory), set[Note]()
    for note in {note for turn in going for note in catalogue.derived_from(turn)}:
        left = (iri.parse(source) for source in note.sources if source not in going)
        holders = ((workspace.graph.find(each.session, Scope.reader(None)), each.turn) for each in left)
        if not edit.drop_sources(
            note, [session.turn(number) for session, number in holders if session and number]
        ):
            notes.add(note)
    for session, mates in plan.mates.items():
        for mate in map(session.turn, mates):
            own = fingerprint(mate.content)
            notes.update(
                n
                for n in catalogue.derived_from(mate.iri)
                if not n.by_user and fingerprint(n.text) not in own
            )
    return replace(plan, notes=sorted(notes, key=lambda note: note.iri), kept=edit.notes)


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
            if note.tier == "pinned":
                workspace.pinning(notebook).unpin(note, "erased")
    for session, numbers in plan.turns.items():
        workspace.index.erase(session, None if session in plan.sessions else numbers)
    if plan.whole_user or notebook.name in (session.name for session in plan.sessions):
        workspace.index.erase_shelf(notebook.name)
    else:
        _reconsider(workspace, plan)
        graph.eraser.remove_sources(notebook, [note.iri for note in plan.notes], plan.turn_iris)
    graph.eraser.remove_prompts(graph.sessions(notebook.scope))
    for session, numbers in plan.turns.items():
        if session in plan.sessions:
            graph.eraser.remove_graph(session)
            if session.group and not plan.whole_user:  # or its next message would bring personal memory in
                graph.enter(session.name, session.owner, create=True, group=True)
        else:
            graph.eraser.remove_turn(session, iri.turn(session.name, numbers[0]))
    if plan.whole_user:
        graph.eraser.remove_graph(notebook)


def _reconsider(workspace: Workspace, plan: _Plan) -> None:
    """Summarise the batch-mates anew, and let hold again what only the erased had superseded."""
    for session, mates in plan.mates.items():
        session.write(summaries=[minutes.summarised(session.turn(mate)) for mate in mates])
    edit = Edit(plan.notebook, workspace.config.memory)
    for note in plan.kept:
        edit.put(note)
    edit.do_without({*plan.turn_iris, *(note.iri for note in plan.notes)})
    plan.notebook.write(edit.notes)
    if not plan.turns:  # the worker must not find an erased note again in its source
        for source in (iri.parse(source) for note in plan.notes for source in note.sources):
            if holder := workspace.graph.find(source.session, Scope.reader(None)):
                holder.write(summaries=[replace(holder.turn(source.turn or 0), pending=None)])
