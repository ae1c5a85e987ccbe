"""The fields that a request may have, and their types.

Each check yields complaints, and goes on as if it had none to make: take only the first.
"""

import base64
import re

from .prompt import blocks, children

NULL = type(None)
CONTENT = (str, list)
NUMBER = (int, float)
OBJECT = (dict, NULL)
STRING = (str, NULL)
MARKER = {"cache_control": OBJECT}

# A shape is (required fields, optional fields).
REQUEST = (
    {"model": (str,), "messages": (list,), "max_tokens": (int,)},
    {"system": CONTENT, "tools": (list,), "stop_sequences": (list,), "stream": (bool,)}
    | {"temperature": NUMBER, "top_p": NUMBER, "top_k": (int,), "container": (str, dict, NULL)}
    | dict.fromkeys(["thinking", "tool_choice", "metadata", "output_config"], (dict,))
    | dict.fromkeys(["cache_control", "diagnostics", "context_management", "compaction", "thread"], OBJECT)
    | dict.fromkeys(["service_tier", "speed", "inference_geo"], STRING),
)
MESSAGE = {"role": (str,), "content": CONTENT}, {}
SYSTEM_MESSAGE = MESSAGE[0], {"output_config": OBJECT, "clear_at": STRING}
TOOL = (
    {"name": (str,), "input_schema": (dict,)},
    MARKER
    | {"type": STRING, "description": (str,), "input_examples": (list,), "allowed_callers": (list,)}
    | dict.fromkeys(["strict", "defer_loading", "eager_input_streaming"], (bool, NULL)),
)
CALL = {"id": (str,), "name": (str,), "input": (dict,)}, MARKER | {"caller": OBJECT, "toolset_name": STRING}
BLOCKS = {
    "text": ({"text": (str,)}, MARKER | {"citations": (list, NULL)}),
    "image": ({"source": (dict,)}, MARKER | {"transformations": OBJECT}),
    "document": ({"source": (dict,)}, MARKER | {"citations": OBJECT, "title": STRING, "context": STRING}),
    "search_result": (
        {"source": (str,), "title": (str,), "content": (list,)},
        MARKER | {"citations": OBJECT},
    ),
    "thinking": ({"thinking": (str,), "signature": (str,)}, {}),
    "redacted_thinking": ({"data": (str,)}, {}),
    "tool_use": CALL,
    "server_tool_use": CALL,
    "tool_result": (
        {"tool_use_id": (str,)},
        MARKER | {"content": CONTENT, "is_error": (bool,), "status": (str,), "toolset_name": STRING},
    ),
    "*_tool_result": ({"tool_use_id": (str,), "content": (dict, list)}, MARKER | {"caller": OBJECT}),
    "tool_reference": ({"tool_name": (str,)}, MARKER),
    "container_upload": ({"file_id": (str,)}, MARKER),
    "compaction": ({}, MARKER | dict.fromkeys(["content", "encrypted_content", "signature"], STRING)),
}
SOURCES = {
    "base64": ({"media_type": (str,), "data": (str,)}, {}),
    "text": ({"media_type": (str,), "data": (str,)}, {}),
    "content": ({"content": CONTENT}, {}),
    "url": ({"url": (str,)}, {}),
    "file": ({"file_id": (str,)}, {}),
}
THINKING_MODES = {
    "enabled": ({"budget_tokens": (int,)}, {"display": STRING, "block_binding": OBJECT}),
    "adaptive": ({}, {"display": STRING, "block_binding": OBJECT}),
    "between_tools": ({}, {"block_binding": OBJECT}),
    "disabled": ({}, {}),
}
SERIAL = {"disable_parallel_tool_use": (bool,)}
TOOL_CHOICES = {
    "auto": ({}, SERIAL),
    "any": ({}, SERIAL),
    "tool": ({"name": (str,)}, SERIAL),
    "none": ({}, {}),
}

# The blocks that each role, and each block with blocks in it, can hold.
HOLDS = {
    "system": {"text"},
    "user": {"text", "image", "document", "search_result", "tool_result", "container_upload"},
    "assistant": BLOCKS.keys() - {"image", "search_result", "tool_result", "tool_reference"},
    "tool_result": {"text", "image", "document", "search_result", "tool_reference"},
    "search_result": {"text"},
    "document": {"text", "image"},
}
MEDIA_TYPES = {
    "image": ("image/jpeg", "image/png", "image/gif", "image/webp"),
    "document": ("application/pdf", "text/plain"),
}
PATTERNS = {"name": re.compile("[a-zA-Z0-9_-]{1,128}"), "id": re.compile("[a-zA-Z0-9_-]+")}
SURROGATE = re.compile("[\ud800-\udfff]")


