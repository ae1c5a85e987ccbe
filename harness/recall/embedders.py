"""What turns text into vectors, and which one a config asks for."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from harness.config import Config

Vectors = NDArray[np.float32]

# Each says the same as its partner, in other characters.
_CHINESE_PAIRS = (
    ("医生给我开了药", "大夫写好处方"),
    ("航班晚点了", "飞机延误"),
    ("这件衣服太贵", "服装价格偏高"),
    ("程序崩溃了", "软件出现故障"),
    ("外面在下雨", "天气阴冷潮湿"),
    ("孩子去上学", "儿童到校读书"),
)


class Embedder(Protocol):
    @property
    def name(self) -> str:
        """Vectors are compared only with those made under the same name."""

    def embed(self, texts: Sequence[str]) -> Vectors:
        """A row of unit length for each text."""


def load(config: Config, *, download: bool = True) -> Embedder | None:
    """None if there is none, or if it has yet to be fetched and `download` is off."""
    models = config.models
    if models.embedding == "none":
        return None
    if models.embedding.startswith(("http://", "https://")):
        from harness.recall.endpoint_embedder import EndpointEmbedder

        return EndpointEmbedder(models)
    from harness.recall import onnx_embedder

    return onnx_embedder.load(models.embedding, download=download)


def reads_chinese(embedder: Embedder) -> bool:
    """An English model's vectors for Chinese are noise, and make recall worse than keywords alone."""
    left, right = (embedder.embed(texts) for texts in zip(*_CHINESE_PAIRS, strict=True))
    matched = (left @ right.T).argmax(axis=1) == np.arange(len(_CHINESE_PAIRS))
    return bool(matched.sum() >= len(_CHINESE_PAIRS) - 1)


def normalised(rows: NDArray[np.floating]) -> Vectors:
    return np.asarray(rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(min=1e-12), np.float32)
