"""Asking a part that may hang, on behalf of a caller that must not."""

import asyncio
import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, TypeVar

PATIENCE = 1.5  # seconds

T = TypeVar("T")

log = logging.getLogger("harness")


class Unanswered(Exception):
    """Its message is fit for a stranger. The details are in the log."""


class Probe(Generic[T]):
    """It has a thread of its own and one question out at a time, so neither requests nor probes pile up."""

    def __init__(self, name: str, ask: Callable[[], T]) -> None:
        self._name, self._ask = name, ask
        self._thread = ThreadPoolExecutor(1, "harness-probe")
        self._asking: asyncio.Future[T | Unanswered] | None = None
        self._failing = False

    async def answer(self) -> T:
        if self._asking is None or self._asking.done():
            self._asking = asyncio.get_running_loop().run_in_executor(self._thread, self._tried)
        try:
            answer = await asyncio.wait_for(asyncio.shield(self._asking), PATIENCE)
        except TimeoutError:
            answer = Unanswered(f"{self._name} did not answer in {PATIENCE} s.")
        if isinstance(answer, Unanswered):
            raise answer
        return answer

    def close(self) -> None:
        self._thread.shutdown(wait=False)

    def _tried(self) -> T | Unanswered:
        try:
            answer = self._ask()
        except Exception as error:
            if not self._failing:
                log.error("%s is failing: %s", self._name, error)
            self._failing = True
            return Unanswered(f"{self._name} is failing. See the log.")
        self._failing = False
        return answer
