"""Being told to stop."""

import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

Handler = Callable[[int, FrameType | None], None]

_STOPS = [stop for stop in signal.Signals if stop.name in ("SIGTERM", "SIGHUP")]


def on_stop(handler: Handler) -> None:
    """A signal that is being ignored, as under `nohup`, stays so."""
    for stop in _STOPS:
        if signal.getsignal(stop) != signal.SIG_IGN:
            signal.signal(stop, handler)


@contextmanager
def stoppable() -> Iterator[None]:
    """SIGTERM and SIGHUP leave the block as `sys.exit()` does, so that whatever it opened is closed."""
    before = {stop: signal.getsignal(stop) for stop in _STOPS}
    on_stop(_leave)
    try:
        yield
    finally:
        for stop, handler in before.items():
            signal.signal(stop, handler)


def _leave(number: int, frame: FrameType | None) -> None:
    on_stop(lambda *_: None)  # a terminal that closes may signal twice
    if number != signal.SIGTERM:  # and can no longer be written to
        for stream in (sys.stdout, sys.stderr):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    sys.exit()
