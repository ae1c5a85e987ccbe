"""Plain ways to rank whole messages, and the request that any ranking is given."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np
import Stemmer

from harness import tokens
from harness.evaluation.measures import size
from harness.messages import Json, render, text_block
from harness.transcripts.messages import Entry

SYSTEM = " prompt" * 150  # a token each
RECENT = 4  # messages, within a quarter of the budget

_HAN = "\u3400-\u9fff"
_STEMMER = Stemmer.Stemmer("english")


class BM25:
    """Okapi BM25 over English stems and Chinese bigrams."""

    K1, B = 1.2, 0.75

    def __init__(self, texts: Sequence[str]) -> None:
        bags = [Counter(_terms(text)) for text in texts]
        lengths = np.array([bag.total() for bag in bags])
        self._damping = self.K1 * (1 - self.B + self.B * lengths / lengths.mean())
        self._postings = defaultdict(list)
        for number, bag in enumerate(bags):
            for term, count in bag.items():
                self._postings[term].append((number, count))

    def rank(self, query: str) -> np.ndarray:
        scores = np.zeros(len(self._damping))
        for term in sorted(self._postings.keys() & _terms(query)):
            holders, counts = np.array(self._postings[term]).T
            rarity = math.log1p((len(scores) - len(holders) + 0.5) / (len(holders) + 0.5))
            scores[holders] += rarity * counts / (counts + self._damping[holders])
        return _best_first(scores)


class Embeddings:
    def __init__(self, texts: Sequence[str], embedder) -> None:
        self._embedder, self._vectors = embedder, embedder.embed(texts)

    def rank(self, query: str) -> np.ndarray:
        return _best_first(self._vectors @ self._embedder.embed([query])[0])


class Fusion:
    """Reciprocal rank fusion, with the usual constant of 60."""

    def __init__(self, *rankers) -> None:
        self._rankers = rankers

    def rank(self, query: str) -> np.ndarray:
        return _best_first(sum(1 / (60 + 1 + each.rank(query).argsort()) for each in self._rankers))


class Packer:
    """The system prompt, the last messages, the question, then ranked messages until the budget is full."""

    def __init__(self, messages: Sequence[Entry]) -> None:
        self._messages = messages
        self._lines = [_line(entry) for entry in messages]
        self._costs = [tokens.count(line) for line in self._lines]

    def request(self, question: str, ranking: Iterable[int], budget: int) -> Json:
        recent = self._recent(budget // 4)
        chosen, room = [], budget - size(self._build(recent, [], question))
        for number in ranking:  # one that is too long makes way for the next
            if number < len(self._messages) - len(recent) and self._costs[number] <= room:
                chosen.append(number)
                room -= self._costs[number]
        while size(request := self._build(recent, chosen, question)) > budget and chosen:
            chosen.pop()  # lines seldom count for more together than apart
        return request

    def _recent(self, room: int) -> Sequence[Entry]:
        tails = (self._messages[-count:] for count in range(RECENT, 0, -1))
        return next((t for t in tails if sum(tokens.Meter().blocks(e.blocks) for e in t) <= room), ())

    def _build(self, recent: Sequence[Entry], chosen: list[int], question: str) -> Json:
        recalled = "".join(self._lines[number] for number in sorted(chosen))
        last = {"role": "user", "content": [text_block(recalled), text_block(question)]}
        earlier = [{"role": entry.role, "content": entry.blocks} for entry in recent]
        return {"system": [text_block(SYSTEM)], "messages": [*earlier, last]}


def _line(entry: Entry) -> str:
    date = f"[{entry.at:%F}] " if entry.at else ""
    return f"{date}{entry.role}: {render(entry.blocks)}\n"


def _terms(text: str) -> list[str]:
    bigrams = [a + b for run in re.findall(f"[{_HAN}]+", text) for a, b in pairwise(run)]
    return _STEMMER.stemWords(re.findall(rf"[^\W{_HAN}]+", text.lower())) + bigrams


def _best_first(scores: np.ndarray) -> np.ndarray:
    return np.argsort(-scores, kind="stable")
