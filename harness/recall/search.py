"""Recall and search over a shelf. docs/recall.md tells the method."""

from itertools import zip_longest

import numpy as np

from harness.recall.matching import Flags, Floats, Matches, matches
from harness.recall.query import Query
from harness.recall.weighing import chances, extents
from harness.records import Hit, Offer
from harness.store.index.columns import Ints
from harness.store.index.shelf import Shelf
from harness.text.terms import subject_terms, terms

PRICE = 1.7e-6  # the least chance of being needed that one token must buy

_EXCERPT = 0.3  # the worth of a passage without the rest of its message
_OVERHEAD = 20  # tokens added to the size of an offer: its labels, and a little against scraps
_MAX_WHOLE = 2000  # tokens; a longer message comes only in passages
_SURPLUS = 1.6  # times the room is offered, since some of it is in the prompt already or does not fit
# In a short history every passage has a fair chance, and the price alone would buy half of it.
_OF_HISTORY = 0.25  # at most, for a message whose need is `_FULL_NEED` or more
_FULL_NEED = 0.08
_ALWAYS = 1000  # tokens that may be bought, however small that share is
_NAMED_PASSAGES = 200


def recall(shelf: Shelf, query: Query, room: int, named: list[Ints]) -> list[Offer]:
    """What is worth its tokens, best first. Before it come the passages of each turn that was `named`.

    What is in the prompt already competes like the rest, so talk about the latest turns recalls little.
    """
    found = matches(shelf, query, subject_terms(query.text))
    spans = _by_name(shelf, found, named)
    if found:
        passages, chance = chances(found, query.text)
        spans += _worthwhile(shelf, passages, chance, found.need, room)
    scores = {passage: score for first, end, score in reversed(spans) for passage in range(first, end)}
    hits = shelf.hits(np.array(list(scores), np.int64), list(scores.values()))
    return [tuple(hits[p] for p in range(first, end)) for first, end, _ in spans if first in hits]


def search(shelf: Shelf, query: Query, limit: int, within: Flags | None = None) -> list[Hit]:
    """The best passages, best first. Here any word may be the subject, and any mark."""
    subject = subject_terms(query.text) or list(dict.fromkeys(terms(query.text)))
    if found := matches(shelf, query, subject, within, limit):
        scores = found.match + 0.3 * found.signals["date"]
        best = np.lexsort((-found.passages, -scores))[: min(limit, np.count_nonzero(scores))]
        return list(shelf.hits(found.passages[best], scores[best].tolist()).values())
    if subject or not query.text:
        return []
    passages = shelf.containing(query.text, limit if within is None else -1)
    passages = passages if within is None else passages[within[passages]][:limit]
    return list(shelf.hits(passages, [1.0] * len(passages)).values())


def _by_name(shelf: Shelf, found: Matches | None, named: list[Ints]) -> list[tuple[int, int, float]]:
    """The turns take it in turns. Each gives its best matches first, and then the rest from its start."""
    match = dict(zip(found.passages.tolist(), found.match.tolist(), strict=True)) if found and named else {}
    ranked = (sorted(turn.tolist(), key=lambda p: -match.get(p, 0))[:_NAMED_PASSAGES] for turn in named)
    return [
        (passage, passage + 1, 1.0) for row in zip_longest(*ranked) for passage in row if passage is not None
    ]


def _worthwhile(
    shelf: Shelf, passages: Ints, chance: Floats, need: float, room: int
) -> list[tuple[int, int, float]]:
    """Each message is on offer whole and by the passage, in order of chance per token."""
    messages, owner = np.unique(shelf["message"][passages], return_inverse=True)
    first, end, size = extents(shelf, messages)
    whole = np.bincount(owner, chance) * (size <= min(_MAX_WHOLE, room))
    excerpt = chance * np.where(whole > 0, _EXCERPT, 1)[owner] * (end - first > 1)[owner]

    first, end = np.append(first, passages), np.append(end, passages + 1)
    size, chance = np.append(size, shelf["tokens"][passages]), np.append(whole, excerpt)
    value = chance / (size + _OVERHEAD)
    order = np.flatnonzero(value * need > PRICE)
    order = order[np.argsort(-value[order], kind="stable")]
    share = shelf["tokens_so_far"][-1] * _OF_HISTORY * min(1, need / _FULL_NEED)
    order = order[(size[order] + 5).cumsum() - size[order] <= min(room * _SURPLUS, max(share, _ALWAYS))]
    return list(zip(first[order].tolist(), end[order].tolist(), chance[order].tolist(), strict=True))
