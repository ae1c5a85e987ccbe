"""A user's daily digests, `daily/DATE.md`. They are only a view of the graph."""

from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from itertools import groupby
from pathlib import Path

from harness.config.schema import Memory
from harness.context.quoting import one_line
from harness.errors import InputError
from harness.files import replace_file, storing
from harness.memory import pinned
from harness.records import Hit, Note


def bounds(day: date) -> tuple[datetime, datetime]:
    """The day's start and end, in local time."""
    if not isinstance(day, date) or not 1970 < day.year < 9998:
        raise InputError(f"There is no digest of {day}.")
    start, end = (datetime.combine(each, time()).astimezone() for each in (day, day + timedelta(1)))
    return start, end


def kept_days(settings: Memory, today: date) -> list[date]:
    return [today - timedelta(age) for age in range(settings.review.digest_days)]


def render(day: date, summaries: Sequence[Hit], notes: Sequence[Note]) -> str:
    """Empty for a day without turns or notes."""
    lines = ["", "## Noted", ""] if notes else []
    lines += (f"- {note.kind}: {one_line(note.text)} <{note.source}>" for note in notes)
    for session, turns in groupby(
        sorted(summaries, key=lambda hit: (hit.session, hit.turn)), lambda hit: hit.session
    ):
        lines += ["", f"## {session}", ""]
        lines += (f"- {turn.at.astimezone():%H:%M} {one_line(turn.text)} <{turn.iri}>" for turn in turns)
    return "\n".join([f"# {day}", *lines, ""]) if lines else ""


def path(settings: Memory, user: str, day: date) -> Path:
    return pinned.folder(settings, user) / "daily" / f"{day}.md"


def write(settings: Memory, user: str, day: date, text: str) -> None:
    if text:
        replace_file(path(settings, user, day), text.encode(), derived=True)


def prune(settings: Memory, user: str, keep: Sequence[date]) -> None:
    names = {f"{day}.md" for day in keep}
    for file in path(settings, user, date.min).parent.glob("????-??-??.*"):
        if file.name not in names:
            with storing(file):
                file.unlink()
