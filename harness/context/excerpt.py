"""Cutting a text down to its room."""

import math
from collections import Counter
from itertools import groupby

from harness.text.passages import split
from harness.text.terms import subject_terms, terms
from harness.tokens import Meter, count

_CHARACTERS_A_TOKEN = 12  # more than any text worth reading has; it bounds what is counted


def pages(text: str, size: int) -> list[str]:
    """The text in pieces of at most about `size` tiktoken tokens, which concatenate to it."""
    done: list[str] = []
    page, spent = "", 0
    for passage in split(text):
        if page and spent + count(passage) > size:
            done.append(page)
            page, spent = "", 0
        while count(passage) > size:
            cut = max(1, _length(passage, size, Meter(), from_end=False))
            done.append(passage[:cut])
            passage = passage[cut:]
        page, spent = page + passage, spent + count(passage)
    return [*done, page] if page or not done else done


def clip(text: str, room: int, meter: Meter, gap: str) -> str:
    """The text if it fits, or else its head and tail with `gap` between them."""
    if _fits(text, room, meter):
        return text
    left = room - meter.line(gap) - meter.line("")
    while left > 0:
        start = _length(text, left * 2 // 3, meter, from_end=False)
        end = max(start, len(text) - _length(text, left // 3, meter, from_end=True))
        clipped = f"{text[:start]}\n{gap}\n{text[end:]}"
        if (excess := meter.text(clipped) - room) <= 0:
            return clipped
        left -= excess
    return gap


def excerpt(text: str, room: int, meter: Meter, gap: str) -> str:
    """Like `clip`, with the passages between that bear most on the head and tail, where the question is."""
    if _fits(text, room, meter):
        return text
    passages = split(text)
    chosen: set[int] = set()
    spent = 0
    for number in _by_importance(passages):
        apart = chosen.isdisjoint({number - 1, number + 1})
        spent += meter.line(passages[number]) + (meter.line(gap) + 2 if apart else 0)
        if spent > room:
            break
        chosen.add(number)
    if len(chosen) < 2:
        return clip(text, room, meter, gap)
    runs = groupby(range(len(passages)), chosen.__contains__)
    joined = "".join("".join(passages[n] for n in run) if kept else f"\n{gap}\n" for kept, run in runs)
    return clip(joined, room, meter, gap)


def _fits(text: str, room: int, meter: Meter) -> bool:
    """A text that is far too long shows it by its start, and the rest need not be counted."""
    start = max(room, 1) * _CHARACTERS_A_TOKEN
    while start * 4 < len(text):
        if meter.text(text[:start]) > 2 * room:
            return False
        start *= 4
    return meter.text(text) <= room


def _by_importance(passages: list[str]) -> list[int]:
    last = len(passages) - 1
    lines = [line for line in (passages[0] + "\n" + passages[-1]).splitlines() if line.strip()]
    asked = set(subject_terms(" ".join(lines[:2] + lines[-2:])))
    shared = [asked.intersection(terms(passage)) for passage in passages]
    frequency = Counter(term for found in shared for term in found)
    scores = [math.fsum(math.log(len(passages) / frequency[term]) for term in found) for found in shared]
    best = sorted(range(1, last), key=lambda number: -scores[number])
    outer = sorted(range(last + 1), key=lambda number: min(number, 2 * (last - number)))
    return list(dict.fromkeys([0, last, *(n for pair in zip(best, outer, strict=False) for n in pair)]))


def _length(text: str, room: int, meter: Meter, *, from_end: bool) -> int:
    length = min(len(text), max(0, room) * _CHARACTERS_A_TOKEN)
    while length and (cost := meter.text(text[-length:] if from_end else text[:length])) > room:
        length = min(length - 1, length * room // cost)
    return length
