"""Where the graph is kept: in this process, in another that has the same folder, or on a server.

Each call takes and returns plain lists, and does a whole job, because it may cross a socket.
"""

from collections.abc import Sequence
from typing import Any, Protocol

from harness.store.change import Change, Fact, Term

Values = dict[str, list[str]]  # by the local names of a node's properties


class Database(Protocol):
    def nodes(self, subjects: Sequence[str]) -> list[Values]: ...

    def values(self, subjects: Sequence[str], name: str) -> list[str | None]: ...

    def facts(self, subjects: Sequence[str]) -> list[Fact]: ...

    def subjects(self, graph: str | None, name: str, value: Term | None) -> list[str]:
        """Those that have this property, or this value of it, in one graph or in any."""

    def select(self, graph: str | None, query: str) -> list[list[str]]:
        """Run one of our own queries, in one graph or else in those that it names."""

    def query(self, request: dict[str, Any]) -> dict[str, Any]:
        """Run a user's query, by way of `sparql.Sandbox`."""

    def news(self, tenant: str, since: str | None, claim: str | None) -> tuple[str, list[str] | None]:
        """The tenant's revision, and what was announced after revision `since`, or None if that is unknown.

        With a `claim`, the caller has just taken the tenant's lease, and writes of its last holder that are
        still on their way must not count.
        """

    def commit(self, change: Change, tenant: str | None, revision: str, claim: str) -> str:
        """The tenant's new revision. Raises `Overtaken` if another has written, or claimed it, since."""

    def scrub(self) -> None:
        """Take what was removed off the disk, as far as that is in our hands."""

    def close(self) -> None: ...
