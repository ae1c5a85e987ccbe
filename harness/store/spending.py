"""The tokens that sessions have cost. A long one keeps a running total, as a state that an erasure drops."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import astuple
from typing import NamedTuple

from harness import iri
from harness.records import Usage
from harness.store.change import Change
from harness.store.rdf import USAGE, listed, local_name
from harness.store.tenant import Tenant

LONG = 500  # turns; fewer are added up in a few milliseconds

_SUMS = """SELECT ?g ?p (SUM(?tokens) AS ?sum) {{ VALUES (?g ?p) {{ {} }}
  GRAPH ?g {{ {} ?call ?p ?tokens }} }} GROUP BY ?g ?p"""


class Spent(NamedTuple):
    turns: Usage
    worker: Usage


def spent(tenant: Tenant, graphs: Sequence[str]) -> list[Spent]:
    totals = dict(zip(graphs, tenant.values(list(map(_total, graphs)), "state"), strict=True))
    found = {g: Spent(*(Usage(*each) for each in json.loads(total))) for g, total in totals.items() if total}
    if others := [graph for graph in graphs if graph not in found]:
        both = _sums(tenant, others, ""), _sums(tenant, others, "?call a mem:Batch .")
        # A subtraction spares a join a turn.
        found |= {g: Spent(all - worker, worker) for g, all, worker in zip(others, *both, strict=True)}
    return [found[graph] for graph in graphs]


def stage(change: Change, tenant: Tenant, graph: str, turns: Iterable[Usage], calls: Iterable[Usage]) -> None:
    """Add to the total, in the change that stores what is added."""
    if (more := Spent(sum(turns, Usage()), sum(calls, Usage()))) != (Usage(), Usage()):
        (before,) = spent(tenant, [graph])
        total = before.turns + more.turns, before.worker + more.worker
        change.set(_total(graph), {"state": json.dumps(list(map(astuple, total)))})


def _sums(tenant: Tenant, graphs: Sequence[str], calls: str) -> list[Usage]:
    """Graphs and properties are given in pairs, or each property would be read in all graphs."""
    pairs = " ".join(f"({listed([graph])} mem:{name})" for graph in graphs for name in USAGE)
    rows = tenant.select(None, _SUMS.format(pairs, calls))
    found = {(graph, local_name(kind)): int(tokens) for graph, kind, tokens in rows}
    return [Usage(*(found.get((graph, name), 0) for name in USAGE)) for graph in graphs]


def _total(graph: str) -> str:
    return f"{graph}/{iri.node('state', 'spent')}"
