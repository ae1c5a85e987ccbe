"""Recalled passages: which of them fit, and how they are shown."""

from collections.abc import Iterable, Sequence
from datetime import date
from itertools import groupby

from harness import iri
from harness.context.quoting import defuse, quote
from harness.records import Hit
from harness.tokens import Meter


def choose(hits: Iterable[Hit], room: int, session: str, meter: Meter) -> tuple[list[Hit], int]:
    """The hits that fit, taken in the order given, and what they cost with their labels."""
    chosen: list[Hit] = []
    labelled: set[object] = set()
    spent = 0
    for hit in hits:
        day, turn = hit.at.date(), (hit.at.date(), hit.session, hit.turn)
        labels = {day: str(day), turn: _address(hit, session), (turn, hit.message): f"{hit.speaker}:"}
        text = defuse(hit.text)
        cost = meter.line(text, hit.tokens if text == hit.text else None)
        cost += sum(meter.line(label) for key, label in labels.items() if key not in labelled)
        if spent + cost <= room:
            chosen.append(hit)
            labelled.update(labels)
            spent += cost
    return chosen, spent


def show(hits: Sequence[Hit], heading: str, session: str) -> str:
    """In time order, under their date, IRI and speaker."""
    lines = [heading]
    ordered = sorted(hits, key=lambda hit: (hit.at, hit.session, hit.turn, hit.message, hit.offset))
    day: date | None = None
    address = ""
    for _, run in groupby(ordered, lambda hit: (hit.session, hit.turn, hit.message)):
        passages = list(run)
        first = passages[0]
        if first.at.date() != day:
            day, address = first.at.date(), ""
            lines.append(str(day))
        label = "" if _address(first, session) == address else _address(first, session) + " "
        address = _address(first, session)
        lines.append(f"{label}{first.speaker}: {_spliced(passages)}")
    return quote("recalled", *lines)


def _spliced(passages: Sequence[Hit]) -> str:
    text, end = "", 0
    for passage in passages:
        text += passage.text if passage.offset == end else f"…{passage.text}"
        end = passage.offset + len(passage.text)
    return text.strip()


def _address(hit: Hit, session: str) -> str:
    return f"[{iri.shorten(hit.iri, session)}]"
