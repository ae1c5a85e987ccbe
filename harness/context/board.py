"""The blackboard in a prompt: a frozen copy in the dynamic system section, and what was noted since."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from harness import iri
from harness.context.quoting import defuse, one_line, quote
from harness.records import Note
from harness.tokens import Meter
from harness.wording import Wording, fill

RULE_SHARE = 0.25  # of the room that the fixed part leaves, for rules and what was given to remember
NOTE_SHARE = 0.06  # likewise for all other notes

Shown = tuple[tuple[str, str], ...]  # the IRI and line of each note


@dataclass(frozen=True)
class Board:
    wording: Wording
    pinned: str = ""  # never cut
    frozen: Shown = ()
    riding: Shown = ()  # these go in the current user section, until the next freeze

    @cached_property
    def dynamic_system(self) -> str:
        pinned = quote("pinned", self.wording.say("pinned"), self.pinned) if self.pinned else ""
        return fill(self.wording.dynamic_system, pinned=pinned, blackboard=self._show(self.frozen)).strip()

    @cached_property
    def news(self) -> str:
        return self._show(self.riding)

    def cost(self, meter: Meter) -> int:
        return sum(meter.block(text) for text in (self.dynamic_system, self.news) if text)

    def since(self, frozen: Shown) -> "Board":
        """The same notes, told as an earlier copy and what it lacks."""
        known = {note for note, _ in frozen}
        return replace(
            self, frozen=frozen, riding=tuple(shown for shown in self.frozen if shown[0] not in known)
        )

    def _show(self, notes: Shown) -> str:
        return quote("notes", self.wording.say("notes"), *(line for _, line in notes)) if notes else ""


def select(notes: Iterable[Note], room: int, session: str, meter: Meter) -> Shown:
    """The notes that fit their shares, by priority and then the newest, in the order of their stating."""
    rooms = {"standing": room * RULE_SHARE, "passing": room * NOTE_SHARE}
    chosen = []
    for note in sorted(notes, key=lambda note: (note.priority, note.stated_at, note.iri), reverse=True):
        line = f"{note.kind}: {one_line(note.text)} [{iri.shorten(note.source, session)}]"
        share = "standing" if note.expires is None else "passing"
        if (cost := meter.line(defuse(line))) <= rooms[share]:
            rooms[share] -= cost
            chosen.append((note.stated_at, note.iri, line))
    return tuple((note, line) for _, note, line in sorted(chosen))
