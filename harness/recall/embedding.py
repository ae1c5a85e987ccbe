"""The embedder at work: a thread that fetches it and keeps the index's vectors up, and queries' vectors."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from functools import lru_cache

from harness.config import Config
from harness.errors import HarnessError
from harness.pace import Pace
from harness.recall import embedders
from harness.recall.embedders import Embedder, Vectors
from harness.store.index import Index
from harness.store.tenant import Lock
from harness.text.passages import mostly_cjk

BATCH = 4  # passages; a turn that arrives meanwhile shares the processor until they are done
REMOTE_BATCH = 64
REST = 30  # seconds after a failure before the embedder is tried again

log = logging.getLogger("harness")


class Embedding:
    """No failure of the embedder's reaches a turn: recall goes on by keywords, and says so once."""

    def __init__(
        self, config: Config, index: Index, lock: Lock, pace: Pace, embedder: Embedder | None
    ) -> None:
        self.trouble: str | None = None  # why the embedder last failed, until it works again
        self._config = config
        self._index = index
        self._lock = lock
        self._pace = pace
        self._embedder = embedder
        self._reads_chinese: bool | None = None  # known once the embedder is ready
        self._loading = threading.Lock()
        self._downloading = False
        self._failed_at = -float(REST)
        self._said = False
        self._changed = threading.Condition()
        self._wanted = self._busy = self._closed = False
        self._thread: threading.Thread | None = None
        self._remembered = lru_cache(maxsize=16)(self._embed_query)

    def query(self, text: str) -> Vectors | None:
        """Never waits for a download. Call it without the store's lock, since an endpoint takes its time."""
        if not self._downloading and time.monotonic() > self._failed_at + REST:
            try:
                if self._ready(download=False):
                    return self._remembered(text)
            except Exception as error:  # of a third party's model, file or server
                self._fail(error)
        self._say(self.trouble or "It is being downloaded; `harness doctor` waits for that.")
        return None

    def wake(self) -> None:
        """There may be passages without vectors."""
        with self._changed:
            self._wanted = True
            if self._thread is None and not self._closed:
                self._thread = threading.Thread(target=self._run, name="harness-embedder", daemon=True)
                self._thread.start()
            self._changed.notify_all()

    def flush(self, progress: Callable[[int, int], None] | None = None) -> None:
        """Return when every passage has its vector, or the embedder has failed."""
        self._failed_at = -float(REST)
        self.wake()
        total = 0
        while True:
            with self._changed:
                if self._changed.wait_for(lambda: self._closed or not (self._wanted or self._busy), 0.2):
                    return
            if progress:
                with self._lock:
                    left = self._index.unembedded()
                total = max(total, left)
                progress(total - left, total)

    def close(self, grace: float) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        if self._thread:
            self._thread.join(grace)

    def _run(self) -> None:
        while self._wait():
            try:
                if time.monotonic() > self._failed_at + REST and self._ready(download=True):
                    while not self._closed and self._embed_batch():
                        pass
            except Exception as error:
                if not self._closed:
                    self._fail(error)

    def _wait(self) -> bool:
        with self._changed:
            self._busy = False
            self._changed.notify_all()
            self._changed.wait_for(lambda: self._wanted or self._closed)
            self._wanted, self._busy = False, True
            return not self._closed

    def _ready(self, *, download: bool) -> bool:
        with self._loading:
            if self._embedder is None:
                self._embedder = embedders.load(self._config, download=False)
        if self._embedder is None and download:
            self._downloading = True
            try:
                self._embedder = embedders.load(self._config)
            finally:
                self._downloading = False
        with self._loading:
            if self._embedder and self._reads_chinese is None:
                reads_chinese = embedders.reads_chinese(self._embedder)
                size = self._embedder.embed(["size"]).shape[1]
                with self._lock:
                    self._index.embed_with(f"{self._embedder.name} {size}")
                self._reads_chinese = reads_chinese
        return self._embedder is not None

    def _embed_batch(self) -> bool:
        with self._lock:
            batch = self._index.to_embed(REMOTE_BATCH if "://" in self._config.models.embedding else BATCH)
        if batch and batch.texts:
            self._pace.give_way()
            vectors = self._embed(list(batch.texts.values()))
            with self._lock:
                self._index.add_vectors(batch, vectors)
        return batch is not None

    def _embed_query(self, text: str) -> Vectors | None:
        return self._embed([text])[0]

    def _embed(self, texts: Sequence[str]) -> list[Vectors | None]:
        assert self._embedder
        readable = [text for text in texts if text.strip() and (self._reads_chinese or not mostly_cjk(text))]
        vectors = dict(zip(readable, self._embedder.embed(readable), strict=True)) if readable else {}
        self.trouble = None
        return [vectors.get(text) for text in texts]

    def _fail(self, error: Exception) -> None:
        self.trouble = explained(error)
        self._failed_at = time.monotonic()
        self._say(self.trouble)

    def _say(self, why: str) -> None:
        if not self._said:
            self._said = True
            log.warning("Recall is by keywords until %s is ready. %s", self._config.models.embedding, why)


def explained(error: Exception) -> str:
    if isinstance(error, HarnessError):
        return str(error)
    if type(error).__name__ == "LocalEntryNotFoundError":  # by name, since its module is slow to import
        return "The model hub is out of reach. Try again later, or name a folder as models.embedding."
    cause = str(error).strip().partition("\n")[0][:200].rstrip(".")
    return f"{type(error).__name__}: {cause}. Check models.embedding."
