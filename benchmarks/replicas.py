"""Hold many conversations at once on three replicas, kill one, and compare with the same on one process."""

import sys
from argparse import ArgumentParser
from contextlib import chdir

from benchmarks.common import forget_keys, scratch, table
from tests.backends import Oxigraph, Redis
from tests.replicas import Outcome, converse


def main() -> int:
    parser = ArgumentParser(prog="python -m benchmarks.replicas", description=__doc__)
    parser.add_argument("--sessions", type=int, default=100, help="default: %(default)s")
    parser.add_argument("--users", type=int, default=10, help="default: %(default)s")
    chosen = parser.parse_args()
    forget_keys()
    with scratch() as folder, chdir(folder):
        alone = converse({}, ["alone"], chosen.sessions, chosen.users)
        with Oxigraph(folder / "oxigraph") as graph, Redis(folder / "redis") as redis:
            shared = {"l0_graph_endpoint": graph.url, "redis_url": redis.url}
            three = converse(shared, ["a", "b", "c"], chosen.sessions, chosen.users)
    columns = [_figures(alone), _figures(three)]
    rows = ([name, *(column[name] for column in columns)] for name in columns[0])
    table(f"{chosen.sessions} sessions of {chosen.users} users", ["", "One process", "Three replicas"], rows)
    same = (three.stored, three.recalled) == (alone.stored, alone.recalled)
    print(f"\nOrder and recall are {'the same' if same else 'NOT the same'} in every session.")
    return not same or bool(alone.leaks or three.leaks)


def _figures(outcome: Outcome) -> dict[str, object]:
    return {
        "Sessions stored as their clients have them": sum(
            outcome.stored[client] == history for client, history in outcome.histories.items()
        ),
        "Secrets recalled after a cut": sum(outcome.recalled.values()),
        "Upstream requests": outcome.requests,
        "Of those, with another user's text": outcome.leaks,
        "Requests cut off and retried": outcome.retries,
        "Seconds": round(outcome.seconds),
    }


if __name__ == "__main__":
    sys.exit(main())
