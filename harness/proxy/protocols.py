"""A client's own messages in either protocol: read as blocks, and changed no more than a cut requires."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from harness.context.replay import Said
from harness.messages import THINKING, Block, Json, check_block, listed, result_text, to_json
from harness.providers import openai
from harness.providers.wire import WIRES
from harness.tokens import Meter

MARKERS = ("cache_control", "prompt_cache_breakpoint")
_MOST_MARKERS = 4
_MOST_CHAT_TOOLS = 128
_ERRORS = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
}


@dataclass(frozen=True)
class Item:
    """One message as it is sent, less its cache markers, and as we read it."""

    wire: Json
    said: Said
    _costs: dict[Meter, int] = field(default_factory=dict, init=False, compare=False, repr=False)

    def cost(self, meter: Meter) -> int:
        """It is asked for several times in each request, for as long as the message is sent."""
        if (known := self._costs.get(meter)) is None:
            known = self._costs[meter] = meter.blocks(self.said.blocks)
        return known


class Protocol(ABC):
    name: str
    path: str  # below /v1
    # Whether a call that the model did not make is accepted. Some chat servers sign them.
    takes_our_calls = False

    def __init__(self) -> None:
        self.wire = WIRES[self.name]()

    def read(self, message: Json) -> Item:
        message = _unmarked(message)
        return Item(message, self._said(message))

    def rewritten(self, item: Item, said: Said) -> Item:
        return item if said == item.said else Item(self._written(item.wire, said), said)

    def request(self, body: Json, system: Sequence[Json], items: Iterable[Item], tools: list[Json]) -> Json:
        """`body` with these messages, our tools after the client's, and its last marker at the end."""
        _check_system(body, system)
        messages: list[Json] = []
        for message in (item.wire for item in items):
            if messages and messages[-1]["role"] == message["role"] == "user" and len(message) == 2:
                before = messages.pop()  # some chat templates insist that roles alternate
                message = before | {"content": self._joined(before["content"], message["content"])}
            messages.append(message)
        if "cache_control" not in body and _count_markers(body, system) < _MOST_MARKERS:
            _mark(messages, self._marker(body["messages"]))
        offered = {"tools": [*(body.get("tools") or ()), *map(self._tool, tools)]} if tools else {}
        return body | offered | {"messages": [*system, *messages]}

    def error(self, status: int, message: str) -> Json:
        kind = _ERRORS.get(status, "invalid_request_error" if status < 500 else "api_error")
        return {"type": "error", "error": {"type": kind, "message": f"harness: {message}"}}

    def frame(self, event: Json) -> bytes:
        return b"data: %s\n\n" % json.dumps(event).encode()

    def tool_names(self, body: Json) -> set[str]:
        return {str((tool.get("function") or tool).get("name")) for tool in body.get("tools") or ()}

    def requires_call(self, body: Json) -> bool:
        choice = body.get("tool_choice")
        return (choice.get("type") if isinstance(choice, dict) else choice) in ("any", "required")

    def _marker(self, messages: Sequence[Json]) -> Json:
        blocks = (block for message in messages[:-5:-1] for block in listed(message.get("content"))[::-1])
        return next(filter(None, ({key: b[key] for key in MARKERS if b.get(key)} for b in blocks)), {})

    @abstractmethod
    def own(self, said: Said) -> list[Item]:
        """A message of ours."""

    @abstractmethod
    def takes_tools(self, body: Json) -> bool:
        """Whether ours may be added without changing what the client asked for."""

    @abstractmethod
    def without_calls(self) -> object:
        """The `tool_choice` that bars them."""

    @abstractmethod
    def _said(self, message: Json) -> Said: ...

    @abstractmethod
    def _written(self, message: Json, said: Said) -> Json: ...

    @abstractmethod
    def _tool(self, tool: Json) -> Json: ...

    def _joined(self, first: Any, second: Any) -> object:
        return listed(first) + listed(second)


class Messages(Protocol):
    name, path = "anthropic", "/messages"
    takes_our_calls = True

    def own(self, said: Said) -> list[Item]:
        return [Item(self._written({"role": said.role}, said), said)]

    def takes_tools(self, body: Json) -> bool:
        return not (body.get("output_config") or {}).get("format") and not body.get("output_format")

    def without_calls(self) -> object:
        return {"type": "none"}

    def frame(self, event: Json) -> bytes:
        return b"event: %s\n%s" % (event["type"].encode(), super().frame(event))

    def _said(self, message: Json) -> Said:
        return Said(message["role"], tuple(listed(message["content"])))

    def _written(self, message: Json, said: Said) -> Json:
        return message | {"content": list(said.blocks)}

    def _tool(self, tool: Json) -> Json:
        return tool

    def _marker(self, messages: Sequence[Json]) -> Json:
        return super()._marker(messages) or {"cache_control": {"type": "ephemeral"}}


