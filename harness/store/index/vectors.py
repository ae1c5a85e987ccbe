"""A shelf's vectors in memory, and the search for the nearest."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from harness.store.index.columns import Growing, Ints

_SHORTLIST = 2  # times as many as are asked for pass the comparison of signs, and are compared in full


def packed(vector: NDArray[np.float32] | None) -> bytes:
    """A byte a dimension. A passage that the embedder cannot read has none."""
    return (
        b"" if vector is None else np.rint(vector * 127 / (abs(vector).max() or 1)).astype(np.int8).tobytes()
    )


class Vectors:
    def __init__(self) -> None:
        self.seen = 0  # passages that the embedder has been through, whether it could read them or not
        self._passages = Growing(np.int64)
        self._rows = Growing(np.int8)
        self._norms = Growing(np.float32)
        self._signs: list[Growing[np.uint64]] = []
        self._centre: NDArray[np.float32] = np.empty(0, np.float32)

    @property
    def passages(self) -> Ints:
        return self._passages.values

    def extend(self, rows: Sequence[tuple[int, bytes]]) -> None:
        """Add passages, in order, each with its packed vector."""
        if readable := [passage for passage, blob in rows if blob]:
            vectors = np.frombuffer(b"".join(blob for _, blob in rows), np.int8).reshape(len(readable), -1)
            self._passages.extend(np.array(readable))
            self._rows.extend(vectors)
            self._norms.extend(np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=np.float32)).clip(min=1))
        self.seen = rows[-1][0] + 1

    def has(self, passages: Ints) -> NDArray[np.bool_]:
        return np.asarray(self.passages.take(self.passages.searchsorted(passages), mode="clip") == passages)

    def nearest(self, vector: NDArray[np.float32], count: int) -> tuple[Ints, NDArray[np.float32]]:
        """Up to `count` passages and their cosines with `vector`, in no order."""
        rows = np.arange(len(self.passages))
        if len(rows) > count * _SHORTLIST:
            rows = self._shortlist(vector, count * _SHORTLIST)
        # Not `@`, whose threads would go on spinning on the other cores long after so small a product.
        similarity = np.einsum("ij,j->i", self._rows.values.take(rows, 0).astype(np.float32), vector)
        similarity /= self._norms.values[rows]
        best = np.argpartition(-similarity, count)[:count] if len(rows) > count else slice(None)
        return self.passages[rows[best]], similarity[best]

    def _shortlist(self, vector: NDArray[np.float32], count: int) -> Ints:
        """The rows that are on the same side of the centre as `vector` in the most dimensions."""
        if not self._signs:  # many models' vectors all lean one way, so that their own signs say little
            self._centre = self._unit(0, count).mean(axis=0)
            self._signs = [Growing(np.uint64) for _ in self._bits(vector[None])]
        for start in range(len(self._signs[0].values), len(self.passages), 10_000):
            for column, bits in zip(self._signs, self._bits(self._unit(start, start + 10_000)), strict=True):
                column.extend(bits)
        distance = np.zeros(len(self.passages), np.uint16)
        for column, bits in zip(self._signs, self._bits(vector[None]), strict=True):
            distance += np.bitwise_count(column.values ^ bits[0])
        # The cut-off is read from a sample, which is far quicker than a partition of them all.
        step = max(1, len(distance) // 20_000)
        furthest = np.bincount(distance[::step]).cumsum().searchsorted(count / step)
        near = np.flatnonzero(distance <= furthest)
        return (
            near if len(near) <= count else np.sort(near[np.argsort(distance[near], kind="stable")[:count]])
        )

    def _unit(self, start: int, stop: int) -> NDArray[np.float32]:
        return self._rows.values[start:stop].astype(np.float32) / self._norms.values[start:stop, None]

    def _bits(self, rows: NDArray[np.float32]) -> NDArray[np.uint64]:
        """A row for each 64 dimensions, and a column for each of `rows`."""
        above = np.pad(rows > self._centre, ((0, 0), (0, -rows.shape[1] % 64)))
        return np.packbits(above, axis=1).view(np.uint64).T
