"""Chat Completions as a provider, and the translations to and from it."""

from pathlib import Path

import pytest

from harness import ConfigError, ProviderError
from harness.cli.turns import show
from harness.config import load
from harness.providers.openai import ChatCompletions, Translator, to_body, to_chat, to_messages
from harness.providers.reply import Reply as Received
from harness.records import Usage
from harness.upkeep.doctor import examine
from tests.standin import Fault, Reply, StandIn, request_text, text, thinking, tool_use, violation
from tests.standin.models import CHAT_MODELS
from tests.support import chatter, exchange, minutes_for, prose

IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}
PDF = {"type": "document", "source": IMAGE["source"] | {"media_type": "application/pdf"}, "title": "a.pdf"}
CALL = {"type": "tool_use", "id": "a", "name": "look", "input": {"at": "网关"}}


@pytest.fixture
def chat(opened):
    def open_(model="gpt-5.6-terra", provider=None, **tables):
        return opened(provider={"protocol": "openai", "default_model": model} | (provider or {}), **tables)

    return open_


def said(role, *blocks):
    return {"role": role, "content": list(blocks)}


@pytest.mark.parametrize("model", CHAT_MODELS)
def test_a_lookup_after_imported_tool_calls(chat, server, model):
    h, call = chat(model), CALL | {"id": "toolu_" + "x" * 60, "name": "n" * 100}
    result = {"type": "tool_result", "tool_use_id": call["id"], "content": "4471"}
    h.record(
        "s",
        [said("user", "Code?"), said("assistant", call), said("user", result), said("assistant", "Seen.")],
    )
    server.script(Reply(thinking("Hmm."), tool_use("memory_lookup", iri="block-001")), "It is 4471.")
    assert h.ask("s", "Again?") == "It is 4471."
    *_, asked, answered = server.seen[-1].body["messages"]
    assert answered["role"] == "tool" and "4471" in answered["content"]
    assert asked.get("reasoning_content") == ("Hmm." if model.startswith("deepseek") else None)
    assert len(server.refused) == (2 if model == "my-deployment" else 0)


def test_the_prompt_is_what_is_sent_even_after_a_correction(chat, server, capsys):
    h = chat("my-deployment")
    h.ask("s", "Hello")
    prompt = h.prompt("s", "Again")
    h.ask("s", "Again")
    assert [seen.body for seen in server.seen[3:]] == [prompt.request]
    assert "x-api-key" not in server.seen[0].headers
    show(prompt)
    assert "Noted." in capsys.readouterr().out


def test_corrections_do_not_go_in_circles(chat, server):
    server.respond = Fault.status(400, "Function tools with reasoning_effort are not supported")
    with pytest.raises(ProviderError, match="include_raw_on_demand"):
        chat("gpt-5.5").ask("s", "Hello")
    assert len(server.seen) == 2


def test_usage_counts_the_cache(chat, server):
    server.ratio = 1.3
    h = chat()
    h.record("s", chatter(5, words=250))
    usages = [list(h.stream("s", "thanks"))[-1].usage for _ in range(4)]
    assert [usage.prompt_tokens for usage in usages] == [seen.tokens for seen in server.seen]
    assert usages[-1].cache_read_input_tokens > 1000


def test_the_budget_holds(chat, server):
    server.ratio = 1.3
    h = chat(budget={"max_input_tokens": 3000})
    h.record("s", exchange("Write it.", prose(1, 9000)))
    for _ in range(3):
        h.ask("s", prose(2, 9000))
    assert 2000 < max(seen.tokens for seen in server.seen) <= 3000


def test_too_long_is_shrunk_and_passing_failures_are_retried(chat, server):
    server.window = 900
    server.script(Fault.stream_error())
    h = chat(provider={"max_retries": 1})
    h.record("s", chatter(9, words=200))
    assert h.ask("s", "Hello") == "Noted."
    assert [seen.status for seen in server.seen] == [400, 200, 200]


@pytest.mark.parametrize(
    ("model", "answer", "advice"),
    [
        ("gpt-0", "", "gpt-0 is unknown or retired"),
        ("gpt-6", Fault.cut("Half"), "hung up"),
        ("gpt-6", Fault.html(), "Chat Completions API"),
    ],
)
def test_failures_say_what_to_change(chat, server, model, answer, advice):
    server.script(answer)
    with pytest.raises(ProviderError, match=advice):
        chat(model).ask("s", "Hello")


def test_the_worker(chat, server):
    server.respond = lambda body: (
        minutes_for(body) if "minutes" in body["messages"][0]["content"] else "Noted."
    )
    h = chat(batch={"use_model": True}, context={"recent_turns": 0})
    h.ask("s", "Hello")
    h.flush()
    assert "Model's summary of block-001." in request_text(h.prompt("s", "thanks").request)