class Chat(Protocol):
    name, path = "openai", "/chat/completions"

    def own(self, said: Said) -> list[Item]:
        if said.blocks[0]["type"] != "tool_result":
            return [Item(self._written({"role": said.role}, said), said)]
        return [
            self.read({"role": "tool", "tool_call_id": result["tool_use_id"], "content": result_text(result)})
            for result in said.blocks
        ]

    def request(self, body: Json, system: Sequence[Json], items: Iterable[Item], tools: list[Json]) -> Json:
        """Usage is asked for, to learn how the model counts. The client gets it only if it asked too."""
        if body.get("stream"):
            body = body | {"stream_options": (body.get("stream_options") or {}) | {"include_usage": True}}
        return super().request(body, system, items, tools)

    def takes_tools(self, body: Json) -> bool:
        barred = (
            openai.Dialect.of(str(body.get("model"))).tools_bar_reasoning
            and body.get("reasoning_effort") != "none"
        )
        formatted = (body.get("response_format") or {}).get("type", "text") != "text"
        full = len(body.get("tools") or ()) > _MOST_CHAT_TOOLS - 2
        return not (barred or formatted or full or body.get("functions") or (body.get("n") or 1) != 1)

    def without_calls(self) -> object:
        return "none"

    def error(self, status: int, message: str) -> Json:
        return {"error": super().error(status, message)["error"] | {"param": None, "code": None}}

    def _said(self, message: Json) -> Said:
        """The older function calls have no ids, so their names stand in."""
        if calls := message.get("tool_calls"):
            message = message | {"tool_calls": list(map(_as_function, calls))}
        elif call := message.get("function_call"):
            message = message | {"tool_calls": [{"id": call["name"], "function": call}]}
        elif message["role"] == "function":
            message = message | {"role": "tool", "tool_call_id": message.get("name")}
        (read,) = openai.to_messages([{"content": None} | message])
        return Said(read["role"], tuple(read["content"]))

    def _written(self, message: Json, said: Said) -> Json:
        """Ids and unknown fields stay. A field for reasoning stays too, since some servers insist on it."""
        if message["role"] in ("tool", "function"):
            return message | {"content": result_text(said.blocks[0])}
        written: Json = message | {name: "" for name in openai.REASONING if name in message}
        for converted in openai.to_chat([{"role": said.role, "content": said.blocks}]):
            written |= converted | {"role": message["role"]}
        if calls := message.get("tool_calls"):
            uses = (block for block in said.blocks if block["type"] == "tool_use")
            written["tool_calls"] = [_with_input(call, use) for call, use in zip(calls, uses, strict=False)]
        elif message.get("function_call") and "tool_calls" in written:
            written["function_call"] = written.pop("tool_calls")[0]["function"]
        return written

    def _tool(self, tool: Json) -> Json:
        return openai.to_tool(tool)

    def _joined(self, first: Any, second: Any) -> object:
        plain = isinstance(first, str) and isinstance(second, str)  # which is what every server takes
        return f"{first}\n\n{second}" if plain else super()._joined(first, second)


MESSAGES: Protocol = Messages()
CHAT: Protocol = Chat()


def _as_function(call: Json) -> Json:
    match call:
        case {"custom": {"name": name, "input": text}}:
            return call | {"function": {"name": name, "arguments": {"input": text}}}
    return call


def _with_input(call: Json, use: Block) -> Json:
    if "custom" in call:
        return call | {"custom": call["custom"] | {"input": "".join(use["input"].values())}}
    function = call["function"] | {"arguments": to_json(use["input"])}
    return call | {"id": use["id"], "type": "function", "function": function}


def _unmarked(holder: Json) -> Json:
    """A client moves its markers with every request, so those of the messages that we keep would pile up."""
    if not holder.keys().isdisjoint(MARKERS):
        holder = {key: value for key, value in holder.items() if key not in MARKERS}
    if isinstance(content := holder.get("content"), list):
        holder = holder | {"content": list(map(_unmarked, content))}
    return holder


def _check_system(body: Json, system: Sequence[Json]) -> None:
    """It is passed on as it is, but has to be counted."""
    for content in (body.get("system"), *(message["content"] for message in system)):
        for block in listed(content):
            check_block({**block})


def _count_markers(body: Json, system: Sequence[Json]) -> int:
    contents = body.get("tools"), body.get("system"), *(message.get("content") for message in system)
    return sum(not block.keys().isdisjoint(MARKERS) for content in contents for block in listed(content))


def _mark(messages: list[Json], marker: Json) -> None:
    for position in range(len(messages) - 1, -1, -1) if marker else ():
        blocks = listed(messages[position].get("content"))
        if blocks and blocks[-1]["type"] not in THINKING and not messages[position].get("clear_at"):
            messages[position] = messages[position] | {"content": [*blocks[:-1], blocks[-1] | marker]}
            return
