"""Time and memory. Each measurement has a process to itself, and nothing that is timed uses the cache."""

from argparse import Namespace

from benchmarks import data, runner, stores
from benchmarks.common import apart, scratch, table
from benchmarks.peers import PEERS
from benchmarks.recall import SYSTEMS

SIZES = (1000, 10_000, 20_000, 200_000)  # stored messages, two a turn
PEERS_UP_TO = 10_000
DISTINCT = 10_000  # turns; a larger store repeats them
TIMED = 100  # turns at each size


def run(options: Namespace) -> dict:
    sizes = [size for size in SIZES if size <= options.most] or [options.most]
    exchanges = data.exchanges(options.data, DISTINCT + TIMED * len(SIZES))
    stock, fresh = exchanges[:DISTINCT], exchanges[DISTINCT:]
    timed = {size: fresh[number :: len(SIZES)] for number, size in enumerate(sizes)}  # new to the store
    figures = {"turns": {}}
    for system in options.system:
        if system in PEERS:
            small = {size: turns for size, turns in timed.items() if size <= PEERS_UP_TO}
            figures["turns"][system] = apart(stores.time_peer, system, stock, small, options.cache)
        elif system == "harness":
            figures["turns"][system] = dict(_ours(stock, timed, options))
    table(
        "Storing a turn and building a prompt (for a peer: add and search), in ms",
        ["", "messages", "median", "95th centile", "prompt or search", "mean, worker included", "peak MB"],
        (
            [SYSTEMS[system], f"{size:,}", *(f"{value:,.1f}" for value in each.values())]
            for system, by_size in figures["turns"].items()
            for size, each in by_size.items()
        ),
    )
    if "harness" in options.system:
        rate = apart(stores.import_rate, stock[: min(options.most, 10_000) // 2 or 1])
        figures["runner"] = {"import, messages a second": rate} | runner.measure(stock[: options.turns])
        table("The runner", ["", "measured"], ((k, f"{v:,.1f}") for k, v in figures["runner"].items()))
    return figures


def _ours(stock: list[data.Exchange], timed: dict, options: Namespace):
    """One store, which grows from each size to the next."""
    with scratch() as root:
        for size, turns in timed.items():
            apart(stores.fill, root, stock, size, options.cache)
            yield size, apart(stores.time_ours, root, turns)
