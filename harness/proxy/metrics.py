"""The proxy's figures, for Prometheus. Every label's values come from a short list in the code."""

import logging
import math
from typing import get_args

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    disable_created_metrics,
    generate_latest,
)

from harness.proxy.probe import Probe, Unanswered
from harness.proxy.protocols import CHAT, MESSAGES
from harness.proxy.trace import Trace, UpstreamError
from harness.proxy.traffic import Traffic
from harness.runner.workspace import Workspace

MEDIA_TYPE = "text/plain; version=0.0.4"

_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 600)
_FAILURES = {"worker": "task", "consultant": "model"}  # by the module that logs them

log = logging.getLogger("harness")


class Metrics:
    def __init__(self, workspace: Workspace, traffic: Traffic) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self._registry = registry = CollectorRegistry()
        self._traffic = traffic
        self._queue = Probe("The worker's queue", lambda: len(workspace.worker.queue))

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"harness_{name}", meaning, labels, registry=registry)

        def gauge(name: str, meaning: str) -> Gauge:
            return Gauge(f"harness_{name}", meaning, registry=registry)

        def histogram(name: str, meaning: str) -> Histogram:
            return Histogram(f"harness_{name}", meaning, ["protocol"], registry=registry, buckets=_SECONDS)

        self._requests = counter("requests", "Requests that have ended.", "protocol", "status", "outcome")
        self._seconds = histogram("request_seconds", "From a request's body to the end of its reply.")
        self._added = histogram("added_seconds", "A request's time outside its calls to the upstream.")
        self._in_flight = gauge("requests_in_flight", "Requests under way.")
        self._streams = gauge("streams_in_flight", "Replies that are being streamed.")
        self._tokens = counter("tokens", "As the upstream counted them, but for `saved`.", "protocol", "kind")
        self._cuts = counter("cuts", "Times that a history was cut to the budget.")
        self._lookups = counter("lookups", "Calls to the memory tools.")
        self._upstream_errors = counter("upstream_errors", "Calls that failed.", "protocol", "kind")
        self._backlog = gauge("worker_backlog_turns", "Turns that wait for the worker.")
        self._failures = counter("worker_failures", "Failed tasks, and outages of its model.", "kind")
        ProcessCollector(registry=registry)
        self._show_zeros()
        log.addFilter(self._notice)

    def count(self, trace: Trace) -> None:
        self._requests.labels(trace.protocol, trace.status, trace.outcome).inc()
        self._seconds.labels(trace.protocol).observe(trace.seconds)
        self._added.labels(trace.protocol).observe(trace.added_seconds)
        self._cuts.inc(trace.cuts)
        self._lookups.inc(trace.lookups)
        for kind, tokens in trace.tokens.items():
            self._tokens.labels(trace.protocol, kind).inc(max(0, tokens))
        for kind in trace.upstream_errors:
            self._upstream_errors.labels(trace.protocol, kind).inc()

    async def page(self) -> bytes:
        try:
            self._backlog.set(await self._queue.answer())
        except Unanswered:
            self._backlog.set(math.nan)
        clients = self._traffic.clients
        self._in_flight.set(len(clients))
        self._streams.set(sum(client.streaming for client in clients))
        return generate_latest(self._registry)

    def close(self) -> None:
        log.removeFilter(self._notice)
        self._queue.close()

    def _show_zeros(self) -> None:
        """Prometheus sees no increase in a series that begins at 1, and would miss the first error."""
        for kind in _FAILURES.values():
            self._failures.labels(kind)
        for protocol in (MESSAGES, CHAT):
            for kind in get_args(UpstreamError):
                self._upstream_errors.labels(protocol.name, kind)

    def _notice(self, record: logging.LogRecord) -> bool:
        if record.levelno >= logging.WARNING and record.module in _FAILURES:
            self._failures.labels(_FAILURES[record.module]).inc()
        return True
