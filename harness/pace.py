"""Background threads give way to turns, with which they would fight for the interpreter and the cores."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

LULL = 0.04  # seconds since a turn last did anything, after which it is over or is waiting for the model
PATIENCE = 1.0  # seconds after which a step of background work goes ahead anyway


class Pace:
    def __init__(self) -> None:
        self._busy_until = 0.0
        self._hurries: list[None] = []

    def busy(self) -> None:
        self._busy_until = time.monotonic() + LULL

    def give_way(self) -> None:
        deadline = time.monotonic() + PATIENCE
        while not self._hurries and (wait := min(self._busy_until, deadline) - time.monotonic()) > 0:
            time.sleep(wait)

    @contextmanager
    def hurrying(self) -> Iterator[None]:
        """Somebody is waiting for the background work."""
        self._hurries.append(None)
        try:
            yield
        finally:
            self._hurries.pop()
