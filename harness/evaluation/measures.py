"""What a request takes and holds. It is judged by its body alone, whoever built it."""

import re
from collections.abc import Iterable, Iterator

from harness import tokens
from harness.messages import Block, Json, render, to_json

PIECE = 24  # characters
ENOUGH = 0.8  # of a message's pieces

_SPEAKER = re.compile(r"^\w+: ")
_FILLER = r"[\W_]"


def parts(request: Json) -> Iterator[tuple[str, Block, int]]:
    """The role, block and tokens of each part, in the order in which a model reads them."""
    if tools := request.get("tools"):
        yield "tools", {"tools": tools}, tokens.count(to_json(tools))
    for role, block in _blocks(request):
        yield role, block, tokens.Meter().blocks([block])


def size(request: Json) -> int:
    """By tiktoken: all its text, its tool definitions as JSON, and 3 tokens a block."""
    return sum(count for _, _, count in parts(request))


def recalls(request: Json, evidence: Iterable[str], budget: int) -> bool:
    """Whether the request fits the budget and has all of these messages in it."""
    text = render(block for _, block in _blocks(request))
    plain = _plain(text)

    def has(message: str) -> bool:
        pieces = _pieces(_plain(_SPEAKER.sub("", message)))
        if not pieces:  # nothing but punctuation
            return message.strip() in text
        return sum(piece in plain for piece in pieces) / len(pieces) >= ENOUGH

    return all(map(has, evidence)) and size(request) <= budget


def holds(reply: str, expected: str) -> bool:
    """Case, spaces and punctuation aside. A number is not found inside a longer one."""
    wanted = _plain(expected)
    if not wanted:
        return expected.strip() in reply
    before, after = r"(?<!\d)" * wanted[0].isdigit(), r"(?!\d)" * wanted[-1].isdigit()
    return bool(re.search(before + f"{_FILLER}*".join(wanted) + after, reply.casefold()))


def _blocks(request: Json) -> Iterator[tuple[str, Block]]:
    for message in ({"role": "system", "content": request.get("system", ())}, *request["messages"]):
        yield from ((message["role"], block) for block in message["content"])


def _plain(text: str) -> str:
    return re.sub(f"{_FILLER}+", "", text.casefold())


def _pieces(text: str) -> list[str]:
    """Whole pieces, end to end. A shorter text is its own piece."""
    if 0 < len(text) < PIECE:
        return [text]
    return [text[at : at + PIECE] for at in range(0, len(text) - PIECE + 1, PIECE)]
