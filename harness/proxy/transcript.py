"""The history that a client sent: each message with a digest of all up to it, and grouped into turns."""

import json
import operator
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from hashlib import sha256
from itertools import pairwise, starmap, takewhile

from harness.context.replay import Said
from harness.latest import Latest
from harness.messages import Block, Json, listed
from harness.proxy.caller import Caller
from harness.proxy.protocols import Item, Protocol

# A longer run of tool rounds goes on in a turn of its own, so that no request has much to write or to copy.
ROUNDS_A_TURN = 10

_REMEMBERED = 8
_canonical = json.JSONEncoder(sort_keys=True).encode


@dataclass(frozen=True)
class Transcript:
    items: tuple[Item, ...] = ()
    digests: tuple[str, ...] = ()
    turns: tuple[range, ...] = ()  # the positions of each one's messages
    compacted: bool = False  # whether the upstream has summarised a part of it

    def adding(self, items: Iterable[Item]) -> "Transcript":
        new, digests = tuple(items), list(self.digests)
        for item in new:
            identity = (digests[-1] if digests else "") + _identity(item.said)
            digests.append(sha256(identity.encode(errors="surrogatepass")).hexdigest()[:24])
        compacted = self.compacted or any(b["type"] == "compaction" for item in new for b in item.said.blocks)
        whole, last = self.items + new, self.turns[-1].start if self.turns else 0
        return Transcript(whole, tuple(digests), (*self.turns[:-1], *_turns(whole, last)), compacted)

    def up_to(self, length: int) -> "Transcript":
        if self.compacted:  # perhaps only in the part that goes
            return Transcript().adding(self.items[:length])
        begun = self.turns[: bisect_left(self.turns, length, key=lambda turn: turn.start)]
        turns = (*begun[:-1], range(begun[-1].start, length)) if begun else ()
        return Transcript(self.items[:length], self.digests[:length], turns)


class Reader:
    """It remembers the latest histories, since comparing a message is far quicker than reading it."""

    def __init__(self) -> None:
        self._latest = Latest[tuple[Protocol, Caller, str], tuple[Sequence[Json], Transcript]](_REMEMBERED)

    def read(self, protocol: Protocol, caller: Caller, messages: Sequence[Json]) -> Transcript:
        key = protocol, caller, "".join(Transcript().adding(map(protocol.read, messages[:1])).digests)
        before, known = self._latest.get(key) or ((), Transcript())
        same = sum(takewhile(bool, map(operator.eq, before, messages)))
        transcript = known.up_to(same).adding(map(protocol.read, messages[same:]))
        self._latest.put(key, (messages, transcript))
        return transcript


def asks(said: Said) -> bool:
    return said.role == "user" and all(block["type"] != "tool_result" for block in said.blocks)


def _turns(items: Sequence[Item], first: int) -> Iterator[range]:
    """From the turn that starts at `first`."""
    starts, rounds = [], 0
    for position, item in enumerate(items[first:], first):
        replies = item.said.role == "assistant"
        if position == first or (rounds == ROUNDS_A_TURN if replies else asks(item.said)):
            starts.append(position)
            rounds = 0
        rounds += replies
    return starmap(range, pairwise([*starts, len(items)]))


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
