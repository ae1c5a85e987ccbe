"""Waiting for a server that may be restarting."""

import time

_POLL = 0.1  # seconds


class Patience:
    """It is spent once in an outage, not once a call, or callers who queue would each wait it out in turn."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._until: float | None = 0  # a server that has never answered is not restarting

    def answered(self) -> None:
        self._until = None

    def wait(self) -> bool:
        """Call it after a failure. It pauses if another try is worth it, and says whether it is."""
        now, until = time.monotonic(), self._until
        if until is None:
            until = self._until = now + self._seconds
        if now < until:
            time.sleep(_POLL)
        return now < until
