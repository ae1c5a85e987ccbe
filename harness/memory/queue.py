"""What waits for the worker, and when it is due: batches of turns, and chores such as review."""

import threading
import time
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice

from harness.config.schema import Batch
from harness.store.session import Session

Task = Callable[[], None]


class Queue:
    """It is derived: each waiting turn is also marked in the graph, and is queued again at the next start."""

    def __init__(self, settings: Batch, work: Callable[[Session, list[int]], None]) -> None:
        self.closed = False
        self._settings = settings
        self._work = work
        self._changed = threading.Condition()
        self._waiting: dict[Session, dict[int, float]] = {}  # each turn with the time at which it is due
        self._chores: dict[Hashable, tuple[float, Task]] = {}
        self._busy: set[Hashable] = set()  # a session's batches, like a chore, are worked one at a time
        self._held: list[Session] = []
        self._flushes = 0

    def __len__(self) -> int:
        with self._changed:
            return sum(map(len, self._waiting.values()))

    def put(self, session: Session, turns: Iterable[int], *, overdue: bool = False) -> None:
        due = time.monotonic() + (0 if overdue else self._settings.flush_interval_seconds)
        with self._changed:
            for number in turns:
                self._waiting.setdefault(session, {}).setdefault(number, due)
            self._changed.notify_all()

    @contextmanager
    def holding(self, session: Session) -> Iterator[None]:
        """Keep a session's batches back during an import, which they would slow by a third."""
        with self._changed:
            self._held.append(session)
        try:
            yield
        finally:
            with self._changed:
                self._held.remove(session)
                self._changed.notify_all()

    def chore(self, key: Hashable, task: Task, delay: float = 0) -> None:
        """Asking again for a chore that is waiting changes nothing."""
        with self._changed:
            self._chores.setdefault(key, (time.monotonic() + delay, task))
            self._changed.notify_all()

    def take(self, done: Hashable) -> tuple[Hashable, Task] | None:
        """Wait for a task and its key; None once closed. `done` is the key of the caller's last one."""
        with self._changed:
            self._busy.discard(done)
            self._changed.notify_all()
            while not self.closed:
                now, times = time.monotonic(), self._times()
                key = next((key for key, due in times.items() if due <= now), None)
                if key is not None:
                    self._busy.add(key)
                    return key, self._batch(key) if isinstance(key, Session) else self._chores.pop(key)[1]
                self._changed.wait(min([*times.values(), now + 3600]) - now)
            return None

    def drain(self, timeout: float | None = None) -> bool:
        """Make every batch due, and wait until all that is due is done. False if the time ran out first."""

        def drained() -> bool:
            return self.closed or not (
                self._busy or self._held or any(due <= time.monotonic() for due in self._times().values())
            )

        with self._changed:
            self._flushes += 1
            self._changed.notify_all()
            try:
                return self._changed.wait_for(drained, timeout)
            finally:
                self._flushes -= 1

    def close(self) -> None:
        with self._changed:
            self.closed = True
            self._changed.notify_all()

    def _times(self) -> dict[Hashable, float]:
        times = {key: due for key, (due, _) in self._chores.items()} | {
            s: self._due(s) for s in self._waiting
        }
        return {key: due for key, due in times.items() if key not in self._busy and key not in self._held}

    def _due(self, session: Session) -> float:
        turns = self._waiting[session]
        return 0 if self._flushes or len(turns) >= self._settings.window_size else next(iter(turns.values()))

    def _batch(self, session: Session) -> Task:
        turns = self._waiting.pop(session)
        batch = list(islice(turns, self._settings.window_size))
        for number in batch:
            del turns[number]
        if turns:  # to the back of the line, so that one import does not starve the other sessions
            self._waiting[session] = turns
        return partial(self._work, session, batch)
