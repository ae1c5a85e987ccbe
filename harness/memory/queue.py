"""Which turns wait for the worker, and when a batch of them is due."""

import threading
import time
from collections.abc import Iterable
from itertools import islice

from harness.config.schema import Batch
from harness.store.session import Session


class Queue:
    """It is derived: each waiting turn is also marked in the graph, and is queued again at the next start."""

    def __init__(self, settings: Batch) -> None:
        self._settings = settings
        self._changed = threading.Condition()
        self._waiting: dict[Session, dict[int, float]] = {}  # each turn with the time at which it is due
        self._busy = False
        self._flushes = 0
        self.closed = False

    def __len__(self) -> int:
        with self._changed:
            return sum(map(len, self._waiting.values()))

    def put(self, session: Session, turns: Iterable[int], *, overdue: bool = False) -> None:
        due = time.monotonic() + (0 if overdue else self._settings.flush_interval_seconds)
        with self._changed:
            for number in turns:
                self._waiting.setdefault(session, {}).setdefault(number, due)
            self._changed.notify_all()

    def take(self) -> tuple[Session, list[int]] | None:
        """Wait for the next batch; None once closed. Calling it says that the batch before is done."""
        with self._changed:
            self._busy = False
            self._changed.notify_all()
            while not self.closed:
                now = time.monotonic()
                if session := next((s for s in self._waiting if self._due(s) <= now), None):
                    self._busy = True
                    return session, self._batch(session)
                soonest = min(map(self._due, self._waiting), default=now + 3600)
                self._changed.wait(min(soonest - now, 3600))
            return None

    def drain(self, timeout: float | None = None) -> bool:
        """Make everything due, and wait until it is done. False if the time ran out first."""
        with self._changed:
            self._flushes += 1
            self._changed.notify_all()
            try:
                return self._changed.wait_for(
                    lambda: self.closed or not (self._waiting or self._busy), timeout
                )
            finally:
                self._flushes -= 1

    def close(self) -> None:
        with self._changed:
            self.closed = True
            self._changed.notify_all()

    def _due(self, session: Session) -> float:
        turns = self._waiting[session]
        return 0 if self._flushes or len(turns) >= self._settings.window_size else next(iter(turns.values()))

    def _batch(self, session: Session) -> list[int]:
        turns = self._waiting.pop(session)
        batch = list(islice(turns, self._settings.window_size))
        for number in batch:
            del turns[number]
        if turns:  # to the back of the line, so that one import does not starve the other sessions
            self._waiting[session] = turns
        return batch
