"""Recalled passages: which of them fit, and how they are shown."""

from collections.abc import Iterable, Sequence
from datetime import date
from itertools import groupby

from harness import iri
from harness.context.quoting import defuse, quote
from harness.records import Hit, Offer
from harness.tokens import Meter


def choose(offers: Iterable[Offer], room: int, session: str, meter: Meter) -> tuple[list[Hit], int]:
    """The passages of the offers that fit, taken in the order given, and what they cost with their labels."""
    chosen: dict[tuple[str, int, int, int], Hit] = {}
    labelled: set[object] = set()
    spent, least = 0, min(meter.narrow, meter.wide)
    for offer in offers:
        new = {place: hit for hit in offer if (place := _place(hit)) not in chosen}
        if not new or sum(hit.tokens for hit in new.values()) * least > room - spent:
            continue
        first, day = offer[0], offer[0].at.date()
        turn = day, first.session, first.turn
        labels = {
            day: f"{day}\n",
            turn: _address(first, session),
            (turn, first.message): f" {first.speaker}:",
        }
        cost = sum(meter.text(label) for key, label in labels.items() if key not in labelled)
        cost += sum(_cost(hit, meter) for hit in new.values())
        if spent + cost <= room:
            chosen |= new
            labelled.update(labels)
            spent += cost
    return list(chosen.values()), spent


def show(hits: Sequence[Hit], heading: str, session: str) -> str:
    """In time order, under their date, IRI and speaker."""
    lines = [heading]
    ordered = sorted(hits, key=lambda hit: (hit.at, _place(hit)))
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
        lines += dict.fromkeys(hit.outdated for hit in passages if hit.outdated)
    return quote("recalled", *lines)


def _place(hit: Hit) -> tuple[str, int, int, int]:
    return hit.session, hit.turn, hit.message, hit.offset


def _cost(hit: Hit, meter: Meter) -> int:
    text = defuse(hit.text)
    remark = meter.line(defuse(hit.outdated)) if hit.outdated else 0
    return meter.line(text, hit.tokens if text is hit.text else None) + remark


def _spliced(passages: Sequence[Hit]) -> str:
    text, end = "", 0
    for passage in passages:
        text += passage.text if passage.offset == end else f"…{passage.text}"
        end = passage.offset + len(passage.text)
    return text.strip()


def _address(hit: Hit, session: str) -> str:
    return f"[{iri.shorten(hit.iri, session)}]"
