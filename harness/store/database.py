"""The embedded Oxigraph: opening it, reading nodes and writing atomically.

A node lives in the named graph that its IRI starts with. No iterator leaves this module, because a live
one keeps the store locked, and aborts the process when another thread advances it.
"""

import shutil
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import cast

from pyoxigraph import DefaultGraph, NamedNode, Quad, QuerySolutions, Store

from harness.errors import ClosedError, StoreError
from harness.iri import SCHEME
from harness.store.rdf import PREFIXES, Node, Properties, Value, term, to_term

_FLUSH_AFTER = 4_000_000  # characters written; what is not flushed is replayed, slowly, at the next start


class Change:
    """Writes that happen together or not at all."""

    def __init__(self) -> None:
        self.cleared: list[tuple[str, str | None, Value | None]] = []
        self.quads: list[Quad] = []

    def add(self, subject: str, properties: Properties) -> None:
        node, graph = NamedNode(subject), _graph(subject)
        for name, value in properties.items():
            values = value if isinstance(value, list) else [] if value is None else [value]
            self.quads += [Quad(node, term(name), to_term(each), graph) for each in values]

    def set(self, subject: str, properties: Properties) -> None:
        """Like `add`, but in place of the values that these properties had."""
        self.cleared += [(subject, name, None) for name in properties]
        self.add(subject, properties)

    def remove(self, subject: str, name: str | None = None, value: Value | None = None) -> None:
        """A whole node, or one property of it, or one value of that."""
        self.cleared.append((subject, name, value))


class Database:
    def __init__(self, root: Path) -> None:
        self.version = 0  # rises with every write
        self._root = root
        self._folder, self._fresh, self._stale = (root / name for name in ("graph", "graph.new", "graph.old"))
        self._files = threading.Lock()  # held for work on the files that does not hold the graph's lock
        self._unflushed = 0
        with self._explained():
            root.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._claim = (root / "lock").open("wb")
            try:
                if sys.platform != "win32":  # Oxigraph's own lock has a gap while `rewrite` swaps folders
                    import fcntl

                    fcntl.flock(self._claim, fcntl.LOCK_EX | fcntl.LOCK_NB)
                self._open: Store | None = self._reopen()
            except BaseException:
                self._claim.close()
                raise

    @property
    def _store(self) -> Store:
        if self._open is None:
            raise ClosedError
        return self._open

    def node(self, subject: str) -> Node:
        return Node(subject, self._quads(subject, None, None))

    def quads(self, subject: str) -> list[Quad]:
        return self._quads(subject, None, None)

    def value(self, subject: str, name: str) -> str | None:
        return Node(subject, self._quads(subject, name, None)).get(name)

    def subjects(self, graph: str | None, name: str, value: Value | None = None) -> list[str]:
        """Those that have this property, or this value of it, in one graph or in any."""
        wanted = None if value is None else to_term(value)
        quads = self._store.quads_for_pattern(None, term(name), wanted, NamedNode(graph) if graph else None)
        return [cast(NamedNode, quad.subject).value for quad in quads]

    def select(self, graph: str, query: str) -> list[list[str]]:
        """Run one of our own queries. Users' queries go through `sparql.Sandbox`."""
        rows = cast(
            QuerySolutions, self._store.query(query, prefixes=PREFIXES, default_graph=NamedNode(graph))
        )
        return [[cell.value for cell in row] for row in rows]

    def commit(self, change: Change) -> None:
        old = {quad for pattern in change.cleared for quad in self._quads(*pattern)}
        new = [quad for quad in change.quads if quad not in old]
        gone = old.difference(change.quads)
        with self._explained():
            if gone:  # only an update removes and adds in one transaction
                self._store.update(f"DELETE DATA {_data(gone)}; INSERT DATA {_data(new)}")
            elif new:
                self._store.extend(new)
        self.version += bool(gone or new)
        self._unflushed += sum(200 + len(cast(NamedNode, quad.object).value) for quad in new)

    def drop(self, graph: str) -> None:
        with self._explained():
            self._store.remove_graph(NamedNode(graph))
        self.version += 1

    def rewrite(self) -> None:
        """Copy the store to fresh files: nothing else takes removed text off the disk."""
        with self._files, self._explained():
            shutil.rmtree(self._fresh, ignore_errors=True)
            self._fresh.mkdir(mode=0o700)
            copy = Store(self._fresh)
            copy.bulk_extend(iter(self._store))
            copy.flush()
            del copy
            self._open = None
            try:
                self._folder.rename(self._stale)
                self._fresh.rename(self._folder)
            finally:
                self._open = self._reopen()

    def settle(self) -> None:
        """Flush, if enough was written since the last time."""
        if self._unflushed > _FLUSH_AFTER:
            self._flush()

    def snapshot(self, folder: Path) -> None:
        with self._files, self._explained():
            self._store.backup(folder)

    def close(self) -> None:
        try:
            if self._unflushed and self._open is not None:
                self._flush()
        finally:
            with self._files:
                self._open = None  # Oxigraph has no close; it lets go with the last reference
            self._claim.close()

    def _reopen(self) -> Store:
        """Whenever a rewrite was cut short, one whole store is there: the new one, or else the old."""
        if self._stale.exists() and not self._folder.exists():
            self._stale.rename(self._folder)
        for leftover in (self._stale, self._fresh):
            if leftover.exists():
                shutil.rmtree(leftover)
        self._folder.mkdir(mode=0o700, exist_ok=True)
        store = Store(self._folder)
        for log in self._folder.glob("LOG.old.*"):  # every opening leaves one
            log.unlink()
        return store

    def _quads(self, subject: str, name: str | None, value: Value | None) -> list[Quad]:
        predicate, wanted = None if name is None else term(name), None if value is None else to_term(value)
        return list(self._store.quads_for_pattern(NamedNode(subject), predicate, wanted, _graph(subject)))

    def _flush(self) -> None:
        self._unflushed = 0
        with self._files, self._explained():
            self._store.flush()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, RuntimeError) as error:
            if isinstance(error, BlockingIOError) or "LOCK" in str(error):
                raise StoreError(
                    f"The store in {self._root} is open in another harness. "
                    "Close that one, or give this one its own memory.root."
                ) from None
            raise StoreError(f"The store in {self._root} cannot be used: {error}") from None


def _graph(subject: str) -> NamedNode | DefaultGraph:
    return NamedNode(subject.partition("/")[0]) if subject.startswith(SCHEME) else DefaultGraph()


def _data(quads: Iterable[Quad]) -> str:
    """Oxigraph escapes each term as it prints it, so stored text stays text."""
    blocks = (
        f"GRAPH {quad.graph_name} {{ {quad.triple} }}"
        if isinstance(quad.graph_name, NamedNode)
        else f"{quad.triple} ."
        for quad in quads
    )
    return f"{{ {' '.join(blocks)} }}"
