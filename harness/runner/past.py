"""A session's earlier turns, as the history section and the lookup of a range see them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache

from harness.memory import extractive
from harness.records import Line, Turn
from harness.store.session import Session

_SAMPLE = 32  # summaries that a roll-up is made from at most, however long its range

_gist = lru_cache(maxsize=64)(extractive.gist)


@dataclass(frozen=True)
class Past:
    session: Session
    last: int

    def turn(self, number: int) -> Turn:
        """A hidden turn has no messages, and so takes no room."""
        if number in self.session.hidden:
            return Turn(self.session.name, number, (), datetime.min)
        return self.session.turn(number)

    def line(self, first: int, last: int) -> Line:
        """Its text is empty if all its turns are hidden."""
        numbers: Sequence[int] = range(first, last + 1)
        if hidden := self.session.hidden:
            numbers = [number for number in numbers if number not in hidden]
        step = 1 << (len(numbers) // _SAMPLE).bit_length()  # the same turns, while the range grows
        summaries = tuple(self.session.summaries(numbers[::step]))
        return Line(first, last, _gist(summaries) if summaries[1:] else "".join(summaries))
