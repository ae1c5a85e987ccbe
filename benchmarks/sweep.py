"""Every method, command and endpoint, on stores of each size. It adds a few turns to them."""

import sys
import time
from argparse import Namespace
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks import crowd, data, doors
from benchmarks.common import apart, scratch, table
from benchmarks.hard_text import HARD_TEXT
from harness import Harness
from harness.config.schema import Provider
from tests.standin import StandIn

SIZES = (100, 10_000, 100_000)  # turns in one session
REPEATS = 3


def run(options: Namespace) -> dict:
    stock = data.exchanges(options.data, 10_000, "locomo")
    stores = {f"{size:,} turns": options.stores / str(size) for size in SIZES}
    for root, size in zip(stores.values(), SIZES, strict=True):
        apart(crowd.fill_one, root, stock, size)
    stores[f"{options.users:,} users"] = options.stores / "crowd"
    apart(crowd.fill, options.stores / "crowd", stock, range(options.users))
    with scratch() as folder, StandIn(key=None) as provider:
        figures = {}
        for name, root in stores.items():
            (folder / "config.toml").write_text(
                f'provider.base_url = "{provider.url}"\nmodels.embedding = "none"\n'
                f'memory.root = "{root.absolute()}"\nmemory.batch.use_model = false\n'
            )
            figures[name] = apart(_methods, folder, root.name != "crowd") | _processes(folder)
            print(f"{name}: {figures[name]}", file=sys.stderr, flush=True)
    rows = ([call, *(figures[store][call] for store in stores)] for call in figures[name])
    table("In ms; in brackets the first call of a process, where that differs", ["", *stores], rows)
    return figures | {"hard text": hard_text()}


def hard_text() -> dict[str, list[str]]:
    """A megabyte of each as a message: its turn, the worker's batch, and the next prompt."""
    figures = {}
    with scratch() as root, StandIn(key=None) as provider:
        config = replace(crowd.config(root), provider=Provider(base_url=provider.url))
        with Harness(config) as harness:
            harness.ask("warm", "Load the tokenizer before the clock runs.")
            for name, make in HARD_TEXT.items():
                calls = (
                    partial(harness.ask, name, make(1 << 20)),
                    harness.flush,
                    partial(harness.prompt, name, "And?"),
                )
                figures[name] = [_shown(_ms(call)) for call in calls]
    table(
        "A message of 2^20 characters, in ms",
        ["", "ask", "flush", "prompt"],
        ([k, *v] for k, v in figures.items()),
    )
    return figures


def _methods(folder: Path, erase: bool) -> dict[str, str]:
    """To `erase` copies the whole store, which for the crowd takes minutes."""
    with Harness.open(folder / "config.toml") as harness:
        quick = {name: _repeated(call) for name, call in doors.methods(harness, folder).items()}
        bulk = doors.bulk_methods(harness, folder).items()
        return quick | {name: _shown(_ms(call)) if erase or name != "forget" else "" for name, call in bulk}


def _processes(folder: Path) -> dict[str, str]:
    """A command's first run may compile modules, so the better of two counts."""
    commands = doors.commands(folder).items()
    figures = {f"harness {name}": _shown(min(_ms(call), _ms(call))) for name, call in commands}
    with doors.endpoints(folder) as calls:
        return figures | {name: _repeated(call) for name, call in calls.items()}


def _repeated(call) -> str:
    first, later = _ms(call), median(_ms(call) for _ in range(REPEATS))
    return _shown(later) + f" ({_shown(first)})" * (first > 2 * later + 20)


def _ms(call) -> float:
    started = time.perf_counter()
    call()
    return 1000 * (time.perf_counter() - started)


def _shown(ms: float) -> str:
    return f"{ms:,.{int(ms < 10)}f}"
