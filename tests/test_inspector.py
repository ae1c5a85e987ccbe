"""What is kept of requests, the calls of the inspector, and the SPARQL endpoint."""

import json
import os
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
import rdflib
from rdflib.plugins.stores.sparqlstore import SPARQLStore

from harness import ConfigError
from harness.inspection import costs, requests, sessions
from harness.server import inspector, owner
from tests.agents import CHAT_MODEL, MODEL, Agent, serving
from tests.standin import Reply, request_text, tool_use
from tests.support import chatter, exchange, prose

TOKEN = "the-owners-own-token"
SECRET = "sk-ant-api03-" + "a1B2c3D4" * 6
CONTENT = "SELECT ?content { <memory:s/block-001> <http://example.org/mem#content> ?content }"


def served(h):
    return serving(h, routes=inspector.routes(h._workspace, TOKEN))


def client(url):
    return httpx.Client(base_url=url, headers={"authorization": f"Bearer {TOKEN}"}, trust_env=False)


@pytest.fixture
def http(h):
    h.record("s", exchange("钥匙 is under the mat.\r\nBell\x07"), user="ana")
    h.record("t", exchange("Hello."))
    with served(h) as url, client(url) as http:
        yield http


@pytest.fixture
def talked(opened, server):
    """With an early fact that the last turn recalls."""
    h = opened(budget={"max_input_tokens": 1800, "token_ratio": 1})
    server.respond = lambda body: prose(len(server.seen), 120)
    for text in ("The gate code is zanzibar4471.", "Always answer in French.", *map(prose, range(14))):
        h.ask("s", text, user="ana")
    h.ask("s", "What is the gate code?", user="ana")
    h.flush()
    return h


def everything(h):
    return str(h.sparql("SELECT ?o { ?s ?p ?o }"))


# What is kept of a request


def test_every_request_is_put_together_as_it_was_sent(talked, server):
    for number, seen in enumerate(server.seen, 1):
        shown, text = requests.sent(talked._workspace, "s", number), request_text(seen.body)
        said = [message["text"] for turn in shown["verbatim"] for message in turn["messages"]]
        own = [line for name, part in shown["texts"].items() if name != "tools" for line in part.split("\n")]
        pieces = [*said, *own, *(hit["text"].strip() for hit in shown["recalled"]), shown["question"]]
        assert all(piece in text for piece in pieces)
        assert len(said) == 2 * sum(
            m["role"] == "assistant" and len(str(m)) > 300 for m in seen.body["messages"]
        )
        assert seen.tokens <= sum(shown["sections"].values()) <= shown["budget"]
    best = max(shown["recalled"], key=lambda hit: hit["score"])
    assert "zanzibar4471" in best["text"] and "history_summary" in shown["texts"]


def test_text_that_stays_the_same_is_kept_once(talked):
    assert everything(talked).count('"name": "memory_lookup"') == 1


def test_an_erasure_leaves_only_sizes_in_any_of_the_users_sessions(talked):
    talked.ask("other", "What is the gate code?", user="ana")
    before = requests.sent(talked._workspace, "s", 17)
    talked.forget("memory:s/block-001")
    assert "zanzibar" not in everything(talked)
    after, other = requests.sent(talked._workspace, "s", 17), requests.sent(talked._workspace, "other", 1)
    assert (after["kept"], after["recalled"], after["sections"]) == (False, [], before["sections"])
    assert not other["kept"] and requests.sent(talked._workspace, "s", 1) is None
    assert "zanzibar" not in str([requests.sent(talked._workspace, "s", n) for n in range(1, 18)])
    assert len(costs.chart(talked._workspace, "s")["points"]) == 17
    talked.ask("s", "And now?", user="ana")
    assert requests.sent(talked._workspace, "s", 18)["texts"]["fixed_system"]


def test_nothing_kept_is_unmasked(opened, tmp_path):
    (tmp_path / "fixed.md").write_text(f"Deploy with {SECRET}.")
    h = opened(prompt={"fixed_system": tmp_path / "fixed.md"}, context={"recent_turns": 1})
    for text in (f"Always use the key {SECRET}.", "Fine.", "Which key?"):
        h.ask("s", text)
    assert "Deploy with" in requests.sent(h._workspace, "s", 3)["texts"]["fixed_system"]
    assert SECRET not in everything(h)


