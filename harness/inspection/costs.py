"""A session's tokens turn by turn, and its bill beside that of sending the whole history each time."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from harness.evaluation.billing import FRESH, LEAST, READ, WRITE
from harness.inspection.sessions import find
from harness.messages import Json
from harness.records import Usage
from harness.runner.receipts import Figures
from harness.runner.workspace import Workspace
from harness.store.session import Session

POINTS = 120  # at most, in a chart
OUTPUT = 5  # the price of a token that the worker's model writes

_UNCUT = ("fixed_system", "attachments", "current_user")  # what a request with the whole history also has


class _Point(NamedTuple):
    number: int
    full: int  # its tokens with the whole history
    figures: Figures | None
    usage: Usage | None

    @property
    def tokens(self) -> int:
        return sum(self.figures.sections.values()) if self.figures else -1


def chart(workspace: Workspace, name: str) -> Json:
    """Each run of `step` turns is shown by its largest request, so that thinning loses no peak."""
    with workspace.lock:
        session, survey = find(workspace, name), workspace.graph.survey
        history, worker = _history(workspace, session), survey.worker_usage(session)
        stored, usage = survey.figures(session), survey.usage(session)
    points = []
    for number, before in enumerate(history, 1):
        figures = Figures.read(stored[number]) if number in stored else None
        uncut = sum(figures.sections.get(section, 0) for section in _UNCUT) if figures else 0
        points.append(
            _Point(number, (figures and figures.full) or before + uncut, figures, usage.get(number))
        )
    step = math.ceil(len(points) / POINTS) or 1
    runs = (points[start : start + step] for start in range(0, len(points), step))
    shown = [_plain(max(reversed(run), key=lambda point: point.tokens)) for run in runs]
    return {"step": step, "points": shown, "bill": _bill(points, worker)}


def _history(workspace: Workspace, session: Session) -> list[int]:
    """The tokens of all that came before each turn. The index has counted them already."""
    shelf = workspace.shelf(session)
    own = shelf.of_session(session.name)
    sizes = np.bincount(shelf["number"][own], shelf["tokens"][own], session.last + 1)
    sizes[list(session.hidden)] = 0
    _, meter = workspace.models.limits(workspace.config.provider.default_model)
    return [int(size) for size in sizes.cumsum()[: session.last] * min(meter.narrow, meter.wide)]


def _plain(point: _Point) -> Json:
    figures, usage = point.figures, point.usage
    return {
        "number": point.number,
        "full": point.full,
        "sections": figures and figures.sections,
        "budget": figures and figures.budget,
        "cached": usage and usage.cache_read_input_tokens,
    }


def _bill(points: Sequence[_Point], worker: Usage) -> Json | None:
    """In the price of fresh input tokens, over the turns that a provider billed."""
    billed = [point for point in points if point.figures and point.usage and point.usage.prompt_tokens]
    if not billed:
        return None
    usages = [vars(point.usage).values() for point in billed]
    total = Usage(*map(sum, zip(*usages, strict=True)))
    return {
        "turns": round(_price(total)),
        "worker": round(_price(worker) + worker.output_tokens * OUTPUT),
        "full": round(sum(_full_prices(billed))),
        "cached": total.cache_read_input_tokens / total.prompt_tokens,
    }


def _price(usage: Usage) -> float:
    cached = usage.cache_creation_input_tokens * WRITE + usage.cache_read_input_tokens * READ
    return usage.input_tokens * FRESH + cached


def _full_prices(points: Sequence[_Point]) -> Iterator[float]:
    """The whole history at its cheapest: each token is written to the cache once, and never expires."""
    cached = 0
    for point in points:
        assert point.figures
        size = point.full + point.figures.apart
        read = min(cached, size)
        rounds = (point.figures.requests - 1) * (read + size) / 2
        yield size * FRESH if size < LEAST else (read + rounds) * READ + (size - read) * WRITE
        cached = size if size >= LEAST else 0
