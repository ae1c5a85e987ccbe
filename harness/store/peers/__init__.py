"""How the processes of one store take turns: leases that end with their holder, and a list of work."""

import secrets
import time
from collections.abc import Callable
from itertools import count
from typing import Self

from harness.errors import StoreError

_leases = count()


class Peers:
    """Those of a process that has the store to itself. Subclasses reach other processes."""

    upkeep_seconds: float = 30  # between looks at what the others have left undone

    def __init__(self) -> None:
        self.name = secrets.token_hex(8)
        self._held: dict[str, str] = {}

    def take(self, key: str, token: str, unless: str | None = None) -> bool:
        """Try once for a lease. It is not given while another, `unless`, seems to be held."""
        return unless not in self._held and self._held.setdefault(key, token) == token

    def confirm(self, key: str, token: str) -> bool:
        """Whether the lease still holds, and will for as long as a write takes."""
        return True

    def release(self, key: str, token: str) -> None:
        del self._held[key]

    def post(self, session: str, due: float | None) -> None:
        """Say when the worker next has something to do in a session, in Unix time; None is never."""

    def overdue(self) -> list[str] | None:
        """The sessions whose time has passed, or None if only the graph knows."""
        return None

    def alone(self) -> bool:
        """Whether no other process has the store open, not even an idle one. Close these peers if one has."""
        return True

    def check(self) -> None:
        """Raise if leases cannot be had."""

    def close(self) -> None:
        pass


class Lease:
    """One who has to wait takes the place next in line, so that a busy holder cannot shut them out."""

    def __init__(self, peers: Peers, kind: str, name: str = "") -> None:
        self.token = f"{peers.name}.{next(_leases)}"
        self._peers = peers
        self._key, self._next = f"{kind} {name}", f"next {kind} {name}"
        self._held: list[str] = []

    def attempt(self) -> bool:
        if not self._held and self._take(self._key, unless=self._next):
            return True
        if (self._held or self._take(self._next)) and self._take(self._key):
            self._peers.release(self._held.pop(0), self.token)
            return True
        return False

    def wait(self, seconds: float, give_up: Callable[[], bool] = lambda: False) -> bool:
        started = time.monotonic()
        try:
            while not self.attempt():
                if (waited := time.monotonic() - started) >= seconds or give_up():
                    self.release()
                    return False
                time.sleep(min(0.05, 0.001 + waited / 10))
        except BaseException:
            self.release()
            raise
        return True

    def require(self, seconds: float) -> Self:
        if not self.wait(seconds):
            raise StoreError(
                f"Another process has kept this memory busy for {seconds:g} s. "
                "If it is suspended, as by Ctrl-Z, resume it or stop it."
            )
        return self

    def confirm(self) -> bool:
        return self._peers.confirm(self._key, self.token)

    def release(self) -> None:
        while self._held:
            self._peers.release(self._held.pop(), self.token)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.release()

    def _take(self, key: str, unless: str | None = None) -> bool:
        if taken := self._peers.take(key, self.token, unless):
            self._held.append(key)
        return taken