def test_recorded_rehearsed_and_looked_up(h, server):
    h.record("s", exchange("One."))
    prompt = h.rehearse("s", exchange("Two."))
    server.script(Reply(tool_use("memory_lookup", iri="block-001")))
    h.ask("s", "Three.")
    recorded, rehearsed, asked = (requests.sent(h._workspace, "s", number) for number in (1, 2, 3))
    assert recorded is None and asked["looked_up"] == ("memory:s/block-001",)
    assert (rehearsed["via"], rehearsed["sections"]) == ("rehearsal", prompt.sections)


@pytest.mark.parametrize("model", [MODEL, CHAT_MODEL])
def test_the_proxy_keeps_its_figures(opened, server, model):
    h = opened(budget={"token_ratio": 1}, proxy={"max_message_tokens": 2500})
    with served(h) as url:
        agent = Agent(url, model)
        agent.say("Hi.")
        agent.messages += exchange("The gate code is zanzibar4471.") + chatter(22, words=120)
        agent.say("What is the gate code?")
    (name,) = (session.name for session in h.sessions())
    first, last = (requests.sent(h._workspace, name, number) for number in (1, 25))
    assert first["sections"]["current_user"] and "zanzibar4471" in last["texts"]["recalled"]
    assert sum(last["sections"].values()) == pytest.approx(server.seen[-1].tokens, rel=0.15)
    assert costs.chart(h._workspace, name)["points"][-1]["full"] > 2500
    h.forget(f"memory:{name}/block-002")
    assert "zanzibar" not in everything(h)


# The chart


def test_the_bill_is_the_providers_and_counts_the_worker(opened, server):
    h = opened(budget={"token_ratio": 1}, batch={"use_model": True, "window_size": 50})
    for number in range(4):
        h.ask("s", prose(number, 300))
    billed = server.billed
    h.flush()
    bill = costs.chart(h._workspace, "s")["bill"]
    assert bill["turns"] == round(billed) and bill["worker"] > server.billed - billed > 0


def test_the_full_history_is_near_what_that_mode_would_send(talked, opened):
    full = costs.chart(talked._workspace, "s")["points"][-1]["full"]
    talked.close()
    whole = opened(context={"history_mode": "full"}, budget={"token_ratio": 1}).prompt("s", "Hi", user="ana")
    assert 0.85 * whole.tokens < full < whole.tokens


def test_a_long_session_is_paged_and_thinned_without_losing_its_peak(h):
    h.record("s", chatter(150, words=7))
    peak = h.rehearse("s", exchange(prose(0, 900)))
    h.rehearse("s", exchange("Thanks."))
    chart = costs.chart(h._workspace, "s")
    assert (chart["step"], len(chart["points"]), chart["bill"]) == (2, 76, None)
    assert sum(chart["points"][-1]["sections"].values()) >= peak.tokens
    numbers, last = [], 152
    while last:
        page = sessions.page(h._workspace, "s", last=last)
        numbers, last = numbers + [row["number"] for row in page["rows"]], page["next"]
    assert numbers == list(range(152, 0, -1))


# The door


def test_all_data_needs_the_token(http):
    for path in ("/sparql", *(f"/inspector/api/{name}" for name in inspector._CALLS)):
        for given in ("", "Bearer", "Bearer wrong", "Basic !!", "Basic Og==", TOKEN):
            assert (
                http.post(path, params={"token": TOKEN}, headers={"authorization": given}).status_code == 401
            )
    assert http.post("/inspector/api/sessions", headers={"origin": "http://localhost:1"}).status_code == 403
    page = http.get("/", follow_redirects=True)
    assert (
        "default-src 'none'" in page.headers["content-security-policy"] and "set-cookie" not in page.headers
    )
    assert page.headers["referrer-policy"] == "no-referrer"


