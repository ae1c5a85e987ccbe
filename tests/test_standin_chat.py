"""The stand-in's Chat Completions and embeddings, driven by the official SDK."""

import asyncio
import threading

import openai
import pytest

from tests.standin import Fault, Reply, count, request_text, thinking, tool_use, violation
from tests.support import KEY

TOOLS = [{"type": "function", "function": {"name": "look", "parameters": {"type": "object"}}}]
HI = {"role": "user", "content": "Hi"}
CALL = {"id": "a", "type": "function", "function": {"name": "look", "arguments": '{"at": "it"}'}}
ASKED, ANSWERED = (
    {"role": "assistant", "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "a", "content": "ok"},
)


@pytest.fixture
def client(server):
    with openai.OpenAI(base_url=f"{server.url}/v1", api_key=KEY, max_retries=0) as sdk:
        yield sdk


def ask(client, *messages, model="gpt-5.5", **fields):
    return client.chat.completions.create(model=model, messages=messages or [HI], **fields)


def test_a_stream_adds_up_to_the_whole(client, server):
    server.respond = Reply(
        "让我 look.", tool_use("look", at="a") | {"id": "a"}, tool_use("look") | {"id": "b"}
    )
    whole = ask(client, tools=TOOLS)
    counted = {"include_usage": True}
    with client.chat.completions.stream(
        model="gpt-5.5", messages=[HI], tools=TOOLS, stream_options=counted
    ) as s:
        streamed = s.get_final_completion()
    for completion in whole, streamed:
        (choice,) = completion.choices
        calls = [(call.id, call.function.arguments) for call in choice.message.tool_calls]
        assert (choice.message.content, choice.finish_reason) == ("让我 look.", "tool_calls")
        assert calls == [("a", '{"at": "a"}'), ("b", "{}")]
        assert completion.usage.prompt_tokens == count(server.seen[0].body)
    assert not any(chunk.usage for chunk in ask(client, stream=True))


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [
        ({"messages": [HI, ASKED, HI]}, "followed by tool messages"),
        ({"messages": [HI, ANSWERED]}, "must be a response"),
        ({"messages": [HI, ASKED, ANSWERED, ANSWERED]}, "must be a response"),
        ({"messages": [HI, ASKED | {"tool_calls": [CALL | {"id": "a" * 41}]}]}, "1 to 40"),
        ({"messages": [HI, {"role": "assistant", "content": None}, HI]}, "got null"),
        ({"messages": [HI, ASKED, ANSWERED | {"content": [{"type": "image_url"}]}]}, "one of text"),
        ({"messages": [HI | {"content": [{"type": "text", "text": "a", "cache_control": {}}]}]}, "Extra"),
        ({"messages": [HI, ASKED, ANSWERED], "model": "deepseek-reasoner"}, "must be passed back"),
        ({"messages": [HI, ASKED | {"reasoning_content": ""}, ANSWERED]}, "Extra"),
        ({"tools": [{"type": "function", "function": {"name": "a" * 65}}]}, "pattern"),
        ({"tools": TOOLS, "model": "gpt-5.6"}, "reasoning_effort to 'none'"),
        ({"reasoning_effort": "none", "model": "gpt-4.1"}, "does not support"),
        ({"max_tokens": 5}, "max_completion_tokens"),
        ({"tool_choice": "none"}, "only allowed when 'tools'"),
        ({"stream_options": {"include_usage": True}}, "only allowed when 'stream'"),
    ],
)
def test_what_is_refused(client, server, fields, complaint):
    body = {"model": "gpt-5.5", "messages": [HI]} | fields
    with pytest.raises(openai.BadRequestError, match=complaint):
        client.chat.completions.create(**body)
    assert [seen.refusal for seen in server.refused] == [violation(body)]


def test_reasoning_is_shown_and_taken_back(client, server):
    server.script(Reply(thinking("Hmm."), tool_use("look", at="it")))
    asked = ask(client, model="deepseek-reasoner", tools=TOOLS).choices[0].message
    answered = ANSWERED | {"tool_call_id": asked.tool_calls[0].id}
    ask(client, HI, asked, answered, model="deepseek-reasoner", max_tokens=5)
    assert request_text(server.seen[1].body) == 'Hi\nHmm.\n{"at": "it"}\nok'


def test_errors_have_their_codes(client, server):
    server.window = 2
    for sdk, model, code in [
        (client, "gpt-5.5", "context_length_exceeded"),
        (client, "claude-sonnet-5-5", "model_not_found"),
        (client.with_options(api_key="wrong"), "gpt-5.5", "invalid_api_key"),
    ]:
        with pytest.raises(openai.APIStatusError) as caught:
            ask(sdk, model=model)
        assert caught.value.code == code


def test_faults_and_headers(client, server):
    left = {"x-ratelimit-remaining-tokens": "7"}
    server.script(Fault.status(429), Fault.stream_error("Half"), *[Reply("Hi", headers=left)] * 2)
    with pytest.raises(openai.RateLimitError):
        ask(client)
    with pytest.raises(openai.APIError, match="Overloaded"):
        list(ask(client, stream=True))
    for stream in True, False:
        assert left.items() <= ask(client.with_raw_response, stream=stream).headers.items()


def test_the_cache_needs_no_markers(client, server):
    def cached(*messages):
        return ask(client, *messages, model="gpt-5.6").usage.prompt_tokens_details.cached_tokens

    long = {"role": "system", "content": "word " * 1300}
    assert [cached(long, HI), cached(long, HI, HI), cached(HI, long), cached(HI)] == [0, 1280, 0, 0]
    first, second = server.seen[:2]
    assert first.billed > first.tokens and second.billed == pytest.approx(second.tokens - 1280 * 0.9)
    server.advance(1800)
    assert cached(long, HI) == 0


def test_embeddings(client, server):
    def embed(*texts, **fields):
        return [row.embedding for row in client.embeddings.create(model="any", input=texts, **fields).data]

    query, *others = embed("gate code 网关", "the code of the gate", "迁移网关", "lunch")
    english, chinese, unrelated = (sum(a * b for a, b in zip(query, v, strict=True)) for v in others)
    assert min(english, chinese) > 0.3 > unrelated
    server.embed = lambda text: [len(text), 0]
    assert embed("abc") == embed("abc", encoding_format="float") == [[3, 0]]
    with pytest.raises(openai.BadRequestError):
        embed("")


def test_200_streams_at_once(server):
    everyone = threading.Barrier(200, timeout=30)
    server.respond = lambda body: (everyone.wait(), "Yes")[1]

    async def one(sdk):
        stream = await ask(sdk, stream=True)
        return "".join([chunk.choices[0].delta.content or "" async for chunk in stream])

    async def all_():
        async with openai.AsyncOpenAI(base_url=f"{server.url}/v1", api_key=KEY, max_retries=0) as sdk:
            return await asyncio.gather(*(one(sdk) for _ in range(200)))

    assert asyncio.run(all_()) == ["Yes"] * 200
