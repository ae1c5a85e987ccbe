"""What waits for this process's worker, and when it is due: sessions, and chores such as review."""

import math
import threading
import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

Task = Callable[[], None]


class _Visit(NamedTuple):
    """The key of a session's batches, which no chore's can equal."""

    session: str


class Queue:
    """It is derived: each waiting turn is marked in the graph, and is queued again at the next start."""

    def __init__(self, work: Callable[[str], None]) -> None:
        self.closed = False
        self.flushes = 0  # under way
        self._work = work
        self._changed = threading.Condition()
        self._tasks: dict[Hashable, tuple[float, Task]] = {}  # each with the time at which it is due
        self._turns: dict[str, int] = {}  # how many wait in each session
        self._busy: set[Hashable] = set()  # a session's batches, like a chore, are worked one at a time
        self._held: list[Hashable] = []

    def __len__(self) -> int:
        with self._changed:
            return sum(self._turns.values())

    def put(self, session: str, delay: float, turns: int = 1) -> None:
        """Have the worker look at a session after `delay` seconds, or sooner if it was going to."""
        with self._changed:
            self._turns[session] = turns
            self.chore(_Visit(session), partial(self._work, session), delay)

    @contextmanager
    def holding(self, session: str) -> Iterator[None]:
        """Keep a session's batches back during an import, which they would slow by a third."""
        with self._changed:
            self._held.append(_Visit(session))
        try:
            yield
        finally:
            with self._changed:
                self._held.remove(_Visit(session))
                self._changed.notify_all()

    def chore(self, key: Hashable, task: Task, delay: float = 0) -> None:
        """Asking again for a chore that is waiting can only bring it forward."""
        with self._changed:
            if (due := time.monotonic() + delay) < self._tasks.get(key, (math.inf,))[0]:
                self._tasks[key] = due, task
                self._changed.notify_all()

    def take(self, done: Hashable) -> tuple[Hashable, Task] | None:
        """Wait for a task and its key; None once closed. `done` is the key of the caller's last one."""
        with self._changed:
            self._busy.discard(done)
            if isinstance(done, _Visit) and done not in self._tasks:
                self._turns.pop(done.session, None)
            self._changed.notify_all()
            while not self.closed:
                now, soonest = time.monotonic(), math.inf
                for key, due in self._times():
                    if due <= now:  # it goes to the back of the line, so that no import starves the others
                        self._busy.add(key)
                        return key, self._tasks.pop(key)[1]
                    soonest = min(soonest, due)
                self._changed.wait(min(soonest - now, 3600))
            return None

    def drain(self, timeout: float | None = None) -> bool:
        """Wait until all that is due is done. False if the time ran out first."""

        def drained() -> bool:
            now = time.monotonic()
            return self.closed or not (
                self._busy or self._held or any(due <= now for _, due in self._times())
            )

        with self._changed:
            return self._changed.wait_for(drained, timeout)

    @contextmanager
    def flushing(self) -> Iterator[None]:
        """Meanwhile every batch is due."""
        with self._changed:
            self.flushes += 1
            self._changed.notify_all()
        try:
            yield
        finally:
            with self._changed:
                self.flushes -= 1

    def close(self) -> None:
        with self._changed:
            self.closed = True
            self._changed.notify_all()

    def _times(self) -> Iterator[tuple[Hashable, float]]:
        for key, (due, _) in self._tasks.items():
            if key not in self._busy and key not in self._held:
                yield key, 0 if self.flushes and isinstance(key, _Visit) else due
