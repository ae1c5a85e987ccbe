"""The search index: a file for each notebook, so that no user's size or erasure weighs on another's."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from harness import iri
from harness.errors import StoreError
from harness.records import Turn
from harness.scope import Scope
from harness.store.graph import Graph
from harness.store.index import catching_up
from harness.store.index.file import About, Damaged, ShelfFile
from harness.store.index.shelf import Shelf
from harness.store.notebook import Notebook

_AT_ONCE = 300  # turns
_IN_MEMORY = 128  # shelves
_CONNECTED = 32  # of those; each takes three file descriptors


class Unembedded(NamedTuple):
    key: str
    edition: str
    texts: dict[int, str]  # by passage


class Index:
    """Use it under the graph's lock. A file is changed under its tenant's lease, but for its vectors."""

    def __init__(self, folder: Path, graph: Graph) -> None:
        self.folder = folder
        self._graph = graph
        self._shelves: dict[str, Shelf] = {}  # by key, the latest used last
        self._embedder = ""
        self._unembedded: dict[str, None] = {}  # the keys of files that may lack vectors, in turn

    def shelf(self, notebook: Notebook) -> Shelf:
        """All that can be recalled from inside the sessions that share `notebook`, up to date."""
        return self._current(notebook, (), lambda shelf: shelf.refresh(self._embedder))

    def catch_up(self, notebook: Notebook, written: Sequence[Turn] = ()) -> None:
        self._current(notebook, written, lambda shelf: None)

    def path(self, key: str) -> Path:
        return self.folder / f"{key}.sqlite3"

    def approach(self, notebook: Notebook) -> None:
        """Call it without the lock. A file that is far behind then catches up while other users go on."""
        key = iri.key(notebook.name)
        with suppress(StoreError):  # the use that follows tells of it, or mends it
            while key not in self._shelves:
                with notebook.tenant:
                    self._caught_up(notebook, (), _AT_ONCE)
                    if key in self._shelves:
                        return
                time.sleep(0.002)  # or this thread would have the lock again before any other wakes

    def keys(self) -> list[str]:
        return [file.stem for file in self.folder.glob("*.sqlite3")]

    def prune(self, key: str) -> str | None:
        """Take what was erased off the disk, and return the name of the file's notebook, if it is known."""
        with suppress(Damaged), self._file(key) as (file, about):
            if about is None:
                return None
            notebook = self._graph.find_notebook(about.notebook, Scope.reader(None))
            if notebook and (sessions := self._graph.sharing(notebook)):
                catching_up.prune(notebook, file, sessions)
            else:
                file.remove()
            self._shelves.pop(key, None)
            file.close()
            return about.notebook
        return None

    def embed_with(self, embedder: str) -> None:
        self._embedder = embedder
        self._unembedded |= dict.fromkeys(self.keys())

    def to_embed(self, count: int) -> Unembedded | None:
        """The next file's next passages that lack vectors, which may be none. None after the last file."""
        if (key := next(iter(self._unembedded), None)) is None:
            return None
        del self._unembedded[key]
        with suppress(Damaged), self._file(key) as (file, about):
            if about and (texts := file.texts(file.embedded(self._embedder), count)):
                self._unembedded[key] = None
                return Unembedded(key, about.edition, texts)
        return Unembedded(key, "", {})

    def add_vectors(self, batch: Unembedded, vectors: Sequence[NDArray[np.float32] | None]) -> None:
        with suppress(Damaged), self._file(batch.key) as (file, about):
            if about and about.edition == batch.edition:
                file.add_vectors(self._embedder, batch.texts, vectors)

    def unembedded(self) -> int:
        left = 0
        for key in self._unembedded:
            with suppress(Damaged), self._file(key) as (file, about):
                left += file.size() - file.embedded(self._embedder) if about else 0
        return left

    def close(self) -> None:
        for shelf in self._shelves.values():
            shelf.file.close()

    def _current(self, notebook: Notebook, written: Sequence[Turn], then: Callable[[Shelf], None]) -> Shelf:
        with notebook.tenant:
            with suppress(Damaged):
                then(shelf := self._caught_up(notebook, written))
                return shelf
            then(shelf := self._caught_up(notebook, written))
            return shelf

    def _caught_up(self, notebook: Notebook, written: Sequence[Turn], most: float = math.inf) -> Shelf:
        key = iri.key(notebook.name)
        shelf = self._shelves.pop(key, None)
        file = shelf.file if shelf else ShelfFile(self.path(key))
        about = file.about() or file.create(notebook.name)
        if about.revision != notebook.tenant.revision:
            catching_up.catch_up(self._graph, notebook, file, about.revision, written, most)
            if self._embedder:
                self._unembedded[key] = None
            about = file.about() or about
        if shelf is None or shelf.edition != about.edition:
            shelf = Shelf(file, about.edition)
        if about.revision == notebook.tenant.revision:
            self._keep(key, shelf)
        else:
            file.close()
        return shelf

    def _keep(self, key: str, shelf: Shelf) -> None:
        self._shelves[key] = shelf
        if len(keys := list(self._shelves)) > _CONNECTED:
            self._shelves[keys[-_CONNECTED - 1]].file.close()
        if len(keys) > _IN_MEMORY:
            self._shelves.pop(keys[0]).file.close()

    @contextmanager
    def _file(self, key: str) -> Iterator[tuple[ShelfFile, About | None]]:
        """For upkeep, which leaves in memory what is there."""
        if key in list(self._shelves)[-_CONNECTED:]:
            yield (file := self._shelves[key].file), file.about()
        else:
            with closing(ShelfFile(self.path(key))) as file:
                yield file, file.about()
