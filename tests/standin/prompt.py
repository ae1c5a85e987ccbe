"""A request as the model reads it: one run of tools, system blocks and message blocks."""

import json
from collections import namedtuple
from functools import lru_cache
from hashlib import blake2b

from .models import is_chat

Part = namedtuple("Part", "path role block")  # role: tools, prompt (the system field), or a message's
THINKING = ("thinking", "redacted_thinking")


def blocks(content):
    if not content:
        return []
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def parts(body):
    found = [Part(f"tools.{i}", "tools", tool) for i, tool in enumerate(body.get("tools") or [])]
    found += [Part(f"system.{i}", "prompt", block) for i, block in enumerate(blocks(body.get("system")))]
    for i, message in enumerate(body["messages"]):
        for j, block in enumerate(_chat_blocks(message) if is_chat(body) else blocks(message["content"])):
            found.append(Part(f"messages.{i}.content.{j}", message["role"], block))
    return found


def _chat_blocks(message):
    """A message of Chat Completions as the blocks that show the model as much."""
    if message.get("reasoning_content"):
        yield {"type": "thinking", "thinking": message["reasoning_content"]}
    if message["role"] == "tool":
        yield {"type": "tool_result", "tool_use_id": message["tool_call_id"], "content": message["content"]}
        return
    for part in blocks(message.get("content")):
        if part["type"] in ("image_url", "file"):
            url = part[part["type"]].get("url") or part[part["type"]].get("file_data", "")
            source = {"type": "base64", "data": url.partition(";base64,")[2]}
            yield {"type": "document" if part["type"] == "file" else "image", "source": source}
        else:
            yield part
    for call in message.get("tool_calls") or []:
        yield {"type": "tool_use", "id": call["id"], "text": call["function"]["arguments"]}


def children(block):
    if block.get("type") in ("tool_result", "search_result"):
        return blocks(block.get("content"))
    if block.get("type") == "document":
        return blocks(block["source"].get("content"))
    return []


def walk(block):
    """The blocks inside a block, then the block itself."""
    for child in children(block):
        yield from walk(child)
    yield block


def bare(block):
    """A block without what the model never sees: cache markers, nulls and shorthand."""
    kept = {key: value for key, value in block.items() if key != "cache_control" and value is not None}
    if block.get("type") in ("tool_result", "search_result"):
        kept["content"] = [bare(child) for child in children(block)]
    return kept


@lru_cache(maxsize=1 << 16)
def digest(*strings):
    return blake2b("\0".join(strings).encode(errors="surrogatepass"), digest_size=12).hexdigest()


def fingerprint(part, *, key_order):
    """Identifies a part. With key_order, reordering a tool's input or schema makes it another one."""
    block = bare(part.block)
    if block.get("type") == "text" and len(block) == 2:
        return digest(part.role, "text", block["text"])
    return digest(part.role, "json", json.dumps(dict(sorted(block.items())), sort_keys=not key_order))


def markers(found, automatic):
    """The cache breakpoints among parts, as (index, ttl) in order. The automatic one comes last."""
    marked = [
        (i, block["cache_control"].get("ttl", "5m"))
        for i, part in enumerate(found)
        for block in walk(part.block)
        if block.get("cache_control")
    ]
    if automatic:
        last = max(i for i, part in enumerate(found) if part.block.get("type") not in THINKING)
        if (marker := (last, automatic.get("ttl", "5m"))) not in marked:
            marked.append(marker)
    return marked
