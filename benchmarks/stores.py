"""Filling a store, ours or a peer's, and timing turns on it."""

import json
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np

from benchmarks import cache
from benchmarks.common import peak_megabytes, scratch
from benchmarks.data import Exchange
from benchmarks.peers import PEERS
from harness import Harness
from harness.config.schema import Batch, Config, Memory

SESSION = "long"
RESULTS = 20  # asked of a peer: mem0's default
_WARM_UP = "Load the model and the index before the clock runs."


def fill(root: Path, stock: Sequence[Exchange], size: int, cache_file: Path) -> None:
    """Up to `size` messages, in sittings of ten turns."""
    with Harness(_config(root), embedder=cache.shared(cache_file)) as harness:
        for start in range(sum(session.turns for session in harness.sessions()), size // 2, 1000):
            numbers = range(start, min(start + 1000, size // 2))
            harness.record(SESSION, [m for n in numbers for m in stock[n % len(stock)].messages(at=_time(n))])
            harness.flush()


def time_ours(root: Path, turns: Sequence[Exchange]) -> dict[str, float]:
    """The worker runs meanwhile, and competes for the processor."""
    with Harness(_config(root)) as harness:
        harness.flush()
        harness.prompt(SESSION, _WARM_UP)
        return _timed(
            turns,
            find=lambda text: harness.prompt(SESSION, text),
            add=lambda messages: harness.record(SESSION, messages),
            finish=harness.flush,
        )


def time_peer(name: str, stock: Sequence[Exchange], timed: dict, cache_file: Path) -> dict:
    figures, held, embedder = {}, 0, cache.shared(cache_file)
    with scratch() as folder, closing(PEERS[name](folder, embedder, depth=RESULTS, timed=True)) as peer:
        for size, turns in timed.items():
            peer.fill([message for exchange in stock[held : size // 2] for message in exchange.messages()])
            peer.rank(_WARM_UP)
            figures[size], held = _timed(turns, find=peer.rank, add=peer.add), size // 2 + len(turns)
    return figures


def import_rate(exchanges: Sequence[Exchange]) -> float:
    """Messages a second, from opening the file to the answer to a search, with the embedder at work."""
    with scratch() as root, Harness(_config(root)) as harness:
        messages = [message for n, each in enumerate(exchanges) for message in each.messages(at=_time(n))]
        (file := root / "import.json").write_text(json.dumps(messages))
        started = time.perf_counter()
        harness.import_file(file, SESSION)
        hits = harness.search(exchanges[-1].asked, session=SESSION)
        seconds = time.perf_counter() - started
        assert any(hit.turn == len(exchanges) for hit in hits), "The last turn was not found."
        return len(messages) / seconds


def _timed(turns: Sequence[Exchange], find: Callable, add: Callable, finish=lambda: None) -> dict[str, float]:
    finding, whole, first = [], [], time.perf_counter()
    for turn in turns:
        started = time.perf_counter()
        find(turn.asked)
        finding.append(time.perf_counter() - started)
        add(turn.messages())
        whole.append(time.perf_counter() - started)
    finish()
    return {
        "median_ms": 1000 * np.median(whole),
        "p95_ms": 1000 * np.percentile(whole, 95),
        "find_ms": 1000 * np.median(finding),
        "all_work_ms": 1000 * (time.perf_counter() - first) / len(turns),
        "peak_mb": peak_megabytes(),
    }


def _config(root: Path) -> Config:
    return Config(memory=Memory(root=root, batch=Batch(use_model=False)))


def _time(turn: int) -> str:
    return (datetime(2020, 1, 1, tzinfo=UTC) + timedelta(minutes=turn // 10 * 60 + turn % 10)).isoformat()
