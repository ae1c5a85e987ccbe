"""Chroma and mem0: in process, with our embedder, and with no LLM, telemetry or network.

`fill` stores messages, and may take what it can from the cache. `add` and `rank` are what is timed.
"""

import os
import warnings
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

from benchmarks.cache import CachedEmbedder

NEEDS = {"chroma": ["chromadb"], "mem0": ["mem0", "fastembed", "spacy", "en_core_web_sm"]}

os.environ.update(ANONYMIZED_TELEMETRY="False", MEM0_TELEMETRY="False")
os.environ.update(HF_HUB_DISABLE_TELEMETRY="1", ORT_DISABLE_TELEMETRY="1")
warnings.filterwarnings("ignore", "Payload indexes have no effect")


class Chroma:
    def __init__(self, folder: Path, cached: CachedEmbedder, *, depth: int, timed: bool) -> None:
        import chromadb

        self._cached, self._embedder = cached, cached.real if timed else cached
        self._depth, self._count = depth, 0
        self._client = chromadb.PersistentClient(folder, chromadb.Settings(anonymized_telemetry=False))
        self._collection = self._client.create_collection(
            "messages", configuration={"hnsw": {"space": "cosine"}}, embedding_function=None
        )

    def fill(self, messages: Sequence[dict]) -> None:
        step = self._client.get_max_batch_size()
        for start in range(0, len(messages), step):
            self._add(messages[start : start + step], self._cached)

    def add(self, messages: Sequence[dict]) -> None:
        self._add(messages, self._embedder)

    def rank(self, query: str) -> list[int]:
        found = self._collection.query(self._embedder.embed([query]), n_results=self._depth)
        return [int(number) for number in found["ids"][0]]

    def close(self) -> None:
        self._client.close()

    def _add(self, messages: Sequence[dict], embedder) -> None:
        texts = [message["content"] for message in messages]
        ids = [str(self._count + offset) for offset in range(len(texts))]
        self._collection.add(ids, embedder.embed(texts), documents=texts)
        self._count += len(texts)


class Mem0:
    """With `infer=False` and its hybrid search: vectors, and BM25 over spaCy's lemmas, in a local Qdrant."""

    def __init__(self, folder: Path, cached: CachedEmbedder, *, depth: int, timed: bool) -> None:
        os.environ["MEM0_DIR"] = str(folder)
        from fastembed import SparseTextEmbedding
        from mem0.memory import main
        from spacy.lang.en.stop_words import STOP_WORDS

        self._main, self._cached, self._embedder = main, cached, cached.real if timed else cached
        self._depth, self._numbers = depth, {}
        store = {
            "path": str(folder / "qdrant") if timed else ":memory:",  # its default is on disk
            "embedding_model_dims": cached.embed(["width"]).shape[1],
        }
        config = {
            "vector_store": {"provider": "qdrant", "config": store},
            "history_db_path": str(folder / "history.db") if timed else ":memory:",
        }
        with patch.object(main, "LlmFactory"), patch.object(main, "EmbedderFactory"):
            self._memory = main.Memory.from_config(config)
        self._memory.embedding_model = _adapted(self._embedder)
        # Its own encoder, but for the stop words, which it would download; without them it drops BM25.
        self._memory.vector_store._bm25_encoder = SparseTextEmbedding(
            "Qdrant/bm25", cache_dir=str(folder), specific_model_path=str(folder), stopwords=STOP_WORDS
        )

    def fill(self, messages: Sequence[dict]) -> None:
        lemmatise, maker = self._main.lemmatize_for_bm25, f"mem0 {version('mem0ai')} lemmas"
        with (
            patch.object(
                self._main, "lemmatize_for_bm25", lambda t: self._cached.cache.get(maker, t, lemmatise)
            ),
            patch.object(self._memory, "embedding_model", _adapted(self._cached)),
        ):
            self.add(messages)

    def add(self, messages: Sequence[dict]) -> None:
        for added in self._memory.add(list(messages), user_id="user", infer=False)["results"]:
            self._numbers[added["id"]] = len(self._numbers)

    def rank(self, query: str) -> list[int]:
        found = self._memory.search(query, filters={"user_id": "user"}, top_k=self._depth, threshold=0)
        return [self._numbers[hit["id"]] for hit in found["results"]]

    def close(self) -> None:
        self._memory.close()
        self._memory.vector_store.client.close()


def _adapted(embedder) -> SimpleNamespace:
    return SimpleNamespace(
        embed=lambda text, action=None: embedder.embed([text])[0].tolist(),
        embed_batch=lambda texts, action=None: embedder.embed(texts).tolist(),
    )


PEERS = {"chroma": Chroma, "mem0": Mem0}
