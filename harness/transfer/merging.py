"""Importing an export of ours. Nothing in it says where it is written: the importer's scope does."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from harness import iri
from harness.errors import InputError
from harness.files import replace_file
from harness.memory.noting import Edit
from harness.memory.pinned import Pinned, statements_in
from harness.messages import Message
from harness.pieces import pieces
from harness.records import Batch, Frame, Note, Turn
from harness.runner.recording import masked
from harness.runner.workspace import Workspace
from harness.scope import Scope
from harness.store import dump, erasure
from harness.store.session import Session
from harness.transcripts.archive import Head, Header, Page, PinnedText, Record
from harness.transfer.adopting import Adoption
from harness.transfer.imported import Imported, Options

_AT_ONCE = 50


class Merging:
    def __init__(
        self,
        workspace: Workspace,
        file: Path,
        records: Iterable[Record],
        options: Options,
        *,
        in_folder: bool,
    ) -> None:
        """Check the records against the store, and write nothing."""
        self._workspace, self._records, self._options = workspace, records, options
        self._adoption = adoption = Adoption(workspace, records, options, in_folder=in_folder)
        self._rest = Imported(str(file), None)
        self._erased: set[str] = set()  # turns that the file has and this store erased, and their notes' text
        self._frames: dict[Session, Frame] = {}
        self.names = adoption.sessions
        self.holds_something = bool(adoption.names)
        self.messages = 0
        self._merging = bool(workspace.graph.notebooks(Scope.reader(None)))  # or else the store is empty
        for head, rest in self._sessions():
            session = self._enter(head, create=False)
            for turn in (record.turn for record in rest if isinstance(record, Page)):
                self.messages += len(turn.messages)
                self._compare(session, turn)

    def run(self, advance: Callable[[int], None]) -> Iterator[Imported]:
        """What is named is written before what names it, so that every IRI resolves at any moment."""
        workspace = self._workspace
        # Token ratios are everyone's, so one user cannot bring them to a store that is in use.
        sole = self._options.everyone or not self._merging
        header = next(iter(self._records))
        if isinstance(header, Header) and header.salt and self._options.everyone and not self._merging:
            workspace.graph.configure(salt=header.salt)
        for head, rest in self._sessions():
            yield self._restore(head, rest, advance)
        for note in _successors_first(record for record in self._records if isinstance(record, Note)):
            with workspace.lock:
                self._add_note(note)
        for session, frame in self._frames.items():
            with workspace.lock:
                notes = tuple((note, line) for note, line in frame.notes if session.notebook.note(note))
                session.write(frame=replace(frame, notes=notes))
        for record in self._records:
            with workspace.lock:
                if isinstance(record, Header) and record.token_ratios and sole:
                    workspace.models.calibration.adopt(record.token_ratios)
                elif isinstance(record, Head) and record.name not in self._adoption.names:
                    self._rest.skipped["sessions of other users"] += 1
                elif isinstance(record, PinnedText):
                    self._add_pinned(record)
        workspace.worker.resume()  # only now, so that it finds the notes that it had made
        workspace.embed()
        if self._rest.notes or self._rest.skipped:
            yield self._rest

    def _sessions(self) -> Iterator[tuple[Head, Iterator[Record]]]:
        """Each session that is taken, with the records that follow its head."""
        head = None

        def under(record: Record) -> Head | None:
            nonlocal head
            return (head := record if isinstance(record, Head) else head)

        for each, records in groupby(self._records, under):
            if each and each.name in self._adoption.names:
                yield each, (record for record in records if isinstance(record, Page | Batch))

    def _enter(self, head: Head, *, create: bool) -> Session:
        owner, group = self._adoption.owner(head)
        return self._workspace.graph.enter(self._adoption.names[head.name], owner, create=create, group=group)

    def _compare(self, session: Session, turn: Turn) -> None:
        with self._workspace.lock:
            if turn.number > session.last or not turn.messages:
                return
            known = session.turn(turn.number)
        if not known.messages:
            self._erased.add(known.iri)
        ours, theirs = (masked(self._workspace, each).messages for each in (known, turn))
        if ours[: len(theirs)] != theirs[: len(ours)]:
            raise InputError(
                f"{known.iri} differs from the turn in {self._rest.file}. Import it under another name."
            )

    def _restore(self, head: Head, records: Iterator[Record], advance: Callable[[int], None]) -> Imported:
        workspace, adoption = self._workspace, self._adoption
        session = self._enter(head, create=True)
        with workspace.lock:
            before, called = session.last, {batch.at for batch in dump.batches(session)}
        imported = Imported(self._rest.file, session.name)
        for some in pieces(records, _AT_ONCE):
            pages = [adoption.page(each) for each in some if isinstance(each, Page)]
            batches = (each for each in some if isinstance(each, Batch) and each.at not in called)
            with workspace.lock:
                self._write(session, pages, list(map(adoption.batch, batches)))
            kept = [page.turn for page in pages if page.turn.messages]
            imported.turns += len(kept)
            imported.added += sum(turn.number > before for turn in kept)
            imported.messages += (messages := sum(len(turn.messages) for turn in kept))
            advance(messages)
        if head.turns > before and not self._erased and (frame := adoption.frame(head)):
            self._frames[session] = frame  # but not one that may quote what was erased
        return imported

    def _write(self, session: Session, pages: list[Page], batches: list[Batch]) -> None:
        new = [page for page in pages if _is_new(page.turn, session)]
        # An erased turn is written empty and erased again, which keeps its number and its branch.
        turns = [replace(t, messages=t.messages or (Message("user", (), t.stored_at),)) for t in _turns(new)]
        session.write(turns=turns, entities={p.turn.number: p.entities for p in new}, batches=batches)
        for turn in _turns(new):
            if not turn.messages:
                erasure.remove_turn(session, turn.iri)
        self._workspace.index.catch_up(session.notebook, _turns(new))

    def _add_note(self, given: Note) -> None:
        graph, note = self._workspace.graph, self._adoption.note(given)
        notebook = note and graph.find_notebook(iri.parse(note.iri).session, Scope.reader(None))
        if not note or not notebook:
            self._rest.skipped["notes of another user or session"] += 1
        elif self._erased.intersection(note.sources):
            self._rest.skipped["notes from turns that were erased here"] += 1
            self._erased.add(note.text)
        elif (known := notebook.note(note.iri)) is None or _newness(note) > _newness(known):
            if note.superseded_by and not graph.node(iri.parse(note.superseded_by), notebook.scope):
                note = replace(note, superseded_by=notebook.iri)  # its successor was not exported
            edit = Edit(notebook, self._workspace.config.memory)
            earlier = (source for source in (known.sources if known else ()) if source not in note.sources)
            edit.put(replace(note, sources=(*earlier, *note.sources)))
            if note.claim and not note.superseded_by and self._merging:
                edit.reconcile(note.claim)
            notebook.write(edit.notes)
            self._rest.notes += 1

    def _add_pinned(self, pinned: PinnedText) -> None:
        if (user := self._adoption.users.get(pinned.owner)) is None:
            self._rest.skipped["pinned files of another user"] += 1
            return
        pinning = self._workspace.pinning(self._workspace.graph.notebook(user))
        files = Pinned.of(self._workspace.config.memory, user)
        file = files.user if pinned.file == "USER.md" else files.memory
        text = self._adoption.text(pinned.text)
        if not file.read() and not self._erased and len(text) <= file.cap:
            replace_file(file.path, f"{text}\n".encode())
        for statement in statements_in(text):
            try:
                if statement not in self._erased:
                    file.add(statement)
            except InputError:
                self._rest.skipped[f"lines past the cap of {pinned.file}"] += 1
        pinning.synchronise()


def _successors_first(notes: Iterable[Note]) -> Iterator[Note]:
    left = {note.iri: note for note in notes}
    for name in list(left):
        chain = []
        while note := left.pop(name, None):
            chain.append(note)
            name = note.superseded_by or ""
        yield from reversed(chain)


def _turns(pages: list[Page]) -> list[Turn]:
    return [page.turn for page in pages]


def _is_new(turn: Turn, session: Session) -> bool:
    return turn.number > session.last or 0 < len(session.turn(turn.number).messages) < len(turn.messages)


def _newness(note: Note) -> tuple[object, ...]:
    return note.stated_at, note.superseded_by is not None
