"""Asking review's model which notes are repeats, or are outdated, in ways that no pattern sees."""

from collections.abc import Sequence

from harness.context.quoting import one_line, quote
from harness.memory.consultant import Consultant
from harness.memory.minutes import entries
from harness.messages import text_block
from harness.records import Batch, Note

_MOST = 100  # notes a call


def replaced(
    consultant: Consultant, instructions: str, notes: Sequence[Note], max_tokens: int
) -> tuple[list[tuple[Note, Note]], Batch]:
    """Pairs of an old note and the later one that takes its place, among as many of the newest as fit."""
    budget, meter = consultant.limits
    room, shown = budget - meter.block(instructions) - meter.block(quote("notes")), list[Note]()
    for note in sorted(notes, key=lambda note: note.stated_at, reverse=True)[:_MOST]:
        room -= meter.line(quote("notes", _line(_MOST, note)))
        if room >= 0:
            shown.insert(0, note)
    listing = quote("notes", *(_line(number, note) for number, note in enumerate(shown, 1)))
    request = {
        "model": consultant.model,
        "max_tokens": max_tokens,
        "stream": True,
        "system": [text_block(instructions)],
        "messages": [{"role": "user", "content": [text_block(listing)]}],
    }

    def read(answer: str) -> tuple[list[tuple[Note, Note]], str | None]:
        pairs = ((entry.get("old"), entry.get("by")) for entry in entries(answer, "replaced"))
        sound = (
            (old, by) for old, by in pairs if type(old) is type(by) is int and 0 < old < by <= len(shown)
        )
        found = [(shown[old - 1], shown[by - 1]) for old, by in sound]
        # Only the user's own words can take the place of the user's.
        allowed = [(old, by) for old, by in found if by.by_user or not old.by_user]
        return allowed, None if '"replaced"' in answer else "Its answer was not the JSON asked for."

    return consultant.ask(request, (), read)


def _line(number: int, note: Note) -> str:
    return f"{number}. {one_line(note.text)}"
