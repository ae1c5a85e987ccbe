"""What the API refuses in a well-formed request. Each rule yields its complaints."""

from itertools import groupby, pairwise

from . import chat_rules, signatures
from .models import MODELS, is_chat
from .prompt import markers, parts, walk
from .shapes import malformed
from .tokens import pages

OLD, NEW = "2023-06-01", "2026-10-21"
BETAS = {
    "clear_tool_uses_20250919": "context-management-2025-06-27",
    "clear_thinking_20251015": "context-management-2025-06-27",
    "compact_20260112": "compact-2026-01-12",
    "compaction": "compact-2026-09-04",
    "thread": "message-threads-2026-08-12",
    "block_binding": "thinking-binding-controls-2026-08-01",
    "clear_at": "mid-conversation-system-clear-at-2026-08-21",
}


def violation(body, version=OLD, betas=()):
    """The first thing wrong with a request, or None. Only its size is left to the server."""
    return chat_rules.violation(body) if is_chat(body) else messages_violation(body, version, betas)


def messages_violation(body, version, betas):
    return next(_complaints(body, version, betas), None)


def _complaints(body, version, betas):
    if not version:
        yield "anthropic-version: header is required"
    if version not in (OLD, NEW):
        yield f"anthropic-version: {version!r} is not a valid version"
    yield from malformed(body)
    if body["model"] not in MODELS:
        yield f"model: {body['model']}"
    model, found = MODELS[body["model"]], parts(body)
    spoken = [part for part in found if part.role not in ("tools", "prompt")]
    turns = [(role, list(run)) for role, run in groupby(spoken, lambda part: part.role)]
    yield from _parameters(body, model, version)
    yield from _beta_fields(body, betas)
    yield from _tools(body, model)
    yield from _order(body, turns, model)
    yield from _tool_rounds(body, turns)
    yield from _media(spoken, model, version)
    yield from _breakpoints(body, found)
    yield from _thinking(body, found, model)


def _parameters(body, model, version):
    if not 0 <= body["max_tokens"] <= model.max_output:
        yield f"max_tokens: {body['max_tokens']} is outside 0 to {model.max_output} for {body['model']}"
    for name, default in ("temperature", 1), ("top_p", 1), ("top_k", None):
        if name in body and (version == NEW or (model.version >= 4.7 and body[name] != default)):
            yield f"{name}: not supported by this model or API version"
        if default and not 0 <= body.get(name, 0) <= 1:
            yield f"{name}: must be between 0 and 1"


def _beta_fields(body, betas):
    holders = [body, body.get("thinking", {}), *body["messages"]]
    used = [name for holder in holders for name in holder if name in BETAS and holder[name] is not None]
    if body.get("context_management") is not None:
        edits = body["context_management"].get("edits") or []
        used += [edit.get("type") for edit in edits] or ["clear_tool_uses_20250919"]
    for name in used:
        if BETAS.get(name) not in betas:
            yield f"{name}: Extra inputs are not permitted without their anthropic-beta header"


def _tools(body, model):
    names = [tool["name"] for tool in body.get("tools", []) if "name" in tool]
    if len(set(names)) < len(names):
        yield "tools: Tool names must be unique"
    choice = body.get("tool_choice", {})
    if choice.get("type") in ("any", "tool"):
        if not model.takes_forced_tools:
            yield "tool_choice: this model does not support forced tool use"
        if not names or choice.get("name", names[0]) not in names:
            yield "tool_choice: the tool is not among `tools`"


def _order(body, turns, model):
    for i, message in enumerate(body["messages"]):
        role = message["role"]
        if role == "system" and not model.takes_system_role:
            yield f"messages.{i}.role: this model does not accept the role 'system'"
        final_assistant = role == "assistant" and i == len(body["messages"]) - 1
        if not (message["content"] or final_assistant or message.get("output_config")):
            yield f"messages.{i}: all messages must have non-empty content"
    if not turns or turns[0][0] != "user":
        yield "messages.0: the first message must use the 'user' role"
    for i, (role, run) in enumerate(turns):
        if role == "system":
            before = turns[i - 1][1][-1]
            if before.role != "user" and not before.block["type"].endswith("_tool_result"):
                yield f"{run[0].path}: a system message must follow a user turn"
            if i + 1 < len(turns) and turns[i + 1][0] == "user":
                yield f"{run[0].path}: a system message cannot directly precede a user turn"
    if turns[-1][0] == "assistant" or body["messages"][-1]["role"] == "assistant":
        last = turns[-1][1][-1].block
        paused = last["type"] == "server_tool_use" or last["type"].endswith("_tool_result")
        if model.version >= 4.6 and not paused:
            yield "This model does not support assistant message prefill: end with a user message"
        if turns[-1][0] == "assistant" and last.get("text", "")[-1:].isspace():
            yield "messages: final assistant content cannot end with trailing whitespace"


