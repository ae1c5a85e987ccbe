"""A client's message as it is stored."""

from harness.errors import InputError
from harness.messages import Block, render, text_block
from harness.proxy.protocols import Item
from harness.transcripts.injected import set_apart
from harness.transcripts.messages import Entry, read

_MEDIA = ("image", "document", "file", "input_audio")


def entry(item: Item, position: int) -> Entry:
    """What an agent wrote in the user's name is set apart. Media too large for the store are only named."""
    role, blocks, where = item.said.role, item.said.blocks, f"Message {position + 1}"
    try:
        return set_apart(read({"role": role, "content": blocks}, where))
    except InputError:
        return set_apart(read({"role": role, "content": list(map(_named, blocks))}, where))


def _named(block: Block) -> Block:
    match block:
        case {"type": "tool_result", "content": list(inner)}:
            return block | {"content": list(map(_named, inner))}
        case {"source": {"type": "text"}}:
            return block
    return text_block(render([block])) if block["type"] in _MEDIA else block
