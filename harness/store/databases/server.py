"""The graph on a server, in standard SPARQL 1.1.

Each tenant's revision and journal are in the graph too. A write happens only if the revision is still the one
that its maker saw, so a process that has lost its lease cannot write over another's turn.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from pyoxigraph import NamedNode

from harness import iri
from harness.config.schema import Memory
from harness.pieces import pieces
from harness.store import census
from harness.store.change import Change, Fact, Term, plain, to_term
from harness.store.databases import Values, journal
from harness.store.databases.protocol import Client
from harness.store.rdf import STORE, local_name, term
from harness.store.sparql import Sandbox

_AT_ONCE = 500  # subjects in a query
_UNWRITTEN = "0."  # the revision of a tenant that has none


class Server:
    def __init__(self, settings: Memory) -> None:
        self._client = Client(settings)
        self._sandbox = Sandbox(None)

    def nodes(self, subjects: Sequence[str]) -> list[Values]:
        nodes = defaultdict[str, Values](dict)
        for subject, name, (text, _) in self.facts(subjects):
            nodes[subject].setdefault(name, []).append(text)
        return [nodes[subject] for subject in subjects]

    def values(self, subjects: Sequence[str], name: str) -> list[str | None]:
        found = {subject: text for (subject, _), (text, _) in self._about(subjects, "?s ?o", str(term(name)))}
        return [found.get(subject) for subject in subjects]

    def facts(self, subjects: Sequence[str]) -> list[Fact]:
        rows = self._about(subjects, "?s ?p ?o", "?p")
        return [(subject, local_name(predicate), value) for (subject, _), (predicate, _), value in rows]

    def subjects(self, graph: str | None, name: str, value: Term | None) -> list[str]:
        pattern = f"?s {term(name)} {_text(value) if value else '?o'}"
        rows = self._client.rows(
            f"SELECT ?s {{ GRAPH {NamedNode(graph) if graph else '?g'} {{ {pattern} }} }}"
        )
        return [subject for ((subject, _),) in rows]

    def select(self, graph: str | None, query: str) -> list[list[str]]:
        return [[text for text, _ in row] for row in self._client.rows(query, graph)]

    def query(self, request: dict[str, Any]) -> dict[str, Any]:
        """The protocol has no word for the union of all graphs, so they are listed."""
        if (graphs := request.get("graphs")) is None:
            graphs = census.graphs(self)
        client = self._client
        server = {
            "url": client.query_url,
            "headers": client.headers,
            "direct": client.direct,
            "graphs": graphs,
        }
        return self._sandbox.answer(request | {"server": server})

    def news(self, tenant: str, since: str | None, claim: str | None) -> tuple[str, list[str] | None]:
        if since is not None:
            if self._client.holds(_is_at(tenant, since)):
                return since, []
            first = journal.position(since)
            lines = self.values([_line(tenant, n) for n in range(first, first + journal.KEPT)], "news")
            reached, news = journal.follow(filter(None, lines), since)
            if reached != since:
                return reached, news
        return self.values([_head(tenant)], "revision")[0] or _UNWRITTEN, None

    def commit(self, change: Change, tenant: str | None, revision: str, claim: str) -> str:
        if tenant is None:
            self._client.update(";\n".join(_operations(change, "")))
            return revision
        following, change = _journalled(change, tenant, revision)
        was, now = _is_at(tenant, revision), _is_at(tenant, following)
        move = (
            f"{'' if revision == _UNWRITTEN else f'DELETE {{ {was} }}'} INSERT {{ {now} }} WHERE {{ {was} }}"
        )
        self._client.update(";\n".join([move, *_operations(change, now)]))
        if not self._client.holds(now):
            raise journal.Overtaken
        for graph in change.dropped:
            self._client.update(f"DROP SILENT GRAPH {NamedNode(graph)}")
        return following

    def scrub(self) -> None:
        """The protocol has no way to ask for it."""

    def close(self) -> None:
        self._sandbox.close()
        self._client.close()

    def _about(self, subjects: Sequence[str], wanted: str, predicate: str) -> Iterator[list[Term]]:
        for some in pieces(dict.fromkeys(subjects), _AT_ONCE):
            rows = " ".join(f"({_graph(subject)} {NamedNode(subject)})" for subject in some)
            pattern = f"VALUES (?g ?s) {{ {rows} }} GRAPH ?g {{ ?s {predicate} ?o }}"
            yield from self._client.rows(f"SELECT {wanted} {{ {pattern} }}")


def _journalled(change: Change, tenant: str, revision: str) -> tuple[str, Change]:
    """The next revision, and the change with its line in the journal. An erasure empties the journal."""
    following, line = journal.entry(revision, change.news or ())
    logged, at = Change([*change.cleared], [*change.added], change.dropped), journal.position(revision)
    for old in range(max(0, at - journal.KEPT), at if change.news is None else at - journal.KEPT + 1):
        logged.remove(_line(tenant, old))
    if change.news is not None:
        logged.add(_line(tenant, at), {"news": line})
    return following, logged


def _operations(change: Change, condition: str) -> Iterator[str]:
    removals = defaultdict[str, list[str]](list)  # by the variables that they bind
    for subject, name, value in change.cleared:
        given = [_graph(subject), NamedNode(subject), name and term(name), value and _text(value)]
        cells = [str(cell) for cell in given if cell]
        removals[" ".join(["?g", "?s", "?p", "?o"][: len(cells)])].append(f"({' '.join(cells)})")
    for variables, rows in removals.items():
        found = f"VALUES ({variables}) {{ {' '.join(rows)} }} GRAPH ?g {{ ?s ?p ?o }}"
        check = condition and f"FILTER EXISTS {{ {condition} }}"
        yield f"DELETE {{ GRAPH ?g {{ ?s ?p ?o }} }} WHERE {{ {found} {check} }}"
    if change.added:
        yield f"INSERT {{ {_template(change.added)} }} WHERE {{ {condition} }}"


def _template(facts: Iterable[Fact]) -> str:
    graphs = defaultdict[NamedNode, list[str]](list)
    for subject, name, value in facts:
        graphs[_graph(subject)].append(f"{NamedNode(subject)} {term(name)} {_text(value)} .")
    return " ".join(f"GRAPH {graph} {{ {' '.join(triples)} }}" for graph, triples in graphs.items())


def _is_at(tenant: str, revision: str) -> str:
    if revision == _UNWRITTEN:
        return f"FILTER NOT EXISTS {{ GRAPH <{STORE}> {{ <{_head(tenant)}> {term('revision')} ?any }} }}"
    return _template([(_head(tenant), "revision", plain(revision))])


def _head(tenant: str) -> str:
    return f"{STORE}:{iri.key(tenant)}"


def _line(tenant: str, position: int) -> str:
    return f"{_head(tenant)}:{position}"


def _graph(subject: str) -> NamedNode:
    """Servers differ on what their default graph is, so the settings and journals have a named one."""
    return NamedNode(subject.partition("/")[0] if subject.startswith(iri.SCHEME) else STORE)


def _text(value: Term) -> str:
    r"""Some parsers expand \uXXXX before anything else, even after a backslash that is itself escaped."""
    written = str(to_term(value))
    if "\\u" in value[0] or "\\U" in value[0]:
        escaped = {"u": r"\u0075", "U": r"\u0055"}
        first, *rest = written.split("\\\\")
        return "\\\\".join([first, *(escaped.get(part[:1], part[:1]) + part[1:] for part in rest)])
    return written
