"""Recalled passages: which of them fit, and how they are shown."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import groupby

from harness import iri
from harness.context.quoting import defuse, quote
from harness.records import Hit, Offer
from harness.tokens import Meter

_JOINT = 5  # tokens that a passage may count for more in its line than alone


@dataclass(frozen=True)
class Recalled:
    hits: tuple[Hit, ...] = ()
    text: str = ""
    cost: int = 0  # at most


def demand(offers: Iterable[Offer], meter: Meter) -> int:
    """Roughly what all of them would cost."""
    passages = {id(hit): hit.tokens + _JOINT for offer in offers for hit in offer}
    return int(sum(passages.values()) * max(meter.narrow, meter.wide))


def fit(offers: Iterable[Offer], room: int, heading: str, session: str, meter: Meter) -> Recalled:
    """The block is counted again as a whole only where it comes near its room."""
    wrapper = meter.block(show([], heading, session))
    hits, spent = choose(offers, room - wrapper, session, meter)
    bound = wrapper + spent + math.ceil(len(hits) * _JOINT * max(meter.narrow, meter.wide))
    while hits:
        text = show(hits, heading, session)
        if (cost := bound if bound <= room else meter.block(text)) <= room:
            return Recalled(tuple(hits), text, cost)
        while hits and cost > room:
            cost -= _cost(hits.pop(), meter)
    return Recalled()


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
    measure = meter.line if text[-1:].isalnum() else meter.text  # a line break joins the mark before it
    return measure(text, hit.tokens if text is hit.text else None) + remark


def _spliced(passages: Sequence[Hit]) -> str:
    text, end = "", 0
    for passage in passages:
        text += passage.text if passage.offset == end else f"…{passage.text}"
        end = passage.offset + len(passage.text)
    return text.strip()


def _address(hit: Hit, session: str) -> str:
    return iri.shorten(hit.iri, session)
