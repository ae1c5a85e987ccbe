"""Finding what is wrong in the graph: IRIs that name nothing, missing turns, and nodes that cannot be read.

Each finding is made within one hold of its tenant's lease, so no write or erasure is seen half done, and the
lease is let go after every query. The queries return only what is amiss, since it is the results that cost.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import count, islice
from typing import NamedTuple

from pyoxigraph import NamedNode

from harness import iri
from harness.errors import InputError
from harness.pieces import pieces
from harness.store import census, rdf
from harness.store.change import plain
from harness.store.graph import Graph
from harness.store.tenant import Tenant

FEW = 5  # faults of one kind in one graph, after which no more of them are looked for

_AT_ONCE = 5000
_UNREADABLE = (ValueError, LookupError, TypeError, AttributeError)
_NEEDS = {
    "Turn": ("number", "session", "status", "storedAt", "content", "messages", "summary", "summarisedBy"),
    "ErasedTurn": ("number", "status", "storedAt"),
    "ToolResult": ("turn",),
    "RollUp": ("text", "firstTurn", "lastTurn"),
    "Batch": ("model", "at"),
    "Entity": ("label",),
}
_LINKS = {
    "Turn": ("session", "parent", "mentions"),
    "ErasedTurn": ("parent",),
    "ToolResult": ("turn",),
    "RollUp": ("wasDerivedFrom",),
    "Batch": ("wasDerivedFrom",),
    "Entity": ("wasDerivedFrom",),
    "Note": ("wasDerivedFrom", "latestSource", "supersededBy", "subject", "object", "mentions"),
}
_KINDS = "SELECT DISTINCT ?kind { ?node a ?kind }"
_NUMBERS = "SELECT ?number { ?turn mem:number ?number }"
_LACKING = f"SELECT ?node {{ ?node a %s MINUS {{ ?node %s ?value }} }} LIMIT {FEW}"
_MISSHAPEN = f"""SELECT ?turn {{
  {{ ?turn mem:number ?number MINUS {{ ?turn a ?kind }} }} UNION
  {{ ?turn mem:storedAt ?at FILTER(DATATYPE(?at) != xsd:dateTime) }} }} LIMIT {FEW}"""
_ELSEWHERE = "SELECT DISTINCT ?target { ?node %s ?target MINUS { ?target a ?kind } }"
# Sorting would read every text for each page. A write between two pages can at worst hide a turn from them.
_MESSAGES = f"SELECT ?messages {{ ?turn mem:messages ?messages }} LIMIT {_AT_ONCE} OFFSET %d"
_RANGES = "SELECT ?node ?first ?last { ?node mem:firstTurn ?first; mem:lastTurn ?last }"


class Fault(NamedTuple):
    iri: str
    problem: str

    def __str__(self) -> str:
        return f"{self.iri} {self.problem}"


def faults(graph: Graph) -> Iterator[Fault]:
    yield from _strays(graph)
    for tenant in map(graph.tenant, census.tenants(graph.db)):
        known = set[str]()
        for name in census.graphs_of(graph.db, tenant):  # a user's notebook comes after most of its sources
            yield from _Audit(tenant, name, known).faults()


def _strays(graph: Graph) -> Iterator[Fault]:
    """Turns and notes whose session or notebook is not there, so that nobody can reach them."""
    db = graph.db
    held = [*db.subjects(None, "number", plain(1)), *db.subjects(None, "type", plain(rdf.term("Note")))]
    witnesses = {node.partition("/")[0]: node for node in held}
    for name in sorted(witnesses.keys() - census.graphs(db)):
        holder, witness = db.values([name, witnesses[name]], "type")  # it may just have been erased
        if witness and not holder:
            yield Fault(name, f"is missing, though {witnesses[name]} is in it")


class _Audit:
    """Of one named graph. `known` has IRIs of its tenant that were seen to resolve, and is added to."""

    def __init__(self, tenant: Tenant, graph: str, known: set[str]) -> None:
        self._tenant, self._graph, self._known = tenant, graph, known
        self._name = iri.parse(graph).session

    def faults(self) -> Iterator[Fault]:
        kinds = sorted(map(rdf.local_name, self._column(_KINDS)))
        if "Session" in kinds:
            yield from islice(self._gaps(), FEW)
            yield from islice(self._unreadable_turns(), FEW)
            for check in (self._frame, self._roll_ups, self._lookups):
                with self._tenant:
                    found = list(islice(check(), FEW))
                yield from found
        if "Note" in kinds:
            yield from islice(self._unreadable_notes(), FEW)
        for kind in kinds:
            for name in _NEEDS.get(kind, ()):
                lacking = self._column(_LACKING % (rdf.term(kind), rdf.term(name)))
                yield from (Fault(node, f"has no {name}") for node in lacking)
        for name in dict.fromkeys(name for kind in kinds for name in _LINKS.get(kind, ())):
            yield from self._dangling(name)

    def _gaps(self) -> Iterator[Fault]:
        expected = 1
        for number in sorted({int(each) for each in self._column(_NUMBERS) if each.isdecimal()}):
            if number > expected:
                yield Fault(iri.mint(self._name, iri.blocks(expected, number - 1)), "is missing")
            self._known.add(f"{self._graph}/{iri.block(number)}")
            expected = number + 1

    def _unreadable_turns(self) -> Iterator[Fault]:
        yield from (Fault(turn, "cannot be read") for turn in self._column(_MISSHAPEN))
        for offset in count(0, _AT_ONCE):
            for messages in (page := self._column(_MESSAGES % offset)):
                if not _legible(messages):
                    turns = self._tenant.subjects(self._graph, "messages", messages)
                    yield from (Fault(turn, "cannot be read") for turn in turns)
            if len(page) < _AT_ONCE:
                return

    def _unreadable_notes(self) -> Iterator[Fault]:
        for some in pieces(self._tenant.subjects(self._graph, "type", rdf.term("Note")), _AT_ONCE // 10):
            for node in filter(None, self._tenant.nodes(some)):
                try:
                    rdf.to_note(node)
                except _UNREADABLE:
                    yield Fault(node.iri, "cannot be read")

    def _frame(self) -> Iterator[Fault]:
        if not (stored := self._tenant.value(self._graph, "frame")):
            return
        try:
            frame = rdf.to_frame(stored)
            named = [iri.mint(self._name, iri.blocks(line.first, line.last)) for line in frame.lines]
            named += [iri.turn(self._name, frame.start - 1)] * (frame.start > 1)
            named += (iri.parse(note).iri for note, _ in frame.notes)
        except _UNREADABLE:
            yield Fault(self._graph, "has a frame that cannot be read")
        else:
            yield from (Fault(self._graph, f"has a frame with {_lost(each)}") for each in self._absent(named))

    def _roll_ups(self) -> Iterator[Fault]:
        """The links to its ends are checked with all others, and `_gaps` sees to what lies between."""
        for node, first, last in self._tenant.select(self._graph, _RANGES):
            if not (first + last).isdecimal() or node != iri.mint(
                self._name, iri.blocks(int(first), int(last))
            ):
                yield Fault(node, f"has the range {first} to {last}")

    def _lookups(self) -> Iterator[Fault]:
        """Only a session's own turns leave a trace when they are erased, so nothing else can be missed."""
        for target in self._column(_ELSEWHERE % rdf.term("lookedUp")):
            with suppress(InputError):
                address = iri.parse(target)
                number = address.span[1] if address.span else address.turn
                if address.session != self._name or number is None:
                    continue
                status = self._tenant.value(iri.turn(self._name, number), "status")
                if status == "erased" or (status and address.result is None):
                    continue
            yield from self._blame("lookedUp", target)

    def _dangling(self, name: str) -> list[Fault]:
        """Most targets are confirmed in pieces, and only those that seem lost under one hold of the lease."""
        suspects = self._absent(self._column(_ELSEWHERE % rdf.term(name)))
        with self._tenant:
            lost = self._absent(islice(suspects, FEW))
            return [fault for target in lost for fault in self._blame(name, target)]

    def _blame(self, name: str, target: str) -> list[Fault]:
        try:
            nodes = self._tenant.subjects(self._graph, name, NamedNode(target))
        except ValueError:
            nodes = self._tenant.subjects(self._graph, name, target)
        return [Fault(node, f"has the {name} {_lost(target)}") for node in sorted(nodes)[:1]]

    def _absent(self, targets: Iterable[str]) -> list[str]:
        unsure = [target for target in dict.fromkeys(targets) if target not in self._known]
        for some in pieces(filter(_is_iri, unsure), _AT_ONCE):
            kinds = self._tenant.values(some, "type")
            self._known.update(target for target, kind in zip(some, kinds, strict=True) if kind)
        return [target for target in unsure if target not in self._known]

    def _column(self, query: str) -> list[str]:
        return [value for (value,) in self._tenant.select(self._graph, query)]


def _lost(target: str) -> str:
    return f"{target:.300}, which is not there"


def _is_iri(text: str) -> bool:
    with suppress(ValueError):
        return NamedNode(text).value.startswith(iri.SCHEME)
    return False


def _legible(messages: str) -> bool:
    with suppress(*_UNREADABLE):
        return bool(rdf.to_messages(messages))
    return False
