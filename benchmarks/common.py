"""What the parts share: processes, scratch folders and tables."""

import multiprocessing
import os
import re
import resource
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory


@contextmanager
def processes(count: int) -> Iterator[ProcessPoolExecutor]:
    """Fresh ones, which inherit neither threads nor memory."""
    pool = ProcessPoolExecutor(count, multiprocessing.get_context("spawn"))
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


def apart(function: Callable, *arguments):
    """Call it in a process of its own."""
    with processes(1) as pool:
        return pool.submit(function, *arguments).result()


def forget_keys() -> None:
    for name in [name for name in os.environ if name.startswith(("ANTHROPIC_", "OPENAI_"))]:
        del os.environ[name]


def peak_megabytes() -> float:
    if (status := Path("/proc/self/status")).exists():  # on Linux, getrusage would include the parent's peak
        return int(re.search(r"VmHWM:\s*(\d+)", status.read_text())[1]) * 1024 / 1e6
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


@contextmanager
def scratch() -> Iterator[Path]:
    with TemporaryDirectory(prefix="harness-benchmark-") as folder:
        yield Path(folder)


def table(title: str, columns: list[str], rows: Iterable[Iterable[object]]) -> None:
    print(f"\n{title}\n")
    for row in (columns, ["---"] * len(columns), *rows):
        print("|", " | ".join(map(str, row)), "|", flush=True)
