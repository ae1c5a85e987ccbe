"""The blackboard in a prompt: a frozen copy in the dynamic system section, and what was noted since."""

from collections.abc import Iterable
from dataclasses import dataclass

from harness import iri
from harness.context.quoting import defuse, one_line, quote
from harness.records import Note
from harness.tokens import Meter
from harness.wording import Wording, fill

RULE_SHARE = 0.25  # of the room that the fixed part leaves, at most
NOTE_SHARE = 0.06  # likewise for all other notes

Shown = tuple[tuple[str, str], ...]  # the IRI and line of each note


@dataclass(frozen=True)
class Board:
    wording: Wording
    frozen: Shown = ()
    riding: Shown = ()  # these go in the current user section, until the next freeze

    @property
    def dynamic_system(self) -> str:
        return fill(self.wording.dynamic_system, blackboard=self._show(self.frozen)).strip()

    @property
    def news(self) -> str:
        return self._show(self.riding)

    def cost(self, meter: Meter) -> int:
        return sum(meter.block(text) for text in (self.dynamic_system, self.news) if text)

    def since(self, frozen: Shown) -> "Board":
        """The same notes, told as an earlier copy and what it lacks."""
        known = {note for note, _ in frozen}
        return Board(self.wording, frozen, tuple(shown for shown in self.frozen if shown[0] not in known))

    def _show(self, notes: Shown) -> str:
        return quote("notes", self.wording.say("notes"), *(line for _, line in notes)) if notes else ""


def select(notes: Iterable[Note], room: int, session: str, meter: Meter, wording: Wording) -> Board:
    """The newest rules and key points that fit their shares, in the order in which they were stated."""
    rule_room, note_room = room * RULE_SHARE, room * NOTE_SHARE
    chosen = []
    for note in sorted(notes, key=lambda note: (note.stated_at, note.iri), reverse=True):
        line = f"{note.kind}: {one_line(note.text)} [{iri.shorten(note.sources[-1], session)}]"
        cost = meter.line(defuse(line))
        if note.kind == "rule" and cost <= rule_room:
            rule_room -= cost
        elif note.kind != "rule" and cost <= note_room:
            note_room -= cost
        else:
            continue
        chosen.append((note.iri, line))
    return Board(wording, tuple(reversed(chosen)))
