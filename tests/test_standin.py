"""The stand-in, driven by the official SDK: what it accepts, refuses and bills."""

import base64
import http.client
import json
import os
import struct
import time
from contextlib import ExitStack, closing
from math import ceil
from urllib.parse import urlsplit

import anthropic
import httpx2
import pytest

from tests.standin import Fault, Reply, StandIn, count, request_text, text, thinking, tool_use, violation

MODEL, OLDER = "claude-sonnet-5-6", "claude-haiku-4-5"
TOOL = {"name": "look", "input_schema": {"type": "object"}}
MARK, HOUR = {"type": "ephemeral"}, {"type": "ephemeral", "ttl": "1h"}
LONG = "word " * 600


def user(*content):
    return {"role": "user", "content": [text(c) if isinstance(c, str) else c for c in content]}


def assistant(*content):
    return user(*content) | {"role": "assistant"}


def system(*content):
    return user(*content) | {"role": "system"}


def call(id="a", **arguments):
    return {"type": "tool_use", "id": id, "name": "look", "input": arguments}


def result(id="a", **fields):
    return {"type": "tool_result", "tool_use_id": id, "content": "ok"} | fields


def marked(words, marker=MARK):
    return text(words) | {"cache_control": marker}


def png(width, height):
    data = base64.b64encode(b"\x89PNG".ljust(16) + struct.pack(">II", width, height)).decode()
    return {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": data}}


def request(*messages, **fields):
    return {"model": MODEL, "max_tokens": 2000, "messages": list(messages or [user("Hi")])} | fields


def send(client, body, version="2023-06-01", **options):
    """Sends body as it is, past the SDK's own checks."""
    return client.messages.create(
        **request(), extra_body=body, extra_headers={"anthropic-version": version}, **options
    )


@pytest.fixture
def start(monkeypatch, transport):
    for name in list(os.environ):
        if name.startswith(("ANTHROPIC_", "OPENAI_")):
            monkeypatch.delenv(name)
    with ExitStack() as stack:

        def start(**options):
            api = stack.enter_context(StandIn(**options))
            return api, anthropic.Anthropic(
                base_url=api.url, api_key="test-key", max_retries=0, http_client=transport
            )

        yield start


@pytest.fixture(scope="module")
def transport():
    with httpx2.Client(trust_env=False) as client:
        yield client


HI = user("Hi")
SEARCH = {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}}
DOCUMENT = {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": "Notes"}}
WAIT = {"type": "wait_20261101", "name": "wait"}
RUNNING = HI, assistant(call()), user(result(status="running")), assistant("Waiting"), user(result())

REFUSED = [
    ("at least one message", request(messages=[])),
    ("Unexpected role", request({"role": "tool", "content": "x"})),
    ("first message", request(assistant("Hello"), HI)),
    ("non-empty content", request(HI, assistant(), HI)),
    ("non-empty content", request({"role": "user", "content": ""})),
    ("non-whitespace", request(user(" \n"))),
    ("non-whitespace", request(system=[text("")])),
    ("non-whitespace", request(HI, assistant(call()), user(result(content=[text("")])))),
    ("seed: Extra inputs", request(seed=1)),
    ("messages.0.at: Extra inputs", request(HI | {"at": "noon"})),
    ("content.0.iri: Extra inputs", request(user(text("Hi") | {"iri": "x"}))),
    ("valid int", request(max_tokens="9")),
    ("cannot hold", request(user(call()))),
    ("cannot hold", request(user({"type": "video"}))),
    ("without `tool_result`", request(HI, assistant(call()), HI)),
    ("without `tool_result`", request(HI, assistant(call(), call("b")), user(result()))),
    ("before any other", request(HI, assistant(call()), user("Here", result()))),
    ("unexpected `tool_use_id`", request(user(result()))),
    ("single result", request(HI, assistant(call()), user(result(), result()))),
    ("ids must be unique", request(HI, *[assistant(call()), user(result())] * 2)),
    ("id: String should match", request(HI, assistant(call("a.1")), user(result("a.1")))),
    ("server tool is pending", request(HI, assistant(SEARCH, call()), user(result(), "And?"))),
    ("wait_20261101", request(*RUNNING)),
    ("exclude each other", request(HI, assistant(call()), user(result(status="failed", is_error=True)))),
    ("cannot be empty", request(HI, assistant(call()), user(result(content="", is_error=True)))),
    ("name: String should match", request(tools=[TOOL | {"name": "memory.lookup"}])),
    ("names must be unique", request(tools=[TOOL, TOOL])),
    ("input_schema: Field required", request(tools=[{"name": "look"}])),
    ("forced tool use", request(tools=[TOOL], tool_choice={"type": "any"})),
    ("prefill", request(HI, assistant("Well"))),
    ("trailing whitespace", request(HI, assistant("Well "), model=OLDER)),
    ("temperature", request(temperature=0.2)),
    ("top_k", request(top_k=5)),
    ("max_tokens", request(max_tokens=128_001)),
    ("'enabled' is not", request(thinking={"type": "enabled", "budget_tokens": 1024})),
    ("'adaptive' is not", request(thinking={"type": "adaptive"}, model=OLDER)),
    ("'disabled' is not", request(thinking={"type": "disabled"})),
    ("budget_tokens", request(thinking={"type": "enabled", "budget_tokens": 2000}, model=OLDER)),
    ("Invalid `signature`", request(HI, assistant(thinking() | {"signature": "x"}, "A"), HI)),
    ("anthropic-beta", request(context_management={"edits": [{"type": "compact_20260112"}]})),
    ("Found 5", request(user(*map(marked, "abcde")))),
    ("Found 5", request(user(*map(marked, "abcd"), "e"), cache_control=MARK)),
    ("1h breakpoint", request(user(marked("a"), marked("b", HOUR)))),
    ("conflicts", request(user(marked("a", HOUR)), cache_control=MARK)),
    ("cache_control: Extra", request(HI, assistant(thinking() | {"signature": "", "cache_control": MARK}))),
    ("must follow a user", request(HI, assistant("A"), system("Be brief"))),
    ("directly precede", request(HI, system("Be brief"), HI)),
    ("role 'system'", request(HI, system("Be brief"), model="claude-sonnet-5")),
    ("at most 100 images", request(user(*[png(1, 1)] * 101), model=OLDER)),
]
ACCEPTED = [
    request(HI, HI, assistant("A"), assistant("B"), HI, system="Be brief"),
    request(HI, assistant(call(), call("b")), user(result("b", content="")), user(result(), "And?")),
    request(*RUNNING, tools=[TOOL, WAIT]),
    request(HI, assistant(SEARCH)),
    request(HI, system("Be brief"), assistant("A"), HI, system() | {"output_config": {"effort": "low"}}),
    request(HI, assistant("Well"), model=OLDER, temperature=0.2, tools=[TOOL], tool_choice={"type": "any"}),
    request(user(DOCUMENT, png(9, 9), marked("a", HOUR), *map(marked, "bcd")), cache_control=MARK),
]


@pytest.mark.parametrize(("complaint", "body"), REFUSED, ids=[complaint for complaint, _ in REFUSED])
def test_refuses(start, complaint, body):
    api, client = start()
    with pytest.raises(anthropic.BadRequestError) as caught:
        send(client, body)
    assert complaint in violation(body)
    assert caught.value.body["error"] == {"type": "invalid_request_error", "message": violation(body)}
    assert [seen.refusal for seen in api.refused] == [violation(body)]
    assert api.billed == 0


@pytest.mark.parametrize("body", ACCEPTED)
def test_accepts(start, body):
    api, client = start()
    assert send(client, body).content[0].text == "Noted."
    assert api.seen[0].tokens == count(body)


@pytest.mark.parametrize(
    "body",
    [
        request(temperature=1),
        request(HI, assistant(DOCUMENT), HI),
        request(user(text("Hi") | {"citations": [{"type": "char_location"}]})),
    ],
)
def test_the_newer_version_is_stricter(start, body):
    _, client = start()
    send(client, body)
    with pytest.raises(anthropic.BadRequestError):
        send(client, body, "2026-10-21")


@pytest.mark.parametrize("junk", [None, 7, "x", [], [None], [[]], {}, {"type": []}, [{"type": {}}]])
def test_junk_anywhere_gets_a_verdict_and_no_crash(junk):
    def variants(value):
        yield junk
        if isinstance(value, dict):
            yield from (value | {key: other} for key in value for other in variants(value[key]))
        elif isinstance(value, list):
            for i, item in enumerate(value):
                yield from ([*value[:i], other, *value[i + 1 :]] for other in variants(item))

    for body in (variant for valid in ACCEPTED for variant in variants(valid)):
        assert violation(body) or count(body)


def test_keys_paths_headers_and_models(start):
    api, client = start(prefix="/gateway")

    def status(path, data=None, **headers):
        headers = {"x-api-key": "test-key", "anthropic-version": "2023-06-01"} | headers
        with closing(http.client.HTTPConnection(urlsplit(api.url).netloc)) as connection:
            connection.request("POST", path, data or json.dumps(request()), headers)
            return connection.getresponse().status

    assert status("/gateway/v1/messages?beta=true") == 200
    assert status("/v1/messages") == 404
    assert status("/gateway/v1/messages", **{"x-api-key": "wrong"}) == 401
    assert status("/gateway/v1/messages", **{"anthropic-version": ""}) == 400
    assert status("/gateway/v1/messages", "{") == 400
    assert status("/gateway/v1/messages", json.dumps(request(user("\ud83d")))) == 400
    with pytest.raises(anthropic.NotFoundError, match="model: claude-sonnet-4-20250514"):
        send(client, request(model="claude-sonnet-4-20250514"))
    assert len(api.refused) == 3
    assert MODEL in [model.id for model in client.models.list()]
    api.key = None
    assert status("/gateway/v1/messages", **{"x-api-key": ""}) == 200


def test_counting():
    body = request(user("one two"), assistant(call(q="茶")), user(result()), system="three", tools=[TOOL])
    assert request_text(body) == f'{json.dumps(TOOL)}\nthree\none two\n{{"q": "茶"}}\nok'
    assert count(request(user("one two"), system="three")) == 3 + 2 * 3
    assert count(request(user(png(280, 29)))) == 10 * 2 + 3
    assert count(request(user(png(5152, 56)))) == 92 + 3
    assert count(request(user(png(9000, 9000)))) == 4784 + 3
    assert count(request(user(png(9000, 9000)), model=OLDER)) == 1568 + 3


def test_ratio_overhead_and_window(start):
    api, client = start(ratio=1.5, overhead=10, window=100)
    assert send(client, request()).usage.input_tokens == 16
    assert client.messages.count_tokens(model=MODEL, messages=[HI]).input_tokens == 16
    size = ceil(count(request(user(LONG))) * 1.5) + 10
    with pytest.raises(anthropic.BadRequestError, match=f"prompt is too long: {size} tokens > 100 maximum"):
        send(client, request(user(LONG)))
    api.ratio, api.wide_ratio, api.overhead = 2, 1, 0
    chinese = request(user("我喜欢喝乌龙茶。"))
    assert send(client, chinese).usage.input_tokens == count(chinese) + 3


def test_a_stream_adds_up_to_the_same_message(start):
    api, client = start()
    api.respond = lambda body: Reply(
        thinking("Let me see"), text("好的, looking"), tool_use("look", name="é")
    )
    whole = client.messages.create(**request())
    with client.messages.stream(**request()) as stream:
        deltas = [event.delta.type for event in stream if event.type == "content_block_delta"]
        streamed = stream.get_final_message()
    assert all(deltas.count(f"{kind}_delta") > 2 for kind in ("thinking", "text", "input_json"))
    for message in whole, streamed:
        thought, words, use = message.content
        assert (thought.thinking, words.text, use.input) == ("Let me see", "好的, looking", {"name": "é"})
        assert (message.stop_reason, message.usage) == ("tool_use", whole.usage)
        client.messages.create(**request(HI, assistant(*message.content), user(result(use.id))))
    assert whole.content[2].id != streamed.content[2].id


def test_a_script_is_spent_only_on_valid_requests(start):
    api, client = start()
    api.script("One", lambda body: Reply(text(body["model"]), stop="max_tokens"))
    with pytest.raises(anthropic.BadRequestError):
        send(client, request(user("")))
    assert [send(client, request()).content[0].text for _ in range(3)] == ["One", MODEL, "Noted."]


@pytest.mark.parametrize(
    ("fault", "raised", "heard"),
    [
        (Fault.status(529), anthropic.OverloadedError, ""),
        (Fault.status(400, "No credit"), anthropic.BadRequestError, ""),
        (Fault.html(502), anthropic.InternalServerError, ""),
        (Fault.drop(), anthropic.APIConnectionError, ""),
        (
            Fault.cut("Half a thought"),
            (anthropic.APIConnectionError, httpx2.TransportError),
            "Half a thought",
        ),
        (Fault.stream_error("Half"), anthropic.APIStatusError, "Half"),
        (Fault.stream_error(""), anthropic.APIStatusError, ""),
    ],
)
def test_faults(start, fault, raised, heard):
    api, client = start()
    api.script(fault, fault)
    pieces = []
    with pytest.raises(raised), client.messages.stream(**request()) as stream:
        pieces.extend(stream.text_stream)
    with pytest.raises(raised):
        send(client, request())
    assert "".join(pieces) == heard
    assert send(client, request()).stop_reason == "end_turn"
    assert not api.refused


def test_fault_headers_reach_the_client(start):
    api, client = start()
    api.script(Fault.status(429, headers={"retry-after-ms": 1}))
    send(client.with_options(max_retries=1), request())
    assert [seen.status for seen in api.seen] == [429, 200]


def test_slow_answers_do_not_hold_up_the_exit(start, capfd):
    _, client = start()
    began = time.monotonic()
    with StandIn() as api:
        client = client.with_options(base_url=api.url)
        api.script(Fault.hang(60), Reply(text("Slow"), delay=60))
        with pytest.raises(anthropic.APITimeoutError):
            send(client, request(), timeout=0.1)
        with client.messages.stream(**request()) as stream:
            assert next(stream).type == "message_start"
    assert time.monotonic() - began < 10
    assert capfd.readouterr().err == ""


def test_a_failing_answer_fails_the_test(start):
    _, client = start()
    with pytest.raises(KeyError), StandIn() as api:
        api.respond = lambda body: body["missing"]
        with pytest.raises(anthropic.APIConnectionError):
            send(client.with_options(base_url=api.url), request())


def test_thinking_is_bound_to_its_prefix(start):
    _, client = start(thinks=True)
    history = [HI, assistant(call(x=1, y=2)), user(result())]
    for _ in range(3):
        reply = send(client, request(*history, system="Be brief", tools=[TOOL]))
        history += [assistant(*(block.to_dict() for block in reply.content)), HI]

    def verdict(changes, **fields):
        messages = [changes.get(i, message) for i, message in enumerate(history)]
        return violation(request(*messages, **{"system": "Be brief", "tools": [TOOL]} | fields)) or "fine"

    plain, moved = assistant("Noted."), "bound to a different conversation"
    assert (
        verdict({0: user(marked("Hi")), 1: assistant(call(y=2, x=1))}, system=[marked("Be brief")]) == "fine"
    )
    assert verdict({3: plain}) == verdict({7: plain}) == verdict({3: plain, 5: plain, 7: plain}) == "fine"
    assert verdict({8: user("Other")}) == verdict({0: user("Other")}, model="claude-sonnet-5") == "fine"
    assert verdict({5: plain}).startswith("messages.7.content.0")
    assert verdict({4: user("Other")}).startswith("messages.5.content.0")
    assert all(moved in v for v in (verdict({5: plain}), verdict({}, system="Other"), verdict({}, tools=[])))
    altered = history[3]["content"][0] | {"thinking": "Other"}
    assert "Invalid `signature`" in verdict({3: assistant(altered, "Noted.")})


def spent(client, *messages, **fields):
    """Tokens that were (fresh, written, read)."""
    usage = send(client, request(*messages, **fields)).usage
    return usage.input_tokens, usage.cache_creation_input_tokens, usage.cache_read_input_tokens


SIZE = 604  # of LONG as a block; a one-letter block is 4


def test_the_cache_writes_reads_and_bills(start):
    api, client = start()
    assert spent(client, user(marked(LONG), "a")) == (4, SIZE, 0)
    assert spent(client, user(marked(LONG), "b")) == (4, 0, SIZE)
    assert spent(client, user(LONG, "c"), cache_control=MARK) == (0, 4, SIZE)
    assert spent(client, user(LONG, "c")) == (SIZE + 4, 0, 0)
    assert api.seen[0].billed == 4 + SIZE * 1.25
    assert api.billed == pytest.approx((SIZE + 12) + (SIZE + 4) * 1.25 + 2 * SIZE * 0.1)


def test_entries_exist_only_at_breakpoints(start):
    _, client = start()
    spent(client, user(LONG, marked("a")))
    assert spent(client, user(LONG, marked("b"))) == (0, SIZE + 4, 0)


def test_a_breakpoint_looks_back_twenty_positions(start):
    _, client = start()
    spent(client, user(marked(LONG)))
    assert spent(client, user(LONG, *"a" * 19), cache_control=MARK)[2] == SIZE
    assert spent(client, user(LONG, *"b" * 20), cache_control=MARK)[2] == 0
    ids = [f"c{i}" for i in range(30)]
    calls = assistant(*map(call, ids)), user(*map(result, ids))
    assert spent(client, user(LONG), *calls, cache_control=MARK)[2] == SIZE


def test_each_model_has_its_own_cache_and_minimum(start):
    _, client = start()
    spent(client, user(marked(LONG)))
    assert spent(client, user(marked(LONG)), model="claude-opus-5-6") == (0, SIZE, 0)
    assert spent(client, user(marked(LONG)), model=OLDER) == (SIZE, 0, 0)


@pytest.mark.parametrize(("marker", "lifetime"), [(MARK, 300), (HOUR, 3600)])
def test_entries_expire_unless_hit(start, marker, lifetime):
    api, client = start()
    spent(client, user(marked(LONG, marker)))
    for wait, words, read in (lifetime - 1, "a", SIZE), (lifetime - 1, "b", SIZE), (lifetime + 1, "c", 0):
        api.advance(wait)
        assert spent(client, user(LONG, marked(words)))[2] == read


def test_a_change_invalidates_what_follows_it(start):
    _, client = start()

    def read(arguments, **fields):
        messages = HI, assistant(call(**arguments)), user(result(cache_control=MARK))
        return spent(client, *messages, system=[marked(LONG)], **fields)[2]

    assert read({"x": 1, "y": 2}) == 0
    assert read({"x": 1, "y": 2}) > SIZE
    assert read({"y": 2, "x": 1}) == SIZE
    assert read({"x": 1, "y": 2}, thinking={"type": "adaptive"}) == SIZE
    assert read({"x": 1, "y": 2}, tools=[TOOL]) == 0