def _tool_rounds(body, turns):
    waits = any(tool.get("type") == "wait_20261101" for tool in body.get("tools", []))
    ids, running, on_server, due = set(), set(), set(), {}
    for role, run in [*turns, (None, [])]:
        asked, answered, other = {}, set(), False
        for path, _, block in run:
            kind, call = block["type"], block.get("id") or block.get("tool_use_id")
            if kind in ("tool_use", "server_tool_use"):
                if call in ids:
                    yield f"{path}: `tool_use` ids must be unique"
                ids.add(call)
                if kind == "tool_use":
                    asked[call] = path
                else:
                    on_server.add(call)
            elif kind == "tool_result":
                if call in answered:
                    yield f"{path}: each `tool_use` must have a single result, and {call} has more"
                if call not in due and call not in running:
                    yield f"{path}: unexpected `tool_use_id` found in `tool_result` blocks: {call}"
                if other:
                    yield f"{path}: `tool_result` blocks must come before any other content"
                yield from _result(path, block, waits)
                answered.add(call)
                (running.add if block.get("status") == "running" else running.discard)(call)
            elif kind.endswith("_tool_result"):
                if call not in on_server:
                    yield f"{path}: unexpected `tool_use_id` found in `{kind}` blocks: {call}"
                on_server.remove(call)
            else:
                other = True
                if answered and on_server:
                    yield f"{path}: only `tool_result` blocks are allowed while a server tool is pending"
        for call in due.keys() - answered:
            yield f"{due[call]}: `tool_use` ids were found without `tool_result` blocks after: {call}"
        due = asked if role == "assistant" else {}


def _result(path, block, waits):
    status = block.get("status")
    if status not in (None, "running", "completed", "failed"):
        yield f"{path}.status: Input should be 'running', 'completed' or 'failed'"
    if status and "is_error" in block:
        yield f"{path}: `status` and `is_error` exclude each other"
    if status == "running" and not waits:
        yield f"{path}: a running result needs the tool wait_20261101"
    if block.get("is_error") and not block.get("content"):
        yield f"{path}: content cannot be empty if `is_error` is true"


def _media(spoken, model, version):
    limit = 600 if model.window > 200_000 else 100
    if sum(pages(block) for part in spoken for block in walk(part.block)) > limit:
        yield f"messages: at most {limit} images and PDF pages are allowed"
    for path, role, block in spoken if version == NEW else []:
        if role == "assistant" and block["type"] == "document":
            yield f"{path}: assistant turns cannot hold documents"
        if role == "user" and block["type"] == "text" and block.get("citations"):
            yield f"{path}: user text cannot have citations"


def _breakpoints(body, found):
    marked = markers(found, body.get("cache_control"))
    if len(marked) > 4:
        yield f"A maximum of 4 blocks with cache_control may be provided. Found {len(marked)}."
    if body.get("cache_control") and len({ttl for i, ttl in marked if i == marked[-1][0]}) > 1:
        yield "cache_control: the ttl conflicts with that of the last block"
    for (_, before), (i, ttl) in pairwise(marked):
        if (before, ttl) == ("5m", "1h"):
            yield f"{found[i].path}.cache_control: a 1h breakpoint cannot come after a 5m one"


def _thinking(body, found, model):
    config = body.get("thinking", {})
    supported = {
        "enabled": model.version < 4.7,
        "adaptive": model.version > 4.5,
        "disabled": not model.always_thinks,
        "between_tools": model.family == "sonnet" and model.always_thinks,
    }
    if config and not supported[config["type"]]:
        yield f"thinking.type: {config['type']!r} is not supported by this model"
    if "budget_tokens" in config and not 1024 <= config["budget_tokens"] < body["max_tokens"]:
        yield "thinking.budget_tokens: must be at least 1024 and less than max_tokens"
    lenient = (config.get("block_binding") or {}).get("prefix_mismatch_behavior") == "drop_block"
    yield from signatures.broken(found, bound=model.binds_thinking and not lenient)
