"""What was last sent in place of each history, so that the next request only adds to it.

It is held in memory alone, since it is not masked. Losing it costs one cut, and so one write to the cache.
"""

import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from harness.latest import Latest
from harness.proxy.protocols import Item
from harness.store.session import Session
from harness.tokens import Meter

_KEPT = 1024  # those of one conversation share nearly all of their messages
_EPOCH = "windows"


@dataclass(frozen=True)
class Window:
    items: tuple[Item, ...]
    budget: int
    stands_for: int  # the tokens of the client's own messages
    names: int  # the newest turn whose IRIs it may give
    epoch: str

    def adding(self, items: Iterable[Item], stands_for: int = 0) -> "Window":
        return replace(self, items=(*self.items, *items), stands_for=self.stands_for + stands_for)

    def before_request(self, items: Iterable[Item]) -> "Window":
        """The user's message is the last, but for any of the system's that follow it."""
        at = max(position for position, item in enumerate(self.items) if item.said.role == "user")
        return replace(self, items=(*self.items[:at], *items, *self.items[at:]))


class Windows:
    """Use it under the workspace's lock."""

    def __init__(self) -> None:
        self._kept = Latest[tuple[str, str], Window](_KEPT)

    def find(self, session: Session, digests: Sequence[str]) -> tuple[Window | None, int]:
        """The window of the longest start of this history that has one, and that start's length."""
        for length in range(len(digests), 0, -1):
            if window := self._kept.get((session.name, digests[length - 1])):
                usable = window.epoch == session.state(_EPOCH) and window.names not in session.hidden
                return window if usable else None, length
        return None, 0

    def keep(self, session: Session, digest: str, window: Window) -> None:
        self._kept.put((session.name, digest), window)


def epoch(session: Session) -> str:
    """An erasure drops it, and with it every window that might quote what was erased."""
    if (current := session.state(_EPOCH)) is None:
        session.write(states={_EPOCH: (current := secrets.token_hex(8))})
    return current


def cost(items: Iterable[Item], meter: Meter) -> int:
    return sum(item.cost(meter) for item in items)
