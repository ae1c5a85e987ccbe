"""Copying the graph between a backup's folder and where it lives."""

import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import cast

from harness.files import storing
from harness.pieces import pieces
from harness.store import census
from harness.store.change import Change
from harness.store.databases import Database
from harness.store.databases.embedded import Embedded
from harness.store.graph import Graph
from harness.store.rdf import PINNED, STORE
from harness.store.tenant import Tenant

_AT_ONCE = 200  # nodes
_LARGEST_WRITE = 4_000_000  # characters, unless one text has more; servers limit the size of a request
_SUBJECTS = "SELECT DISTINCT ?s { ?s ?p ?o }"
# Changes to turns and notes are announced, entities change with what mentions them, and batches never do.
_FOLLOWED = re.compile(r"/(?:block|note|entity|batch)-")


@contextmanager
def snapshot(graph: Graph, root: Path) -> Iterator[Path]:
    """A folder of links to an embedded store's files as they are now. Call it with the lease "erasure".

    It is inside the graph's own folder, where the next erasure removes whatever a crash leaves of it.
    """
    links = (root / "graph" / "snapshot").absolute()
    shutil.rmtree(links, ignore_errors=True)
    try:
        cast(Embedded, graph.db).snapshot(str(links))
        yield links
    finally:
        shutil.rmtree(links, ignore_errors=True)


def copy_files(files: Iterable[Path], folder: Path) -> None:
    """The copies keep their times, and are private."""
    for file in files:
        with storing(copy := folder / file.name):
            shutil.copy2(file, copy)
            copy.chmod(0o600)


class TenantCopy:
    """One tenant of a server as it is at one moment, though others may write for most of the time."""

    def __init__(self, source: Database, tenant: Tenant, target: Database) -> None:
        self._source, self._tenant, self._target = source, tenant, target
        self._copied: set[str] = set()
        self._changed: set[str] = set()
        with tenant:
            self._revision = tenant.revision

    def begin(self) -> None:
        """The bulk of it, without the tenant's lease."""
        for some in pieces(filter(_FOLLOWED.search, self._subjects()), _AT_ONCE):
            _copy(self._source, self._target, some)
            self._copied.update(some)
            self._follow()

    def finish(self) -> None:
        """What is left, and what has changed since. Call it with the lease."""
        self._follow()
        changed = list(self._changed)
        entities = (each for node in self._source.nodes(changed) for each in node.get("mentions", ()))
        settled = self._copied.difference(changed, entities)
        _copy(self._source, self._target, [each for each in self._subjects() if each not in settled])

    def _follow(self) -> None:
        with self._tenant:
            news, self._revision = self._tenant.news(self._revision), self._tenant.revision
        if news is None:
            self._copied.clear()
        self._changed.update(news or ())

    def _subjects(self) -> list[str]:
        return [
            each
            for graph in census.graphs_of(self._source, self._tenant)
            for each in _in(self._source, graph)
        ]


def copy_settings(source: Database, target: Database) -> None:
    _copy(source, target, [STORE])


def upload(source: Database, target: Database) -> None:
    """Into a server, in place of what an earlier attempt left there.

    A graph is found by the node that it is named after, so that node comes first and goes last.
    """
    for graph in census.graphs(target):
        for some in pieces(reversed(_in(target, graph)), _AT_ONCE):
            target.commit(Change(cleared=[(each, None, None) for each in some]), None, "", "")
    for graph in census.graphs(source):
        _copy(source, target, _in(source, graph))
    copy_settings(source, target)


def _in(db: Database, graph: str) -> list[str]:
    return sorted(subject for (subject,) in db.select(graph, _SUBJECTS))


def _copy(source: Database, target: Database, subjects: Iterable[str]) -> None:
    for some in pieces(subjects, _AT_ONCE):
        for change in _replacing(source, some):
            target.commit(change, None, "", "")


def _replacing(source: Database, subjects: Sequence[str]) -> Iterator[Change]:
    """A server's copies of the pinned files are left out, since a backup has the files themselves."""
    change, size = Change(cleared=[(subject, None, None) for subject in subjects]), 0
    for fact in source.facts(subjects):
        _, name, (text, _) = fact
        if size and size + len(text) > _LARGEST_WRITE:
            yield change
            change, size = Change(), 0
        if name not in PINNED.values():
            change.added.append(fact)
            size += len(text)
    yield change
