"""A session's earlier turns, as the history section and the lookup of a range see them."""

from dataclasses import dataclass

from harness.memory import extractive
from harness.records import Line, Turn
from harness.store.session import Session

_SAMPLE = 24  # summaries that a roll-up is made from, however long its range


@dataclass(frozen=True)
class Past:
    session: Session
    last: int

    def turn(self, number: int) -> Turn:
        return self.session.turn(number)

    def line(self, first: int, last: int) -> Line:
        if first == last:
            return Line(first, last, self.session.summary(first))
        numbers = range(first, last + 1, (last - first) // _SAMPLE + 1)
        return Line(first, last, extractive.gist([self.session.summary(number) for number in numbers]))