def malformed(body):
    yield from fields("", body, REQUEST)
    if "thinking" in body:
        yield from tagged("thinking.", body["thinking"], THINKING_MODES)
    if "tool_choice" in body:
        yield from tagged("tool_choice.", body["tool_choice"], TOOL_CHOICES)
    yield from fields("metadata.", body.get("metadata", {}), ({}, {"user_id": STRING}))
    for i, tool in enumerate(body.get("tools", [])):
        yield from _tool(f"tools.{i}.", tool)
    yield from _content("system.", blocks(body.get("system")), "system")
    if not 0 < len(body["messages"]) <= 100_000:
        yield "messages: at least one message is required, and at most 100000"
    for i, message in enumerate(body["messages"]):
        role = message.get("role") if isinstance(message, dict) else None
        yield from fields(f"messages.{i}.", message, SYSTEM_MESSAGE if role == "system" else MESSAGE)
        if role not in ("user", "assistant", "system"):
            yield f"messages.{i}.role: Unexpected role {role!r}"
        yield from _content(f"messages.{i}.content.", blocks(message["content"]), role)


def fields(path, value, shape, tag=None):
    required, optional = shape
    if not isinstance(value, dict):
        yield f"{path[:-1] or 'body'}: Input should be an object"
    for key in required:
        if key not in value:
            yield f"{path}{key}: Field required"
    for key, field in value.items():
        if key == tag:
            continue
        if not (types := required.get(key) or optional.get(key)):
            yield f"{path}{key}: Extra inputs are not permitted"
        if type(field) not in types:
            yield f"{path}{key}: Input should be a valid {types[0].__name__}"
        if type(field) is str and not field.isascii() and SURROGATE.search(field):
            yield f"{path}{key}: not valid JSON: unpaired surrogate"
        if key in PATTERNS and not PATTERNS[key].fullmatch(field):
            yield f"{path}{key}: String should match pattern '^{PATTERNS[key].pattern}$'"
        if key == "cache_control" and field is not None:
            yield from _marker(f"{path}{key}.", field)


def tagged(path, value, shapes):
    if str(value.get("type")) not in shapes:
        yield f"{path}type: Input should be one of {', '.join(shapes)}"
    yield from fields(path, value, shapes[value["type"]], "type")


def _marker(path, marker):
    yield from tagged(path, marker, {"ephemeral": ({}, {"ttl": (str,)})})
    if marker.get("ttl", "5m") not in ("5m", "1h"):
        yield f"{path}ttl: Input should be '5m' or '1h'"


def _tool(path, tool):
    if isinstance(tool, dict) and tool.get("type") not in (None, "custom"):  # built in: fields vary
        if not re.fullmatch(r"\w+_\d{8}|mcp_toolset", str(tool["type"])):
            yield f"{path}type: unknown tool type {tool['type']!r}"
        common = TOOL[0] | TOOL[1]
        yield from fields(path, {key: tool[key] for key in tool if key in common}, ({}, common))
        return
    yield from fields(path, tool, TOOL)
    if tool["input_schema"].get("type") != "object":
        yield f"{path}input_schema.type: Input should be 'object'"


def _content(path, content, holder):
    for i, block in enumerate(content):
        at = f"{path}{i}."
        kind = str(block.get("type")) if isinstance(block, dict) else None
        if kind and kind.endswith("_tool_result"):
            kind = "*_tool_result"
        if kind not in HOLDS[holder]:
            yield f"{at}type: {holder} content cannot hold a block of type {kind!r}"
        yield from fields(at, block, BLOCKS[kind], "type")
        if kind == "text" and not block["text"].strip():
            yield f"{at}text: text content blocks must contain non-whitespace text"
        if kind in MEDIA_TYPES:
            yield from _source(f"{at}source.", block["source"], kind)
        if kind in HOLDS:
            yield from _content(f"{at}content.", children(block), kind)


def _source(path, source, kind):
    yield from tagged(path, source, SOURCES)
    if "media_type" in source and source["media_type"] not in MEDIA_TYPES[kind]:
        yield f"{path}media_type: Input should be one of {', '.join(MEDIA_TYPES[kind])}"
    if source["type"] == "base64":
        try:
            base64.b64decode(source["data"], validate=True)
        except ValueError:
            yield f"{path}data: invalid base64 data"
