"""Keyword search over a shelf."""

import numpy as np
from numpy.typing import NDArray

from harness.records import Hit
from harness.store.shelf import Shelf
from harness.text.terms import subject_terms, terms


def _scores(shelf: Shelf, words: list[str]) -> NDArray[np.float64]:
    scores = np.zeros(shelf.size)
    for word in words[:200]:
        found = shelf.postings(word)
        scores[found] += np.log(1 + (shelf.size - len(found) + 0.5) / (len(found) + 0.5))
    return scores / (0.7 + 0.3 * shelf["terms"] / max(1, shelf["terms"].mean())) if shelf.size else scores


def search(shelf: Shelf, query: str, limit: int, session: str | None = None) -> list[Hit]:
    shelf.refresh()
    scores = _scores(shelf, subject_terms(query) or terms(query))
    if session is not None:
        scores *= shelf.of_session(session)
    return [
        shelf.hit(int(i), float(scores[i]))
        for i in np.argsort(-scores, kind="stable")[:limit]
        if scores[i] > 0
    ]


def recall(shelf: Shelf, session: str, text: str, named: list[int]) -> list[Hit]:
    shelf.refresh()
    scores = _scores(shelf, subject_terms(text))
    best = [int(i) for i in np.argsort(-scores, kind="stable")[:40] if scores[i] > scores.max() / 2]
    asked = []
    for turn in named:
        ids = np.flatnonzero(shelf.of_session(session) & (shelf["turn"] == turn))
        asked += list(enumerate(ids[np.argsort(-scores[ids], kind="stable")][:100].tolist()))
    return [shelf.hit(i, float(scores[i])) for i in dict.fromkeys([i for _, i in sorted(asked)] + best)]
