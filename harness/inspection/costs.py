"""A session's tokens turn by turn, and its bill beside that of sending the whole history each time."""

import math
from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from harness.inspection.sessions import find
from harness.messages import Json
from harness.records import Usage
from harness.runner.receipts import Figures
from harness.runner.workspace import Workspace
from harness.store import survey
from harness.store.session import Session
from harness.store.spending import spent
from harness.tokens import FRESH, LEAST_CACHED, READ, WRITE

POINTS = 120  # at most, in a chart
OUTPUT = 5  # the price of a token that the worker's model writes

_UNCUT = ("fixed_system", "attachments", "current_user")  # what a request with the whole history also has


class _Point(NamedTuple):
    number: int
    tokens: int  # of its request, or 0 if none is known
    full: int  # and what they would be with the whole history
    figures: Figures | None


def chart(workspace: Workspace, name: str) -> Json:
    """Each run of `step` turns is shown by its largest request, so that thinning loses no peak."""
    with workspace.lock:
        session = find(workspace, name)
        history, stored = _history(workspace, session), survey.figures(session)
        answered, (usages,) = survey.answered(session), spent(session.tenant, [session.iri])
    figures = dict(zip(stored, Figures.read(*stored.values()), strict=True))
    points = [_point(number, before, figures.get(number)) for number, before in enumerate(history, 1)]
    step = math.ceil(len(points) / POINTS) or 1
    runs = (points[start : start + step] for start in range(0, len(points), step))
    peaks = [max(reversed(run), key=attrgetter("tokens")) for run in runs]
    with workspace.lock:
        shown = [_plain(session, point) for point in peaks]
    return {
        "step": step,
        "points": shown,
        "bill": _bill([p for p in points if p.number in answered], *usages),
    }


def _point(number: int, before: int, figures: Figures | None) -> _Point:
    if figures is None:
        return _Point(number, 0, before, None)
    full = figures.full or before + sum([figures.sections.get(section, 0) for section in _UNCUT])
    return _Point(number, sum(figures.sections.values()), full, figures)


def _history(workspace: Workspace, session: Session) -> list[int]:
    """The tokens of all that came before each turn. The index has counted them already."""
    shelf = workspace.shelf(session)
    own = shelf.of_session(session.name)
    sizes = np.bincount(shelf["number"][own], shelf["tokens"][own], session.last + 1)
    sizes[list(session.hidden)] = 0
    _, meter = workspace.models.limits(workspace.config.provider.default_model)
    return [int(size) for size in sizes.cumsum()[: session.last] * min(meter.narrow, meter.wide)]


def _plain(session: Session, point: _Point) -> Json:
    return {
        "number": point.number,
        "full": point.full,
        "sections": point.figures and point.figures.sections,
        "budget": point.figures and point.figures.budget,
        "cached": survey.cache_read(session, point.number),
    }


def _bill(answered: Sequence[_Point], turns: Usage, worker: Usage) -> Json | None:
    """In the price of fresh input tokens."""
    if not (turns.prompt_tokens and (full := round(sum(_full_prices(answered))))):
        return None
    return {
        "turns": round(_price(turns)),
        "worker": round(_price(worker) + worker.output_tokens * OUTPUT),
        "full": full,
        "cached": turns.cache_read_input_tokens / turns.prompt_tokens,
    }


def _price(usage: Usage) -> float:
    cached = usage.cache_creation_input_tokens * WRITE + usage.cache_read_input_tokens * READ
    return usage.input_tokens * FRESH + cached


def _full_prices(points: Sequence[_Point]) -> Iterator[float]:
    """The whole history at its cheapest: each token is written to the cache once, and never expires."""
    cached = 0
    for point in points:
        apart, requests = (point.figures.apart, point.figures.requests) if point.figures else (0, 1)
        size = point.full + apart
        read = min(cached, size)
        rounds = (requests - 1) * (read + size) / 2
        yield size * FRESH if size < LEAST_CACHED else (read + rounds) * READ + (size - read) * WRITE
        cached = size if size >= LEAST_CACHED else 0
