"""Chat Completions, translated from and to the Messages API's shapes. No I/O.

Reasoning becomes a thinking block whose signature names the field that it came in. So it goes back
in that field, and thinking from anywhere else does not go at all.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from hashlib import sha256
from itertools import groupby
from typing import Any, Self
from urllib.parse import urlsplit
from uuid import uuid4

from harness.errors import InputError
from harness.messages import THINKING, Block, Json, listed, render, text_block, to_json
from harness.plain_json import tool_input

REASONING = ("reasoning_content", "reasoning")

_LONGEST_ID, _LONGEST_NAME = 40, 64
_SAME = {name: name for name in ("stream", "temperature", "top_p")} | {"stop_sequences": "stop"}
_CHOICES = {"auto": "auto", "none": "none", "any": "required"}
_STOPS = {"stop": "end_turn", "length": "max_tokens", "tool_calls": "tool_use", "content_filter": "refusal"}
_DATA_URL = re.compile(r"data:([^;,]+);base64,")
_UNKNOWN = re.compile(r"unrecognized|unsupported|unknown|extra|not supported", re.I)


@dataclass(frozen=True)
class Dialect:
    """What one model insists on."""

    limit: str = "max_tokens"  # what all servers take, but for OpenAI's reasoning models
    tools_bar_reasoning: bool = False
    calls_need_reasoning: bool = False

    @classmethod
    def of(cls, model: str) -> Self:
        """A guess from the name, which may have a gateway's prefix."""
        name = model.lower().rpartition("/")[2]
        gpt = re.match(r"gpt-(\d)(?!\d)(?:\.(\d+))?", name)
        version = (int(gpt[1]), int(gpt[2] or 0)) if gpt else (0, 0)
        limit = "max_completion_tokens" if version >= (5, 0) or re.match(r"o\d", name) else "max_tokens"
        return cls(limit, version >= (5, 6), model.startswith("deepseek-"))

    def corrected(self, body: Json, complaint: str) -> Self:
        """After a server has refused `body`."""
        if "max_completion_tokens" in complaint and _UNKNOWN.search(complaint):
            return replace(self, limit="max_completion_tokens" if "max_tokens" in body else "max_tokens")
        if "reasoning_effort" in complaint:
            return replace(self, tools_bar_reasoning="reasoning_effort" not in body)
        if "reasoning_content" in complaint:
            return replace(self, calls_need_reasoning=not _UNKNOWN.search(complaint))
        return self


class ChatCompletions:
    title = "Chat Completions API"

    def __init__(self) -> None:
        self._dialects: dict[str, Dialect] = {}

    def url(self, base_url: str) -> str:
        base = base_url.rstrip("/")
        if base.endswith("/chat/completions"):
            return base
        return base + ("" if re.search(r"/v\d", urlsplit(base).path) else "/v1") + "/chat/completions"

    def headers(self, key: str) -> dict[str, str]:
        return {"authorization": f"Bearer {key}"} if key else {}

    def body(self, request: Json) -> Json:
        return to_body(request, self._dialects.get(request["model"]))

    def adapt(self, body: Json, complaint: str) -> None:
        model = body["model"]
        self._dialects[model] = self._dialects.get(model, Dialect.of(model)).corrected(body, complaint)

    def is_foreign(self, data: Json) -> bool:
        return data.get("type") in ("message", "message_start")

    def reader(self) -> Callable[[Json | None], Iterable[Json]]:
        return Translator().events


# Requests


def to_body(request: Json, dialect: Dialect | None = None) -> Json:
    """The request as a chat body. What has no counterpart, such as cache markers, is left out."""
    dialect = dialect or Dialect.of(request["model"])
    body: Json = {"model": request["model"]}
    body |= {dialect.limit: request["max_tokens"]} if "max_tokens" in request else {}
    body |= {theirs: request[ours] for ours, theirs in _SAME.items() if ours in request}
    body |= {"stream_options": {"include_usage": True}} if request.get("stream") else {}
    tools = [tool for tool in request.get("tools", ()) if "input_schema" in tool]
    if tools:
        body |= {"tools": list(map(to_tool, tools)), **_choice(request.get("tool_choice"))}
        body |= {"reasoning_effort": "none"} if dialect.tools_bar_reasoning else {}
    said = [{"role": "system", "content": request.get("system")}, *request["messages"]]
    return body | {"messages": to_chat(said, dialect, {tool["name"] for tool in tools})}


def to_tool(tool: Json) -> Json:
    function = {key: tool[key] for key in ("name", "description", "strict") if key in tool}
    return {"type": "function", "function": function | {"parameters": tool["input_schema"]}}


def to_chat(
    messages: Iterable[Json], dialect: Dialect | None = None, offered: Collection[str] = ()
) -> list[Json]:
    """Messages as chat messages. Past calls' ids, and names not `offered`, are cut to the lengths allowed."""
    chat: list[Json] = []
    for role, run in groupby(messages, lambda message: message["role"]):
        blocks = [block for message in run for block in listed(message["content"])]
        if role == "assistant":
            chat += _assistant(blocks, dialect or Dialect(), offered)
        else:
            chat += _others(role, blocks)
    return chat


