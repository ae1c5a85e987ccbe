"""Past turns as messages that any provider accepts, whatever was stored."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from harness import iri
from harness.context.excerpt import clip
from harness.messages import THINKING, Block, Json, Message, render, result_text, text_block
from harness.records import Turn
from harness.tokens import Meter
from harness.wording import Wording

_TOOL_NAME = re.compile(r"[a-zA-Z0-9_-]{1,128}")
_NOT_IN_ID = re.compile(r"[^a-zA-Z0-9_-]")


@dataclass(frozen=True)
class Said:
    """One message of a request."""

    role: str
    blocks: tuple[Block, ...]

    @classmethod
    def text(cls, role: str, *texts: str) -> "Said":
        return cls(role, tuple(text_block(text) for text in texts if text.strip()))


def cost(messages: Iterable[Said], meter: Meter) -> int:
    return sum(meter.blocks(message.blocks) for message in messages)


def merge(messages: Iterable[Said]) -> list[Json]:
    """Roles strictly alternate, which some servers' chat templates insist on."""
    runs = groupby((message for message in messages if message.blocks), lambda message: message.role)
    return [{"role": role, "content": [block for m in run for block in m.blocks]} for role, run in runs]


def verbatim(turn: Turn, wording: Wording) -> list[Said]:
    """The turn word for word, less its thinking, which is bound to a prompt that has since changed."""
    spoken = [message for message in turn.messages if message.role != "system"]
    runs = [list(run) for _, run in groupby(spoken, lambda message: message.role)]
    messages = [replace(run[0], blocks=tuple(block for m in run for block in m.blocks)) for run in runs]
    said: list[Said] = []
    calls: dict[str, str] = {}
    for position, message in enumerate(messages):
        if message.role == "user":
            said.append(_answering(message, calls, seen=turn.stop_reason is not None))
        else:
            calls = _answered(turn, position, messages)
            said.append(_calling(message, dict(calls)))
    if turn.status != "complete":
        said.append(Said.text("assistant", wording.say("unanswered")))
    return said


def abridged(turn: Turn, room: int, meter: Meter, wording: Wording) -> list[Said]:
    """What the two sides wrote, each cut to its share of `room`, and a pointer to the rest."""
    gap = wording.say("omitted", iri=iri.block(turn.number))
    question, answer = turn.said_by("user"), turn.said_by("assistant")
    if any(message.has("tool_result") for message in turn.messages):
        answer = f"{gap}\n{answer}"
    room -= 2 * meter.block("")
    question = clip(question, max(room // 2, room - meter.text(answer)), meter, gap)
    answer = clip(answer, room - meter.text(question), meter, gap)
    return [Said.text("user", question), Said.text("assistant", answer)]


def _answered(turn: Turn, position: int, messages: Sequence[Message]) -> dict[str, str]:
    """The calls of one message that the next one answers, each with an id that no other call has."""
    following = messages[position + 1].blocks if position + 1 < len(messages) else ()
    results = {block["tool_use_id"] for block in following if block["type"] == "tool_result"}
    return {
        block["id"]: f"{_NOT_IN_ID.sub('_', block['id'])[:40]}_{turn.number}_{position}_{number}"
        for number, block in enumerate(messages[position].blocks)
        if block["type"] == "tool_use" and block["id"] in results and _TOOL_NAME.fullmatch(block["name"])
    }


def _calling(message: Message, calls: dict[str, str]) -> Said:
    blocks: list[Block] = []
    for block in message.blocks:
        if block["type"] == "tool_use" and block["id"] in calls and _TOOL_NAME.fullmatch(block["name"]):
            call = {"id": calls.pop(block["id"]), "name": block["name"], "input": block["input"]}
            blocks.append({"type": "tool_use", **call})
        else:
            blocks += _as_text(block)
    return Said("assistant", tuple(blocks))


def _answering(message: Message, calls: dict[str, str], *, seen: bool) -> Said:
    """Images and PDFs stay if a model has `seen` them, and so they are known to be valid."""
    results: list[Block] = []
    rest: list[Block] = []
    for block in message.blocks:
        if block["type"] == "tool_result" and block["tool_use_id"] in calls:
            results.append(
                tool_result(calls.pop(block["tool_use_id"]), result_text(block), block.get("is_error"))
            )
        elif seen and block["type"] in ("image", "document") and _is_encoded(block):
            rest.append(block)
        else:
            rest += _as_text(block)
    return Said("user", (*results, *rest))


def _is_encoded(block: Block) -> bool:
    return isinstance(source := block.get("source"), dict) and source.get("type") == "base64"


def tool_result(call: str, text: str, failed: object = False) -> Block:
    block: Block = {
        "type": "tool_result",
        "tool_use_id": call,
        "content": text if text.strip() else "(empty)",
    }
    return block | {"is_error": True} if failed else block


def _as_text(block: Block) -> list[Block]:
    text = "" if block["type"] in THINKING else render([block])
    return [text_block(text)] if text.strip() else []
