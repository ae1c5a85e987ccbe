"""`harness serve` as a command, under the official SDKs and an agent framework."""

import os
import subprocess
import sys
from pathlib import Path

import anthropic
import openai
import pytest
from pydantic_ai import Agent
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.openai import OpenAIProvider

from tests.agents import CHAT_MODEL, MODEL
from tests.standin import Reply, StandIn, request_text, text, tool_use
from tests.support import KEY, chatter, exchange, prose

BUDGET = 3000
HISTORY = [*exchange("Hi."), *exchange("The gate code is 4471."), *chatter(25, words=120)]
LOOKUP = tool_use("memory_lookup", iri="block-002")


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("serve")
    with StandIn(thinks=True) as api:
        (folder / "config.toml").write_text(
            f'provider.base_url = "{api.url}"\nmodels.embedding = "none"\n'
            f"proxy.max_message_tokens = {BUDGET}\n"
            "context.budget.token_ratio = 1.0\nmemory.batch.window_size = 1\n"
        )
        kept = {
            k: v
            for k, v in os.environ.items()
            if not k.startswith(("ANTHROPIC_", "OPENAI_", "HARNESS_", "XDG_"))
        }
        environment = kept | {"HOME": str(folder), "PYTHONPATH": str(Path(__file__).parents[1])}
        command = [sys.executable, "-m", "harness", "serve", "--port", "0"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, cwd=folder, env=environment, **pipes) as process:
            try:
                yield api, process.stdout.readline().split()[2].rstrip(",")
            finally:
                process.terminate()
            assert (process.communicate()[1], process.returncode) == ("", 0)
        assert not api.refused and max(seen.tokens for seen in api.seen) < BUDGET + 200
        assert {seen.status for seen in api.seen} == {200}  # a background call would have had no key


def test_the_anthropic_sdk(served):
    api, url = served
    client = anthropic.Anthropic(base_url=url, api_key=KEY, max_retries=0)
    asked = {
        "model": MODEL,
        "max_tokens": 500,
        "tools": [{"name": "open", "input_schema": {"type": "object"}}],
    }
    messages = [*HISTORY, {"role": "user", "content": "Open it."}]
    api.script(Reply(text("Looking."), LOOKUP), Reply(LOOKUP, tool_use("open", code=4471)), "It is open.")
    with client.messages.stream(messages=messages, **asked) as stream:
        reply = stream.get_final_message()
    assert [block.type for block in reply.content] == ["thinking", "text", "thinking", "tool_use"]
    assert reply.content[-1].input == {"code": 4471} and reply.stop_reason == "tool_use"
    result = {"type": "tool_result", "tool_use_id": reply.content[-1].id, "content": "Done."}
    messages += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": [result]}]
    assert client.messages.create(messages=messages, **asked).content[-1].text == "It is open."
    assert request_text(api.seen[-1].body).startswith(request_text(api.seen[-2].body))
    assert client.models.list().data


def test_the_openai_sdk(served):
    api, url = served
    client = openai.OpenAI(base_url=f"{url}/v1", api_key=KEY, max_retries=0)
    asked = {"model": CHAT_MODEL, "tools": [{"type": "function", "function": {"name": "open"}}]}
    messages = [*HISTORY, {"role": "user", "content": "Open it, please."}]
    api.script(Reply(text("Looking."), LOOKUP), Reply(LOOKUP, tool_use("open", code=4471)), "It is open.")
    with client.chat.completions.stream(messages=messages, **asked) as stream:
        reply = stream.get_final_completion().choices[0].message
    (call,) = reply.tool_calls
    assert (reply.role, reply.content, call.function.arguments) == ("assistant", "Looking.", '{"code": 4471}')
    echo = reply.model_dump(include={"role", "content", "tool_calls"})
    messages += [echo, {"role": "tool", "tool_call_id": call.id, "content": "Done."}]
    assert (
        client.chat.completions.create(messages=messages, **asked).choices[0].message.content == "It is open."
    )
    assert request_text(api.seen[-1].body).startswith(request_text(api.seen[-2].body))
    assert client.embeddings.create(model="text-embedding-3-small", input="gate").data


@pytest.mark.parametrize("protocol", ["anthropic", "openai"])
def test_a_pydantic_ai_tool_loop(served, protocol):
    api, url = served
    if protocol == "anthropic":
        model = AnthropicModel(MODEL, provider=AnthropicProvider(base_url=url, api_key=KEY))
    else:
        model = OpenAIChatModel(CHAT_MODEL, provider=OpenAIProvider(base_url=f"{url}/v1", api_key=KEY))

    def read(page: int) -> str:
        """Read a page of the ledger."""
        return f"Page {page}. {prose(page, 300)}"

    api.script(*(Reply(tool_use("read", page=page)) for page in range(20)))
    api.script(Reply(tool_use("memory_lookup", iri="block-001/result-1")), "All read.")
    agent = Agent(model, tools=[read], instructions="Be brief.", model_settings={"max_tokens": 500})
    result = agent.run_sync(f"Read the {protocol} ledger.")
    assert result.output == "All read." and "memory_" not in result.all_messages_json().decode()
    assert read(0) in request_text(api.seen[-1].body)
