"""A store of many users, filled as users fill one: through `record` and the worker."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path

from benchmarks.data import Exchange
from harness import Harness
from harness.config.schema import Batch, Config, Memory, Models

SESSIONS = 10  # a user
TURNS = 100  # a session


def config(root: Path) -> Config:
    return Config(models=Models(embedding="none"), memory=Memory(root=root, batch=Batch(use_model=False)))


def user(number: int) -> str:
    return f"user-{number}"


def session(number: int, which: int = SESSIONS - 1) -> str:
    return f"{user(number)}-{which}"


def fill(root: Path, stock: Sequence[Exchange], users: Sequence[int]) -> None:
    """It goes on from where it was stopped. Each user starts at another place in the stock."""
    with Harness(config(root)) as harness:
        for number in users:
            if sum(each.turns for each in harness.sessions(user=user(number))) >= SESSIONS * TURNS:
                continue
            for which in range(SESSIONS):
                turns = range(which * TURNS, (which + 1) * TURNS)
                said = (stock[(number * 37 + n) % len(stock)].messages(at=_time(n)) for n in turns)
                harness.record(session(number, which), [m for pair in said for m in pair], user=user(number))
            harness.flush()


def _time(turn: int) -> str:
    return (
        datetime(2026, 1, 1, tzinfo=UTC) + timedelta(days=turn // TURNS, minutes=turn % TURNS)
    ).isoformat()
