"""A million turns over 1,000 users: opening, also after a crash, and a user's prompt. And a soak."""

import multiprocessing
import re
import sys
import time
from argparse import Namespace
from collections.abc import Sequence
from itertools import count, cycle, islice
from pathlib import Path
from statistics import median
from uuid import uuid4

from benchmarks import crowd, data
from benchmarks.common import apart, scratch, table
from benchmarks.data import Exchange
from benchmarks.provider import Provider
from harness import Harness

CRASHES = 5
SOAK = 20_000  # turns
MARKS = 10  # spans of the soak, in which memory is read after every turn


def run(options: Namespace) -> dict:
    stock, root = data.exchanges(options.data, 10_000, "locomo"), options.stores / "crowd"
    questions = [q.text for case in data.cases(options.data, "locomo", 1) for q in case.questions][:100]
    apart(crowd.fill, root, stock, range(options.users))
    user = options.users // 2
    figures = {"open, s": median(apart(_open, root, user) for _ in range(3))}
    figures["open after a crash, the longest, s"] = max(_crash(root, stock, n, user) for n in range(CRASHES))
    with scratch() as alone:
        apart(crowd.fill, alone, stock, [user])
        for name, store in (("among all", root), ("alone", alone)):
            first, later = apart(_prompts, store, user, questions)
            figures |= {f"first prompt, {name}, ms": first, f"prompt, {name}, ms": later}
    table(f"{options.users:,} users", ["", "measured"], ((k, f"{v:,.2f}") for k, v in figures.items()))
    return figures


def soak(options: Namespace) -> dict:
    exchanges = list(islice(cycle(data.exchanges(options.data, 10_000, "locomo")), SOAK))
    with scratch() as root, Provider(exchanges) as provider:
        figures = apart(_converse, provider.config(root), [each.asked for each in exchanges])
    table(
        "Memory over a soak",
        ["up to turn", "median resident MB", "highest", "ms a turn"],
        ([n, *row] for n, row in figures.items()),
    )
    return figures


def _open(root: Path, user: int) -> float:
    """Until the first turn has been read."""
    started = time.perf_counter()
    with Harness(crowd.config(root)) as harness:
        harness.lookup(f"memory:{crowd.session(user)}/block-001", user=crowd.user(user))
        return time.perf_counter() - started


def _crash(root: Path, stock: Sequence[Exchange], number: int, user: int) -> float:
    """A writer is killed in the middle of an import, each time at another point between two flushes."""
    context = multiprocessing.get_context("spawn")
    writer = context.Process(target=_write, args=(root, stock, writing := context.Event()))
    writer.start()
    writing.wait()
    time.sleep(2 + number * 0.3)
    writer.kill()
    writer.join()
    return apart(_open, root, user)


def _write(root: Path, stock: Sequence[Exchange], writing) -> None:
    with Harness(crowd.config(root)) as harness:
        writing.set()
        for _ in count():
            harness.record(uuid4().hex, [m for each in stock for m in each.messages()], user="writer")


def _prompts(root: Path, user: int, questions: Sequence[str]) -> tuple[float, float]:
    waits = []
    with Harness(crowd.config(root)) as harness:
        harness.flush()
        for question in questions:
            started = time.perf_counter()
            harness.prompt(crowd.session(user), question, user=crowd.user(user))
            waits.append(1000 * (time.perf_counter() - started))
    return waits[0], median(waits)


def _converse(config, texts: Sequence[str]) -> dict[int, tuple[int, int, float]]:
    """One session at the default settings, with the embedder and the worker's model at work."""
    figures, step = {}, len(texts) // MARKS
    with Harness(config) as harness:
        for start in range(0, len(texts), step):
            started, sizes = time.perf_counter(), []
            for text in texts[start : start + step]:
                harness.ask("long", text, user="ana")
                resident = re.search(r"VmRSS:\s*(\d+)", Path("/proc/self/status").read_text())[1]
                sizes.append(round(int(resident) * 1024 / 1e6))
            each = round(1000 * (time.perf_counter() - started) / step, 1)
            figures[start + step] = round(median(sizes)), max(sizes), each
            print(f"turn {start + step:,}: {figures[start + step]}", file=sys.stderr, flush=True)
    return figures
