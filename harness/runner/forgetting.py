"""What an erasure takes with it, and taking that. `erasures` sees to it that a crash only delays it."""

import shutil
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from harness import iri
from harness.config.schema import Memory
from harness.errors import InputError, NotFoundError
from harness.files import storing
from harness.memory import digest, minutes, mirror, pinned
from harness.memory.noting import Edit
from harness.records import Note
from harness.runner.workspace import Workspace
from harness.scope import Scope
from harness.store import erasure
from harness.store.index.upkeep import remove_earlier
from harness.store.notebook import Notebook
from harness.store.session import Session
from harness.store.tenant import Tenant
from harness.text.terms import fingerprint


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
    address, erasures = iri.parse(target), workspace.erasures
    if dry_run:
        with workspace.lock:
            return _described(workspace, address, _plan(workspace, address, scope))
    with erasures.postponed():
        with workspace.lock:
            plan = _plan(workspace, address, scope)
            described = _described(workspace, address, plan)
            notebooks = {plan.notebook.name, *(session.notebook.name for session in plan.sessions)}
            erasures.begin(address.iri, plan.notebook.tenant, sorted(notebooks))
        erasures.finish()
    return described


def remove(workspace: Workspace, address: iri.Address, tenant: Tenant) -> None:
    """From the graph. The name may by now be another tenant's, and is then left alone."""
    user = tenant.name.removeprefix(iri.NOTEBOOK) if tenant.name.startswith(iri.NOTEBOOK) else None
    with suppress(NotFoundError):  # it is already gone
        _remove(workspace, _plan(workspace, address, Scope(user, address.session)))


def sweep(workspace: Workspace, keys: list[str] | None) -> None:
    """From this folder's index and users' files: those of the notebooks with these keys, or of all."""
    settings, users = workspace.config.memory, dict[str, Path]()
    remove_earlier(workspace.index_folder)
    for key in workspace.index.keys() if keys is None else keys:
        with workspace.lock:
            name = workspace.index.prune(key)
        if name and name.startswith(iri.NOTEBOOK):
            users[name[1:]] = pinned.folder(settings, name[1:])
    users |= {
        u: home for u, home in mirror.copies(settings) if keys is None or iri.key(iri.NOTEBOOK + u) in keys
    }
    for user, home in users.items():
        with (notebook := workspace.graph.notebook(user)).tenant:
            _remove_copies(settings, user)
            workspace.pinning(notebook)  # which brings the working copies up to date
            if notebook.stored:
                workspace.reviews.write_digests(user)
            elif settings.l0_graph_endpoint:
                _remove_folder(home)


def _described(workspace: Workspace, address: iri.Address, plan: _Plan) -> Erasure:
    user = plan.notebook.user if plan.whole_user else None
    files = sorted(pinned.folder(workspace.config.memory, user).rglob("*.md")) if user else []
    summaries = (text for session, numbers in plan.turns.items() for text in session.summaries(numbers))
    return Erasure(
        address.iri,
        tuple(session.name for session in plan.sessions),
        dict(zip(plan.turn_iris, summaries, strict=True)),
        tuple(plan.notes),
        tuple(map(str, files)),
    )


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
    elif session and address.turn and address.turn <= session.last and address.turn not in session.erased:
        mates = erasure.batch_mates(session, address.iri) - session.erased
        return _with_notes(
            workspace, _Plan(session.notebook, turns={session: [address.turn]}, mates={session: mates})
        )
    elif notebook and notebook.user and address.turn is None:
        sessions, notes = graph.sessions(Scope(notebook.user)), list(notebook.catalogue.notes.values())
        if sessions or notebook.stored or pinned.folder(workspace.config.memory, notebook.user).exists():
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
        _remove_folder(pinned.folder(settings, notebook.user))
    elif notebook.user:
        _remove_copies(settings, notebook.user)
        for note in plan.notes:
            if note.tier == "pinned":
                workspace.pinning(notebook).unpin(note, "erased")
    if not plan.whole_user and notebook.name not in (session.name for session in plan.sessions):
        _reconsider(workspace, plan)
        erasure.remove_sources(notebook, [note.iri for note in plan.notes], plan.turn_iris)
    erasure.remove_prompts(notebook, graph.sessions(notebook.scope))
    if plan.whole_user:
        erasure.remove_graphs(notebook, [*plan.sessions, notebook])
    elif plan.sessions:
        erasure.remove_graphs(notebook, plan.sessions)
        for session in plan.sessions:
            if session.group:  # or its next message would bring personal memory in
                graph.enter(session.name, session.owner, create=True, group=True)
    else:
        for session, (number,) in plan.turns.items():
            erasure.remove_turn(session, iri.turn(session.name, number))


def _remove_copies(settings: Memory, user: str) -> None:
    """The digests, which are written anew, and the drafts that a crash or a full disk has left."""
    digest.prune(settings, user, keep=[])
    for name in ("MEMORY.new", "USER.new", ".synced.new"):
        if (draft := pinned.folder(settings, user) / name).exists():
            with storing(draft):
                draft.unlink()


def _remove_folder(home: Path) -> None:
    if home.exists():
        with storing(home):
            shutil.rmtree(home)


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
