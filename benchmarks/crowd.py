"""Large stores, filled as users fill them: through `record` and the worker."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from benchmarks.data import Exchange
from harness import Harness
from harness.config.schema import Batch, Config, Memory, Models
from harness.records import Usage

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


def fill_one(root: Path, stock: Sequence[Exchange], size: int) -> None:
    """One session of `size` turns, each with the token counts that a provider would have reported."""
    with Harness(config(root)) as harness:
        held = sum(each.turns for each in harness.sessions() if each.name == session(0))
        for start in range(held, size, 1000):
            numbers = range(start, min(size, start + 1000))
            said = [m for n in numbers for m in stock[n % len(stock)].messages(at=_time(n))]
            harness.record(session(0), said, user=user(0))
            harness.flush()
        entered = harness._workspace.graph.enter(session(0), user(0), create=False)
        for start in range(1, size + 1, 100) if entered.turn(size).usage is None else ():
            turns = entered.turns(range(start, start + 100))
            entered.write(turns=[replace(t, usage=Usage(900, 300, 9000, t.number % 90)) for t in turns])


def _time(turn: int) -> str:
    return (
        datetime(2026, 1, 1, tzinfo=UTC) + timedelta(days=turn // TURNS, minutes=turn % TURNS)
    ).isoformat()
