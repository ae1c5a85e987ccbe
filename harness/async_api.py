"""`AsyncHarness`: the same door for asyncio. Every method is `Harness`'s, awaited."""

import asyncio
import functools
import os
from collections.abc import AsyncGenerator, Callable, Coroutine, Iterable, Mapping
from contextlib import aclosing, suppress
from datetime import datetime
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from harness.api import Harness
from harness.events import Done, Event
from harness.media import Attachment
from harness.store.backups.manifest import Backup

P = ParamSpec("P")
T = TypeVar("T")


def _in_thread(
    method: Callable[Concatenate[Harness, P], T],
) -> Callable[Concatenate["AsyncHarness", P], Coroutine[Any, Any, T]]:
    async def awaited(self: "AsyncHarness", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await asyncio.to_thread(method, self.sync, *args, **kwargs)

    functools.update_wrapper(awaited, method)
    return awaited


class AsyncHarness:
    def __init__(self, sync: Harness) -> None:
        self.sync = sync
        self.config = sync.config

    @classmethod
    def open(cls, path: str | os.PathLike[str] | None = None, **settings: Mapping[str, Any]) -> Self:
        """As `Harness.open`. Use it as `async with AsyncHarness.open() as h:`."""
        return cls(Harness.open(path, **settings))

    async def ask(
        self,
        session: str,
        text: str,
        *,
        user: str | None = None,
        at: datetime | None = None,
        tools: Iterable[Callable[..., object]] = (),
        attachments: Iterable[Attachment] = (),
    ) -> str:
        """As `Harness.ask`. Cancelling it stops the reply, and keeps the text."""
        async with aclosing(
            self.stream(session, text, user=user, at=at, tools=tools, attachments=attachments)
        ) as events:
            return "".join([event.reply async for event in events if isinstance(event, Done)])

    async def stream(
        self,
        session: str,
        text: str,
        *,
        user: str | None = None,
        at: datetime | None = None,
        tools: Iterable[Callable[..., object]] = (),
        attachments: Iterable[Attachment] = (),
    ) -> AsyncGenerator[Event, None]:
        """As `Harness.stream`."""
        loop, events = asyncio.get_running_loop(), asyncio.Queue[Event | None]()

        def emit(event: Event | None) -> None:
            with suppress(RuntimeError):  # the caller's loop has closed
                loop.call_soon_threadsafe(events.put_nowait, event)

        job = self.sync._begin(session, emit, text, user, at, tools, attachments, loop)
        job.outcome.add_done_callback(lambda _: emit(None))
        try:
            while event := await events.get():
                yield event
            job.result()
        finally:
            if not job.outcome.done():
                await asyncio.to_thread(job.stop)

    @staticmethod
    async def restore(
        folder: str | os.PathLike[str],
        path: str | os.PathLike[str] | None = None,
        **settings: Mapping[str, Any],
    ) -> Backup:
        """As `Harness.restore`."""
        return await asyncio.to_thread(Harness.restore, folder, path, **settings)

    record = _in_thread(Harness.record)
    import_file = _in_thread(Harness.import_file)
    export = _in_thread(Harness.export)
    dataset = _in_thread(Harness.dataset)
    prompt = _in_thread(Harness.prompt)
    rehearse = _in_thread(Harness.rehearse)
    lookup = _in_thread(Harness.lookup)
    search = _in_thread(Harness.search)
    sparql = _in_thread(Harness.sparql)
    blackboard = _in_thread(Harness.blackboard)
    remember = _in_thread(Harness.remember)
    amend = _in_thread(Harness.amend)
    notes = _in_thread(Harness.notes)
    profile = _in_thread(Harness.profile)
    review = _in_thread(Harness.review)
    digest = _in_thread(Harness.digest)
    group = _in_thread(Harness.group)
    forget = _in_thread(Harness.forget)
    turns = _in_thread(Harness.turns)
    sessions = _in_thread(Harness.sessions)
    flush = _in_thread(Harness.flush)
    backup = _in_thread(Harness.backup)
    reindex = _in_thread(Harness.reindex)
    close = _in_thread(Harness.close)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()
