"""Importing a file or a folder. All of it is read and checked before any of it is stored."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from harness.errors import InputError
from harness.files import as_path, storing
from harness.iri import check_name
from harness.runner.recording import digested, record
from harness.runner.workspace import Progress, Workspace
from harness.store.session import Session
from harness.transcripts import formats
from harness.transcripts.archive import Header
from harness.transcripts.conversation import Conversation
from harness.transcripts.messages import Entry, turns_of
from harness.transcripts.spool import Spool, scratch
from harness.transfer.imported import Imported, Options
from harness.transfer.merging import Merging


def import_file(
    workspace: Workspace, source: str | os.PathLike[str], options: Options, hear: Progress | None
) -> list[Imported]:
    path = as_path(source)
    if options.user is not None:
        check_name(options.user, "user")
    if hear and not callable(hear):
        raise InputError(f"`progress` is a function, not {hear!r:.60}.")
    if options.everyone and options.user is not None:
        raise InputError("An import is for one user or for everyone. Leave one of the two out.")
    folder, root = path.is_dir(), workspace.config.memory.root
    with scratch(root) as waiting:
        jobs: list[_Recording | Merging] = []
        for file in formats.under(path) if folder else [path]:
            with storing(root / "import"):
                parts = Spool[Any](waiting, formats.read(file, named=not folder))
            if isinstance(next(iter(parts), None), Header):
                jobs.append(Merging(workspace, file, parts, options, in_folder=folder))
            else:
                jobs.append(_Recording(workspace, file, parts, options, path if folder else None))
        _check_together(jobs, path)
        done, total = 0, sum(job.messages for job in jobs)

        def advance(messages: int) -> None:
            nonlocal done
            done += messages
            if hear:
                hear(done, total)

        return [imported for job in jobs for imported in job.run(advance)]


class _Recording:
    """A file of another product's conversations."""

    def __init__(
        self,
        workspace: Workspace,
        file: Path,
        parts: Iterable[Conversation],
        options: Options,
        top: Path | None,
    ) -> None:
        self._workspace, self._file, self._parts, self._options = workspace, file, parts, options
        found = [(conversation.id, len(conversation.entries)) for conversation in parts]
        stem = Path(file.relative_to(top or file.parent).as_posix().removesuffix(".gz")).with_suffix("")
        stem_given = options.session if options.session and not top else options.name(str(stem), alone=False)
        self.messages = sum(size for _, size in found)
        self.names = [
            options.name(id, alone=len(found) == 1 and not top) if id else stem_given + f"-{n}" * (n > 1)
            for n, (id, size) in enumerate(found, 1)
            if size
        ]
        for name in self.names:  # a session of someone else's stops the import before it starts
            workspace.graph.enter(name, options.user, create=False)

    def run(self, advance: Callable[[int], None]) -> Iterator[Imported]:
        names, rest = iter(self.names), Imported(str(self._file), None)
        for conversation in self._parts:
            if conversation.entries:
                yield self._record(next(names), conversation, advance)
            else:
                rest.skipped += conversation.skipped or Counter({"conversations with no messages": 1})
        if rest.skipped:
            yield rest

    def _record(self, name: str, conversation: Conversation, advance: Callable[[int], None]) -> Imported:
        workspace, user, entries = self._workspace, self._options.user, conversation.entries
        with workspace.lock:
            session = workspace.graph.enter(name, user, create=True)
            if (before := session.last) and conversation.branches:
                _rewind(session, entries)
        use_model = self._options.use_model
        turns = record(workspace, name, entries, user, whole=True, use_model=use_model, progress=advance)
        with workspace.lock:
            session.unload()  # thousands of sessions may wait for the worker, and need no turns in memory
            added = session.last - before
        return Imported(str(self._file), name, len(entries), len(turns), added, skipped=+conversation.skipped)


def _rewind(session: Session, entries: list[Entry]) -> None:
    """If the file has left the branch that was imported last time, its new turns start a branch here too."""
    turns = [digests for _, digests in digested(turns_of(entries), whole=True)]
    holders = [session.holder(digests[-1]) for digests in turns]
    left = set(session.turn(session.tip or 1).digests).difference(*turns)
    if left and any(holders) and not holders[-1]:
        session.follow(next(filter(None, reversed(holders))))


def _check_together(jobs: list[_Recording | Merging], path: Path) -> None:
    exports = [job for job in jobs if isinstance(job, Merging)]
    if not any(job.messages for job in jobs) and not any(job.holds_something for job in exports):
        raise InputError(f"{path} has no messages.")
    claims = Counter(name for job in jobs for name in job.names)
    if twice := [name for job in exports for name in job.names if claims[name] > 1]:
        raise InputError(f"{path} has session {twice[0]!r} twice. Import the exports one at a time.")
