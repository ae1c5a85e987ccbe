"""A prompt: the request, and an account of how it came to be."""

from collections.abc import Sequence
from dataclasses import dataclass

from harness.context.replay import Said, merge
from harness.messages import Block, Json
from harness.records import Frame, Hit


@dataclass(frozen=True)
class Prompt:
    request: Json  # the body, as it is sent
    tokens: int  # an estimate of the provider's count
    budget: int
    sections: dict[str, int]  # tokens by section, in the order of the request
    verbatim: range  # the turns that are in it word for word
    folded: range  # the turns that this request turns into summaries
    recalled: tuple[Hit, ...]
    left_out: tuple[str, ...]  # what did not fit, in words
    crowded_out: tuple[str, ...]  # rules and given notes among that; they are only recalled
    frame: Frame  # the start that the next request keeps; `frame.lines` are the summaries and roll-ups
    texts: dict[str, str]  # of the sections that are neither turns nor passages


def breakpoint(blocks: Sequence[Block]) -> tuple[Block, ...]:
    """The blocks, with a cache breakpoint after the last."""
    return (*blocks[:-1], *(block | {"cache_control": {"type": "ephemeral"}} for block in blocks[-1:]))


def cached(messages: Sequence[Said]) -> list[Said]:
    """The messages, with a cache breakpoint after the last."""
    messages = [message for message in messages if message.blocks]
    return [*messages[:-1], *(Said(last.role, breakpoint(last.blocks)) for last in messages[-1:])]


def with_rounds(request: Json, rounds: Sequence[Said]) -> Json:
    """The request, followed by the tool rounds of the open turn."""
    return request | {"messages": [*request["messages"], *merge(cached(rounds))]}
