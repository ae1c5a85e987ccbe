"""Messages, held as the raw content blocks of the Messages API, and their plain rendering."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from harness.errors import InputError

Role = Literal["user", "assistant", "system"]
Json = dict[str, Any]
Block = Json

THINKING = ("thinking", "redacted_thinking")
MAX_MESSAGE = 16_000_000  # characters
MAX_BLOCKS = 10_000  # in a message

_READ = ("text", "tool_use", "tool_result")


@dataclass(frozen=True)
class Message:
    role: Role
    blocks: tuple[Block, ...]
    at: datetime

    @property
    def text(self) -> str:
        """What the speaker wrote: no tool calls, results or documents."""
        return "\n\n".join(block["text"] for block in self.blocks if block["type"] == "text")

    @property
    def plain(self) -> str:
        return render(self.blocks)

    @property
    def speaker(self) -> str:
        return "tool" if self.has("tool_result") else self.role

    def has(self, block_type: str) -> bool:
        return any(block["type"] == block_type for block in self.blocks)


def text_block(text: str) -> Block:
    return {"type": "text", "text": text}


def text_document(text: str) -> Block:
    return {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": text}}


def listed(content: str | Iterable[Block] | None) -> list[Block]:
    """Content as blocks, which a string is short for."""
    return [] if not content else [text_block(content)] if isinstance(content, str) else list(content)


def to_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def mend(text: str) -> str:
    """Turn halves of surrogate pairs, which no store or provider takes, into U+FFFD."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def check_size(characters: int) -> None:
    if characters > MAX_MESSAGE:
        raise InputError(f"The message has {characters:,} characters, and the limit is {MAX_MESSAGE:,}.")


def check_block(block: Any) -> None:
    """A type that we read is also given its usual spelling, or the block would pass for an unknown one."""
    if isinstance(block, dict) and (usual := str(block.get("type")).strip().lower()) in _READ:
        block["type"] = usual
    match block:
        case {"type": "text", "text": str()}:
            pass
        case {"type": "tool_use", "id": str(), "name": str(), "input": dict()}:
            pass
        case {"type": "tool_result", "tool_use_id": str()} if isinstance(block.get("content"), str | None):
            pass
        case {"type": "tool_result", "tool_use_id": str(), "content": list(inner)}:
            for each in inner:
                check_block(each)
        case {"type": str(kind)} if kind not in _READ:
            pass
        case _:
            raise InputError(f"the block {block!r:.80} lacks its type, or a field that its type needs.")


def of_type(block_type: str, messages: Iterable[Message]) -> Iterator[Block]:
    return (block for message in messages for block in message.blocks if block["type"] == block_type)


def render(blocks: Iterable[Block]) -> str:
    """Blocks as plain text. Thinking is left out, and binary data is only named."""
    return "\n\n".join(_render(block) for block in blocks if block["type"] not in THINKING)


def result_text(block: Block) -> str:
    content = block.get("content") or ""
    return content if isinstance(content, str) else render(content)


def _render(block: Block) -> str:
    match block:
        case {"type": "text", "text": str(text)}:
            return text
        case {"type": "tool_use"}:
            arguments = (f"{k}: {v if isinstance(v, str) else to_json(v)}" for k, v in block["input"].items())
            return f"[call {block['name']}] " + "\n".join(arguments)
        case {"type": "tool_result"}:
            return f"[{'error' if block.get('is_error') else 'result'}] {result_text(block)}"
        case {"type": "document", "source": {"type": "text", "data": str(text)}}:
            return f"[document] {text}"
        case {"type": "image" | "image_url" | "document" | "file" | "input_audio"}:
            return f"[{block['type']}]"
    return f"[{block['type']}] {to_json({key: value for key, value in block.items() if key != 'type'})}"
