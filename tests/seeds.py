"""Sound replies, requests and transcripts with every field that is read, for fuzzing to start from."""

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
AT = "2026-03-31T14:05:00Z"

_USAGE = {"input_tokens": 900, "output_tokens": 9, "cache_read_input_tokens": 5}
_CHAT_USAGE = {"prompt_tokens": 900, "completion_tokens": 9, "prompt_tokens_details": {"cached_tokens": 5}}
_TEXT = {"type": "text", "text": "We decided to use Redis."}
_THOUGHT = {"type": "thinking", "thinking": "Hm.", "signature": "s"}
_USE = {"type": "tool_use", "id": "a", "name": "read", "input": {"path": "a/b.py", "lines": [1]}}
_LOOKUP = {"type": "tool_use", "id": "b", "name": "memory_lookup", "input": {"iri": "block-001", "page": 1}}
_IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PIXEL}}
_DOCUMENT = {"type": "document", "title": "t", "source": {"type": "text", "data": "Words."}}
_RESULT = {"type": "tool_result", "tool_use_id": "a", "content": [_TEXT, _IMAGE], "is_error": False}
_CALL = {"id": "a", "type": "function", "function": {"name": "read", "arguments": '{"path": "a"}'}}
_SEARCH = {"id": "b", "function": {"name": "memory_search", "arguments": '{"query": "a"}'}}


def _block(index, start, *deltas):
    return [
        {"type": "content_block_start", "index": index, "content_block": start},
        *({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": index},
    ]


def _chunk(finish=None, **delta):
    return {"id": "c", "model": "m", "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}


def _events(call):
    return [
        {"type": "message_start", "message": {"model": "m", "usage": _USAGE}},
        *_block(0, _THOUGHT, {"thinking": "So."}, {"signature": "s"}),
        *_block(1, {"type": "text", "text": ""}, {"text": "One "}, {"text": "二"}),
        *_block(2, call | {"input": {}}, {"partial_json": '{"iri": "block-001"}'}),
        {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": _USAGE},
        {"type": "message_stop"},
    ]


def _chunks(call):
    return [
        _chunk(role="assistant", reasoning_content="Hm."),
        _chunk(content="One 二"),
        _chunk(tool_calls=[call | {"index": 0}]),
        _chunk("tool_calls", tool_calls=[{"index": 0, "function": {"arguments": " "}}]),
        {"id": "c", "choices": [], "usage": _CHAT_USAGE},
        "[DONE]",
    ]


def _message(*calls):
    stop, content = "tool_use" if calls else "end_turn", [_THOUGHT, _TEXT, *calls]
    return {"type": "message", "model": "m", "content": content, "stop_reason": stop, "usage": _USAGE}


def _completion(*calls):
    message = {"role": "assistant", "content": "One.", "reasoning": "Hm.", "tool_calls": list(calls)}
    return {"model": "m", "choices": [{"message": message, "finish_reason": "stop"}], "usage": _CHAT_USAGE}


STREAMS = {"anthropic": [_events(_USE), _events(_LOOKUP)], "openai": [_chunks(_CALL), _chunks(_SEARCH)]}
WHOLE = {
    "anthropic": [_message(_USE), _message(_LOOKUP), _message()],
    "openai": [_completion(_CALL), _completion(_SEARCH), _completion()],
}
MESSAGES = {
    "anthropic": [
        {"role": "user", "content": [_TEXT, _IMAGE, _DOCUMENT]},
        {"role": "assistant", "content": [_THOUGHT, _TEXT, _USE]},
        {"role": "user", "content": [_RESULT]},
        {"role": "assistant", "content": "Done."},
        {"role": "user", "content": [_TEXT | {"cache_control": {"type": "ephemeral"}}]},
    ],
    "openai": [
        {"role": "system", "content": "Be brief."},
        {
            "role": "user",
            "content": [_TEXT, {"type": "image_url", "image_url": {"url": "data:a/b;base64,AA"}}],
        },
        {"role": "assistant", "content": None, "reasoning_content": "Hm.", "tool_calls": [_CALL]},
        {"role": "tool", "tool_call_id": "a", "content": "Words."},
        {"role": "assistant", "content": "Done.", "function_call": _CALL["function"]},
        {"role": "function", "name": "read", "content": "Words."},
        {"role": "user", "content": "Which one?"},
    ],
}
FIELDS = {
    "anthropic": {
        "model": "m",
        "system": [_TEXT],
        "tools": [{"name": "read", "input_schema": {}}],
        "tool_choice": {"type": "auto"},
        "output_config": {"format": None},
    },
    "openai": {
        "model": "m",
        "tools": [{"type": "function", "function": {"name": "read"}}],
        "response_format": {"type": "text"},
        "stream_options": {"include_usage": True},
        "n": 1,
    },
}


def _node(parent, role, text, **fields):
    content = {"content_type": "text", "parts": [text, {"content_type": "image_asset_pointer"}]}
    message = {"author": {"role": role}, "content": content, "create_time": 1.7e9, "metadata": {}, **fields}
    return {"parent": parent, "message": message}


def _line(number, message):
    links = {"uuid": f"u{number}", "parentUuid": f"u{number - 1}", "sessionId": "s"}
    return {"type": message["role"], **links, "timestamp": AT, "message": message | {"id": f"m{number}"}}


_NODES = {
    "a": _node(None, "user", "Hello"),
    "b": _node("a", "assistant", "1 + 1", recipient="python"),
    "c": _node("b", "tool", "2"),
    "d": _node("a", "assistant", "Hi"),
}
# Each is a file's lines
TRANSCRIPTS = [
    [message | {"at": AT} for message in MESSAGES["anthropic"]],
    MESSAGES["openai"][:4],
    [{"id": "c", "system": "Be brief.", "tools": [], "messages": MESSAGES["anthropic"]}],
    [[{"id": "c", "create_time": 1.7e9, "current_node": "c", "mapping": _NODES}]],
    [_line(number, message) for number, message in enumerate(MESSAGES["anthropic"])],
]
