"""Oxigraph in this process. Only one process at a time can have its folder open.

No iterator leaves a call, because a live one keeps the folder locked, and aborts the process when another
thread advances it.
"""

import platform
import re
import shutil
import sys
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen
from tempfile import mkdtemp
from traceback import clear_frames
from typing import Any, cast

from pyoxigraph import NamedNode, Quad, QuerySolutions, Store

from harness.errors import ClosedError, StoreError
from harness.files import make_private
from harness.store.change import Change, Fact, Term, from_term, place, to_quad, to_term
from harness.store.databases import Values
from harness.store.databases.journal import Journals, Overtaken
from harness.store.rdf import PREFIXES, local_name, term
from harness.store.sparql import Sandbox, Snapshot

_FLUSH_AFTER = 4_000_000  # characters written; what is not flushed is replayed, slowly, at the next start
_RENEW_AFTER = 15  # seconds, and as many again for each GB, so that compactions have time to finish
_FORBIDDEN = re.compile("Permission denied|Read-only file system|Is a directory")
_ROOM = 4 << 20  # bytes that opening needs, besides room for what it replays


class InUse(StoreError):
    def __init__(self, root: Path) -> None:
        super().__init__(f"The store in {root} is open in another process. Close that one first.")


class Embedded:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._folder, self._fresh, self._stale = (root / name for name in ("graph", "graph.new", "graph.old"))
        # Taken in this order.
        self._scrubbing = threading.Lock()
        self._files = threading.Lock()  # for work on the files, during which reads and writes go on
        self._calls = threading.Lock()
        self._journals = Journals()
        self._meanwhile: list[Change] | None = None  # what was written since a scrub began its copy
        self._writes = self._unflushed = 0
        self._stuck = self._closed = False  # after a failed write, Oxigraph takes none until it is reopened
        self._open: Store | None = None
        with self._explained():
            make_private(self._folder if not self._stale.exists() else self._stale)
            self._reopen()
        self._sandbox = Sandbox(Snapshot(root / "snapshot", self.snapshot, lambda: self._writes))

    def nodes(self, subjects: Sequence[str]) -> list[Values]:
        nodes: list[Values] = []
        with self._calls, self._explained():
            for subject in subjects:
                nodes.append(values := Values())
                for quad in _quads(self._store, subject):
                    values.setdefault(local_name(quad.predicate.value), []).append(_text(quad.object))
        return nodes

    def values(self, subjects: Sequence[str], name: str) -> list[str | None]:
        with self._calls, self._explained():
            found = [_quads(self._store, subject, name) for subject in subjects]
        return [_text(quads[0].object) if quads else None for quads in found]

    def facts(self, subjects: Sequence[str]) -> list[Fact]:
        with self._calls, self._explained():
            found = [(subject, quad) for subject in subjects for quad in _quads(self._store, subject)]
        return [(subject, local_name(q.predicate.value), from_term(q.object)) for subject, q in found]

    def subjects(self, graph: str | None, name: str, value: Term | None) -> list[str]:
        pattern = None, term(name), to_term(value) if value else None, NamedNode(graph) if graph else None
        with self._calls, self._explained():
            return [_text(quad.subject) for quad in self._store.quads_for_pattern(*pattern)]

    def select(self, graph: str | None, query: str) -> list[list[str]]:
        with self._calls, self._explained():
            where: dict[str, Any] = {"prefixes": PREFIXES, "default_graph": graph and NamedNode(graph)}
            return [list(map(_text, row)) for row in cast(QuerySolutions, self._store.query(query, **where))]

    def query(self, request: dict[str, Any]) -> dict[str, Any]:
        return self._sandbox.answer(request)

    def news(self, tenant: str, since: str | None, claim: str | None) -> tuple[str, list[str] | None]:
        if claim and self._stuck:
            self._recover()
        with self._calls:
            if self._closed:
                raise ClosedError
            journal = self._journals[tenant]
            journal.claim = claim or journal.claim
            return journal.revision, journal.since(since)

    def commit(self, change: Change, tenant: str | None, revision: str, claim: str) -> str:
        if tenant is None and self._stuck:
            self._recover()
        with self._calls, self._explained(writing=True):
            journal = self._journals[tenant or ""]
            if journal.claim not in (None, claim):
                raise Overtaken
            _apply(self._store, change)
            journal.note(change.news)
            if self._meanwhile is not None:
                self._meanwhile.append(change)
            self._writes += 1
            self._unflushed += sum(200 + len(value[0]) for _, _, value in change.added)
            if self._unflushed > _FLUSH_AFTER:
                self._unflushed = 0
                threading.Thread(target=self._tidy, name="harness-flush").start()
            return journal.revision

    def scrub(self) -> None:
        """Copy the store to fresh files: nothing else takes removed text off the disk. Writes go on."""
        with self._scrubbing, self._explained():
            try:
                self._copy()
            finally:
                self._meanwhile = None
                shutil.rmtree(self._fresh, ignore_errors=True)
        self._sandbox.close()  # its snapshot holds the old files

    def snapshot(self, folder: str | Path) -> None:
        """As it is at this moment. On the same disk its files are hard links, so this is quick."""
        with self._files, self._explained():
            with self._calls:
                backup = self._store.backup
            try:
                backup(folder)
            finally:
                del backup  # or an error that is kept would hold the store open

    def close(self) -> None:
        self._closed = True
        self._sandbox.close()
        with self._scrubbing:
            self._flush()
            with self._files, self._calls:
                self._open = None  # Oxigraph has no close; it lets go with the last reference

    @property
    def _store(self) -> Store:
        if self._closed:
            raise ClosedError
        return self._reopen() if self._open is None else self._open

    def _reopen(self) -> Store:
        """Whenever a scrub was cut short, one whole store is there: the new one, or else the old."""
        self._open = None
        if self._stale.exists() and not self._folder.exists():
            self._stale.rename(self._folder)
        self._open, self._opened_at = Store(self._folder), time.monotonic()
        for leftover in (self._stale, self._fresh):
            shutil.rmtree(leftover, ignore_errors=True)
        for log in self._folder.glob("LOG.old.*"):  # every opening leaves one
            log.unlink()
        return self._open

    def _recover(self) -> None:
        """Reads go on as they are until there is room to open the store again."""
        with self._scrubbing, self._files, self._calls, self._explained():
            if self._stuck and self._may_reopen():
                self._stuck, self._journals = False, Journals()  # the write that failed may yet be there
                self._reopen()

    def _tidy(self) -> None:
        """Flush, and now and then reopen.

        Nothing else empties Oxigraph's caches, which fill with up to 400 MB of files that are long gone.
        """
        self._flush()
        if self._scrubbing.acquire(blocking=False):
            try:
                with self._files, self._calls, suppress(StoreError), self._explained():
                    due = self._opened_at + _RENEW_AFTER * (1 + self._size("*.sst") / 1e9)
                    if time.monotonic() > due and not self._stuck and self._may_reopen():
                        self._reopen()
            finally:
                self._scrubbing.release()
        _return_free_memory()

    def _may_reopen(self) -> bool:
        return not self._closed and shutil.disk_usage(self._folder).free > _ROOM + self._size("*.log")

    def _size(self, files: str) -> int:
        size = 0
        for file in self._folder.glob(files):
            with suppress(FileNotFoundError):  # it was compacted meanwhile
                size += file.stat().st_size
        return size

    def _copy(self) -> None:
        make_private(self._fresh)
        work = Path(mkdtemp(dir=self._fresh))  # of its own, since a dead owner's child may still be writing
        with self._calls:
            self._meanwhile = []
        self.snapshot(work / "source")
        make_private(work / "copy")
        self._run_child(work / "source", work / "copy")
        copy = Store(work / "copy")
        with self._files, self._calls:
            if self._closed:
                raise ClosedError
            for change in self._meanwhile:
                _apply(copy, change)
            copy.flush()
            del copy
            self._open = None
            try:
                self._folder.rename(self._stale)
                (work / "copy").rename(self._folder)
            finally:
                self._reopen()

    def _run_child(self, source: Path, target: Path) -> None:
        command = [sys.executable, "-P", Path(__file__).with_name("copy_child.py"), source, target]
        with Popen(list(map(str, command)), stdin=PIPE, stdout=DEVNULL, stderr=PIPE) as child:
            while child.poll() is None:
                if self._closed:
                    child.kill()
                    raise ClosedError
                time.sleep(0.01)
            if child.returncode and child.stderr:
                raise OSError(
                    child.stderr.read().decode(errors="replace").strip()[-300:] or "its copy was killed"
                )

    def _flush(self) -> None:
        """If it fails, all is still in the log."""
        with self._files, suppress(StoreError), self._explained(writing=True):
            if self._open is not None and self._writes:
                self._open.flush()

    @contextmanager
    def _explained(self, *, writing: bool = False) -> Iterator[None]:
        try:
            yield
        except (OSError, RuntimeError) as error:
            self._stuck |= writing
            complaint = str(error)
            clear_frames(error.__traceback__)  # they hold the store open for as long as the error is kept
            if "LOCK" in complaint and not _FORBIDDEN.search(complaint):
                raise InUse(self._root) from None
            if "No space left" in complaint:
                raise StoreError(
                    f"The disk of {self._root} is full. Free some space, and try again."
                ) from None
            raise StoreError(f"The store in {self._root} cannot be used: {complaint}") from None


