"""What a test can have the stand-in answer, and how that looks on the wire."""

import json
from dataclasses import dataclass
from uuid import uuid4

from .signatures import sign
from .tokens import count

ERRORS = {
    400: "invalid_request_error",
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    409: "conflict_error",
    413: "request_too_large",
    429: "rate_limit_error",
    500: "api_error",
    504: "timeout_error",
    529: "overloaded_error",
}


def text(words):
    return {"type": "text", "text": words}


def thinking(words=""):
    return {"type": "thinking", "thinking": words}


def tool_use(name, /, **arguments):
    """A call. It gets a new id each time it is sent."""
    return {"type": "tool_use", "name": name, "input": arguments}


class Reply:
    """A model's turn. delay is the time between stream events, in seconds; headers go with the response."""

    def __init__(self, *blocks, stop=None, delay=0.0, headers=None):
        self.blocks = [text(block) if isinstance(block, str) else block for block in blocks]
        self.stop = stop or ("tool_use" if any(b["type"] == "tool_use" for b in self.blocks) else "end_turn")
        self.delay, self.headers = delay, headers or {}


@dataclass(frozen=True)
class Fault:
    """A failure of the service or the network, in answer to a valid request."""

    kind: str
    code: int | None = None  # the HTTP status, if one is sent
    error: dict | None = None
    headers: dict | None = None
    seconds: float = 0
    partial: Reply | None = None  # what the model had said by then

    @classmethod
    def status(cls, status, message=None, headers=None):
        kind = ERRORS.get(status, ERRORS[500 if status >= 500 else 400])
        return cls("status", status, error(kind, message), headers)

    @classmethod
    def html(cls, status=200):
        """A web page, as from a gateway or a wrong address."""
        return cls("html", status)

    @classmethod
    def hang(cls, seconds):
        """Silence, and then the connection closes."""
        return cls("drop", seconds=seconds)

    @classmethod
    def drop(cls):
        """The connection closes without an answer."""
        return cls("drop")

    @classmethod
    def cut(cls, partial=""):
        """The connection dies in the middle of the answer."""
        return cls("cut", 200, partial=as_reply(partial))

    @classmethod
    def stream_error(cls, partial="", type="overloaded_error"):
        """An error event after HTTP 200. A request that does not stream gets the error's own status."""
        return cls("stream_error", 200, error(type), partial=as_reply(partial))

    def unstreamed(self):
        if self.kind != "stream_error":
            return self
        return Fault.status({kind: code for code, kind in ERRORS.items()}.get(self.error["type"], 500))


def as_reply(words):
    return Reply(words) if words else Reply()


def new_id(prefix):
    return f"{prefix}_{uuid4().hex[:24]}"


def error(kind, message=None):
    return {"type": kind, "message": message or kind.removesuffix("_error").replace("_", " ").capitalize()}


def message(reply, body, usage, thinks):
    """The whole answer to body, with ids given and thinking signed."""
    content, stop = [dict(block) for block in reply.blocks], reply.stop
    if thinks and not (content and content[0]["type"] == "thinking"):
        content.insert(0, thinking())
    if body["max_tokens"] == 0:
        content, stop = [], "max_tokens"
    for block in content:
        if block["type"] == "tool_use":
            block.setdefault("id", new_id("toolu"))
    sign(body, content)
    return {
        "id": new_id("msg"),
        "type": "message",
        "role": "assistant",
        "model": body["model"],
        "content": content,
        "stop_reason": stop,
        "stop_sequence": None,
        "usage": usage | {"output_tokens": count({"messages": [{"role": "assistant", "content": content}]})},
    }


def events(whole, fault=None):
    """A message as stream events. With a fault, they break off inside the last block."""
    usage = whole["usage"]
    opening = {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 1}}
    stream = [{"type": "message_start", "message": whole | opening}, {"type": "ping"}]
    for index, block in enumerate(whole["content"]):
        empty, deltas = _split(block)
        stream.append({"type": "content_block_start", "index": index, "content_block": block | empty})
        stream.append({"type": "ping"})
        stream += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        stream.append({"type": "content_block_stop", "index": index})
    if fault:
        return stream[:-1] + ([{"type": "error", "error": fault.error}] if fault.error else [])
    ending = {"stop_reason": whole["stop_reason"], "stop_sequence": None}
    totals = {key: value for key, value in usage.items() if key != "cache_creation"}
    return [*stream, {"type": "message_delta", "delta": ending, "usage": totals}, {"type": "message_stop"}]


def _split(block):
    """The fields of a block that start empty, and the deltas that fill them."""
    match block["type"]:
        case "text":
            return {"text": ""}, _deltas("text_delta", "text", block["text"])
        case "thinking":
            seal = {"type": "signature_delta", "signature": block["signature"]}
            deltas = _deltas("thinking_delta", "thinking", block["thinking"])
            return {"thinking": "", "signature": ""}, [*deltas, seal]
        case "tool_use" | "server_tool_use":
            source = json.dumps(block["input"], ensure_ascii=False) if block["input"] else ""
            nothing = {"type": "input_json_delta", "partial_json": ""}
            return {"input": {}}, [nothing, *_deltas("input_json_delta", "partial_json", source)]
    return {}, []


def _deltas(kind, field, whole):
    return [{"type": kind, field: piece} for piece in pieces(whole)]


def pieces(whole):
    """Up to a dozen pieces, cut without regard for words or JSON tokens."""
    step = max(3, len(whole) // 12 + 1)
    return [whole[i : i + step] for i in range(0, len(whole), step)]
