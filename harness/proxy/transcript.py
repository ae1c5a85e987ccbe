"""The history that a client sent: each message with a digest of all up to it, and grouped into turns."""

import json
from collections.abc import Iterable
from hashlib import sha256

from harness.context.replay import Said
from harness.messages import Block, listed
from harness.proxy.protocols import Item

# A longer run of tool rounds goes on in a turn of its own, so that no request has much to write or to copy.
ROUNDS_A_TURN = 10

_canonical = json.JSONEncoder(sort_keys=True).encode


class Transcript:
    def __init__(self, items: Iterable[Item]) -> None:
        self.items: list[Item] = []
        self.digests: list[str] = []
        self.turns: list[range] = []  # of positions
        self._hash = sha256()
        self._rounds = 0
        for item in items:
            self.add(item)

    def add(self, item: Item) -> None:
        position, replies = len(self.items), item.said.role == "assistant"
        if not position or asks(item.said) or (replies and self._rounds == ROUNDS_A_TURN):
            self.turns.append(range(position, position))
            self._rounds = 0
        self._rounds += replies
        self.turns[-1] = range(self.turns[-1].start, position + 1)
        self._hash.update(b"\xff" + _identity(item.said).encode(errors="surrogatepass"))
        self.digests.append(self._hash.hexdigest()[:24])
        self.items.append(item)


def asks(said: Said) -> bool:
    return said.role == "user" and all(block["type"] != "tool_result" for block in said.blocks)


def _identity(said: Said) -> str:
    """Clients send a reply back in their own way: without its thinking, or with its texts joined."""
    if said.role != "assistant":
        return "\0".join([said.role, *map(_content, said.blocks)])
    words = "".join(
        word for block in said.blocks if block["type"] == "text" for word in block["text"].split()
    )
    calls = [
        (block["id"], block["name"], block["input"]) for block in said.blocks if block["type"] == "tool_use"
    ]
    return f"assistant\0{words}\0{_canonical(calls) if calls else ''}"


def _content(block: Block) -> str:
    if block["type"] == "tool_result":
        return "\1".join([block["tool_use_id"], *map(_content, listed(block.get("content")))])
    return f"{len(block['text'])} {block['text']}" if block["type"] == "text" else _canonical(block)
