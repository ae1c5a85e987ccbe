"""The one event loop on which every model call runs, whichever thread or loop asked for it."""

import asyncio
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, InvalidStateError, wait
from contextlib import suppress
from typing import Any, Generic, TypeVar

from harness.errors import InputError

T = TypeVar("T")


class Job(Generic[T]):
    """A coroutine under way. `outcome` is set only after it has cleaned up, even if it was cancelled."""

    def __init__(self, loop: asyncio.AbstractEventLoop, work: Callable[[], Awaitable[T]]) -> None:
        self.outcome: Future[T] = Future()
        self._loop = loop
        self._task: asyncio.Future[T]
        loop.call_soon_threadsafe(self._start, work)

    def cancel(self) -> None:
        if not self.outcome.done():
            with suppress(RuntimeError):  # the loop has closed, and cancelled it
                # One more pass of the loop lets a task that has only just started reach its clean-up.
                self._loop.call_soon_threadsafe(self._loop.call_soon, lambda: self._task.cancel())

    def stop(self) -> None:
        self.cancel()
        wait([self.outcome])

    def result(self) -> T:
        """Wait for it. If the wait is interrupted, by Ctrl-C say, stop it."""
        try:
            return self.outcome.result()
        finally:
            self.stop()

    def _start(self, work: Callable[[], Awaitable[T]]) -> None:
        self._task = asyncio.ensure_future(work())
        self._task.add_done_callback(self._finish)

    def _finish(self, task: "asyncio.Future[T]") -> None:
        with suppress(InvalidStateError):
            if task.cancelled():
                self.outcome.cancel()
                self.outcome.set_running_or_notify_cancel()
            elif error := task.exception():
                self.outcome.set_exception(error)
            else:
                self.outcome.set_result(task.result())


class Loop:
    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="harness-loop", daemon=True)
        self._thread.start()

    def start(self, work: Callable[[], Awaitable[T]]) -> Job[T]:
        if threading.current_thread() is self._thread:
            raise InputError("An async tool cannot wait for Harness. Make it a plain function.")
        return Job(self._loop, work)

    def close(self, last: Callable[[], Awaitable[Any]]) -> None:
        """Cancel what is under way, let it clean up, and run `last`."""

        async def wind_down() -> None:
            others = asyncio.all_tasks() - {asyncio.current_task()}
            for task in others:
                task.cancel()
            await asyncio.gather(*others, return_exceptions=True)
            await last()
            await self._loop.shutdown_asyncgens()

        Job(self._loop, wind_down).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
