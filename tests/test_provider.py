"""The Messages API over HTTP: addresses, errors, retries and counting."""

import asyncio
import socket
import time

import pytest

from harness import ProviderError
from harness.providers import sse
from tests.standin import Fault, StandIn
from tests.support import KEY, chatter, exchange, prose

SOON = {"retry-after-ms": "1"}


def failure(h):
    with pytest.raises(ProviderError) as caught:
        h.ask("s", "Hello")
    assert "\n" not in str(caught.value) and KEY not in str(caught.value)
    return str(caught.value)


@pytest.mark.parametrize("ending", ["", "/", "/v1", "/v1/", "/v1/messages"])
def test_a_gateway_under_a_path(opened, ending):
    with StandIn(prefix="/api") as gateway:
        assert opened(provider={"base_url": gateway.url + ending}).ask("s", "Hello") == "Noted."


def test_a_local_server_needs_no_key(opened, monkeypatch):
    monkeypatch.delenv("STANDIN_KEY")
    with StandIn(key=None) as local:
        assert opened(provider={"base_url": local.url}).ask("s", "Hello") == "Noted."
        assert "authorization" not in local.seen[0].headers


@pytest.mark.parametrize(
    "model", ["claude-haiku-4-5", "claude-sonnet-5", "claude-opus-5-6", "claude-fable-5-2"]
)
def test_current_models_accept_the_defaults(opened, model):
    assert opened(provider={"default_model": model}).ask("s", "Hello") == "Noted."


@pytest.mark.parametrize(
    ("key", "advice"),
    [("wrong", "Check the key in STANDIN_KEY"), ("", "set STANDIN_KEY"), ("密钥", "STANDIN_KEY has")],
)
def test_a_bad_key(h, monkeypatch, key, advice):
    monkeypatch.setenv("STANDIN_KEY", key)
    assert advice in failure(h)


def test_a_wrong_path(opened, server):
    assert "Check provider.base_url" in failure(opened(provider={"base_url": server.url + "/nowhere"}))


def test_a_retired_model(opened):
    line = failure(opened(provider={"default_model": "claude-sonnet-4-20250514"}))
    assert "claude-sonnet-4-20250514 is unknown or retired" in line and "provider.default_model" in line


def test_a_dead_connection(opened):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        line = failure(opened(provider={"base_url": f"http://127.0.0.1:{unheard.getsockname()[1]}"}))
    assert "Cannot connect" in line and "provider.base_url" in line


@pytest.mark.parametrize(
    ("fault", "advice"),
    [
        (Fault.html(), "an HTML page, not a reply. Check that provider.base_url"),
        (Fault.html(502), "502 (an HTML page)"),
        (Fault.hang(2), "provider.timeout_seconds"),
        (Fault.drop(), "hung up"),
        (Fault.status(402), "credit"),
        (Fault.status(401, f"bad key\n{KEY}"), "bad key ***"),
    ],
)
def test_each_failure_says_what_to_change(opened, server, fault, advice):
    server.script(fault)
    assert advice in failure(opened(provider={"timeout_seconds": 0.3}))


def test_too_many_output_tokens(opened):
    assert "reserve_output_tokens" in failure(opened(budget={"reserve_output_tokens": 900_000}))


@pytest.mark.parametrize(
    "fault",
    [
        *(Fault.status(status, headers=SOON) for status in (408, 409, 429, 500, 529)),
        Fault.status(400, headers=SOON | {"x-should-retry": "true"}),
        Fault.drop(),
        Fault.stream_error(""),
    ],
)
def test_passing_failures_are_retried(opened, server, fault):
    server.script(fault)
    assert opened(provider={"max_retries": 1}).ask("s", "Hello") == "Noted."


@pytest.mark.parametrize(
    "fault",
    [
        Fault.status(400),
        Fault.status(500, headers={"x-should-retry": "false"}),
        Fault.status(429, headers={"retry-after": "3600"}),
        Fault.stream_error("The user has seen this"),
    ],
)
def test_others_are_not(opened, server, fault):
    server.script(fault)
    failure(opened(provider={"max_retries": 2}))
    assert len(server.seen) == 1


def test_retries_wait_as_told_and_are_bounded(opened, server):
    times = []
    server.respond = lambda body: (
        times.append(time.monotonic()) or Fault.status(429, headers={"retry-after": "0.7"})
    )
    failure(opened(provider={"max_retries": 1}))
    assert len(times) == 2 and times[1] - times[0] >= 0.7


def test_a_prompt_that_is_too_long_is_shrunk_and_sent_again(h, server):
    server.window = 900
    h.record("s", chatter(9, words=200))
    assert h.ask("s", "Hello") == h.ask("s", "Again") == "Noted."
    assert [seen.status for seen in server.seen] == [400, 200, 200]


def test_the_ratio_is_learnt_and_remembered(opened, server):
    server.ratio = 1.2
    with opened() as h:
        h.record("s", chatter(5, words=250))
        before = h.prompt("s", "Hello").tokens
        h.ask("s", "Hello")
    assert before > server.seen[0].tokens * 1.4
    h = opened()
    after = h.prompt("s", "Hello").tokens
    h.ask("s", "Hello")
    assert 1.05 < after / server.seen[1].tokens < 1.25


def test_a_low_ratio_learnt_on_chinese_is_not_applied_to_english(opened, server):
    server.ratio, server.wide_ratio = 1.7, 1.0
    h = opened(budget={"max_input_tokens": 4000})
    for _ in range(5):
        h.ask("zh", "上周把网关迁到了新机房，大家都很满意。" * 60)
    h.record("en", exchange("Write it.", prose(1, 9000)))
    h.ask("en", prose(2, 300))
    assert 3000 < server.seen[-1].tokens <= 4000


def test_an_overrun_is_reported_and_not_repeated(opened, server, caplog):
    server.ratio = 2.6
    h = opened(budget={"max_input_tokens": 4000})
    for session in "ab":
        h.record(session, exchange("Write it.", prose(1, 9000)))
        h.ask(session, "Shorter.")
    assert server.seen[0].tokens > 4000 >= server.seen[1].tokens
    assert caplog.text.count("over the budget of 4000") == 1


@pytest.mark.parametrize("size", [1, 7, 1000])
def test_events_are_found_however_the_bytes_arrive(size):
    stream = ': ping\r\n\r\nevent: a\r\ndata: {"t": "你\u2028好"}\r\n\r\ndata:1\ndata:2\n\n'.encode()

    async def read():
        async def chunks():
            for at in range(0, len(stream), size):
                yield stream[at : at + size]

        return [data.decode() async for data in sse.data(chunks())]

    assert asyncio.run(read()) == ['{"t": "你\u2028好"}', "1\n2"]


def test_one_vague_refusal_does_not_shrink_the_budget_to_nothing(h, server):
    server.script(Fault.status(400, "prompt is too long"))
    assert h.ask("s", "Hello") == h.ask("another", prose(1, 100)) == "Noted."
