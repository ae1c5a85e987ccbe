"""The first step of recall: a few hundred candidate passages, by keywords, meaning and time."""

import re
from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.recall.query import Query
from harness.store.index.columns import Ints
from harness.store.index.file import SPEAKERS
from harness.store.index.postings import hashed
from harness.store.index.shelf import Shelf
from harness.text import dates
from harness.text.terms import is_bigram, speaker_term, subject_terms

Floats = NDArray[np.floating[Any]]
Flags = NDArray[np.bool_]

_MAX_TERMS = 64
_MAX_POSTINGS = 60_000  # read for one query; the commonest terms are left out first
_NEAREST = 1000
_LEAST_EMBEDDED = 0.25  # of a shelf, below which its vectors mislead more than they help
_CANDIDATES = 400
_LEADERS = 60  # the best matches bring their neighbours
_DATED = 50
_REPLY = 0.3  # what a reply counts for beside the user's own words, in choosing candidates
_DAY = 86_400

_SENTENCE_END = re.compile(r"(?<=[?!？。！\n])|(?<=\.)\s")


@dataclass(frozen=True)
class Matches:
    shelf: Shelf
    passages: Ints  # ascending
    match: Floats  # of each, from 0 to 1
    signals: dict[str, Floats]  # of each, likewise
    named: Flags | None  # over the whole shelf: spoken by someone whom the query names
    need: float  # how much the query needs the past at all, from 0 to 1

    def by_user(self, passages: Ints) -> Flags:
        """Where the query names a speaker, the talk is between people, and roles say nothing."""
        return _typed(self.shelf, passages) & (self.named is None)

    def prior(self, passages: Ints) -> Floats:
        return _prior(self.shelf, self.named, passages)


def matches(
    shelf: Shelf, query: Query, subject: list[str], within: Flags | None = None, least: int = 0
) -> Matches | None:
    """`subject` is the terms to look for, and `within` the passages to look among, for `least` or more."""
    if not subject or not shelf.size:
        return None
    keyword, need = _keywords(shelf, query.text, subject)
    signals = {"keyword": keyword}
    if (
        query.vector is not None
        and len(shelf.vectors.passages)
        and shelf.vectors.seen >= shelf.size * _LEAST_EMBEDDED
    ):
        signals["meaning"] = _meaning(shelf, query.vector, keyword)
    total = keyword + signals["meaning"] if "meaning" in signals else keyword
    if within is not None:
        total = total * within
    named, dated = _named(shelf, subject), _dated(shelf, query)

    matched = np.flatnonzero(total > 0)
    prior = _prior(shelf, named, matched)
    best = top(total[matched] * prior, max(least, _CANDIDATES))
    leaders = matched[best[top(total[matched[best]] * prior[best], _LEADERS)]]
    message = shelf["message"]
    around = message.searchsorted((message[leaders, None] + [-2, -1, 1, 2]).clip(max=message[-1]).ravel())
    of_the_day = np.flatnonzero(dated) if dated is not None else matched[:0]
    of_the_day = of_the_day[top(total[of_the_day] + 0.01, _DATED)]
    passages = np.unique(np.concatenate([matched[best], around, of_the_day]))
    passages = passages if within is None else passages[within[passages]]
    if not len(passages):
        return None
    values = {name: signal[passages] for name, signal in signals.items()}
    for name, flags in (("speaker", named), ("date", dated)):
        values[name] = np.zeros(len(passages)) if flags is None else flags[passages].astype(float)
    return Matches(shelf, passages, _scaled(total[passages]), values, named, need)


def top(scores: Floats, count: int) -> Ints:
    """Where the `count` highest scores are, in any order."""
    return np.arange(len(scores)) if len(scores) <= count else np.argpartition(-scores, count)[:count]


