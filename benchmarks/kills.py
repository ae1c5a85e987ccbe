"""Kill the processes of one store at random, and count what that cost. Ctrl-C counts at once."""

import sys
from argparse import ArgumentParser
from contextlib import ExitStack
from statistics import median

from benchmarks.common import forget_keys, scratch, table
from tests.backends import Oxigraph, Redis
from tests.kills import KINDS, kill_at_random

FAULTS = (
    "lost",
    "duplicated",
    "out of order",
    "not found by search",
    "left waiting",
    "erased text in files",
    "erased text in the graph",
    "errors",
)


def main() -> int:
    parser = ArgumentParser(prog="python -m benchmarks.kills", description=__doc__)
    parser.add_argument("--kills", type=int, default=200, help="default: %(default)s")
    parser.add_argument("--store", choices=("folder", "server", "server+redis"), default="folder")
    parser.add_argument("--seed", type=int, default=1)
    chosen = parser.parse_args()
    forget_keys()
    with scratch() as folder, ExitStack() as backends:
        memory = {"root": folder / "store"}
        if "server" in chosen.store:
            memory["l0_graph_endpoint"] = backends.enter_context(Oxigraph(folder / "oxigraph")).url
        if "redis" in chosen.store:
            memory["redis_url"] = backends.enter_context(Redis(folder / "redis")).url
        outcome = kill_at_random(folder, memory, chosen.kills, chosen.seed)

    roles = sorted({role for _, role in outcome.kills})
    kills = ([kind, *(outcome.kills[kind, role] for role in roles)] for kind in (*KINDS, "idle"))
    table("Kills", ["During", *roles], kills)
    title = f"Faults, in {outcome.turns:,} acknowledged turns and {outcome.erasures:,} erasures"
    table(title, ["Kind", "Count"], ([name, len(outcome.faults.get(name, ()))] for name in FAULTS))
    stalls = [f"{figure(outcome.stalls):.2f}" for figure in (median, max)]
    table("Seconds from a kill until a survivor has taken a whole new turn", ["Median", "Longest"], [stalls])
    for name, found in outcome.faults.items():
        print(f"{name}:", *list(dict.fromkeys(found))[:10], sep="\n  ", file=sys.stderr)
    return bool(outcome.faults)


if __name__ == "__main__":
    sys.exit(main())
