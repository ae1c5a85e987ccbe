"""`Harness`: the Python door. The parts behind it are imported on first use, to keep commands quick."""

from __future__ import annotations

import atexit
import os
from collections.abc import Callable, Generator, Iterable, Mapping
from datetime import datetime
from pathlib import Path
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any, Self

from harness import config as configuration
from harness.config import Config
from harness.events import Done, Event
from harness.iri import parse
from harness.memory import blackboard
from harness.records import Hit, Note, SessionInfo, Turn
from harness.runner import reading
from harness.runner.workspace import Workspace, moment
from harness.scope import Scope

if TYPE_CHECKING:
    from harness.context.prompt import Prompt
    from harness.recall.embedders import Embedder
    from harness.runner.importing import Imported
    from harness.runner.loop import Job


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

    def ask(self, session: str, text: str, *, user: str | None = None, at: datetime | None = None) -> str:
        """Take a turn and return the reply. `at` stands for now. If it fails, the text is still stored."""
        return self._begin(session, text, user, at, lambda event: None).result().reply

    def stream(
        self, session: str, text: str, *, user: str | None = None, at: datetime | None = None
    ) -> Generator[Event, None, None]:
        """Take a turn, and yield `Text` and `Lookup` events and last `Done`. Closing it stops the reply."""
        events = SimpleQueue[Event | None]()
        job = self._begin(session, text, user, at, events.put)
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
        use_model: bool = False,
        progress: Callable[[int, int], None] | None = None,
    ) -> list[Imported]:
        """Record what is new in a JSON or JSON Lines file. `progress` hears messages done and in all."""
        from harness.runner.importing import import_file

        return import_file(self._workspace, Path(path), session, user, use_model, progress)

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
        self, query: str, *, session: str | None = None, user: str | None = None, limit: int = 10
    ) -> list[Hit]:
        """The best passages of one session, or else of all the user's."""
        from harness.runner.searching import search

        return search(self._workspace, query, session, user, limit)

    def sparql(self, query: str, *, user: str | None = None) -> list[dict[str, Any]]:
        """Run a read-only query over the union of the user's sessions or, without a user, of all."""
        return self._workspace.graph.sparql(
            query, Scope.reader(user), self.config.memory.sparql_timeout_seconds
        )

    def blackboard(self, session: str, *, user: str | None = None, at: datetime | None = None) -> list[Note]:
        """The session's live notes, oldest first."""
        with self._workspace.lock:
            return blackboard.live(self._workspace.graph.enter(session, user, create=False), moment(at))

    def turns(self, session: str, *, user: str | None = None, last: int | None = None) -> list[Turn]:
        """The session's turns, or only the `last` so many, oldest first."""
        with self._workspace.lock:
            entered = self._workspace.graph.enter(session, user, create=False)
            numbers = range(1, entered.last + 1)
            return [
                entered.turn(number)
                for number in numbers[0 if last is None else max(0, len(numbers) - last) :]
            ]

    def sessions(self, *, user: str | None = None) -> list[SessionInfo]:
        """The user's sessions or, without a user, all, with the conversation's and the worker's tokens."""
        with self._workspace.lock:
            return [session.info() for session in self._workspace.graph.sessions(Scope.reader(user))]

    def flush(self, progress: Callable[[int, int], None] | None = None) -> None:
        """Return when the worker has caught up. `progress` hears how much is done, and of how much."""
        self._workspace.flush(progress)

    def close(self) -> None:
        """Release the store. What the worker has not reached is picked up at the next start."""
        atexit.unregister(self._workspace.close)
        self._workspace.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _begin(
        self, session: str, text: str, user: str | None, at: datetime | None, emit: Callable[[Event], None]
    ) -> Job[Done]:
        from harness.runner.turn import converse

        return self._workspace.models.start(lambda: converse(self._workspace, session, text, user, at, emit))
