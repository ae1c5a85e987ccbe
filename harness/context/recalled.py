"""Recalled passages: which of them fit, and how they are shown."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import groupby
from operator import attrgetter

from harness import iri
from harness.context.quoting import defuse, quote
from harness.records import Hit, Offer
from harness.tokens import Meter

_JOINT = 5  # tokens that a passage may count for more in its line than alone

_place = attrgetter("session", "turn", "message", "offset")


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
    days, turns, messages = set[date](), set[tuple[date, str]](), set[tuple[str, int]]()
    spent, least = 0, min(meter.narrow, meter.wide)
    day_label, speaker_label = meter.line("2026-01-01"), meter.text(" assistant:")
    for offer in offers:
        new = [hit for hit in offer if _place(hit) not in chosen]
        if not new or sum([hit.tokens for hit in new]) * least > room - spent:
            continue
        first, day, turn = new[0], new[0].at.date(), new[0].iri
        cost = sum([_cost(hit, meter) for hit in new]) + day_label * (day not in days)
        cost += speaker_label * ((turn, first.message) not in messages)
        cost += 0 if (day, turn) in turns else meter.text(iri.shorten(turn, session))
        if spent + cost <= room:
            chosen.update(zip(map(_place, new), new, strict=True))
            days.add(day)
            turns.add((day, turn))
            messages.add((turn, first.message))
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
        label, address = "" if first.iri == address else iri.shorten(first.iri, session) + " ", first.iri
        lines.append(f"{label}{first.speaker}: {_spliced(passages)}")
        lines += dict.fromkeys(hit.outdated for hit in passages if hit.outdated)
    return quote("recalled", *lines)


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
