"""Whatever a provider answers, the turn ends in a reply or a `ProviderError`, and the session goes on."""

import asyncio
import json
from contextlib import suppress
from random import Random

import pytest

from harness import ProviderError
from harness.providers import sse
from tests import seeds
from tests.agents import CHAT_MODEL, MODEL, Agent, serving
from tests.fuzzing import canned, mutated, nested, stream_of, strict, strung
from tests.support import exchange

both = pytest.mark.parametrize("protocol", ["anthropic", "openai"])
MODELS = {"anthropic": MODEL, "openai": CHAT_MODEL}


@pytest.fixture
def upstream():
    with canned() as server:
        yield server


@pytest.fixture
def asking(opened, upstream):
    def open_(protocol="anthropic", **tables):
        return opened(provider={"base_url": upstream.url, "protocol": protocol}, **tables)

    return open_


def sound(protocol="anthropic"):
    return json.dumps(seeds.WHOLE[protocol][-1]).encode()


def unsound(protocol, random, streamed):
    if streamed:
        return stream_of(mutated(random.choice(seeds.STREAMS[protocol]), random))
    return json.dumps(mutated(random.choice(seeds.WHOLE[protocol]), random)).encode()


def calling(arguments):
    start = {"type": "tool_use", "id": "a", "name": "read", "input": {}}
    return stream_of(
        [
            {"type": "content_block_start", "index": 0, "content_block": start},
            {"type": "content_block_delta", "index": 0, "delta": {"partial_json": arguments}},
            {"type": "message_delta", "delta": {"stop_reason": "tool_use"}},
        ]
    )


def read(path: str = "the default") -> str:
    return f"Read {path}."


def test_where_a_stream_is_cut_into_chunks_changes_nothing():
    async def events(stream, size):
        async def chunks():
            for at in range(0, len(stream), size):
                yield stream[at : at + size]

        return [data async for data in sse.data(chunks())]

    async def compare(random):
        for _ in range(500):
            stream = strung(
                ["data:", "data: 中", "\n", "\r", "\r\n", "\n\n", ": x", "{}"], random, 30
            ).encode()
            assert await events(stream, random.randint(1, 5)) == await events(stream, len(stream))

    asyncio.run(compare(Random(0)))


@both
def test_no_reply_spoils_its_session(asking, upstream, protocol):
    h, random = asking(protocol), Random(0)
    for number in range(25):
        upstream.answers = [unsound(protocol, random, streamed=number % 2), sound(protocol)]
        with suppress(ProviderError):
            h.ask("s", "Go on.", tools=[read])
        assert all(strict(request)["messages"] for request in upstream.requests[-2:])
    h.export("all.jsonl")
    assert h.import_file("all.jsonl", "copy")[0].added == 25


@both
def test_no_reply_or_request_makes_the_proxy_fail(asking, upstream, protocol):
    random = Random(0)
    with serving(asking(protocol, proxy={"max_message_tokens": 2500})) as url:
        agent = Agent(url, MODELS[protocol])
        for number in range(30):
            body = seeds.FIELDS[protocol] | {"messages": seeds.MESSAGES[protocol]}
            upstream.answers = [unsound(protocol, random, streamed=number % 2), sound(protocol)]
            if number % 3 == 0:  # over the budget, and so rewritten
                body["messages"] = [*exchange("Hi", "q1 " * 2000), {"role": "user", "content": "And?"}]
            response = agent.post(json.dumps(mutated(body, random) if number % 3 == 1 else body))
            assert response.status_code in (200, 400, 502) and "The proxy failed" not in response.text


