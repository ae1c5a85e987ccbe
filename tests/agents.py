"""A plain agent that sends its whole history in either protocol, and a proxy for it to talk to."""

import json
import threading
import time
from contextlib import contextmanager

import httpx

from harness.proxy.service import Proxy
from harness.server import app, running
from tests.support import KEY, eventually

MODEL, CHAT_MODEL = "claude-sonnet-5-5", "gpt-4.1"
OWNERS_TOKEN = "the-owners-own-token"
MARKER = {"cache_control": {"type": "ephemeral"}}

_http = httpx.Client(trust_env=False, verify=False, timeout=120)


@contextmanager
def serving(harness, host="127.0.0.1", routes=()):
    """The proxy's address. It is on loopback whatever `host` its guards are set for."""
    proxy = Proxy(harness._workspace)
    server = running.Server(app.build(proxy, host, OWNERS_TOKEN, routes), proxy.traffic, grace=5)
    listener = running.listen("127.0.0.1", 0)  # which the server closes
    threading.Thread(target=server.run, args=([listener],), daemon=True).start()
    try:
        assert eventually(lambda: server.started)
        yield running.address(*listener.getsockname())
    finally:
        server.should_exit = True
        assert eventually(lambda: not proxy.traffic.clients)  # the rest of a stop is uvicorn's polling


class Agent:
    """It reads streams strictly, and by its own code."""

    def __init__(
        self, url, model=MODEL, *, tools=(), stream=True, system="You are an agent.", headers=(), **fields
    ):
        self.chat = not model.startswith("claude")
        self.url = url + ("/v1/chat/completions" if self.chat else "/v1/messages")
        version = {} if self.chat else {"anthropic-version": "2023-06-01"}
        self.headers = {"authorization": f"Bearer {KEY}", **version, **dict(headers)}
        self.fields = {"model": model, "stream": stream, **fields}
        self.messages, schema = [], {"type": "object"}
        if self.chat:
            self.messages += [{"role": "system", "content": system}] if system else []
            defined = [{"type": "function", "function": {"name": n, "parameters": schema}} for n in tools]
        else:
            self.fields |= {"max_tokens": 1000, "system": system}
            defined = [{"name": name, "input_schema": schema} for name in tools]
        self.fields |= {"tools": defined} if tools else {}

    def body(self):
        """With a cache marker on the last block, as agents put one."""
        *earlier, last = self.messages
        if not self.chat and isinstance(blocks := last["content"], list) and blocks:
            last = last | {"content": [*blocks[:-1], blocks[-1] | MARKER]}
        return self.fields | {"messages": [*earlier, last]}

    def post(self, content=None):
        self.sent = json.dumps(self.body()).encode() if content is None else content
        started = time.perf_counter()
        self.response = _http.post(self.url, content=self.sent, headers=self.headers)
        self.seconds = time.perf_counter() - started
        return self.response

    def send(self):
        """Adds the reply to the history, and returns its text."""
        assert self.post().status_code == 200, self.response.text
        if self.fields["stream"]:
            self.reply = (_completion if self.chat else _message)(events(self.response.text))
        else:
            self.reply = self.response.json()
        if self.chat:
            self.messages.append(message := self.reply["choices"][0]["message"])
            self.stop = self.reply["choices"][0]["finish_reason"]
            self.calls = [(call["id"], call["function"]["name"]) for call in message.get("tool_calls", ())]
            return message["content"] or ""
        self.messages.append({"role": "assistant", "content": (blocks := self.reply["content"])})
        self.stop = self.reply["stop_reason"]
        self.calls = [(block["id"], block["name"]) for block in blocks if block["type"] == "tool_use"]
        return "\n\n".join(block["text"] for block in blocks if block["type"] == "text")

    def say(self, text):
        self.messages.append(
            {"role": "user", "content": text if self.chat else [{"type": "text", "text": text}]}
        )
        return self.send()

    def answer(self, *results, interrupt=None):
        pairs = [(id, result) for (id, _), result in zip(self.calls, results, strict=True)]
        if self.chat:
            self.messages += [{"role": "tool", "tool_call_id": id, "content": text} for id, text in pairs]
            self.messages += [{"role": "user", "content": interrupt}] if interrupt else []
        else:
            blocks = [{"type": "tool_result", "tool_use_id": id, "content": text} for id, text in pairs]
            blocks += [{"type": "text", "text": interrupt}] if interrupt else []
            self.messages.append({"role": "user", "content": blocks})
        return self.send()


def events(stream):
    data = (line[6:] for line in stream.split("\n") if line.startswith("data: "))
    return [each if each == "[DONE]" else json.loads(each) for each in data]


def _message(events):
    start, *middle, delta, stop = (event for event in events if event["type"] != "ping")
    assert (start["type"], delta["type"], stop["type"]) == ("message_start", "message_delta", "message_stop")
    blocks, arguments = [], ""
    for event in middle:
        if event["type"] == "content_block_start":
            blocks.append(event["content_block"])
        assert event["index"] == len(blocks) - 1
        arguments += event.get("delta", {}).get("partial_json", "")
        for field in {"text", "thinking", "signature"}.intersection(event.get("delta", ())):
            blocks[-1][field] += event["delta"][field]
        if event["type"] == "content_block_stop" and arguments:
            blocks[-1]["input"], arguments = json.loads(arguments), ""
    return start["message"] | delta["delta"] | {"content": blocks, "usage": delta["usage"]}


def _completion(events):
    *chunks, done = events
    assert done == "[DONE]" and len({chunk["id"] for chunk in chunks}) == 1
    choices = [choice for chunk in chunks for choice in chunk["choices"]]
    message = {}
    for delta in (choice["delta"] for choice in choices):
        for call in delta.get("tool_calls", ()):
            calls, index = message.setdefault("tool_calls", []), call.pop("index")
            if index == len(calls):
                calls.append(call)
            else:
                calls[index]["function"]["arguments"] += call["function"]["arguments"]
        message |= {key: message.get(key, "") + text for key, text in delta.items() if isinstance(text, str)}
    (finish,) = (choice["finish_reason"] for choice in choices if choice["finish_reason"])
    assert message["role"] == "assistant" and choices[-1]["finish_reason"]
    choice = {"message": message | {"content": message.get("content") or None}, "finish_reason": finish}
    return {"choices": [choice], "usage": chunks[-1].get("usage")}
