"""The second step of recall: each passage's chance of being the one that is wanted.

A linear model and a softmax weigh the candidates' messages. Then the likeliest passages hand some of their
chance to those that share their rare terms, which is how "my cousin" leads to her name and on to her town.
"""

import re

import numpy as np

from harness.recall.matching import Flags, Floats, Matches, top
from harness.store.index.columns import Ints
from harness.store.index.shelf import Shelf

# With vectors, and without. `python -m benchmarks.fit` prints them.
WEIGHTS = {
    "speaker": (2.36, 2.66),
    "date": (2.39, 2.02),
    "neighbours": (1.36, 1.62),
    "turn": (1.55, 1.26),
    "sitting": (3.53, 2.12),
    "opens_sitting": (1.02, 0.83),
    "match": (4.58, 1.96),
    "match_when_needed": (1.15, 0.52),
    "rivals": (-1.27, -1.66),
    "size": (2.04, 0.98),
    "user": (7.9, 7.07),
    "user_size": (-2.17, -2.19),
    "user_when_asked_of_you": (-5.55, -4.98),
}

_MATCH_ALONE = 0.1  # the share of chance dealt by match alone, so that the model cannot bury a plain hit
_SHARPNESS = 15  # how strongly that share favours the best matches
_FAINT = 0.14  # of the best keyword score
_NEAR = 0.4  # in meaning, between the last of the nearest passages and the first
_HUNCH = 0.03  # of the best chance: what a passage needs if it has no word, date or near meaning to show
_HOP_SHARE = 0.2
_HOP_SEEDS = 12
_HOP_TERMS = 8
_HOP_TURNS = 20  # a link's strength falls by e over this distance
_PAUSE = 1800  # seconds of silence that end a sitting

_ASKED_OF_YOU = re.compile(
    r"\b(?:did you|your|you(?:'ve| had| have)? (?:\w+ed|said|told|gave|wrote|made|sent|found|ran))\b"
    r"|你的|你.{0,4}(?:说|提|给|写|推荐|建议)",
    re.IGNORECASE,
)


def chances(found: Matches, text: str) -> tuple[Ints, Floats]:
    """Passages in order, and their chances."""
    _, owner = np.unique(found.shelf["message"][found.passages], return_inverse=True)
    column = "meaning" not in found.signals
    of_message = _softmax(
        np.sum([WEIGHTS[name][column] * value for name, value in features(found, text).items()], axis=0)
    )
    by_match = _softmax(_SHARPNESS * found.match)
    within_message = by_match / np.bincount(owner, by_match)[owner]
    own = (1 - _MATCH_ALONE) * of_message[owner] * within_message + _MATCH_ALONE * by_match
    linked, passed_on = _hop(found, own)
    evident = found.signals["keyword"] + found.signals["date"] > _FAINT
    evident |= found.signals.get("meaning", 0) > _NEAR
    own *= evident | (own > own.max() * _HUNCH)
    passages, row = np.unique(np.concatenate([found.passages, linked]), return_inverse=True)
    return passages, np.asarray(np.bincount(row, np.concatenate([own, passed_on])), float)


def features(found: Matches, text: str) -> dict[str, Floats]:
    """Of each message that has a candidate, in order."""
    shelf = found.shelf
    messages, starts = np.unique(shelf["message"][found.passages], return_index=True)
    first, _, tokens = extents(shelf, messages)
    size = np.log(tokens.clip(max=1000) + 5) / 3
    user = found.by_user(first).astype(float)
    match = np.maximum.reduceat(found.match, starts)
    rivals = len(match) - np.sort(match).searchsorted(match - 0.05)  # that match about as well, or better
    return {
        **{
            name: np.maximum.reduceat(signal, starts)
            for name, signal in found.signals.items()
            if name in ("speaker", "date")
        },
        **_surroundings(shelf, messages, first, match),
        "match": np.log(match + 0.05) / 3,
        "match_when_needed": match * found.need**0.5,
        "rivals": np.log(rivals) / 5,
        "size": size,
        "user": user,
        "user_size": user * size,
        "user_when_asked_of_you": user * bool(_ASKED_OF_YOU.search(text)),
    }


def extents(shelf: Shelf, messages: Ints) -> tuple[Ints, Ints, Ints]:
    """Each message's first passage, the one after its last, and its tokens."""
    first, end = shelf["message"].searchsorted(messages), shelf["message"].searchsorted(messages, "right")
    return (
        first,
        end,
        shelf["tokens_so_far"][end - 1] - shelf["tokens_so_far"][first] + shelf["tokens"][first],
    )


def _surroundings(shelf: Shelf, messages: Ints, first: Ints, match: Floats) -> dict[str, Floats]:
    """How well the messages around each of `messages` match."""

    def neighbour(offset: int) -> Floats:
        row = messages.searchsorted(messages + offset).clip(max=len(messages) - 1)
        return np.asarray(match[row] * (messages[row] == messages + offset))

    def best_of_group(breaks: Flags) -> Floats:
        starts = np.append(True, breaks)
        return np.asarray(np.maximum.reduceat(match, np.flatnonzero(starts))[starts.cumsum() - 1])

    time = shelf["at"][first]
    return {
        "neighbours": (neighbour(-2) + neighbour(-1) + neighbour(1)) / 3,
        "turn": best_of_group(np.diff(shelf["turn"][first]) != 0),
        "sitting": best_of_group(abs(np.diff(time)) > _PAUSE),
        "opens_sitting": (abs(time - shelf["at"][first - 1]) > _PAUSE).astype(float),
    }


def _hop(found: Matches, own: Floats) -> tuple[Ints, Floats]:
    """The passages that share rare terms with the likeliest, and the chance that each is handed."""
    shelf, best = found.shelf, top(own, _HOP_SEEDS)
    seeds = found.passages[best]
    stakes = np.sqrt(own[best])  # flattened, since a question may have several parts
    stakes *= _HOP_SHARE * own[best].sum() / stakes.sum()

    held = shelf.hashes(seeds)
    terms, holder = np.concatenate(held), np.arange(len(seeds)).repeat([len(hashes) for hashes in held])
    counts = shelf.postings.frequencies(terms)
    rare = np.flatnonzero((terms & 1 == 1) & (counts > 1) & (counts <= np.clip(shelf.size // 30, 5, 500)))
    rare = rare[np.lexsort((terms[rare], counts[rare], holder[rare]))]
    rare = rare[np.arange(len(rare)) - holder[rare].searchsorted(holder[rare]) < _HOP_TERMS]

    passages, term = shelf.postings.find(terms[rare])
    links, row = np.unique(holder[rare][term] * shelf.size + passages, return_inverse=True)
    seed, linked = np.divmod(links, shelf.size)
    shared = np.bincount(row, counts[rare][term] ** -0.5)
    nearness = 0.05 + np.exp(-abs(shelf["turn"][linked] - shelf["turn"][seeds[seed]]) / _HOP_TURNS)
    elsewhere = shelf["message"][linked] != shelf["message"][seeds[seed]]
    strength = shared**2 * nearness * elsewhere * found.prior(linked)
    return linked, stakes[seed] * strength / np.bincount(seed, strength)[seed].clip(min=1e-12)


def _softmax(logits: Floats) -> Floats:
    odds = np.exp(logits - logits.max())
    return np.asarray(odds / odds.sum())
