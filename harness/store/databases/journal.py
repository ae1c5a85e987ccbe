"""What each tenant's latest writes announced, so that another process rereads only that."""

import secrets
from collections import deque
from collections.abc import Iterable

from harness.errors import StoreError
from harness.latest import Latest

KEPT = 64  # writes of each tenant; whoever is further behind rereads everything
_TENANTS = 4096


class Overtaken(StoreError):
    def __init__(self) -> None:
        super().__init__("Another process wrote to this memory at the same moment. Try again.")


def entry(revision: str, news: Iterable[str]) -> tuple[str, str]:
    """The revision that follows, and the line that leads to it. No IRI has a space."""
    following = f"{position(revision) + 1}.{secrets.token_hex(6)}"
    return following, " ".join((revision, following, *news))


def position(revision: str) -> int:
    return int(revision.partition(".")[0])


def follow(lines: Iterable[str], revision: str) -> tuple[str, list[str]]:
    """Where the lines lead from `revision`, and the news on the way."""
    news: list[str] = []
    for line in lines:
        if line.startswith(f"{revision} "):
            _, revision, *told = line.split(" ")
            news += told
    return revision, news


class Journal:
    """One tenant's, in memory."""

    def __init__(self) -> None:
        self.revision = f"0.{secrets.token_hex(6)}"
        self.claim: str | None = None
        self._lines = deque[str](maxlen=KEPT)

    def since(self, revision: str | None) -> list[str] | None:
        if revision == self.revision:
            return []
        reached, news = follow(self._lines, revision or "")
        return news if reached == self.revision else None

    def note(self, news: list[str] | None) -> None:
        self.revision, line = entry(self.revision, news or ())
        self._lines.append(line)
        if news is None:
            self._lines.clear()


class Journals:
    def __init__(self) -> None:
        self._kept = Latest[str, Journal](_TENANTS)

    def __getitem__(self, tenant: str) -> Journal:
        self._kept.put(tenant, journal := self._kept.get(tenant) or Journal())
        return journal
