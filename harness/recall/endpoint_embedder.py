"""Any server's POST /v1/embeddings."""

import os
from collections.abc import Sequence

import httpx
import numpy as np

from harness.config.schema import Models
from harness.config.trust import is_loopback
from harness.errors import EmbedderError
from harness.recall.embedders import Vectors, normalised

_QUERY_SECONDS = 3  # a user is waiting for a single text
_BATCH_SECONDS = 60


class EndpointEmbedder:
    def __init__(self, models: Models) -> None:
        self._url = (
            models.embedding.rstrip("/").removesuffix("/embeddings").removesuffix("/v1") + "/v1/embeddings"
        )
        self._model = {"model": models.embedding_model} if models.embedding_model else {}
        key = os.environ.get(models.embedding_api_key_env, "").strip()
        headers = {"authorization": f"Bearer {key}"} if key else {}
        self._http = httpx.Client(headers=headers, trust_env=not is_loopback(self._url))
        self.name = f"{self._url} {models.embedding_model}"

    def embed(self, texts: Sequence[str]) -> Vectors:
        body = {**self._model, "input": [text[:4000] for text in texts], "encoding_format": "float"}
        response = self._http.post(
            self._url, json=body, timeout=_BATCH_SECONDS if texts[1:] else _QUERY_SECONDS
        )
        if not response.is_success:
            raise EmbedderError(
                f"{self._url} answered {response.status_code}. "
                "Check models.embedding, models.embedding_model and models.embedding_api_key_env."
            )
        rows = {row["index"]: row["embedding"] for row in response.json()["data"]}
        return normalised(np.array([rows[number] for number in range(len(texts))], np.float32))
