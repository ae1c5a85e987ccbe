"""`Harness`: the Python door. The parts behind it are imported on first use, to keep commands quick."""

from __future__ import annotations

import atexit
import os
from collections.abc import Callable, Generator, Iterable, Mapping
from datetime import date, datetime
from pathlib import Path
from queue import SimpleQueue
from typing import IO, TYPE_CHECKING, Any, Self

from harness import config as configuration
from harness.config import Config
from harness.events import Done, Event
from harness.iri import parse
from harness.records import Hit, Kind, Note, SessionInfo, Tier, Turn
from harness.runner import reading, remembering
from harness.runner.view import View
from harness.runner.workspace import Workspace, moment
from harness.scope import Scope

if TYPE_CHECKING:
    import rdflib

    from harness.context.prompt import Prompt
    from harness.media import Attachment
    from harness.recall.embedders import Embedder
    from harness.runner.forgetting import Erasure
    from harness.runner.loop import Job
    from harness.store.backups.manifest import Backup
    from harness.transfer.imported import Imported
    from harness.upkeep.reindexing import Reindexed


class Harness:
    """Conversations of any length on a fixed budget. It is safe to share between threads."""

    def __init__(self, config: Config, *, resume: bool = True, embedder: Embedder | None = None) -> None:
        """With `resume`, the worker at once picks up what it had left at the last exit.

        `embedder` is one of your own, in place of the config's.
        """
        self.config = config
        self._workspace = Workspace(config, embedder)
        atexit.register(self._workspace.close)  # threads that are inside native code must not be cut off
        if resume:
            self._workspace.resume()

    @classmethod
    def open(cls, path: str | os.PathLike[str] | None = None, **settings: Mapping[str, Any]) -> Self:
        """Open with the config at `path`, else ./config.toml, else the user's, else the defaults.

        Keywords are tables that win over the file's: `Harness.open(memory={"root": "./data"})`.
        """
        return cls(configuration.load(path, settings))

    def ask(
        self,
        session: str,
        text: str,
        *,
        user: str | None = None,
        at: datetime | None = None,
        tools: Iterable[Callable[..., object]] = (),
        attachments: Iterable[Attachment] = (),
    ) -> str:
        """Take a turn and return the reply. `at` stands for now. If it fails, the text is still stored.

        `tools` are typed functions for the model to call. `attachments` are images, PDFs or text files.
        """
        return self._begin(session, lambda event: None, text, user, at, tools, attachments).result().reply

    def stream(
        self,
        session: str,
        text: str,
        *,
        user: str | None = None,
        at: datetime | None = None,
        tools: Iterable[Callable[..., object]] = (),
        attachments: Iterable[Attachment] = (),
    ) -> Generator[Event, None, None]:
        """Take a turn, and yield `Text`, `Lookup`, `ToolCall` and last `Done`. Closing it stops the reply."""
        events = SimpleQueue[Event | None]()
        job = self._begin(session, events.put, text, user, at, tools, attachments)
        try:
            job.outcome.add_done_callback(lambda _: events.put(None))
            yield from iter(events.get, None)
            job.result()
        finally:
            job.stop()

    def record(
        self,
        session: str,
        messages: Iterable[Mapping[str, Any]],
        *,
        user: str | None = None,
        whole: bool = False,
        use_model: bool = False,
    ) -> list[str]:
        """Add history from elsewhere, and return its turns' IRIs.

        Messages have a `role`, `content` and perhaps an ISO `at`. Dated turns that are already stored are
        not added again. Nor are undated ones if `whole` says that this is the transcript from its start.
        """
        from harness.runner.recording import record
        from harness.transcripts.messages import read_all

        return record(self._workspace, session, read_all(messages), user, whole=whole, use_model=use_model)

    def import_file(
        self,
        path: str | os.PathLike[str],
        session: str | None = None,
        *,
        user: str | None = None,
        everyone: bool = False,
        use_model: bool = False,
        progress: Callable[[int, int], None] | None = None,
    ) -> list[Imported]:
        """Add what is new in a transcript, an export or a folder. `progress` hears messages done and in all.

        All of it becomes the user's. With `everyone`, an export that you trust keeps its own owners.
        """
        from harness.transfer.imported import Options
        from harness.transfer.importing import import_file

        return import_file(self._workspace, path, Options(session, user, everyone, use_model), progress)

    def export(
        self,
        to: str | os.PathLike[str] | IO[bytes],
        *,
        format: str | None = None,
        session: str | None = None,
        user: str | None = None,
    ) -> None:
        """Write out one session, or all of the user's memory or, with neither, the whole store.

        `format` is jsonl, markdown, trig, nquads or jsonld. By default the file's name tells.
        """
        from harness.transfer.exporting import export, select

        export(select(self._workspace, session, Scope.reader(user)), to, format)

    def dataset(self, *, session: str | None = None, user: str | None = None) -> rdflib.Dataset:
        """A copy of what `export` would write, with a named graph for each session and notebook."""
        from harness.transcripts.linked_data import dataset
        from harness.transfer.exporting import select

        return dataset(select(self._workspace, session, Scope.reader(user)).quads())

    def prompt(
        self, session: str, text: str, *, user: str | None = None, at: datetime | None = None
    ) -> Prompt:
        """What `ask` would send, and why. Nothing is sent or stored."""
        from harness.runner.prompting import preview

        return preview(self._workspace, session, text, user, moment(at))

    def rehearse(
        self, session: str, messages: Iterable[Mapping[str, Any]], *, user: str | None = None
    ) -> Prompt:
        """Take one turn with the given reply and no model, and return what `ask` would have sent."""
        from harness.runner.rehearsing import rehearse
        from harness.transcripts.messages import read_all

        return rehearse(self._workspace, session, read_all(messages), user)

    def lookup(self, iri: str, *, user: str | None = None) -> str:
        """The text behind an IRI. Without a user, in any session."""
        return reading.lookup(self._workspace, parse(iri), Scope.reader(user), moment(None))

    def search(
        self,
        query: str = "",
        *,
        session: str | None = None,
        user: str | None = None,
        kind: str | None = None,
        since: date | str | None = None,
        until: date | str | None = None,
        limit: int = 10,
    ) -> list[Hit]:
        """The best passages and notes of one session, or else of all the user's.

        With `kind`, only notes of that kind. With a period and no query, the summaries of its turns.
        """
        from harness.runner.searching import period, search

        return search(self._workspace, query, session, user, kind, period(since, until), limit)

    def sparql(self, query: str, *, user: str | None = None) -> list[dict[str, Any]]:
        """Run a read-only query over the union of the user's sessions or, without a user, of all."""
        return self._workspace.graph.sparql(
            query, Scope.reader(user), self.config.memory.sparql_timeout_seconds
        )

    def blackboard(self, session: str, *, user: str | None = None, at: datetime | None = None) -> list[Note]:
        """The live notes that the session sees, oldest first."""
        with self._workspace.lock:
            notebook = self._workspace.graph.enter(session, user, create=False).notebook
            return View(self._workspace, notebook).blackboard(moment(at))

    def remember(
        self,
        text: str,
        *,
        user: str | None = None,
        session: str | None = None,
        kind: Kind | None = None,
        priority: float | None = None,
        tags: Iterable[str] = (),
        pin: bool = False,
        by_user: bool = True,
        at: datetime | None = None,
    ) -> Note:
        """Add a note for a user, or for a session that has none. `priority` is from 0 to 1.

        Unless it is `by_user`, as when a model wrote it, it is never a rule and review never pins it.
        """
        notebook = remembering.notebook_of(self._workspace, session, user, create=True)
        wishes = remembering.Wishes(priority, tags, pin or None)
        return remembering.remember(self._workspace, notebook, text, kind, wishes, moment(at), by_user)

    def amend(
        self,
        iri: str,
        *,
        user: str | None = None,
        text: str | None = None,
        priority: float | None = None,
        tags: Iterable[str] | None = None,
        pin: bool | None = None,
    ) -> Note:
        """Change what is given of a note. New words make a new note, which supersedes it."""
        wishes = remembering.Wishes(priority, tags, pin)
        return remembering.amend(self._workspace, iri, Scope.reader(user), text, wishes, moment(None))

    def notes(
        self,
        *,
        user: str | None = None,
        session: str | None = None,
        kind: str | None = None,
        tier: Tier | None = None,
        at: datetime | None = None,
    ) -> list[remembering.ValuedNote]:
        """Each note with its tier, value, sources and why it is there."""
        notebook = remembering.notebook_of(self._workspace, session, user)
        return remembering.notes(self._workspace, notebook, moment(at), kind, tier)

    def profile(self, *, user: str | None = None, session: str | None = None) -> dict[str, Any]:
        """What holds of the user now, ready for JSON."""
        notebook = remembering.notebook_of(self._workspace, session, user)
        return remembering.profile(self._workspace, notebook, moment(None))

    def review(
        self, *, user: str | None = None, session: str | None = None, at: datetime | None = None
    ) -> int:
        """Review the notes now, as the worker does by itself, and return how many moved."""
        return self._workspace.reviews.run(
            remembering.notebook_of(self._workspace, session, user), moment(at)
        )

    def digest(self, day: date | None = None, *, user: str) -> str:
        """A day of the user's as Markdown, today unless told. Their `daily/` folder is brought up to date."""
        self._workspace.reviews.write_digests(user)
        (text,) = self._workspace.reviews.digests(user, [day or date.today()]).values()
        return text

    def group(self, session: str, *, user: str | None = None) -> None:
        """Start a session as a group's: it never loads or writes anyone's personal memory."""
        self._workspace.graph.enter(session, user, create=True, group=True)

    def forget(self, iri: str, *, user: str | None = None, dry_run: bool = False) -> Erasure:
        """Erase a turn, a note, a session or a user (`memory:~NAME`), with all that was derived from it.

        It is off the disk when this returns. With `dry_run`, only say what would go.
        """
        from harness.runner.forgetting import forget

        return forget(self._workspace, iri, Scope.reader(user), dry_run=dry_run)

    def turns(self, session: str, *, user: str | None = None, last: int | None = None) -> list[Turn]:
        """The session's turns, or only the `last` so many, oldest first."""
        return reading.turns(self._workspace, session, user, last)

    def sessions(self, *, user: str | None = None) -> list[SessionInfo]:
        """The user's sessions or, without a user, all, with the conversation's and the worker's tokens."""
        return reading.sessions(self._workspace, Scope.reader(user))

    def flush(self, progress: Callable[[int, int], None] | None = None) -> None:
        """Return when the worker has caught up. `progress` hears how much is done, and of how much."""
        self._workspace.flush(progress)

    def backup(self, folder: str | os.PathLike[str]) -> Backup:
        """Copy the graph and every user's pinned files into a new folder, while others go on writing."""
        from harness.upkeep.backing_up import back_up

        return back_up(self._workspace, Path(folder))

    @staticmethod
    def restore(
        folder: str | os.PathLike[str],
        path: str | os.PathLike[str] | None = None,
        **settings: Mapping[str, Any],
    ) -> Backup:
        """Fill an empty store from a backup. Nobody may have it open, so it is named as for `open`."""
        from harness.upkeep.restoring import restore

        return restore(configuration.load(path, settings).memory, Path(folder))

    def reindex(self, progress: Callable[[int, int], None] | None = None) -> Reindexed:
        """Make the search index anew. `progress` hears of turns, and then of passages that get vectors."""
        from harness.upkeep.reindexing import reindex

        return reindex(self._workspace, progress)

    def close(self) -> None:
        """Release the store. What the worker has not reached is picked up at the next start."""
        atexit.unregister(self._workspace.close)
        self._workspace.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _begin(self, session: str, emit: Callable[[Event], None], *asked: Any) -> Job[Done]:
        from harness.runner.question import Question
        from harness.runner.turn import converse

        question = Question.of(*asked)
        return self._workspace.models.start(lambda: converse(self._workspace, session, question, emit))
