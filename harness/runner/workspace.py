"""The open parts of one harness. The dear ones start on first use, so that a lookup needs none of them."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from harness.config import Config
from harness.errors import ClosedError, HarnessError, InputError, NotFoundError
from harness.latest import Latest
from harness.pace import Pace
from harness.runner.erasures import Erasures
from harness.store.opening import open_graph
from harness.wording import Wording

if TYPE_CHECKING:
    from harness.memory.pinning import Pinning
    from harness.memory.worker import Worker
    from harness.recall.embedders import Embedder
    from harness.recall.embedding import Embedding
    from harness.runner.models import Models
    from harness.runner.reviewing import Reviews
    from harness.store.index import Index
    from harness.store.index.shelf import Shelf
    from harness.store.notebook import Notebook
    from harness.store.session import Session
    from harness.text.masking import Masker

_WARNINGS = 100  # that are remembered, so as not to be repeated
GRACE = 3  # seconds that closing waits for a batch that is under way, and is already being paid for

T = TypeVar("T")
Progress = Callable[[int, int], None]  # hears how much is done, and how much there is


class part(Generic[T]):
    """A cached property that is made once even when threads race for it, and not after closing."""

    def __init__(self, make: Callable[[Workspace], T]) -> None:
        self._make = make

    def __get__(self, workspace: Workspace, owner: type | None = None) -> T:
        with workspace.lock:
            parts: dict[str, Any] = vars(workspace)
            if self._make.__name__ not in parts:
                if workspace.closed:
                    raise ClosedError
                parts[self._make.__name__] = self._make(workspace)
            made: T = parts[self._make.__name__]
            return made


class Workspace:
    def __init__(self, config: Config, embedder: Embedder | None = None) -> None:
        self._embedder = embedder
        self.config = config
        self.wording = Wording.load(config.prompt)
        self.graph = open_graph(config.memory)
        self.lock = self.graph.lock
        self.pace = Pace()
        self._warned = Latest[str, bool](_WARNINGS)
        self.closed = False
        self.erasures = Erasures(self)
        self.erasures.resume()

    @property
    def index_folder(self) -> Path:
        return self.config.memory.index_root / f"index-{self.graph.id}"

    @part
    def index(self) -> Index:
        from harness.store.index import Index

        return Index(self.index_folder, self.graph)

    @part
    def models(self) -> Models:
        from harness.runner.models import Models

        return Models(self.config, self.graph)

    @part
    def worker(self) -> Worker:
        from harness.memory.worker import Worker

        worker = Worker(self.config, self.wording, self.graph, self.models, self.pace)
        worker.every(self.graph.peers.upkeep_seconds, self.erasures.catch_up)
        return worker

    @part
    def embedding(self) -> Embedding | None:
        if self._embedder is None and self.config.models.embedding == "none":
            return None
        from harness.recall.embedding import Embedding

        return Embedding(self.config, self.index, self.lock, self.pace, self._embedder)

    @part
    def reviews(self) -> Reviews:
        from harness.runner.reviewing import Reviews

        return Reviews(self)

    @part
    def masker(self) -> Masker:
        from harness.text.masking import Masker

        privacy = self.config.memory.privacy
        return Masker(privacy.patterns, known=privacy.mask)

    def pinning(self, notebook: Notebook) -> Pinning:
        from harness.memory.pinning import Pinning

        pinning = Pinning(notebook, self.config.memory, self.masker, self.graph.id)
        pinning.synchronise()
        return pinning

    def check(self) -> None:
        """Raise if a turn could not be stored now."""
        self.graph.setting("format")
        self.graph.peers.check()

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Around upkeep, whose failure is told and stops nothing."""
        try:
            yield
        except HarnessError as error:
            self.warn_once(error)

    def warn_once(self, warning: str | HarnessError) -> None:
        if not self._warned.get(str(warning)):
            self._warned.put(str(warning), True)
            logging.getLogger("harness").warning("%s", warning)

    def flush(self, progress: Progress | None = None) -> None:
        with self.pace.hurrying():
            self.erasures.catch_up()
            self.worker.flush(progress)
            self.reviews.finish()
            if self.embedding:
                self.embedding.flush(progress)

    def embed(self) -> None:
        """Have the embedder look for new passages."""
        if self.embedding:
            self.embedding.wake()

    def resume(self) -> None:
        """Take up the work left from last time, and have the embedder ready for the first message."""
        self.embed()
        _ = self.reviews  # which starts the worker, and makes up for a daily review that was missed

    def shelf(self, session: Session) -> Shelf:
        """What can be searched from inside `session`, up to date."""
        if self.closed:
            raise ClosedError
        if session.gone:
            raise NotFoundError(f"Session {session.name!r} has just been erased.")
        return self.index.shelf(session.notebook)

    def close(self) -> None:
        started = vars(self)
        self.erasures.wait(GRACE)
        with self.lock:
            if self.closed:
                return
            if "reviews" in started:
                with self.reporting():
                    self.reviews.finish()
            self.closed = True
        try:
            if "worker" in started:
                self.worker.stop(GRACE)
            if started.get("embedding"):
                started["embedding"].close(GRACE)
        finally:
            if "models" in started:
                self.models.close()
            with self.lock:
                if "index" in started:
                    self.index.close()
            self.graph.close()


def moment(at: datetime | None) -> datetime:
    """`at` or now, with a time zone. A time that has none is UTC."""
    if at is None:
        return datetime.now().astimezone()
    if not isinstance(at, datetime) or not 1 < at.year < 9998:
        raise InputError(f"`at` must be a datetime in the years 2 to 9997, not {at!r:.80}.")
    return at if at.tzinfo else at.replace(tzinfo=UTC)
