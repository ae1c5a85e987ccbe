"""Which claims on one subject and relation hold: by when they were said, not by when they came in."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import groupby

from harness import iri
from harness.records import Note
from harness.text.terms import fingerprint


def successors(rivals: Iterable[Note]) -> Iterator[tuple[Note, Note | None]]:
    """Each note, with the next one that ends it if there is one."""
    later_sole: list[tuple[str, Note]] = []  # with their values, the nearest last
    later_on: dict[tuple[str, bool], Note] = {}  # by value, and whether they deny it
    for _, together in groupby(sorted(rivals, key=order, reverse=True), order):
        claimed = [(note, note.claim, fingerprint(note.claim.object)) for note in together if note.claim]
        for note, claim, value in claimed:
            contrary = later_on.get((value, not claim.denied))
            others = (
                (n for v, n in reversed(later_sole) if v != value and _may_end(n, note)) if claim.sole else ()
            )
            enders = [next(iter(others), None), contrary if contrary and _may_end(contrary, note) else None]
            yield note, min(filter(None, enders), key=order, default=None)
        for note, claim, value in claimed:
            later_on[value, claim.denied] = note
            later_sole += [(value, note)] if claim.sole and not claim.denied else []


def order(note: Note) -> tuple[datetime, int]:
    """Turns that were recorded together, without dates, are told apart by their numbers."""
    return note.stated_at, iri.parse(note.source).turn or 0


def _may_end(later: Note, note: Note) -> bool:
    """Only the user's own words can take the place of the user's."""
    return later.by_user or not note.by_user
