"""What became of one request. It holds no text and no header's value, so all of it may be logged."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal

from harness.records import Usage

# The status cannot tell these apart, since a stream's is sent before its reply.
Outcome = Literal["ok", "failed", "abandoned", "stopped"]
UpstreamError = Literal["connect", "hung_up", "stream", "4xx", "5xx"]


@dataclass
class Trace:
    protocol: str
    status: int = 499  # as in nginx: the client left before it was answered
    outcome: Outcome = "failed"
    turn: str = ""
    usage: Usage = field(default_factory=Usage)  # of all rounds
    saved: int = 0
    cuts: int = 0
    lookups: int = 0
    upstream_errors: list[UpstreamError] = field(default_factory=list)
    seconds: float = 0
    _upstream_seconds: float = 0
    _began: float = field(default_factory=time.perf_counter)

    @contextmanager
    def calling_upstream(self) -> Iterator[None]:
        began = time.perf_counter()
        try:
            yield
        finally:
            self._upstream_seconds += time.perf_counter() - began

    def end(self) -> None:
        self.seconds = time.perf_counter() - self._began

    @property
    def added_seconds(self) -> float:
        return self.seconds - self._upstream_seconds

    @property
    def tokens(self) -> dict[str, int]:
        return {
            "sent": self.usage.prompt_tokens,
            "cache_read": self.usage.cache_read_input_tokens,
            "cache_write": self.usage.cache_creation_input_tokens,
            "output": self.usage.output_tokens,
            "saved": self.saved,
        }

    def fields(self) -> dict[str, object]:
        """Those of its line in the log."""
        return {
            "protocol": self.protocol,
            "status": self.status,
            "outcome": self.outcome,
            "ms": round(self.seconds * 1000),
            "added_ms": round(self.added_seconds * 1000),
            **self.tokens,
            "cuts": self.cuts,
            "lookups": self.lookups,
            "upstream_errors": ",".join(self.upstream_errors),
            "turn": self.turn,
        }
