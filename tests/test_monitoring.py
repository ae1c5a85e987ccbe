"""Health, readiness and metrics."""

import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from harness.server import running
from tests.agents import CHAT_MODEL, MODEL, OWNERS_TOKEN, Agent, serving
from tests.standin import Fault, Reply, tool_use
from tests.support import KEY, chatter, eventually, exchange, prose


def get(url, **headers):
    return httpx.get(url, headers=headers, trust_env=False, verify=False, timeout=30)


def metric(url, name, **labels):
    """The sum of the series that have these labels."""
    families = text_string_to_metric_families(get(f"{url}/metrics").text)
    samples = [s for family in families for s in family.samples if s.name.removeprefix("harness_") == name]
    assert samples, name
    return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())


def test_a_load_balancer_needs_no_token_and_no_name(h, monkeypatch):
    monkeypatch.setenv("HARNESS_PROXY_TOKEN", "the-proxys-token")
    with serving(h) as url:
        for path in ("/healthz", "/readyz"):
            assert get(url + path, host="memory.example").status_code == 200
            with socket.create_connection(("127.0.0.1", httpx.URL(url).port)) as bare:
                bare.sendall(f"HEAD {path} HTTP/1.0\r\n\r\n".encode())
                assert b" 200 " in bare.recv(100)
        assert get(f"{url}/metrics").status_code == 200
        assert get(f"{url}/metrics", host="memory.example").status_code == 403


def test_off_loopback_the_metrics_need_either_token(h, monkeypatch):
    monkeypatch.setenv("HARNESS_PROXY_TOKEN", "the-proxys-token")
    with serving(h, host="0.0.0.0") as url:
        assert get(f"{url}/readyz").status_code == 200
        assert get(f"{url}/metrics").status_code == 401
        for token, status in (("wrong", 401), ("the-proxys-token", 200), (OWNERS_TOKEN, 200)):
            assert get(f"{url}/metrics", authorization=f"Bearer {token}").status_code == status


def test_a_store_that_hangs_makes_it_unready_but_leaves_it_alive(h, monkeypatch):
    freed, setting = threading.Event(), h._workspace.graph.setting
    with serving(h) as url, ThreadPoolExecutor(3) as pool:
        monkeypatch.setattr(h._workspace.graph, "setting", lambda name: freed.wait() and setting(name))
        try:
            for answer in pool.map(get, [f"{url}/readyz"] * 3):
                assert (answer.status_code, answer.text) == (503, "The store did not answer in 1.5 s.\n")
            assert get(f"{url}/healthz").status_code == get(f"{url}/metrics").status_code == 200
        finally:
            freed.set()
        assert eventually(lambda: get(f"{url}/readyz").status_code == 200)


def test_a_store_that_fails_makes_it_unready_and_is_logged_once(h, caplog):
    with serving(h) as url:
        h.close()
        for _ in range(2):
            answer = get(f"{url}/readyz")
            assert (answer.status_code, answer.text) == (503, "The store is failing. See the log.\n")
        assert get(f"{url}/healthz").status_code == 200
    assert caplog.text.count("The store is failing: This harness is closed") == 1


@pytest.mark.parametrize(("model", "protocol"), [(MODEL, "anthropic"), (CHAT_MODEL, "openai")])
def test_the_figures_are_those_that_the_upstream_and_the_client_saw(opened, server, model, protocol):
    h = opened(budget={"token_ratio": 1.0}, proxy={"max_message_tokens": 4000})
    with serving(h) as url:
        agent = Agent(url, model, headers={"x-harness-user": "anastasia", "x-harness-session": "tuesday"})
        agent.messages += exchange("hi") + chatter(40, words=120)
        server.script(Reply(tool_use("memory_lookup", iri="block-002"), delay=0.02), "Found.")
        agent.say("What was second?")
        assert metric(url, "requests_total", protocol=protocol, status="200", outcome="ok") == 1
        assert metric(url, "tokens_total", kind="sent") == sum(seen.tokens for seen in server.seen)
        cached = sum(seen.usage["cache_read_input_tokens"] for seen in server.seen)
        assert metric(url, "tokens_total", kind="cache_read") == cached > 0
        saved = int(agent.response.headers["x-harness-tokens-saved"])
        assert 0 < metric(url, "tokens_total", kind="saved") <= saved
        assert (metric(url, "cuts_total"), metric(url, "lookups_total")) == (1, 1)
        assert 0 < metric(url, "added_seconds_sum") < metric(url, "request_seconds_sum") - 0.02
        assert metric(url, "process_resident_memory_bytes") > 1e6
        get(f"{url}/v1/tuesday")
        assert not any(word in get(f"{url}/metrics").text for word in ("anastasia", "tuesday", model, KEY))


def test_each_failure_is_counted_as_what_it_is(opened, server):
    with running.listen("127.0.0.1", 0) as closed:
        nowhere = running.address(*closed.getsockname())
    faults = {
        "4xx": Fault.status(429),
        "5xx": Fault.status(529),
        "hung_up": Fault.cut("Half"),
        "stream": Fault.stream_error("Half"),
    }
    with serving(opened(proxy={"openai_url": nowhere})) as url:
        for kind, fault in (*faults.items(), ("connect", None)):
            assert metric(url, "upstream_errors_total", kind=kind) == 0
            server.script(*[fault] if fault else [])
            agent = Agent(url, MODEL if fault else CHAT_MODEL)
            agent.messages += exchange("Hello")[:1]
            agent.post()
            assert metric(url, "upstream_errors_total", kind=kind) == 1
        assert agent.post(b"{").status_code == 400
        assert get(f"{url}/v1/%2e%2e/x").status_code == 404
        for status, times in {"200": 2, "400": 1, "404": 1, "429": 1, "502": 1, "529": 1}.items():
            assert metric(url, "requests_total", status=status, outcome="failed") == times
        assert metric(url, "upstream_errors_total") == 5


def test_a_stream_is_in_flight_until_its_client_leaves(h, server):
    server.script(Reply(prose(1), delay=60))
    with serving(h) as url:
        agent = Agent(url)
        agent.messages += exchange("Hello")[:1]
        with httpx.stream("POST", agent.url, json=agent.body(), headers=agent.headers, trust_env=False):
            assert metric(url, "streams_in_flight") == metric(url, "requests_in_flight") == 1
        assert eventually(lambda: metric(url, "requests_in_flight") == 0)
        assert metric(url, "streams_in_flight") == 0
        assert metric(url, "requests_total", outcome="abandoned") == 1


def test_the_workers_backlog_and_failures(opened, server):
    h = opened(batch={"use_model": True, "flush_interval_seconds": 3600})
    with serving(h) as url:
        h.ask("s", "One")
        h.ask("s", "Two")
        assert (metric(url, "worker_backlog_turns"), metric(url, "worker_failures_total")) == (2, 0)
        server.respond = Fault.status(529)
        h.flush()
        assert (metric(url, "worker_backlog_turns"), metric(url, "worker_failures_total", kind="model")) == (
            0,
            1,
        )
        h._workspace.worker.queue.chore("faulty", lambda: 1 / 0)
        assert eventually(lambda: metric(url, "worker_failures_total", kind="task") == 1)
