"""Users' SPARQL: what it returns, and what it may not do."""

import socket
from datetime import UTC, datetime

import pytest

from harness import QueryError
from tests.support import chatter, exchange

CROSS_PRODUCT = "?a ?b ?c . ?d ?e ?f . ?g ?h ?i . ?j ?k ?l"


def test_values_are_python_values_and_new_turns_are_seen(h):
    query = "SELECT * { ?t mem:number ?n; mem:at ?at OPTIONAL { ?t mem:parent ?parent } } ORDER BY ?n"
    assert h.sparql(query) == []
    h.record("s", exchange("One.", at="2026-03-01T09:00:00Z") + exchange("Two.", at="2026-03-02T09:00:00Z"))
    assert h.sparql(query) == [
        {"t": "memory:s/block-001", "n": 1, "at": datetime(2026, 3, 1, 9, tzinfo=UTC), "parent": None},
        {
            "t": "memory:s/block-002",
            "n": 2,
            "at": datetime(2026, 3, 2, 9, tzinfo=UTC),
            "parent": "memory:s/block-001",
        },
    ]


@pytest.mark.parametrize(
    "update", ["DELETE WHERE { GRAPH ?g { ?s ?p ?o } }", "drop all", "INSERT DATA { <a:a> <a:b> 1 }"]
)
def test_updates_are_refused(h, update):
    h.record("s", chatter(1))
    with pytest.raises(QueryError, match="read-only"):
        h.sparql(update)
    assert h.lookup("memory:s/block-001")


@pytest.mark.parametrize(
    "pattern",
    [
        "SERVICE <URL> { ?s ?p ?o }",
        "service silent <URL> { ?s ?p ?o }",
        "SERVICESILENT<URL>{ ?s ?p ?o }",
        "?s ?p 1SERVICE <URL> { ?s ?p ?o }",
        "# comment\rSERVICE <URL> { ?s ?p ?o }",
        'BIND("\\u0022" AS ?x) SERVICE <URL> { ?s ?p ?o } BIND("\\u005C" AS ?y)',
        "FILTER EXISTS { SERVICE <URL> { ?s ?p ?o } }",
        "\\u0053ERVICE <URL> { ?s ?p ?o }",
    ],
)
@pytest.mark.parametrize("store", ["embedded", "server"], indirect=True)
def test_service_never_connects(h, pattern):
    h.record("s", chatter(1))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        with pytest.raises(QueryError):
            h.sparql(
                f"SELECT * {{ {pattern} }}".replace("URL", f"http://127.0.0.1:{listener.getsockname()[1]}/")
            )
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_the_word_service_is_welcome_elsewhere(h):
    h.record("s", exchange("The billing Service is down."))
    query = 'SELECT ?service { ?service mem:content ?c FILTER(CONTAINS(?c, "Service")) } # service'
    assert h.sparql(query) == [{"service": "memory:s/block-001"}]


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        (f"SELECT (COUNT(*) AS ?n) {{ {CROSS_PRODUCT} }}", "ran over 1 s"),
        (f"SELECT * {{ {CROSS_PRODUCT} }} ORDER BY ?c", "ran over|memory"),
        (f"SELECT * {{ FILTER({'(' * 50_000}1{')' * 50_000}) }}", "nested too deeply"),
        ("SELECT ?x WHERE {", "not valid SPARQL"),
    ],
    ids=["slow", "large", "deep", "broken"],
)
def test_a_bad_query_harms_nothing(opened, query, cause):
    h = opened(memory={"sparql_timeout_seconds": 1})
    h.record("s", chatter(40))
    with pytest.raises(QueryError, match=cause):
        h.sparql(query)
    assert h.sparql("SELECT (COUNT(*) AS ?n) { ?t a mem:Turn }") == [{"n": 40}]