def _choice(choice: Json | None) -> Json:
    if not choice:
        return {}
    named = _CHOICES.get(choice["type"]) or {"type": "function", "function": {"name": choice["name"]}}
    serial = {"parallel_tool_calls": False} if choice.get("disable_parallel_tool_use") else {}
    return {"tool_choice": named, **serial}


def _assistant(blocks: list[Block], dialect: Dialect, offered: Collection[str]) -> Iterator[Json]:
    calls = [_call(block, offered) for block in blocks if block["type"] == "tool_use"]
    text = render(block for block in blocks if block["type"] != "tool_use")
    message: Json = {"role": "assistant", "content": text or None}
    for block in blocks:
        if block["type"] == "thinking" and (field := block.get("signature")) in REASONING:
            message[field] = message.get(field, "") + block["thinking"]
    if calls and dialect.calls_need_reasoning:  # past turns have lost theirs, and an empty one will do
        message.setdefault("reasoning_content", "")
    if text or calls:
        yield message | {"tool_calls": calls} if calls else message


def _call(block: Block, offered: Collection[str]) -> Json:
    name = block["name"] if block["name"] in offered else _short(block["name"], _LONGEST_NAME)
    function = {"name": name, "arguments": to_json(block["input"])}
    return {"id": _short(block["id"], _LONGEST_ID), "type": "function", "function": function}


def _others(role: str, blocks: list[Block]) -> Iterator[Json]:
    """Each result is a message of its own. It holds only text, so its pictures follow as the user's."""
    shown: list[Json] = []
    for result in (block for block in blocks if block["type"] == "tool_result"):
        inner = [(block, _part(block)) for block in listed(result.get("content"))]
        shown += [part for _, part in inner if part["type"] != "text"]
        text = "\n\n".join(part.get("text", f"[{block['type']} attached below]") for block, part in inner)
        text = f"Error: {text}" if result.get("is_error") else text
        yield {"role": "tool", "tool_call_id": _short(result["tool_use_id"], _LONGEST_ID), "content": text}
    if parts := shown + [_part(block) for block in blocks if block["type"] not in ("tool_result", *THINKING)]:
        plain = all(part["type"] == "text" for part in parts)  # a string is what every server takes
        yield {"role": role, "content": render(parts) if plain else parts}


def _part(block: Block) -> Json:
    match block:
        case {"type": "image", "source": {"type": "base64" | "url"} as source}:
            return {"type": "image_url", "image_url": {"url": source.get("url") or _data_url(source)}}
        case {"type": "document", "source": {"type": "base64"} as source}:
            name = block.get("title") or "document.pdf"
            return {"type": "file", "file": {"filename": name, "file_data": _data_url(source)}}
        case {"type": "document", "source": {"type": "file", "file_id": id}}:
            return {"type": "file", "file": {"file_id": id}}
        case {"type": "document", "source": dict(source)}:
            text = source.get("data") or source.get("url") or render(listed(source.get("content")))
            return text_block(f"[{block.get('title') or 'document'}]\n{text}")
        case {"type": "image_url" | "file" | "input_audio"}:
            return {key: value for key, value in block.items() if key != "cache_control"}
    return text_block(render([block]))


def _data_url(source: Json) -> str:
    return f"data:{source['media_type']};base64,{source['data']}"


def _short(name: str, most: int) -> str:
    return name if len(name) <= most else f"{name[: most - 9]}_{sha256(name.encode()).hexdigest()[:8]}"


# Histories


def to_messages(chat: Iterable[Mapping[str, Any]]) -> list[Json]:
    """Chat messages as messages, one for one. Results are the user's, and the developer is the system."""
    roles = {"tool": "user", "developer": "system"}
    return [{"role": roles.get(each["role"], each["role"]), "content": to_blocks(each)} for each in chat]


def to_blocks(message: Mapping[str, Any]) -> list[Block]:
    """The blocks that say what a chat message says. Blocks, and parts that we do not know, are kept."""
    calls = message.get("tool_calls") or []
    match message.get("content") or message.get("refusal") or message.get("content"):
        case str(text):
            content = [] if calls and not text else [text_block(text)]
        case list(parts) | tuple(parts):
            content = list(map(_block, parts))
        case None if calls or "content" in message:
            content = []
        case None:
            raise InputError("it has no content.")
        case other:
            raise InputError(f"its content is {other!r:.60}, not a string or a list of blocks.")
    if message.get("role") == "tool":
        call = str(message.get("tool_call_id", ""))
        return [{"type": "tool_result", "tool_use_id": call, "content": content}]
    thoughts = [_thinking(field, message[field]) for field in _reasoning(message)]
    return [*thoughts, *content, *map(_tool_use, calls if isinstance(calls, list) else [calls])]