def test_doctor_through_a_gateway():
    with StandIn(prefix="/api", key=None) as gateway:
        Path("config.toml").write_text(
            f'models.embedding = "none"\n[provider]\nprotocol = "openai"\nbase_url = "{gateway.url}"'
        )
        assert {check.outcome for check in examine(None)} == {"ok"} and not gateway.refused


@pytest.mark.parametrize(
    ("base", "path"),
    [("", "/v1"), ("/v1/", "/v1"), ("/paas/v4", "/paas/v4"), ("/x/chat/completions", "/x")],
)
def test_addresses(base, path):
    assert ChatCompletions().url(f"http://v1.test{base}") == f"http://v1.test{path}/chat/completions"


def test_a_key_goes_to_its_own_host_unless_approved():
    def loaded(*lines):
        Path("config.toml").write_text("\n".join(["[provider]", *lines]))
        return load().provider

    openai, theirs = 'protocol = "openai"', 'base_url = "https://api.openai.com"'
    assert (loaded(openai).base_url, loaded(openai).api_key_env) == (
        "https://api.openai.com/v1",
        "OPENAI_API_KEY",
    )
    for lines in [theirs], [openai, 'api_key_env = "ANTHROPIC_API_KEY"']:
        with pytest.raises(ConfigError, match="approve it once"):
            loaded(*lines)
    Path("config.toml").write_text(f"[provider]\n{theirs}")
    assert load("config.toml").provider.api_key_env == "OPENAI_API_KEY"


def test_a_request_with_everything():
    result = {
        "type": "tool_result",
        "tool_use_id": "a",
        "content": [text("Blurred"), IMAGE],
        "is_error": True,
    }
    notes = {"type": "document", "source": {"type": "text", "data": "Buy milk"}, "title": "notes.txt"}
    body = to_body(
        {
            "model": "gpt-6",
            "max_tokens": 9,
            "system": [text("One"), text("Two") | {"cache_control": {"type": "ephemeral"}}],
            "tools": [{"name": "look", "input_schema": {"type": "object"}}],
            "tool_choice": {"type": "tool", "name": "look", "disable_parallel_tool_use": True},
            "messages": [
                said("user", PDF, notes),
                said("assistant", thinking("Secret") | {"signature": "another provider's"}, CALL),
                said("user", result, text("And?")),
            ],
        }
    )
    assert violation(body) is None and body["parallel_tool_calls"] is False
    assert request_text(body) == (
        f"{request_text(body | {'messages': []})}\nOne\n\nTwo\n[notes.txt]\nBuy milk\n"
        '{"at": "网关"}\nError: Blurred\n\n[image attached below]\nAnd?'
    )
    assert [part["type"] for part in body["messages"][-1]["content"]] == ["image_url", "text"]


def test_messages_survive_the_round_trip():
    messages = [
        said("user", IMAGE, PDF, {"type": "input_audio", "input_audio": {}}, text("Look")),
        said("assistant", thinking("Hmm.") | {"signature": "reasoning"}, text("Yes"), CALL),
        said("user", {"type": "tool_result", "tool_use_id": "a", "content": [text("ok")]}),
    ]
    assert to_messages(to_chat(messages)) == messages
    assert to_chat(to_messages(exchange("Hi"))) == exchange("Hi")


def fragment(arguments, name=None, **fields):
    return {"function": {"name": name, "arguments": arguments}, **fields}


@pytest.mark.parametrize(
    "calls",
    [
        [
            fragment("", "f", index=0, id="a"),
            fragment("{}", "g", index=1, id="b"),
            fragment('{"n": 1}', index=0),
        ],
        [fragment('{"n": 1}', "f", index=0, id="a"), fragment("", "g", index=0, id="b")],
        [
            fragment('{"n"', "f", index=0, id="a"),
            fragment(": 1}", "f", index=0, id="a"),
            fragment(" ", "g", index=1),
        ],
        [fragment({"n": 1}, "f"), fragment(None, "g")],
    ],
)
def test_calls_are_joined_however_servers_cut_them(calls):
    usage = {"prompt_tokens": 10, "completion_tokens": 2, "prompt_cache_hit_tokens": 7}
    ending = {"finish_reason": "stop"}
    streamed = [{"choices": []}, *({"choices": [{"delta": {"tool_calls": [call]}}]} for call in calls)]
    whole = {"choices": [ending | {"message": {"content": None, "tool_calls": calls}}], "usage": usage}
    for chunks in [*streamed, {"choices": [ending], "usage": usage}, None], [whole]:
        reply, translator = Received(), Translator()
        for event in (event for chunk in chunks for event in translator.events(chunk)):
            reply.take(event)
        assert [(block["name"], block["input"]) for block in reply.blocks] == [("f", {"n": 1}), ("g", {})]
        assert (reply.finished, reply.stop_reason, reply.usage) == (True, "tool_use", Usage(3, 0, 7, 2))
