"""The process in which users' SPARQL runs: a line of JSON in, a line of JSON out."""

import faulthandler
import json
import re
import secrets
import sys
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Any, cast

from pyoxigraph import (
    Literal,
    NamedNode,
    QueryBoolean,
    QueryResultsFormat,
    QuerySolutions,
    QueryTriples,
    RdfFormat,
    Store,
    Triple,
)

MAX_MEMORY = 1536 << 20
MAX_RESULT = 200_000_000  # characters

_SERVICE = re.compile("(ser)(vice)", re.IGNORECASE)
_FROM = re.compile("(fr)(om)", re.IGNORECASE)
_UPDATE = re.compile(
    r"(?:^|[>\n])\s*(INSERT|DELETE|LOAD|CLEAR|DROP|CREATE|COPY|MOVE|ADD|WITH)\b", re.IGNORECASE
)
_TOO_LARGE = "The result is too large. Add a LIMIT."
_RESULTS = {
    "application/sparql-results+json": QueryResultsFormat.JSON,
    "application/sparql-results+xml": QueryResultsFormat.XML,
    "application/json": QueryResultsFormat.JSON,
    "application/xml": QueryResultsFormat.XML,
    "text/csv": QueryResultsFormat.CSV,
    "text/tab-separated-values": QueryResultsFormat.TSV,
}
_GRAPHS = {
    "text/turtle": RdfFormat.TURTLE,
    "application/n-triples": RdfFormat.N_TRIPLES,
    "application/rdf+xml": RdfFormat.RDF_XML,
    "application/ld+json": RdfFormat.JSON_LD,
}
# XML has no way to write most control characters, and its parsers turn a bare CR into LF.
_FOR_XML = {code: "\ufffd" for code in (*range(32), 0xFFFE, 0xFFFF) if code not in (9, 10)} | {13: "&#13;"}

Row = dict[str, list[str | None]]


class Refused(Exception):
    pass


def uses(keyword: re.Pattern[str], query: str, prefixes: dict[str, str]) -> bool:
    """Let Oxigraph's own parser say whether a word is the keyword; other parsers disagree with it.

    A random token inside the word is harmless in a string, name or comment, and breaks the keyword.
    """
    token = secrets.token_hex(8)
    broken, found = keyword.subn(lambda word: word[1] + token + word[2], query)
    if found:
        try:
            Store().query(broken, prefixes=prefixes)
        except SyntaxError:
            return True
    return False


def refuse_service(query: str, prefixes: dict[str, str]) -> None:
    if uses(_SERVICE, query, prefixes):
        raise Refused("The query uses SERVICE, which is not allowed, or has a syntax error.")


def rows(store: Store, query: str, graphs: list[str] | None, prefixes: dict[str, str]) -> Iterator[Row]:
    refuse_service(query, prefixes)
    if graphs is None:
        result = store.query(query, prefixes=prefixes, use_default_graph_as_union=True)
    else:  # either argument alone leaks the other graphs
        allowed: list[Any] = [NamedNode(graph) for graph in graphs]
        result = store.query(query, prefixes=prefixes, default_graph=allowed, named_graphs=allowed)
    if isinstance(result, QueryBoolean):
        yield {"result": cell(Literal(bool(result)))}
    elif isinstance(result, QuerySolutions):
        names = [variable.value for variable in result.variables]
        yield from ({name: cell(solution[name]) for name in names} for solution in result)
    else:
        yield from (dict(zip(("subject", "predicate", "object"), map(cell, t), strict=True)) for t in result)


def cell(term: Any) -> list[str | None]:
    if isinstance(term, Literal):
        return [term.value, term.datatype.value]
    return [None if term is None else str(term) if isinstance(term, Triple) else term.value]


def table(store: Store, request: dict[str, Any]) -> dict[str, Any]:
    found, size = [], 0
    for row in rows(store, request["query"], request["graphs"], request["prefixes"]):
        found.append(row)
        size += sum(200 + len(value[0] or "") for value in row.values())
        if size > MAX_RESULT:
            raise Refused(_TOO_LARGE)
    return {"rows": found}


def document(store: Store, request: dict[str, Any]) -> dict[str, Any]:
    """The dataset is the protocol's, else the query's own, else the union of all graphs."""
    query, prefixes = request["query"], request["prefixes"]
    refuse_service(query, prefixes)
    default, named = ([NamedNode(g) for g in request[key]] for key in ("default_graphs", "named_graphs"))
    dataset: dict[str, Any] = {"default_graph": default, "named_graphs": named}
    if not (default or named):
        dataset = {"use_default_graph_as_union": not uses(_FROM, query, prefixes)}
    result: Any = store.query(query, prefixes=prefixes, **dataset)
    offered: dict[str, Any] = _GRAPHS if isinstance(result, QueryTriples) else _RESULTS
    # rdflib may ask for a table whatever its query is, and then reads RDF/XML all the same.
    wanted = (*request["media_types"], "application/rdf+xml", "*/*")
    kind = next(kind for pattern in wanted for kind in offered if fnmatchcase(kind, pattern))
    if len(data := result.serialize(format=offered[kind])) > MAX_RESULT:
        raise Refused(_TOO_LARGE)
    return {"type": kind, "text": data.decode().translate(_FOR_XML if kind.endswith("xml") else {})}


def answer(store: Store, request: dict[str, Any]) -> dict[str, Any]:
    try:
        return (document if "media_types" in request else table)(store, request)
    except SyntaxError as error:
        if update := _UPDATE.search(request["query"]):
            return {"error": f"SPARQL here is read-only, and {update[1].upper()} is an update."}
        return {"error": f"The query is not valid SPARQL: {' '.join(str(error).split()):.200}"}
    except MemoryError:
        return {"error": "The query needs too much memory. Simplify it."}
    except ConnectionError as error:
        return {"error": str(error), "of_store": True}
    except (Refused, OSError, RuntimeError, ValueError) as error:
        return {"error": str(error)}


def remote(server: dict[str, Any]) -> Store:
    from harness.store.sparql_remote import Remote

    return cast(Store, Remote(**server))


def main() -> None:
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with suppress(ValueError, OSError):  # macOS has no such limit
            resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY, MAX_MEMORY))
    store = Store()
    for line in sys.stdin.buffer:
        request = json.loads(line)
        if "open" in request:
            store, reply = Store.read_only(request["open"]) if request["open"] else Store(), {}
        else:
            store = remote(request["server"]) if "server" in request else store
            # This watchdog works inside native code, and after the parent has died.
            faulthandler.dump_traceback_later(request["timeout"], exit=True)
            reply = answer(store, request)
            faulthandler.cancel_dump_traceback_later()
        print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    main()
