"""Measure recall, cost and speed. The tables are Markdown."""

import json
import sys
import time
from argparse import ArgumentParser, Namespace
from importlib.util import find_spec
from pathlib import Path

from benchmarks import cache, cost, data, peers, recall, scale, speed, sweep
from benchmarks.common import forget_keys
from harness.errors import HarnessError

PARTS = {"recall": recall.run, "cost": cost.run, "speed": speed.run}
LARGE = {"sweep": sweep.run, "scale": scale.run, "soak": scale.soak}  # only when named


def options() -> Namespace:
    parser = ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("part", nargs="?", choices=PARTS | LARGE, help="default: the first three")
    add("--data", type=Path, required=True, metavar="DIR", help="the folder of SET.jsonl.gz files")
    add(
        "--cache", type=Path, default=cache.DEFAULT, metavar="FILE", help="for vectors (default: %(default)s)"
    )
    add("--system", action="append", choices=recall.SYSTEMS, help="recall and speed: only this; repeatable")
    add("--set", action="append", choices=data.BUDGETS, help="recall: only this set; repeatable")
    add("--limit", type=positive, metavar="CASES", help="recall: only the first cases of each set")
    add("--jobs", type=positive, default=2, help="recall and cost: processes (default: %(default)s)")
    add("--turns", type=positive, default=1000, help="cost and speed: the conversation's (default: 1000)")
    add("--most", type=positive, default=200_000, metavar="MESSAGES", help="speed: the largest store")
    add("--stores", type=Path, metavar="DIR", help="sweep and scale: where large stores are made and kept")
    add("--users", type=positive, default=1000, help="sweep and scale: of the crowd (default: %(default)s)")
    add("--plot", type=Path, metavar="FILE", help="recall: draw it against the budget, as SVG or PNG")
    add("--json", type=Path, metavar="FILE", help="also write every figure to this file")
    chosen = parser.parse_args()
    chosen.system = list(dict.fromkeys(chosen.system or recall.SYSTEMS))
    chosen.set = list(dict.fromkeys(chosen.set or data.BUDGETS))
    if chosen.part in ("sweep", "scale") and not chosen.stores:
        parser.error(f"{chosen.part} needs --stores, with 10 GB free.")
    needed = (
        [] if chosen.part in ("cost", *LARGE) else [m for s in chosen.system for m in peers.NEEDS.get(s, ())]
    )
    if missing := [module for module in needed + ["matplotlib"] * bool(chosen.plot) if not find_spec(module)]:
        parser.error(f"{', '.join(missing)}: not installed. See benchmarks/requirements.txt, or --system.")
    return chosen


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def main() -> None:
    chosen, figures = options(), {}
    forget_keys()
    for part in [chosen.part] if chosen.part else PARTS:
        started = time.monotonic()
        figures[part] = (PARTS | LARGE)[part](chosen)
        print(f"\nMeasuring {part} took {time.monotonic() - started:,.0f} s.", flush=True)
        if chosen.json:
            chosen.json.write_text(json.dumps(figures) + "\n")


if __name__ == "__main__":
    try:
        main()
    except HarnessError as error:
        sys.exit(f"benchmarks: {error}")
