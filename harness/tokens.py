"""Counting with tiktoken, and turning its count into an estimate of the provider's."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

from harness.media import media_tokens
from harness.messages import THINKING, Block, listed, text_block, to_json

if TYPE_CHECKING:
    from tiktoken import Encoding

ENCODING = "cl100k_base_offline"
PER_BLOCK = 3
FRESH, WRITE, READ = 1, 1.25, 0.1  # the price of a token: uncached, written to the cache, and read from it
LEAST_CACHED = 512  # tokens; a shorter prefix is not cached

_STRIDE = 100_000  # tiktoken's pattern overflows its stack on much longer runs of white space
_REMEMBERED = 20_000
_counts: dict[tuple[int, int], int] = {}  # keyed by hash and length, so that it keeps no text alive


@cache
def _encoding() -> "Encoding":
    import tiktoken

    return tiktoken.get_encoding(ENCODING)


def prepare() -> None:
    """Load the vocabulary, which takes a third of a second, before anyone has to wait for that."""
    _encoding()


def count(text: str) -> int:
    key = hash(text), len(text)
    if (known := _counts.get(key)) is None:
        if len(_counts) >= _REMEMBERED:
            _counts.clear()
        if len(text) <= _STRIDE:
            known = len(_encoding().encode_ordinary(text))
        else:  # each piece is remembered too, for the texts that start alike
            known = sum(count(text[at : at + _STRIDE]) for at in range(0, len(text), _STRIDE))
        _counts[key] = known
    return known


def wide_share(text: str, tokens: int) -> float:
    """Roughly what part of the text's tokens is Chinese or another script beyond ASCII."""
    if text.isascii() or not tokens:
        return 0.0
    wide = (len(text.encode(errors="replace")) - len(text)) * 0.6
    narrow = len(text.encode("ascii", "ignore")) * 0.3
    return wide / (wide + narrow or 1)


def billable(block: Block) -> str:
    """The text by which a block of a request is counted. Images and PDFs come on top: see `pictured`."""
    if block["type"] == "text":
        return str(block["text"])
    if block["type"] == "tool_result":
        return f"{block['tool_use_id']}\n" + "\n\n".join(map(billable, _inside(block)))
    if block["type"] in ("image", "document", "image_url", "file"):
        labels = [str(block[key]) for key in ("title", "context") if block.get(key)]
        return "\n".join([*labels, *map(billable, _inside(block))])
    if block["type"] in THINKING:  # the text may be hidden, and then the signature stands for it
        return "".join(str(block.get(part, "")) for part in ("thinking", "signature", "data"))
    return to_json(block)


def pictured(block: Block) -> int:
    """The provider's tokens for the images and PDFs in a block, which no tokenizer's ratio applies to."""
    return media_tokens(block) or sum(map(pictured, _inside(block)))


def _inside(block: Block) -> Iterable[Block]:
    match block:
        case {"type": "tool_result", "content": content}:
            return listed(content)
        case {"type": "document", "source": {"type": "text", "data": content} | {"content": content}}:
            return map(_document_part, content if isinstance(content, list) else [content])
    return ()


def _document_part(part: Any) -> Block:
    """Nothing has checked what a proxy's client put in a document."""
    match part:
        case {"type": "text", "text": str()} | {"type": "image"}:
            return dict(part)
    return text_block(part if isinstance(part, str) else to_json(part))


@dataclass(frozen=True)
class Meter:
    """Provider tokens per tiktoken token, which differ for ASCII (`narrow`) and Chinese (`wide`)."""

    narrow: float = 1.0
    wide: float = 1.0
    overhead: int = 0  # what the provider may add to every request

    def text(self, text: str, tokens: int | None = None) -> int:
        tokens = count(text) if tokens is None else tokens
        if self.narrow == self.wide:
            return math.ceil(tokens * self.narrow)
        return math.ceil(tokens * (self.narrow + (self.wide - self.narrow) * wide_share(text, tokens)))

    def line(self, text: str, tokens: int | None = None) -> int:
        """With the line break that follows it."""
        return self.text(text, (count(text) if tokens is None else tokens) + 1)

    def block(self, text: str) -> int:
        """As a content block of its own."""
        return self.text(text, count(text) + PER_BLOCK)

    def blocks(self, blocks: Iterable[Block]) -> int:
        return sum(self.block(billable(block)) + pictured(block) for block in blocks)
