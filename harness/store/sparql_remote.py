"""For `sparql_child`: a store whose data is on a server.

A server may not stop a query that runs away, so each is first run here, under our limits, on a sample.
"""

import re
import sys
from typing import Any

import httpx
from pyoxigraph import (
    NamedNode,
    Quad,
    QueryBoolean,
    QueryResultsFormat,
    QueryTriples,
    RdfFormat,
    Store,
    parse_query_results,
)

SAMPLE = 3000  # quads

_SAMPLED = f"""SELECT ?s ?p (IF(isLiteral(?o) && STRLEN(STR(?o)) > 200, "long", ?o) AS ?short) ?g
{{ GRAPH ?g {{ ?s ?p ?o }} }} LIMIT {SAMPLE}"""
_ESCAPE = re.compile(r"\\u[0-9a-fA-F]{4}|\\U[0-9a-fA-F]{8}")
_ROLES = ("default_graph", "named_graphs")
_NO_GRAPH = "urn:harness:nothing"  # to a server, naming no graph means any


class Remote:
    def __init__(self, url: str, headers: dict[str, str], direct: bool, graphs: list[str]) -> None:
        """`graphs` are all that a query may see."""
        self._url, self._graphs = url, graphs or [_NO_GRAPH]
        secure = url.startswith("https:") or not direct
        self._http = httpx.Client(headers=headers, timeout=None, trust_env=not direct, verify=secure)

    def query(self, query: str, *, prefixes: dict[str, str], **dataset: Any) -> Any:
        """As `Store.query`."""
        if _ESCAPE.search(query) and "service" in _ESCAPE.sub(_unescaped, query).lower():
            raise ValueError("Some servers would find a SERVICE in this query. Write it without \\u escapes.")
        (sample := Store()).extend(Quad(*row) for row in self._ask(_SAMPLED, [_NO_GRAPH], self._graphs))
        trial = sample.query(query, prefixes=prefixes, **dataset)
        for _ in () if isinstance(trial, QueryBoolean) else trial:
            pass
        union = self._graphs if dataset.get("use_default_graph_as_union") else []
        default, named = (_names(dataset[role]) if role in dataset else union for role in _ROLES)
        prologue = "".join(f"PREFIX {name}: <{namespace}> " for name, namespace in prefixes.items())
        return self._ask(prologue + query, default, named, triples=isinstance(trial, QueryTriples))

    def _ask(self, query: str, default: list[str], named: list[str], *, triples: bool = False) -> Any:
        form = {"query": [query], "default-graph-uri": default, "named-graph-uri": named}
        accepted = RdfFormat.N_TRIPLES if triples else QueryResultsFormat.JSON
        try:
            response = self._http.post(self._url, data=form, headers={"accept": accepted.media_type})
        except httpx.HTTPError:
            raise ConnectionError(f"The graph server at {self._url} does not answer. Try again.") from None
        if not response.is_success:
            told = " ".join(response.text.split())
            raise ValueError(f"The graph server answered {response.status_code}: {told:.200}")
        if not triples:
            return parse_query_results(response.content, QueryResultsFormat.JSON)
        (made := Store()).load(response.content, RdfFormat.N_TRIPLES)
        return made.query("CONSTRUCT WHERE { ?s ?p ?o }")


def _names(graphs: list[NamedNode]) -> list[str]:
    return [graph.value for graph in graphs] or [_NO_GRAPH]


def _unescaped(escape: re.Match[str]) -> str:
    return chr(min(int(escape[0][2:], 16), sys.maxunicode))
