"""One folder, any number of processes.

The first to lock the folder opens the store and answers the others. When it exits or dies, the next one that
needs the store takes its place. A call that was cut off is made again, which is safe: a change can be
repeated, and its maker still has the lease that keeps other writers away.
"""

import threading
import time
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any

from harness.errors import ClosedError, StoreError
from harness.files import make_private, storing
from harness.store.change import Change
from harness.store.databases.channel import Guest, Host
from harness.store.databases.embedded import Embedded, InUse
from harness.store.peers.local import locked

PATIENCE = 30  # seconds for an owner to answer, or for there to be one

_POLL = 0.01  # seconds
_HANG_UPS = 100  # in one call; an owner that is closing may hang up more than once
_CALLS = ("nodes", "values", "facts", "subjects", "select", "news", "commit", "query", "scrub", "snapshot")


class Folder:
    """It has the methods of `Embedded`, wherever that is."""

    def __init__(self, root: Path) -> None:
        self._root, self._socket = root, root / "run" / "socket"
        self._choosing = threading.Lock()
        self._reached: Embedded | Guest | None = None
        self._owned = ExitStack()
        self._closed = False
        with storing(self._socket):
            make_private(self._socket.parent)
        self._reach()

    def __getattr__(self, name: str) -> Any:
        if name not in _CALLS:
            raise AttributeError(name)
        return partial(self._call, name)

    def close(self) -> None:
        with self._choosing:
            self._closed = True
            if isinstance(self._reached, Guest):
                self._reached.close()
            self._reached = None
            self._owned.close()

    def _call(self, name: str, *arguments: object) -> Any:
        for _ in range(_HANG_UPS):
            if isinstance(reached := self._reached or self._reach(), Embedded):
                return getattr(reached, name)(*arguments)
            try:
                return reached.call(name, arguments)
            except TimeoutError:
                break
            except OSError:
                with self._choosing:
                    if self._reached is reached:
                        self._reached = None
                reached.close()
                time.sleep(_POLL)
        raise self._silent()

    def _reach(self) -> Embedded | Guest:
        deadline = time.monotonic() + PATIENCE
        with self._choosing:
            while self._reached is None:
                if self._closed:
                    raise ClosedError
                if time.monotonic() > deadline:
                    raise self._silent()
                with suppress(OSError, InUse):  # the owner has yet to listen, or to let go
                    self._reached = self._own() or Guest(self._socket, PATIENCE)
                time.sleep(0 if self._reached else _POLL)
            return self._reached

    def _own(self) -> Embedded | None:
        with ExitStack() as owned:
            with storing(self._root / "lock"):
                if (lock := locked(self._root / "lock")) is None:
                    return None
            owned.enter_context(lock)
            owned.callback((embedded := Embedded(self._root)).close)
            with suppress(OSError):  # a file system that has no sockets still serves one process
                owned.callback(Host(self._socket, partial(_answer, embedded)).close)
            self._owned = owned.pop_all()
        return embedded

    def _silent(self) -> StoreError:
        return StoreError(
            f"The process that owns the store in {self._root} does not answer. "
            "If it is suspended, as by Ctrl-Z, resume it or stop it."
        )


def _answer(embedded: Embedded, name: str, arguments: list[Any]) -> object:
    if name not in _CALLS:
        raise StoreError("The store is owned by a process of another version of harness. Restart that one.")
    if name == "commit":
        arguments[0] = Change(**arguments[0])
    return getattr(embedded, name)(*arguments)
