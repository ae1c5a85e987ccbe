"""The tests' stand-in, set to hold one given conversation and to keep its accounts."""

import json
import re
import threading
import time
from collections.abc import Sequence
from pathlib import Path

from benchmarks.data import Exchange
from harness.config import Config
from harness.config.parsing import parse
from harness.memory import extractive
from tests.standin import StandIn, request_text
from tests.support import is_worker, merged


class Provider(StandIn):
    """Its clock stands still, so no cache entry expires."""

    def __init__(self, exchanges: Sequence[Exchange]) -> None:
        super().__init__(key=None)
        self.respond = self._respond
        self.seconds: dict[int, float] = {}  # its own time on each turn's request, by the turn's index
        self._exchanges, self._upcoming = exchanges, enumerate(exchanges)
        self._serving = threading.local()

    def __enter__(self) -> "Provider":
        super().__enter__()
        serving, seconds = self._serving, self.seconds

        class Timed(self._server.RequestHandlerClass):
            def do_POST(self) -> None:
                serving.turn, started = None, time.perf_counter()
                super().do_POST()
                if serving.turn is not None:
                    seconds[serving.turn] = time.perf_counter() - started

        self._server.RequestHandlerClass = Timed
        return self

    def config(self, root: Path, **tables) -> Config:
        """The defaults, but for the address, the store and `tables`."""
        base = {
            "provider": {"base_url": self.url},
            "context": {"budget": {"token_ratio": 1.0}},
            "memory": {"root": root},
        }
        return parse(merged(base, tables), root)

    def _respond(self, request: dict) -> str:
        if is_worker(request):
            ids = re.findall(r"<turn>\nid: (block-(\d+))", request_text(request))
            return json.dumps({"turns": [_minutes(id, self._exchanges[int(n) - 1]) for id, n in ids]})
        self._serving.turn, exchange = next(self._upcoming)
        return exchange.answered


def _minutes(id: str, exchange: Exchange) -> dict:
    """Extracted, so that they are about as long as a model's."""
    return {
        "iri": id,
        "summary": extractive.summarise(*exchange),
        "points": [{"kind": point.kind, "text": point.text} for point in extractive.key_points(*exchange)],
        "entities": list(extractive.entities("\n".join(exchange))),
    }
