"""The history section: which turns stay verbatim, and when the others fold and roll up."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from harness import iri
from harness.config.schema import Context
from harness.context import replay
from harness.context.quoting import defuse, one_line, quote
from harness.context.replay import Said
from harness.records import Frame, Line, Turn
from harness.tokens import Meter
from harness.wording import Wording

SUMMARY_SHARE = 0.4  # of the history's allowance, at most
LOW_WATER = 1 / 3  # what a fold leaves of the verbatim turns, and a roll-up of the lines
_LEAST_ABRIDGED = 60  # tokens; in less, a summary says more than a head and a tail


class Past(Protocol):
    """The turns before the current one."""

    @property
    def last(self) -> int: ...

    def turn(self, number: int) -> Turn: ...

    def line(self, first: int, last: int) -> Line: ...


@dataclass(frozen=True)
class History:
    frame: Frame
    turns: tuple[Said, ...] = ()
    abridged: bool = False  # the one turn in `turns` is not whole
    rolled_up: bool = False  # the lines were rewritten, not just added to


@dataclass(frozen=True)
class Historian:
    past: Past
    settings: Context
    meter: Meter
    wording: Wording

    def fit(self, frame: Frame, allowance: int, stretch: int) -> History:
        """Keep `frame` if it fits `allowance`, or else fold. The newest turn alone may reach to `stretch`."""
        if len(frame.lines) <= self.settings.max_history_summaries:
            kept = self._newest(frame.start, self.settings.recent_turns, allowance - self.summary_cost(frame))
            if kept is not None and len(kept) == self.past.last + 1 - frame.start:
                return History(frame, _joined(kept))
        return self._fold(frame, allowance, stretch)

    def window(self, room: int) -> History:
        """As many of the newest turns as fit, and nothing of the others."""
        kept = self._newest(1, self.past.last, room) or []
        if kept or not self.past.last:
            return History(Frame(self.past.last + 1 - len(kept)), _joined(kept))
        turn = self._abridged(room)
        return History(Frame(self.past.last + (not turn)), turn, abridged=bool(turn))

    def summaries(self, frame: Frame) -> list[str]:
        """A block a fold, so that the cache still holds the blocks of the folds before."""
        heading = self.wording.say("history")
        return [
            quote("history", "" if n else heading, *map(_shown, fold)) for n, fold in enumerate(frame.folds)
        ]

    def summary_cost(self, frame: Frame) -> int:
        """By the line, each of which is counted only once in its life."""
        if not frame.folds:
            return 0
        lines = [self.wording.say("history"), *map(_shown, frame.lines)]
        wrappers = len(frame.folds) * self.meter.block(quote("history"))
        return wrappers + sum(self.meter.line(defuse(line)) for line in lines)

    def _fold(self, frame: Frame, allowance: int, stretch: int) -> History:
        last, cap = self.past.last, int(allowance * SUMMARY_SHARE)
        most = math.ceil(self.settings.recent_turns * LOW_WATER)
        kept = self._newest(frame.start, most, int((allowance - cap) * LOW_WATER)) or []
        if kept or not most or frame.start > last:
            history = self._summarise(frame, last + 1 - len(kept), cap if most else allowance)
            return replace(history, turns=_joined(kept))
        history = self._summarise(frame, last, cap)
        room = stretch - self.summary_cost(history.frame)
        if kept := self._newest(last, 1, room) or []:
            return replace(history, turns=_joined(kept))
        if turn := self._abridged(room):
            return replace(history, turns=turn, abridged=True)
        return self._summarise(frame, last + 1, allowance)

    def _summarise(self, frame: Frame, start: int, cap: int) -> History:
        """Give the turns before `start` their lines, in at most `cap` tokens."""
        most = self.settings.max_history_summaries
        if len(frame.lines) + start - frame.start <= most:
            new = self._lines((number, number) for number in range(frame.start, start))
            grown = replace(frame, start=start, folds=(*frame.folds, new) if new else frame.folds)
            if self.summary_cost(grown) <= cap:
                return History(grown)
        lines = self._roll_up(frame, start, most, cap)
        return History(replace(frame, start=start, folds=(lines,) if lines else ()), rolled_up=True)

    def _roll_up(self, frame: Frame, start: int, most: int, cap: int) -> tuple[Line, ...]:
        def fits(lines: Sequence[Line], count: float, tokens: float) -> bool:
            return len(lines) <= count and self.summary_cost(Frame(folds=(tuple(lines),))) <= tokens

        newest: list[Line] = []
        spent = 0
        for number in range(start - 1, max(0, start - 1 - math.ceil(most * LOW_WATER)), -1):
            line = self.past.line(number, number)
            spent += self.meter.line(_shown(line))
            if spent > cap * LOW_WATER and newest:
                break
            newest.insert(0, line)
        older = start - 1 - len(newest)
        newest = [line for line in newest if line.text]
        if older and self.settings.budget.trim_strategy == "roll_up":
            lines = [*self._lines(cover(older)), *newest]
            if fits(lines, most * 2 * LOW_WATER, cap * 2 * LOW_WATER):
                return tuple(lines)
            choices = [[*self._lines([(1, older)]), *newest], [*self._lines([(1, start - 1)])]]
        else:
            choices = [newest]
        return tuple(next((lines for lines in choices if fits(lines, most, cap)), ()))

    def _lines(self, spans: Iterable[tuple[int, int]]) -> tuple[Line, ...]:
        return tuple(line for span in spans if (line := self.past.line(*span)).text)

    def _newest(self, start: int, most: int, room: int) -> list[list[Said]] | None:
        """The newest whole turns from `start` on that fit, oldest first; None if not even none do."""
        if room < 0:
            return None
        kept: list[list[Said]] = []
        for number in range(self.past.last, max(start - 1, self.past.last - most), -1):
            turn = replay.verbatim(self.past.turn(number), self.wording)
            room -= replay.cost(turn, self.meter)
            if room < 0:
                break
            kept.append(turn)
        return kept[::-1]

    def _abridged(self, room: int) -> tuple[Said, ...]:
        if room < _LEAST_ABRIDGED:
            return ()
        turn = replay.abridged(self.past.turn(self.past.last), room, self.meter, self.wording)
        return tuple(turn) if 0 < replay.cost(turn, self.meter) <= room else ()


def cover(last: int) -> list[tuple[int, int]]:
    """Up to three ranges for turns 1 to `last`, coarser the older: 1-1000, 1001-1200, 1201-1234."""
    unit = 10 ** (len(str(last)) - 1)
    ends = sorted({last // unit * unit, last - last % max(10, unit // 10), last} - {0})
    return [(before + 1, end) for before, end in zip([0, *ends], ends, strict=False)]


def _shown(line: Line) -> str:
    return f"[{iri.blocks(line.first, line.last)}] {one_line(line.text)}"


def _joined(turns: list[list[Said]]) -> tuple[Said, ...]:
    return tuple(message for turn in turns for message in turn)
