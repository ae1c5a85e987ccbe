"""Whose data is whose to write: a tenant is a user with all their sessions, or a session that has no owner.

Sessions and notebooks keep what they have read. Their first use under the lock takes their tenant's lease and
asks what other processes have written since, so that what they keep is never stale.
"""

import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from typing import Any, Generic, Protocol, Self, TypeVar
from weakref import WeakSet

from harness.store.change import Change, plain
from harness.store.databases import Database
from harness.store.databases.journal import Overtaken
from harness.store.peers import Lease, Peers
from harness.store.rdf import Node, Value

PATIENCE = 60  # seconds to wait for a lease

T = TypeVar("T")


class Lock:
    """Hold it around any sequence of calls that must see one state.

    It shuts out this process's other threads, and other processes from the tenant that was last used under
    it. It has one lease at a time, so two processes never wait for each other.
    """

    def __init__(self, peers: Peers) -> None:
        self.peers = peers
        self.tenant: Tenant | None = None
        self.lease: Lease | None = None
        self._threads = threading.RLock()
        self._depth = 0

    def __enter__(self) -> Self:
        self._threads.acquire()
        self._depth += 1
        return self

    def __exit__(self, *exception: object) -> None:
        self._depth -= 1
        try:
            if not self._depth:
                self.let_go()
        finally:
            self._threads.release()

    def hold(self, tenant: "Tenant") -> Lease:
        self.let_go()
        self.lease, self.tenant = Lease(self.peers, "tenant", tenant.name).require(PATIENCE), tenant
        return self.lease

    def let_go(self) -> None:
        lease, self.lease, self.tenant = self.lease, None, None
        if lease:
            lease.release()


class Reader(Protocol):
    iri: str

    def outdate(self, news: Collection[str] | None) -> None:
        """Drop what is kept of these nodes of its graph or, with None, of all."""


class Tenant:
    """As a context, it takes the lock and the lease."""

    def __init__(self, name: str, db: Database, lock: Lock, on_reset: Callable[["Tenant"], None]) -> None:
        self.name = name
        self.revision: str | None = None
        self.readers = WeakSet[Reader]()
        self.stored: dict[str, Reader] = {}  # its sessions that have been read, which last as long as it does
        self._db, self._lock, self._on_reset = db, lock, on_reset

    def __enter__(self) -> Self:
        lock = self._lock.__enter__()
        if lock.tenant is not self:
            try:
                self._catch_up(lock.hold(self))
            except BaseException:
                self._doubt()
                lock.__exit__()
                raise
        return self

    def __exit__(self, *exception: object) -> None:
        self._lock.__exit__()

    def node(self, subject: str) -> Node:
        return self.nodes([subject])[0]

    def nodes(self, subjects: Sequence[str]) -> list[Node]:
        with self:
            return list(map(Node, subjects, self._db.nodes(subjects)))

    def value(self, subject: str, name: str) -> str | None:
        return self.values([subject], name)[0]

    def values(self, subjects: Sequence[str], name: str) -> list[str | None]:
        with self:
            return self._db.values(subjects, name)

    def subjects(self, graph: str, name: str, value: Value | None = None) -> list[str]:
        with self:
            return self._db.subjects(graph, name, None if value is None else plain(value))

    def select(self, graph: str | None, query: str) -> list[list[str]]:
        with self:
            return self._db.select(graph, query)

    def news(self, since: str | None) -> list[str] | None:
        """What was announced after that revision, by any process, or None if that is not known."""
        with self:
            return [] if since == self.revision else self._db.news(self.name, since, None)[1]

    def commit(self, change: Change) -> None:
        if not change:
            return
        with self:
            lease = self._lock.lease
            assert lease and self.revision
            try:
                if not lease.confirm():
                    raise Overtaken
                self.revision = self._db.commit(change, self.name, self.revision, lease.token)
            except BaseException:
                self._doubt()
                raise
            if change.news is None:
                self._tell(None)

    def _catch_up(self, lease: Lease) -> None:
        self.revision, news = self._db.news(self.name, self.revision, lease.token)
        self._tell(news)
        if news is None:
            self._on_reset(self)

    def _tell(self, news: list[str] | None) -> None:
        by_graph = defaultdict[str, set[str]](set)
        for each in news or ():
            by_graph[each.partition("/")[0]].add(each)
        for reader in list(self.readers) if news != [] else ():
            if news is None or reader.iri in by_graph:
                reader.outdate(by_graph.get(reader.iri))

    def _doubt(self) -> None:
        """After a failure, everything is read again."""
        self.revision = None
        self._lock.let_go()


class kept(Generic[T]):
    """A cached property of something that has a `tenant`, which is brought up to date before each use."""

    def __init__(self, read: Callable[[Any], T]) -> None:
        self._read, self._name = read, read.__name__

    def __get__(self, reader: Any, owner: type | None = None) -> T:
        with reader.tenant:
            held: dict[str, T] = vars(reader)
            if self._name not in held:
                held[self._name] = self._read(reader)
            return held[self._name]

    def __set__(self, reader: Any, value: T) -> None:
        vars(reader)[self._name] = value


def has(reader: object, name: str) -> bool:
    """Whether this `kept` property has been read."""
    return name in vars(reader)


def drop(reader: object, *names: str) -> None:
    """Have these `kept` properties read again."""
    for name in names:
        vars(reader).pop(name, None)
