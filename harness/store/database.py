"""The embedded Oxigraph: opening it, reading nodes and writing atomically.

No iterator leaves this module, because a live one keeps the store locked and aborts the process when
another thread advances it.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import cast

from pyoxigraph import DefaultGraph, NamedNode, Quad, QuerySolutions, Store

from harness.errors import ClosedError, StoreError
from harness.store.rdf import PREFIXES, Node, Properties, Value, term, to_term

GraphName = NamedNode | DefaultGraph

_FLUSH_AFTER = 8_000_000  # characters written; what is not flushed is replayed, slowly, at the next start


class Change:
    """Writes to one graph that happen together or not at all."""

    def __init__(self, graph: GraphName) -> None:
        self.graph = graph
        self.cleared: list[tuple[NamedNode, NamedNode]] = []
        self.quads: list[Quad] = []

    def add(self, subject: str, properties: Properties) -> None:
        node = NamedNode(subject)
        for name, value in properties.items():
            values = value if isinstance(value, list) else [] if value is None else [value]
            self.quads += [Quad(node, term(name), to_term(each), self.graph) for each in values]

    def set(self, subject: str, properties: Properties) -> None:
        """Like `add`, but in place of the values that these properties had."""
        self.cleared += [(NamedNode(subject), term(name)) for name in properties]
        self.add(subject, properties)


class Database:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.version = 0  # rises with every write
        self._unflushed = 0
        with self._explained():
            folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            folder.mkdir(mode=0o700, exist_ok=True)
            self._open: Store | None = Store(folder)
            for stale in folder.glob("LOG.old.*"):  # every opening leaves one
                stale.unlink()

    @property
    def _store(self) -> Store:
        if self._open is None:
            raise ClosedError
        return self._open

    def node(self, graph: GraphName, subject: str) -> Node:
        return Node(subject, self._store.quads_for_pattern(NamedNode(subject), None, None, graph))

    def value(self, graph: GraphName, subject: str, name: str) -> str | None:
        quads = self._store.quads_for_pattern(NamedNode(subject), term(name), None, graph)
        return Node(subject, quads).get(name)

    def subjects(self, graph: GraphName | None, name: str, value: Value | None = None) -> list[str]:
        """Those that have this property, or this value of it, in one graph or in any."""
        wanted = None if value is None else to_term(value)
        quads = self._store.quads_for_pattern(None, term(name), wanted, graph)
        return [cast(NamedNode, quad.subject).value for quad in quads]

    def select(self, graph: NamedNode, query: str) -> list[list[str]]:
        """Run one of our own queries. Users' queries go through `sparql.Sandbox`."""
        rows = cast(QuerySolutions, self._store.query(query, prefixes=PREFIXES, default_graph=graph))
        return [[cell.value for cell in row] for row in rows]

    def commit(self, change: Change) -> None:
        held = (self._store.quads_for_pattern(s, p, None, change.graph) for s, p in change.cleared)
        old = {quad for quads in held for quad in quads}
        new = [quad for quad in change.quads if quad not in old]
        gone = old.difference(change.quads)
        with self._explained():
            if gone:  # only an update removes and adds in one transaction
                self._store.update(f"DELETE DATA {_data(change, gone)}; INSERT DATA {_data(change, new)}")
            else:
                self._store.extend(new)
            self.version += 1
            self._unflushed += sum(200 + len(cast(NamedNode, quad.object).value) for quad in new)

    def settle(self) -> None:
        """Flush, if enough was written since the last time."""
        if self._unflushed > _FLUSH_AFTER:
            self._flush()

    def snapshot(self, folder: Path) -> None:
        with self._explained():
            self._store.backup(folder)

    def close(self) -> None:
        try:
            if self._unflushed and self._open is not None:
                self._flush()
        finally:
            self._open = None  # Oxigraph has no close; it lets go with the last reference

    def _flush(self) -> None:
        self._unflushed = 0
        with self._explained():
            self._store.flush()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, RuntimeError) as error:
            if "/LOCK" in str(error):
                raise StoreError(
                    f"The store in {self.folder.parent} is open in another harness. "
                    "Close that one, or give this one its own memory.root."
                ) from None
            raise StoreError(f"The store in {self.folder.parent} cannot be used: {error}") from None


def _data(change: Change, quads: list[Quad] | set[Quad]) -> str:
    """Oxigraph escapes each term as it prints it, so stored text stays text."""
    triples = " ".join(f"{quad.triple} ." for quad in quads)
    inner = f"GRAPH {change.graph} {{ {triples} }}" if isinstance(change.graph, NamedNode) else triples
    return f"{{ {inner} }}"
