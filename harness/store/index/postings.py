"""A shelf's inverted index, in memory: sorted runs of 64-bit keys, each a term's hash and a passage."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from harness.store.index.columns import Ints
from harness.text.terms import can_link

Hashes = NDArray[np.uint32]

_RATIO = 24  # a run is merged into the one before unless that is this many times longer
_SHIFT = np.uint64(32)


def hashed(terms: Iterable[str]) -> Hashes:
    return np.fromiter(map(_hash, terms), np.uint32)


@lru_cache(maxsize=1 << 15)
def _hash(term: str) -> int:
    """The lowest bit says whether the term can link two passages."""
    return crc32(term.encode()) & ~1 | can_link(term)


class Postings:
    def __init__(self) -> None:
        self._runs: list[NDArray[np.uint64]] = []  # of later and later passages

    def extend(self, first: int, passages: Sequence[bytes]) -> None:
        """Add passages from number `first` on, each given as its distinct hashes."""
        run = np.frombuffer(b"".join(passages), np.uint32).astype(np.uint64)
        run <<= _SHIFT
        run |= np.arange(first, first + len(passages), dtype=np.uint32).repeat(
            [len(p) // 4 for p in passages]
        )
        run.sort()
        while self._runs and len(self._runs[-1]) < min(len(run) * _RATIO, 4_000_000):
            run = np.concatenate([self._runs.pop(), run])
            run.sort(kind="stable")  # which merges two sorted halves in one pass
        self._runs.append(run)

    def frequencies(self, terms: Hashes) -> Ints:
        """How many passages have each term."""
        return sum((stop - start for _, start, stop in self._spans(terms)), np.zeros(len(terms), np.int64))

    def find(self, terms: Hashes) -> tuple[Ints, Ints]:
        """Every pair of a passage and the position in `terms` of a term that it has."""
        passages, which = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
        for run, start, stop in self._spans(terms):
            counts = stop - start
            rows = np.arange(counts.sum()) + (stop - counts.cumsum()).repeat(counts)
            passages.append(run[rows].astype(np.uint32).astype(np.int64))
            which.append(np.arange(len(terms)).repeat(counts))
        return np.concatenate(passages), np.concatenate(which)

    def _spans(self, terms: Hashes) -> list[tuple[NDArray[np.uint64], Ints, Ints]]:
        low = terms.astype(np.uint64) << _SHIFT
        order = low.argsort()  # searches in rising order stay in the processor's cache
        edges, back = np.column_stack([low, low | np.uint64(0xFFFFFFFF)])[order], order.argsort()
        found = ((run, run.searchsorted(edges)[back]) for run in self._runs)
        return [(run, spans[:, 0], spans[:, 1]) for run, spans in found]
