"""Review: notes sink as their value falls, and rise when the user keeps stating them."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from harness.config.schema import Memory
from harness.errors import InputError
from harness.memory.pinning import Pinning
from harness.memory.value import Valuer
from harness.records import Note, Tier


def review(pinning: Pinning, value: Valuer, settings: Memory) -> int:
    """How many notes moved."""
    pinning.read_back()
    before = [note for note in pinning.notebook.catalogue.notes.values() if note.tier != "archive"]
    notes = [_sunk(_promoted(note, pinning, value, settings), value, settings) for note in before]
    notes = list(_within_capacity(notes, "blackboard", value, settings))
    notes = list(_within_capacity(notes, "long-term", value, settings))
    moved = [note for note, old in zip(notes, before, strict=True) if note is not old]
    pinning.notebook.write(moved)
    return len(moved)


def _promoted(note: Note, pinning: Pinning, value: Valuer, settings: Memory) -> Note:
    stale = _stale(note, value, settings) and note.kind != "rule"
    if note.promoted and (note.superseded_by or stale):
        return pinning.unpin(note, "no longer holds" if note.superseded_by else "unpinned for lack of use")
    if note.tier == "pinned" or stale or note.occasions < settings.review.promote_after:
        return note
    why = f"stated on {note.occasions} occasions"
    with suppress(InputError):  # there is no file to pin it in, or no room there
        return pinning.pin(note, why, promoted=True)
    unpinned = f"{why}, but it could not be pinned"
    return note if note.why == unpinned else replace(note, why=unpinned, priority=1.0)


def _sunk(note: Note, value: Valuer, settings: Memory) -> Note:
    limits = settings.notes
    if note.tier in ("pinned", "archive") or note.kind == "rule":
        return note
    if _stale(note, value, settings):
        return _moved(note, "archive", f"unused for {limits.archive_after_days} days")
    if note.given:  # it yields only to lack of room or of use
        return note
    if (worth := value(note)) < limits.archive_below:
        return _moved(note, "archive", f"its value fell to {worth:.2f}")
    if note.tier == "blackboard" and not note.live(value.now):
        return _moved(note, _below("blackboard", settings), "its time on the blackboard ended")
    if note.tier == "blackboard" and worth < limits.long_term_below:
        return _moved(note, _below("blackboard", settings), f"its value fell to {worth:.2f}")
    return note


def _within_capacity(notes: list[Note], tier: Tier, value: Valuer, settings: Memory) -> Iterator[Note]:
    """A full tier loses its least valuable notes, and a full blackboard all that are worth little."""
    limits = settings.notes
    capacity = limits.blackboard_capacity if tier == "blackboard" else limits.long_term_capacity
    held = [note for note in notes if note.tier == tier and note.kind != "rule"]
    leaving: set[str] = set()
    if len(held) > capacity:
        held.sort(key=value, reverse=True)
        floor = limits.crowded_below if tier == "blackboard" else 0
        leaving = {note.iri for rank, note in enumerate(held) if rank >= capacity or value(note) < floor}
    why = "more valuable notes needed the room"
    return (_moved(note, _below(tier, settings), why) if note.iri in leaving else note for note in notes)


def _stale(note: Note, value: Valuer, settings: Memory) -> bool:
    return value.idle_hours(note) > settings.notes.archive_after_days * 24


def _below(tier: Tier, settings: Memory) -> Tier:
    return "long-term" if tier == "blackboard" and settings.batch.write_to_l0 else "archive"


def _moved(note: Note, tier: Tier, why: str) -> Note:
    return replace(note, tier=tier, why=why)
