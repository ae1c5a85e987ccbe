"""The worker's calls to its models, which may fail without harm."""

import logging
import time
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Protocol, TypeVar

from harness.errors import ProviderError
from harness.messages import Json
from harness.providers.reply import Reply
from harness.records import Batch
from harness.tokens import Meter

PATIENCE = 3  # calls in a row that may fail before the model is given a rest
REST = 60  # seconds

T = TypeVar("T")

log = logging.getLogger("harness")


class Models(Protocol):
    def limits(self, model: str) -> tuple[int, Meter]: ...

    def call(self, request: Json, reply: Reply, key_variable: str) -> None: ...


class Consultant:
    def __init__(self, models: Models, model: str, key_variable: str) -> None:
        self.model = model
        self._models = models
        self._key_variable = key_variable
        self._failures = 0
        self._rested_at = 0.0
        self._warned = False

    @property
    def limits(self) -> tuple[int, Meter]:
        return self._models.limits(self.model)

    def ask(
        self, request: Json, turns: tuple[int, ...], read: Callable[[str], tuple[T, str | None]]
    ) -> tuple[T, Batch]:
        """`read` gives what is usable in an answer, and what is wrong with it. No answer reads as empty."""
        reply = Reply()
        failure: ProviderError | str | None = None  # an error may quote the prompt, so a log names it only
        if time.monotonic() < self._rested_at:
            failure = f"Not asked, because its last {PATIENCE} calls failed."
        else:
            try:
                self._models.call(request, reply, self._key_variable)
                self._failures = 0
            except ProviderError as error:
                failure = error
                self._failures += 1
                self._rested_at = time.monotonic() + REST * (self._failures >= PATIENCE)
        usable, complaint = read("" if failure else reply.text)
        if (failure := failure or complaint) and not self._warned:
            log.warning("The worker goes on without %s while it fails. %s", self.model, failure)
        self._warned = bool(failure)
        return usable, Batch(
            turns, self.model, datetime.now(UTC), reply.usage, str(failure) if failure else None
        )
