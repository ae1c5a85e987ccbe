"""What Chat Completions refuses. Each check yields complaints: take only the first."""

import base64
import re

from .models import CHAT_MODELS
from .shapes import CONTENT, MEDIA_TYPES, NULL, NUMBER, OBJECT, STRING, fields, tagged

FLAG, COUNT, LIST = (bool, NULL), (int, NULL), (list, NULL)
REQUEST = (
    {"model": (str,), "messages": (list,)},
    dict.fromkeys(["max_tokens", "max_completion_tokens", "n", "seed", "top_logprobs"], COUNT)
    | dict.fromkeys(["temperature", "top_p", "frequency_penalty", "presence_penalty"], (*NUMBER, NULL))
    | dict.fromkeys(["stream", "store", "logprobs", "parallel_tool_calls"], FLAG)
    | dict.fromkeys(["stream_options", "response_format", "metadata", "logit_bias", "prediction"], OBJECT)
    | dict.fromkeys(["reasoning_effort", "verbosity", "service_tier", "user", "safety_identifier"], STRING)
    | {"prompt_cache_key": STRING, "prompt_cache_retention": STRING, "prompt_cache_options": OBJECT}
    | {"tools": LIST, "tool_choice": (str, dict, NULL), "stop": (*CONTENT, NULL), "modalities": LIST},
)
SPOKEN = {"content": CONTENT}, {"name": (str,)}
MESSAGES = dict.fromkeys(["system", "developer", "user"], SPOKEN) | {
    "tool": ({"content": CONTENT, "tool_call_id": (str,)}, {"name": (str,)}),
    "assistant": (
        {},
        {"content": (*CONTENT, NULL), "tool_calls": LIST, "name": (str,), "annotations": LIST}
        | {"refusal": STRING, "reasoning_content": STRING, "audio": OBJECT, "function_call": OBJECT},
    ),
}
MARKER = {"prompt_cache_breakpoint": OBJECT}
TEXT = {"text": ({"text": (str,)}, MARKER)}
PARTS = {
    "user": TEXT | {kind: ({kind: (dict,)}, MARKER) for kind in ("image_url", "file", "input_audio")},
    "assistant": TEXT | {"refusal": ({"refusal": (str,)}, {})},
}
TOOL = {"function": ({"function": (dict,)}, {})}
FUNCTION = {"name": (str,)}, {"description": STRING, "parameters": (dict,), "strict": FLAG}
NAME = re.compile("[a-zA-Z0-9_-]{1,64}")
LONGEST_ID = 40


def violation(body):
    return next(_complaints(body), None)


def _complaints(body):
    yield from fields("", body, REQUEST)
    if body["model"] not in CHAT_MODELS:
        yield f"The model `{body['model']}` does not exist or you do not have access to it."
    if not body["messages"]:
        yield "messages: empty array. Expected an array with minimum length 1"
    for i, message in enumerate(body["messages"]):
        yield from _message(f"messages.{i}.", message)
    model = CHAT_MODELS[body["model"]]
    yield from _tools(body)
    yield from _parameters(body, model)
    yield from _tool_rounds(body["messages"], model)


def _message(path, message):
    role = str(message.get("role")) if isinstance(message, dict) else None
    if role not in MESSAGES:
        yield f"{path}role: Input should be one of {', '.join(MESSAGES)}"
    yield from fields(path, message, MESSAGES[role], "role")
    content, calls = message.get("content"), message.get("tool_calls")
    if [] in (content, calls):
        yield f"{path[:-1]}: empty array. Expected an array with minimum length 1"
    if content is None and not calls:
        yield f"{path}content: expected a string, got null"
    for i, part in enumerate(content if isinstance(content, list) else []):
        yield from _part(f"{path}content.{i}.", part, PARTS.get(role, TEXT))
    for i, call in enumerate(calls or []):
        at = f"{path}tool_calls.{i}."
        match call:
            case {"id": str(id), "type": "function", "function": {"name": str(name), "arguments": str()}}:
                if not 0 < len(id) <= LONGEST_ID:
                    yield f"{at}id: Expected a string of 1 to {LONGEST_ID} characters"
                yield from _name(at, name)
            case _:
                yield f"{at[:-1]}: needs an id, a type, and a function with a name and arguments as a string"


