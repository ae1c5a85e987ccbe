"""Model calls, each of which teaches us how that model counts."""

from __future__ import annotations

import asyncio
import logging
import threading
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from contextvars import ContextVar
from functools import cached_property
from itertools import count, takewhile
from typing import TYPE_CHECKING, TypeVar
from weakref import WeakValueDictionary

from harness.config import Config
from harness.errors import ClosedError, InputError
from harness.iri import check_name
from harness.messages import Json
from harness.providers.reply import Reply
from harness.providers.wire import WIRES
from harness.runner.calibration import Calibration
from harness.runner.loop import Job, Loop
from harness.store.graph import Graph
from harness.tokens import Meter

if TYPE_CHECKING:
    from harness.providers.client import Client

T = TypeVar("T")

_POLL = 0.02  # seconds
_QUIET_POLLS = 1500  # then the wait is told, but goes on, since a turn may take any time
_held = ContextVar[tuple[tuple[object, str], ...]]("floors", default=())  # by a turn, and so by its tools

log = logging.getLogger("harness")


class Models:
    def __init__(self, config: Config, graph: Graph) -> None:
        self.calibration = Calibration(graph, config.context.budget)
        self.wire = WIRES[config.provider.protocol]()
        self._config, self._graph = config, graph
        self._loop: Loop | None = None
        self._starting = threading.Lock()
        self._closed = False
        self._floors = WeakValueDictionary[str, asyncio.Lock]()

    @cached_property
    def client(self) -> Client:
        from harness.providers.client import Client

        return Client(self._config.provider, self.wire)

    def limits(self, model: str) -> tuple[int, Meter]:
        return self.calibration.budget(model), self.calibration.meter(model)

    @asynccontextmanager
    async def floor(self, session: str) -> AsyncIterator[None]:
        """Held for a whole turn, so that each turn of a session sees the one before it."""
        check_name(session, "session")
        if (self, session) in _held.get():
            raise InputError(f"A tool cannot ask in session {session!r}, which is waiting for that tool.")
        _held.set((*_held.get(), (self, session)))
        async with self._floors.setdefault(session, asyncio.Lock()):
            with self._graph.lease("floor", session) as lease:
                for polls in takewhile(lambda _: not lease.attempt(), count()):
                    if polls == _QUIET_POLLS:
                        log.warning("A session is waiting for a turn of another process. Is that suspended?")
                    await asyncio.sleep(_POLL)
                yield

    async def send(self, request: Json, reply: Reply, key_variable: str = "") -> None:
        await self.client.send(request, reply, key_variable)
        self.calibration.learn(request, reply.usage.prompt_tokens)

    def call(self, request: Json, reply: Reply, key_variable: str = "") -> None:
        """`send`, for a thread."""
        self.start(lambda: self.send(request, reply, key_variable)).result()

    def start(self, work: Callable[[], Awaitable[T]]) -> Job[T]:
        with self._starting:
            if self._closed:
                raise ClosedError
            self._loop = self._loop or Loop()
            return self._loop.start(work)

    def close(self) -> None:
        with self._starting:
            self._closed = True
        if self._loop:
            self._loop.close(self.client.close)
