"""The runner's own time and memory over a long conversation, and how soon its commands answer."""

import os
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import median

from benchmarks.common import apart, peak_megabytes, scratch
from benchmarks.data import Exchange
from benchmarks.provider import Provider
from harness import Harness
from harness.config import Config

EARLY = 50
SPAN = 30  # the turns up to a mark, whose median stands for it


def measure(exchanges: Sequence[Exchange]) -> dict[str, float]:
    """The stand-in runs in this process and the runner in another, so neither slows the other's threads."""
    figures, asked = {}, [exchange.asked for exchange in exchanges]
    with scratch() as folder:
        for store, label, models in (("data", "", {}), ("plain", ", no embedder", {"embedding": "none"})):
            with Provider(exchanges) as provider:
                waits, peak = apart(_converse, provider.config(folder / store, models=models), asked)
            own = [1000 * (wait - provider.seconds[turn]) for turn, wait in enumerate(waits)]
            for mark in min(EARLY, len(own)), len(own):
                figures[f"own time at turn {mark:,}{label}, ms"] = median(own[:mark][-SPAN:])
            figures[f"peak memory{label}, MB"] = peak
        (folder / "config.toml").touch()
        return {
            **figures,
            "harness --help, ms": _command(folder, "--help"),
            "harness lookup, ms": _command(folder, "lookup", "memory:long/block-001"),
        }


def _converse(config: Config, texts: Sequence[str]) -> tuple[list[float], float]:
    waits = []
    with Harness(config) as harness:
        harness.flush()  # the embedder is loaded
        for text in texts:
            started = time.perf_counter()
            harness.ask("long", text)
            waits.append(time.perf_counter() - started)
        harness.flush()
    return waits, peak_megabytes()


def _command(folder: Path, *arguments: str) -> float:
    environment = os.environ | {f"XDG_{kind}_HOME": str(folder) for kind in ("CONFIG", "DATA", "STATE")}
    # As in an installed package, modules are compiled once.
    environment |= {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(folder / "compiled")}
    command, waits = [sys.executable, "-m", "harness", *arguments], []
    for _ in range(5):
        started = time.perf_counter()
        subprocess.run(command, cwd=folder, env=environment, check=True, stdout=subprocess.DEVNULL)
        waits.append(time.perf_counter() - started)
    return 1000 * median(waits)
