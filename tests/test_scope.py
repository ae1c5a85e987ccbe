"""Memory crosses sessions only for a named user, and never crosses users."""

import pytest

from harness import AccessError, InputError, NotFoundError
from tests.support import exchange, seen_text
from tests.test_tools import called

OUTSIDERS = [("bob-1", "bob"), ("anonymous-2", None)]


@pytest.fixture(autouse=True)
def secrets(h):
    h.record("ana-1", exchange("The gate code is 4471."), user="ana")
    h.record("anonymous-1", exchange("The gate code is 9932."))


@pytest.mark.parametrize(("session", "user"), [("ana-1", "bob"), ("ana-1", None), ("anonymous-1", "bob")])
def test_a_session_has_one_owner_for_good(h, server, session, user):
    for call in (h.ask, h.prompt):
        with pytest.raises(AccessError):
            call(session, "Hello", user=user)
    with pytest.raises(AccessError):
        h.record(session, exchange("Mine now."), user=user)
    with pytest.raises(AccessError):
        h.blackboard(session, user=user)
    with pytest.raises(NotFoundError):
        h.search("gate", session=session, user=user)
    assert not server.seen


@pytest.mark.parametrize(("session", "user"), OUTSIDERS)
def test_neither_the_prompt_nor_the_tools_reach_other_peoples_sessions(h, server, session, user):
    h.record(session, exchange("Hello"), user=user)
    assert not h.prompt(session, "What is the gate code?", user=user).recalled
    for iri in ("memory:ana-1/block-001", "memory:anonymous-1/block-001", "memory:ana-1"):
        assert called(h, server, "memory_lookup", session, user, iri=iri)["is_error"]
    assert "Nothing" in called(h, server, "memory_search", session, user, query="gate code")["content"]


def test_a_named_user_reaches_their_other_sessions(h):
    text = seen_text(h.prompt("ana-2", "What is the gate code?", user="ana"))
    assert "memory:ana-1/block-001 user: The gate code is 4471." in text and "9932" not in text
    assert [hit.iri for hit in h.search("gate", user="ana")] == ["memory:ana-1/block-001"]


def test_lookup_search_and_sessions_are_scoped(h):
    assert "4471" in h.lookup("memory:ana-1/block-001") == h.lookup("memory:ana-1/block-001", user="ana")
    with pytest.raises(NotFoundError):
        h.lookup("memory:ana-1/block-001", user="bob")
    assert h.search("gate", user="bob") == h.sessions(user="bob") == []
    with pytest.raises(InputError):
        h.search("gate")
    with pytest.raises(InputError):
        h.lookup("memory:ana-1/block-001", user="")


@pytest.mark.parametrize(
    "query",
    [
        "SELECT ?o { ?s ?p ?o }",
        "SELECT ?o { GRAPH ?g { ?s ?p ?o } }",
        "SELECT ?o { GRAPH <memory:ana-1> { ?s ?p ?o } }",
        "SELECT ?o FROM <memory:ana-1> { ?s ?p ?o }",
        "SELECT ?o FROM NAMED <memory:ana-1> { GRAPH ?g { ?s ?p ?o } }",
        "DESCRIBE <memory:ana-1/block-001>",
        "CONSTRUCT WHERE { ?s ?p ?o }",
    ],
)
@pytest.mark.parametrize("store", ["embedded", "server"], indirect=True)
def test_sparql_sees_only_the_users_graphs(h, query):
    assert "gate code is 4471" in str(h.sparql(query, user="ana"))
    assert h.sparql(query, user="bob") == []
    h.record("bob-1", exchange("Hello"), user="bob")
    assert "gate code" not in str(h.sparql(query, user="bob"))
