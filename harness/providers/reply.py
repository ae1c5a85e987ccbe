"""A model's answer to one request, as it is put together from a stream of Messages API events."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace

from harness.errors import InputError
from harness.messages import Block, Json, check_block, mend
from harness.plain_json import plain, tool_input
from harness.records import Usage

_TEXTS = ("text", "thinking", "signature")  # the fields of a block that come in pieces
_MOST_TOKENS = 10**9  # a larger count is no count


@dataclass
class Reply:
    on_text: Callable[[str], None] = lambda text: None
    model: str | None = None
    usage: Usage = field(default_factory=Usage)
    stop_reason: str | None = None
    finished: bool = False
    _blocks: dict[int, Block] = field(default_factory=dict)
    _pieces: dict[int, dict[str, list[str]]] = field(default_factory=dict)

    @property
    def blocks(self) -> list[Block]:
        return [self._block(index) for index in self._blocks]

    @property
    def text(self) -> str:
        return "".join(block["text"] for block in self.blocks if block["type"] == "text")

    def reset(self) -> None:
        self.usage, self.stop_reason, self.finished, self._blocks, self._pieces = Usage(), None, False, {}, {}

    def take(self, event: Json) -> None:
        """A block that could not be stored raises `InputError`, and leaves the reply as it was."""
        match event:
            case {"type": "message_start", "message": dict(message)}:
                self.model = _name(message.get("model"))
                self._count(message.get("usage"))
            case {"type": "content_block_start", "index": int(index), "content_block": {"type": str()}}:
                self._start(index, event["content_block"])
            case {"type": "content_block_delta", "index": int(index), "delta": dict(delta)}:
                self._extend(index, delta)
            case {"type": "message_delta", "delta": dict(delta)}:
                self.stop_reason = _name(delta.get("stop_reason")) or self.stop_reason
                self._count(event.get("usage"))
            case {"type": "message_stop"}:
                self.finished = True
            case {"type": "message", "content": list(blocks)}:  # a gateway that does not stream
                self.take({"type": "message_start", "message": event})
                for index, block in enumerate(blocks):
                    self.take({"type": "content_block_start", "index": index, "content_block": block})
                self.stop_reason, self.finished = _name(event.get("stop_reason")), True

    def _start(self, index: int, block: Block) -> None:
        if any(not isinstance(block.get(part) or "", str) for part in _TEXTS):
            raise InputError(f"the text of the block {block!r:.80} is not a string.")
        empty: Block = {"text": ""} if block["type"] == "text" else {}
        given = {"input": tool_input(block.get("input") or "")} if block["type"] == "tool_use" else {}
        check_block(started := plain(block | empty | given))
        self._blocks[index], self._pieces[index] = started, {}
        if empty:
            self._extend(index, {"text": block.get("text")})

    def _extend(self, index: int, delta: Json) -> None:
        if index not in self._blocks:
            self._start(index, {"type": "text"})
        for part in (*_TEXTS, "partial_json"):
            if (piece := delta.get(part)) and isinstance(piece, str):
                self._pieces[index].setdefault(part, []).append(piece)
                if part == "text":
                    self.on_text(mend(piece))

    def _block(self, index: int) -> Block:
        block = self._blocks[index]
        parts = {part: mend("".join(pieces)) for part, pieces in self._pieces[index].items()}
        if arguments := parts.pop("partial_json", None):
            block = block | {"input": tool_input(arguments)}
        return block | {part: (block.get(part) or "") + text for part, text in parts.items()}

    def _count(self, usage: object) -> None:
        """Counts are cumulative, and servers differ on which event carries which."""
        if isinstance(usage, dict):
            counts = {each.name: usage.get(each.name) for each in fields(Usage)}
            sound = {name: n for name, n in counts.items() if type(n) is int and 0 < n < _MOST_TOKENS}
            self.usage = replace(self.usage, **sound)


def _name(value: object) -> str | None:
    return mend(value) if isinstance(value, str) else None