def _part(path, part, shapes):
    yield from tagged(path, part if isinstance(part, dict) else {}, shapes)
    if part["type"] == "image_url":
        yield from fields(f"{path}image_url.", part["image_url"], ({"url": (str,)}, {"detail": (str,)}))
        if not part["image_url"]["url"].startswith(("http://", "https://")):
            yield from _data(f"{path}image_url.url", part["image_url"]["url"], MEDIA_TYPES["image"])
    if part["type"] == "file" and "file_id" not in part["file"]:
        yield from fields(f"{path}file.", part["file"], ({"file_data": (str,), "filename": (str,)}, {}))
        yield from _data(f"{path}file.file_data", part["file"]["file_data"], ["application/pdf"])


def _data(path, url, media_types):
    head, _, data = url.partition(";base64,")
    if head not in [f"data:{media_type}" for media_type in media_types]:
        yield f"{path}: expected a base64 data URL of {', '.join(media_types)}"
    try:
        base64.b64decode(data, validate=True)
    except ValueError:
        yield f"{path}: invalid base64 data"


def _name(path, name):
    if not NAME.fullmatch(name):
        yield f"{path}function.name: String should match pattern '^{NAME.pattern}$'"


def _tools(body):
    tools, choice = body.get("tools"), body.get("tool_choice")
    if tools is not None and not 0 < len(tools) <= 128:
        yield "tools: Expected an array of 1 to 128 tools"
    for i, tool in enumerate(tools or []):
        yield from tagged(f"tools.{i}.", tool if isinstance(tool, dict) else {}, TOOL)
        yield from fields(f"tools.{i}.function.", tool["function"], FUNCTION)
        yield from _name(f"tools.{i}.", tool["function"]["name"])
        if tool["function"].get("parameters", {}).get("type", "object") != "object":
            yield f"tools.{i}.function.parameters: schema must be of type 'object'"
    names = [tool["function"]["name"] for tool in tools or []]
    if len(set(names)) < len(names):
        yield "tools: Tool names must be unique"
    for name in ("tool_choice", "parallel_tool_calls"):
        if body.get(name) is not None and not tools:
            yield f"'{name}' is only allowed when 'tools' are specified."
    forced = [{"type": "function", "function": {"name": name}} for name in names]
    if choice not in (None, "none", "auto", "required", *forced):
        yield "tool_choice: Input should be 'none', 'auto', 'required' or a function among `tools`"


def _parameters(body, model):
    effort = body.get("reasoning_effort")
    if body.get("max_tokens") is not None and not model.takes_max_tokens:
        yield "Unsupported parameter: 'max_tokens' is not supported. Use 'max_completion_tokens' instead."
    if body.get("max_completion_tokens") is not None and model.shows_reasoning:
        yield "Unrecognized request argument supplied: max_completion_tokens"
    for name in ("max_tokens", "max_completion_tokens"):
        if body.get(name) is not None and not 1 <= body[name] <= model.max_output:
            yield f"max_tokens is too large or small: {body[name]}. It may be at most {model.max_output}."
    if effort is not None and effort not in model.efforts:
        yield f"Unsupported value: 'reasoning_effort' does not support {effort!r} with this model."
    if body.get("tools") and not model.reasons_with_tools and effort != "none":
        yield (
            f"Function tools with reasoning_effort are not supported for {body['model']} in "
            "/v1/chat/completions. Use /v1/responses or set reasoning_effort to 'none'."
        )
    if body.get("stream_options") is not None and not body.get("stream"):
        yield "The 'stream_options' parameter is only allowed when 'stream' is enabled."


def _tool_rounds(messages, model):
    due = set()
    for i, message in enumerate([*messages, {"role": None}]):
        if message["role"] == "tool":
            if message["tool_call_id"] not in due:
                yield f"messages.{i}: role 'tool' must be a response to a preceding message with 'tool_calls'"
            due.remove(message["tool_call_id"])
            continue
        if due:
            yield f"messages.{i}: 'tool_calls' must be followed by tool messages responding to {sorted(due)}"
        calls = message.get("tool_calls") or []
        due = {call["id"] for call in calls}
        if len(due) < len(calls):
            yield f"messages.{i}.tool_calls: ids must be unique"
        if message.get("reasoning_content") is None:
            if calls and model.shows_reasoning:
                yield f"messages.{i}: `reasoning_content` must be passed back in thinking mode."
        elif not model.shows_reasoning:
            yield f"messages.{i}.reasoning_content: Extra inputs are not permitted"