def _return_free_memory() -> None:
    """glibc keeps what each of Oxigraph's threads has freed for that thread alone."""
    if platform.libc_ver()[0] == "glibc":
        import ctypes

        ctypes.CDLL(None).malloc_trim(0)


def _apply(store: Store, change: Change) -> None:
    old = {quad for pattern in change.cleared for quad in _quads(store, *pattern)}
    added = list(map(to_quad, change.added))
    new, gone = ([quad for quad in added if quad not in old], old.difference(added)) if old else (added, old)
    if gone:  # only an update removes and adds in one transaction
        store.update(f"DELETE DATA {_data(gone)}; INSERT DATA {_data(new)}")
    elif new:
        store.extend(new)
    for graph in change.dropped:
        store.remove_graph(NamedNode(graph))


def _quads(store: Store, subject: str, name: str | None = None, value: Term | None = None) -> list[Quad]:
    node, graph = place(subject)
    return list(store.quads_for_pattern(node, term(name) if name else None, value and to_term(value), graph))


def _text(value: Any) -> str:
    return cast(str, value.value)


def _data(quads: Iterable[Quad]) -> str:
    """Oxigraph escapes each term as it prints it, so stored text stays text."""
    blocks = (
        f"GRAPH {quad.graph_name} {{ {quad.triple} }}"
        if isinstance(quad.graph_name, NamedNode)
        else f"{quad.triple} ."
        for quad in quads
    )
    return f"{{ {' '.join(blocks)} }}"