def _keywords(shelf: Shelf, text: str, subject: list[str]) -> tuple[Floats, float]:
    """Each passage's BM25 score (without term frequency) beside the best one's, and the query's need."""
    questions = [sentence for sentence in _SENTENCE_END.split(text) if sentence.endswith(("?", "？"))]
    in_questions = set(subject_terms(" ".join(questions)))
    asked = np.array([term in in_questions for term in subject])
    hashes = hashed(subject)
    counts = shelf.postings.frequencies(hashes)
    weight = np.log1p(abs(shelf.size - counts + 0.5) / (counts + 0.5)) * np.where(asked, 1, 0.5)

    rarest = np.argsort(counts, kind="stable")
    rarest = rarest[counts[rarest] > 0][:_MAX_TERMS]
    rarest = rarest[counts[rarest].cumsum() - counts[rarest] < _MAX_POSTINGS]
    passages, term = shelf.postings.find(hashes[rarest])
    score = np.zeros(shelf.size, np.float32)
    np.add.at(score, passages, weight[rarest].astype(np.float32)[term])
    covered = score[passages]
    relative_length = shelf["length"][passages] * (shelf.size / max(shelf.total_length, 1))
    score[passages] = _scaled(covered / (1.3 + 0.9 * relative_length))  # k1 = 1.2, b = 0.75

    # Many CJK bigrams straddle two words, so to lack one is no sign of a new subject.
    whole = weight[[not is_bigram(term) for term in subject]].sum()
    enough = np.log1p(shelf.size)  # a subject that says less than one unique term is never fully known
    return score, _need(min(1, covered.max(initial=0) / max(whole, enough)), asked.mean(), len(text))


def _need(known: float, asking: float, characters: int) -> float:
    """The past is needed most by a message that is short, asks, and has a subject that came up before.

    `known` is the most of its subject that one passage holds; `asking`, the share that is in questions.
    """
    brevity = min(1, 100 / characters) * min(1, 130 / characters)
    return float((0.1 + 0.9 * known) ** 2 * (0.12 + 0.88 * asking**2) * brevity)


def _meaning(shelf: Shelf, vector: NDArray[np.float32], keyword: Floats) -> Floats:
    """1 for the nearest passage and 0 for the last of them, whatever the embedder's scale.

    The keyword score stands in for a passage that has no vector.
    """
    meaning = np.zeros_like(keyword)
    if len(shelf.vectors.passages) < shelf.size:
        matched = np.flatnonzero(keyword > 0)
        bare = matched[~shelf.vectors.has(matched)]
        meaning[bare] = keyword[bare]
    passages, similarity = shelf.vectors.nearest(vector, _NEAREST)
    meaning[passages] = _scaled(similarity - similarity.min() + 1e-6)
    return meaning


def _named(shelf: Shelf, subject: list[str]) -> Flags | None:
    """The passages spoken by someone whom the query names. A stray "Error: " is not a speaker."""
    speakers = hashed(map(speaker_term, subject))
    speakers = speakers[shelf.postings.frequencies(speakers) >= max(2, shelf.size // 50)]
    return _flags(shelf, shelf.postings.find(speakers)[0]) if len(speakers) else None


def _dated(shelf: Shelf, query: Query) -> Flags | None:
    """The passages that speak of a time that the query names, or were written then or just after."""
    periods = list(dict.fromkeys(dates.spans(query.text, query.at.date())))[:4]
    if not periods:
        return None
    dated = _flags(shelf, shelf.postings.find(hashed(dates.day_terms(periods)))[0])
    for period in periods:
        first, last = ((day - date(1970, 1, 1)).days for day in period)
        dated |= (shelf["at"] >= (first - 1) * _DAY) & (shelf["at"] < (last + 4) * _DAY)
    return dated


def _typed(shelf: Shelf, passages: Ints) -> Flags:
    return np.asarray(shelf["speaker"][passages] == SPEAKERS.index("user"))


def _prior(shelf: Shelf, named: Flags | None, passages: Ints) -> Floats:
    return np.where(_typed(shelf, passages) if named is None else named[passages], 1, _REPLY)


def _flags(shelf: Shelf, passages: Ints) -> Flags:
    flags = np.zeros(shelf.size, bool)
    flags[passages] = True
    return flags


def _scaled(scores: Floats) -> Floats:
    return scores / max(float(scores.max(initial=0)), 1e-9)
