"""The shape of a session, read for any number of one tenant's at once."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import compress

from harness import iri
from harness.store.rdf import listed, turn_number
from harness.store.tenant import Tenant

_LONG = 500  # turns
_PROBES = 8
_LASTS = """SELECT ?g (MAX(?number) AS ?last) {{
  VALUES ?g {{ {} }} GRAPH ?g {{ ?turn mem:number ?number }} }} GROUP BY ?g"""
_MARKED = """SELECT ?turn ?parent {{
  {{ VALUES ?g {{ {0} }} GRAPH ?g {{ ?turn mem:status "erased" }} BIND("erased" AS ?parent) }}
  UNION {{ VALUES ?g {{ {0} }} GRAPH ?g {{ ?turn mem:forksAfter ?parent }} }} }}"""


@dataclass
class Outline:
    last: int = 0  # the number of the newest turn
    last_at: datetime | None = None  # and the time of the newest that was not erased
    erased: frozenset[int] = frozenset()
    forks: dict[int, int] = field(default_factory=dict)  # turns whose parent is not the turn before, to it


def outlines(tenant: Tenant, graphs: Sequence[str]) -> list[Outline]:
    found = {graph: Outline(last) for graph, last in _lasts(tenant, graphs).items()}
    erased = {graph: set[int]() for graph in graphs}
    for turn, parent in tenant.select(None, _MARKED.format(listed(graphs))):
        if parent == "erased":
            erased[turn.partition("/")[0]].add(turn_number(turn))
        else:
            found[turn.partition("/")[0]].forks[turn_number(turn)] = int(parent)
    newest = [
        _turn(g, next(n for n in range(o.last, -1, -1) if n not in erased[g])) for g, o in found.items()
    ]
    for (graph, outline), at in zip(found.items(), tenant.values(newest, "at"), strict=True):
        outline.erased, outline.last_at = frozenset(erased[graph]), datetime.fromisoformat(at) if at else None
    return list(found.values())


def _lasts(tenant: Tenant, graphs: Sequence[str]) -> dict[str, int]:
    """A short session's numbers are read through. They have no gaps, so probes find a long one's last."""
    long = tenant.values([_turn(graph, _LONG) for graph in graphs], "number")
    known = dict.fromkeys(compress(graphs, long), (_LONG, 0))  # a turn that is there, and one that is not
    while unsettled := {g: _probes(*ends) for g, ends in known.items() if ends[1] != ends[0] + 1}:
        there = iter(
            tenant.values([_turn(g, n) for g, probes in unsettled.items() for n in probes], "number")
        )
        for graph, probes in unsettled.items():
            count, (present, absent) = sum(bool(next(there)) for _ in probes), known[graph]
            known[graph] = present + count * probes.step, probes[count] if count < len(probes) else absent
    lasts = dict.fromkeys(graphs, 0) | {graph: present for graph, (present, _) in known.items()}
    if short := [graph for graph in graphs if graph not in known]:
        lasts |= {graph: int(last) for graph, last in tenant.select(None, _LASTS.format(listed(short)))}
    return lasts


def _probes(present: int, absent: int) -> range:
    """`absent` is 0 while no such turn is known."""
    step = -(-(absent - present) // _PROBES) if absent else present
    return range(present + step, absent or present + step * (_PROBES + 1), step)


def _turn(graph: str, number: int) -> str:
    return f"{graph}/{iri.block(number)}"
