"""Chat Completions on the wire, and its cache, which needs no markers."""

import json
from hashlib import blake2b

from .cache import usage
from .prompt import fingerprint, parts
from .replies import new_id, pieces
from .tokens import count

CACHE_MINIMUM, CACHE_STEP, CACHE_SECONDS = 1024, 128, 1800
FINISHES = {"end_turn": "stop", "stop_sequence": "stop", "max_tokens": "length"}
FINISHES |= {"tool_use": "tool_calls", "refusal": "content_filter"}
CODES = {
    "maximum context length": "context_length_exceeded",
    "The model `": "model_not_found",
    "Unsupported parameter": "unsupported_parameter",
    "Incorrect API key": "invalid_api_key",
}


class PrefixCache:
    """Every prompt is written, and is found again as far as its parts are the same."""

    def __init__(self):
        self._used = {}  # prefix -> when

    def use(self, body, sizes, now, paid_writes):
        prefix, read = blake2b(body["model"].encode(), digest_size=12), 0
        for part, size in zip(parts(body), sizes, strict=False):
            prefix.update(fingerprint(part, key_order=True).encode())
            if size >= CACHE_MINIMUM:
                if now < self._used.get(prefix.digest(), -CACHE_SECONDS) + CACHE_SECONDS:
                    read = size - size % CACHE_STEP
                self._used[prefix.digest()] = now
        written = (
            sizes[-1] - sizes[-1] % CACHE_STEP - read if paid_writes and sizes[-1] >= CACHE_MINIMUM else 0
        )
        return usage(sizes[-1] - read - written, read, {"30m": written})


def error(fault):
    code = next((code for words, code in CODES.items() if words in fault["message"]), None)
    return {"error": fault | {"param": None, "code": code}}


def completion(reply, body, used, shows_reasoning):
    """The whole answer to body. Its output tokens are added to used."""
    said = {kind: [b for b in reply.blocks if b["type"] == kind] for kind in ("text", "thinking", "tool_use")}
    message = {"role": "assistant", "content": "".join(block["text"] for block in said["text"])}
    if shows_reasoning:
        message["reasoning_content"] = "".join(block["thinking"] for block in said["thinking"])
    if said["tool_use"]:
        message |= {"content": message["content"] or None, "tool_calls": list(map(_call, said["tool_use"]))}
    used["output_tokens"] = output = count({"messages": [{"role": "assistant", "content": reply.blocks}]})
    read, written = used["cache_read_input_tokens"], used["cache_creation_input_tokens"]
    prompt = used["input_tokens"] + read + written
    return {
        "id": new_id("chatcmpl"),
        "object": "chat.completion",
        "created": 1_800_000_000,
        "model": body["model"],
        "choices": [{"index": 0, "message": message, "finish_reason": FINISHES.get(reply.stop, reply.stop)}],
        "usage": {
            "prompt_tokens": prompt,
            "completion_tokens": output,
            "total_tokens": prompt + output,
            "prompt_tokens_details": {"cached_tokens": read, "cache_write_tokens": written},
        },
    }


def chunks(whole, body, fault=None):
    """A completion as the data of stream events. With a fault, they break off before the finish."""
    (choice,), counted = whole["choices"], (body.get("stream_options") or {}).get("include_usage")
    head = {key: whole[key] for key in ("id", "created", "model")} | {"object": "chat.completion.chunk"}
    head |= {"usage": None} if counted else {}

    def chunk(delta, finish=None):
        return head | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}

    stream = [chunk(delta) for delta in _deltas(choice["message"])]
    if fault:
        return stream + ([error(fault.error)] if fault.error else [])
    totals = [head | {"choices": [], "usage": whole["usage"]}] if counted else []
    return [*stream, chunk({}, choice["finish_reason"]), *totals, "[DONE]"]


def _call(block):
    function = {"name": block["name"], "arguments": json.dumps(block["input"], ensure_ascii=False)}
    return {"id": block.get("id") or new_id("call"), "type": "function", "function": function}


def _deltas(message):
    yield {"role": "assistant"} | {key: "" for key in ("content", "reasoning_content") if key in message}
    for key in ("reasoning_content", "content"):
        yield from ({key: piece} for piece in pieces(message.get(key) or ""))
    for index, call in enumerate(message.get("tool_calls", [])):
        yield {"tool_calls": [call | {"index": index, "function": call["function"] | {"arguments": ""}}]}
        for piece in pieces(call["function"]["arguments"]):
            yield {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}