def _block(part: Any) -> Any:
    match part:
        case str(text) | {"type": "refusal", "refusal": str(text)}:
            return text_block(text)
        case {"type": "image_url", "image_url": {"url": str(url)} | str(url)}:
            return {"type": "image", "source": _source(url) or {"type": "url", "url": url}}
        case {"type": "file", "file": {"file_data": str(url)} as file} if source := _source(url):
            title = {"title": file["filename"]} if file.get("filename") else {}
            return {"type": "document", "source": source, **title}
    return part


def _source(url: str) -> Json | None:
    found = _DATA_URL.match(url)
    return {"type": "base64", "media_type": found[1], "data": url[found.end() :]} if found else None


def _reasoning(message: Mapping[str, Any]) -> list[str]:
    """The field that holds reasoning, if one does. Some servers fill both alike."""
    return [field for field in REASONING if message.get(field) and isinstance(message[field], str)][:1]


def _thinking(field: str, text: str = "") -> Block:
    return {"type": "thinking", "thinking": text, "signature": field}


def _tool_use(call: Any) -> Block:
    match call:
        case {"id": str(id), "function": {"name": str(name), "arguments": arguments}}:
            return {"type": "tool_use", "id": id, "name": name, "input": tool_input(arguments or "")}
    raise InputError(f"the tool call {call!r:.80} needs an id, and a function with a name and arguments.")


# Replies


class Translator:
    """From the chunks of one response, or a whole completion, to the events that `Reply.take` understands."""

    def __init__(self) -> None:
        self._started = False
        self._blocks: dict[str, int] = {}  # indexes, by the delta's field or the call's id
        self._calls: dict[object, str] = {}  # ids, by the index that the server gives

    def events(self, chunk: Json | None) -> Iterator[Json]:
        """None stands for `[DONE]`."""
        if chunk is None:
            yield from [{"type": "message_stop"}] if self._started else []
            return
        match chunk.get("choices"):
            case [{"message": dict(message)} as choice, *_] if "delta" not in choice:
                yield from self._choice(chunk, message, choice.get("finish_reason") or "stop")
                yield {"type": "message_stop"}
            case [dict(choice), *_]:
                yield from self._choice(chunk, choice.get("delta") or {}, choice.get("finish_reason"))
        if isinstance(chunk.get("usage"), dict):
            yield {"type": "message_delta", "delta": {}, "usage": to_usage(chunk["usage"])}

    def _choice(self, chunk: Json, delta: Json, finish: str | None) -> Iterator[Json]:
        if not self._started:
            self._started = True
            yield {"type": "message_start", "message": {"id": chunk.get("id"), "model": chunk.get("model")}}
        for field in _reasoning(delta):
            yield from self._add(
                field, _thinking(field), {"type": "thinking_delta", "thinking": delta[field]}
            )
        for field in ("content", "refusal"):
            if text := "".join(part.get("text", "") for part in listed(delta.get(field))):
                yield from self._add(field, text_block(""), {"type": "text_delta", "text": text})
        for call in delta.get("tool_calls") or ():
            yield from self._call(call)
        if finish:
            stop = "refusal" if "refusal" in self._blocks else _STOPS.get(finish, finish)
            stop = "tool_use" if self._calls and stop == "end_turn" else stop
            yield {"type": "message_delta", "delta": {"stop_reason": stop}}

    def _call(self, call: Json) -> Iterator[Json]:
        """Fragments join by index. Some servers give no index, or no id, or one index to all calls."""
        function, index = call.get("function") or {}, call.get("index")
        if index not in self._calls or (function.get("name") and (call.get("id") or index is None)):
            self._calls[index] = call.get("id") or f"call_{uuid4().hex[:24]}"
        block: Block = {
            "type": "tool_use",
            "id": self._calls[index],
            "name": function.get("name") or "",
            "input": {},
        }
        piece = function.get("arguments") or ""
        piece = piece if isinstance(piece, str) else to_json(piece)
        yield from self._add(self._calls[index], block, {"type": "input_json_delta", "partial_json": piece})

    def _add(self, key: str, block: Block, delta: Json) -> Iterator[Json]:
        if key not in self._blocks:
            self._blocks[key] = len(self._blocks)
            yield {"type": "content_block_start", "index": self._blocks[key], "content_block": block}
        yield {"type": "content_block_delta", "index": self._blocks[key], "delta": delta}


def to_usage(usage: Json) -> Json:
    """Their prompt tokens include the cached ones, and our input tokens do not."""
    details = usage.get("prompt_tokens_details") or {}
    read = details.get("cached_tokens") or usage.get("prompt_cache_hit_tokens") or 0
    written = details.get("cache_write_tokens") or 0
    return {
        "input_tokens": max(0, (usage.get("prompt_tokens") or 0) - read - written),
        "cache_creation_input_tokens": written,
        "cache_read_input_tokens": read,
        "output_tokens": usage.get("completion_tokens") or 0,
    }