@pytest.mark.parametrize(
    ("name", "body", "status"),
    [
        ("turns", b"[", 400),
        ("turns", b"[]", 400),
        ("turns", b"\xff", 400),
        ("turns", {}, 400),
        ("turns", {"name": "s", "workspace": 1}, 400),
        ("turns", {"name": "s", "function": 1, "self": 2}, 400),
        ("turns", {"name": "\ud800 <"}, 404),
        ("turns", {"name": ""}, 404),
        ("turn", {"name": "s", "number": "1"}, 400),
        ("turn", {"name": "s", "number": 9}, 404),
        ("try", {"name": "s", "text": " "}, 400),
        ("node", {"target": "nonsense"}, 400),
        ("notes", {"name": "nobody"}, 404),
        ("amend", {"target": "memory:~ana/note-00", "pin": True}, 404),
    ],
)
def test_bad_input_gets_one_line(http, name, body, status):
    answer = http.post(
        f"/inspector/api/{name}", content=body if isinstance(body, bytes) else json.dumps(body)
    )
    assert answer.status_code == status and "\n" not in answer.text


def test_a_weak_token_is_refused(monkeypatch):
    monkeypatch.setenv(owner.VARIABLE, "short")
    with pytest.raises(ConfigError, match=owner.VARIABLE):
        owner.token()


def test_serve_prints_a_link_that_works(server):
    Path("config.toml").write_text(f'provider.base_url = "{server.url}"\nmodels.embedding = "none"\n')
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
    command = [sys.executable, "-m", "harness", "serve", "--port", "0"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=environment, **pipes) as process:
        try:
            page, token = next(line for line in process.stdout if "#" in line).split()[-1].split("#token=")
            with client(page) as http:
                assert http.post("api/sessions", headers={"authorization": f"Bearer {token}"}).json() == []
        finally:
            process.terminate()
        assert process.communicate() == ("", "")


# The SPARQL protocol


@pytest.mark.parametrize("method", ["GET", "POST", "POST_FORM"])
def test_rdflib_queries_the_endpoint(http, method):
    for form, bell in (("xml", "\ufffd"), ("json", "\x07")):
        store = SPARQLStore(f"{http.base_url}/sparql", returnFormat=form, method=method, auth=("any", TOKEN))
        graph = rdflib.Graph(store)
        ((content,),) = graph.query(CONTENT)
        assert f"钥匙 is under the mat.\r\nBell{bell}" in content
        assert graph.query("ASK { ?s ?p ?o }").askAnswer
        turn = rdflib.URIRef("http://example.org/mem#Turn")
        assert len(list(graph.subjects(rdflib.RDF.type, turn))) == 2
        assert len(list(rdflib.Graph(store, "memory:t").subjects(rdflib.RDF.type, turn))) == 1
        assert len(graph.query("CONSTRUCT WHERE { ?turn a mem:Turn }").graph) == 2


def test_formats_and_datasets(http):
    def get(query, accept="*/*", **more):
        return http.get("/sparql", params={"query": query, **more}, headers={"accept": accept})

    for kind in ("text/turtle", "application/n-triples", "application/rdf+xml", "application/ld+json"):
        answer = get("CONSTRUCT WHERE { ?turn a mem:Turn }", f"text/html, {kind};q=0.9, */*;q=0.1")
        assert len(rdflib.Graph().parse(data=answer.text, format=kind)) == 2
    assert get("SELECT ?t FROM <memory:t> { ?t a mem:Turn }", "text/csv").text.split() == [
        "t",
        "memory:t/block-001",
    ]
    assert get('ASK { ?t a mem:Turn FILTER("from" != "") }').json()["boolean"]
    assert not get("ASK { GRAPH <memory:s> { ?s ?p ?o } }", **{"named-graph-uri": "memory:t"}).json()[
        "boolean"
    ]
    assert get(CONTENT, "image/png").json()["results"]
    assert get(CONTENT, **{"default-graph-uri": "not an iri"}).status_code == 400


def test_the_endpoint_only_reads(http, server):
    assert http.post("/sparql", data={"update": "DROP ALL"}).status_code == 403
    for kind, status in (("sparql-update", 403), ("sparql-query", 400), ("json", 415)):
        headers = {"content-type": f"application/{kind}"}
        assert http.post("/sparql", content="DROP ALL", headers=headers).status_code == status
    answer = http.get("/sparql", params={"query": f"ASK {{ SERVICE <{server.url}> {{ ?s ?p ?o }} }}"})
    assert answer.status_code == 400 and "SERVICE" in answer.text
    assert http.get("/sparql").status_code == 400
    assert http.get("/sparql", params={"query": CONTENT}).json()["results"]["bindings"]