@pytest.mark.parametrize(
    ("block", "cause"),
    [
        ('{"type": "tool_use", "id": 5, "name": "read", "input": {}}', "lacks its type, or a field"),
        ('{"type": "thinking", "thinking": 5}', "is not a string"),
        (f'{{"type": "x", "x": {nested(200)}}}', "nested more than 128"),
        (f'{{"type": "x", "x": {nested(5000)}}}', "nested more than 128"),
    ],
    ids=range(4),
)
def test_a_block_that_cannot_be_stored_fails_its_turn(asking, upstream, block, cause):
    h, upstream.answers = asking(), [f'{{"type": "message", "content": [{block}]}}'.encode()]
    with pytest.raises(ProviderError, match=cause):
        h.ask("s", "Keep this.")
    assert [(turn.status, turn.said_by("user")) for turn in h.turns("s")] == [("failed", "Keep this.")]
    with serving(h) as url:
        response = Agent(url).post(json.dumps({"messages": exchange("Hi")[:1]}))
    assert response.status_code == 502 and cause in response.text


@pytest.mark.parametrize("arguments", ['{"path": "a', "[1]", nested(200), nested(5000)], ids=range(4))
def test_a_tool_is_not_run_with_its_defaults_when_its_arguments_cannot_be_read(asking, upstream, arguments):
    upstream.answers = [calling(arguments), sound()]
    asking().ask("s", "Read it.", tools=[read])
    assert b"read was not run" in upstream.requests[-1]


def test_arguments_that_no_provider_would_take_back_are_mended(asking, upstream):
    upstream.answers = [calling('{"path": "\\ud800", "a": NaN, "b": 1e999}'), sound()]
    asking().ask("s", "Read it.", tools=[read])
    (call,) = strict(upstream.requests[-1])["messages"][-2]["content"]
    assert call["input"] == {"path": "\ufffd", "a": "NaN", "b": "Infinity"}


def test_a_count_or_a_name_that_is_none_is_ignored(asking, upstream):
    odd = {"model": [], "stop_reason": {}, "usage": {"input_tokens": 10**30, "output_tokens": True}}
    h, upstream.answers = asking(), [json.dumps(seeds.WHOLE["anthropic"][-1] | odd).encode()]
    assert h.ask("s", "One.") == h.ask("s", "Two.") == "We decided to use Redis."
    turn = h.turns("s")[0]
    assert (turn.model, turn.stop_reason, turn.usage.input_tokens, turn.usage.output_tokens) == (
        None,
        None,
        0,
        0,
    )


def test_an_error_is_told_however_odd_its_body_and_headers(asking, upstream):
    upstream.status, upstream.answers = 429, [nested(5000).encode()]
    upstream.headers = {"retry-after": f"Mon, 01 Jan {10**20} 00:00:00 GMT"}
    with pytest.raises(ProviderError, match="answered 429"):
        asking().ask("s", "Hi")


@pytest.mark.parametrize("opening", [b"data: ", b"{"])
def test_a_reply_without_end_is_given_up(asking, upstream, monkeypatch, opening):
    monkeypatch.setattr(sse, "MAX_REPLY", 1 << 20)
    upstream.answers = [opening + b" " * (1 << 20)]
    with pytest.raises(ProviderError, match="over 1 MB"):
        asking().ask("s", "Hi")


@both
def test_a_system_prompt_that_cannot_be_counted_is_left_to_the_upstream(asking, upstream, protocol):
    upstream.answers = [sound(protocol)]
    with serving(asking(protocol)) as url:
        messages = [{"role": "system", "content": [{"type": "text"}]}, *exchange("Hi")[:1]]
        response = Agent(url, MODELS[protocol]).post(json.dumps({"messages": messages}))
    assert response.content == sound(protocol) and "passed through" in response.headers["x-harness-notice"]


@pytest.mark.parametrize("data", [5, ["x"], {"a": 1}, [{"type": "text"}]], ids=range(4))
def test_so_is_a_document_of_no_known_shape(asking, upstream, data):
    upstream.answers = [sound()]
    with serving(asking()) as url:
        messages = exchange([{"type": "document", "source": {"type": "text", "data": data}}])[:1]
        assert Agent(url).post(json.dumps({"messages": messages})).content == sound()
