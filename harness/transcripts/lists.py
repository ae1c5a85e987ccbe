"""Anthropic's and OpenAI's message lists, and the request bodies or other objects that hold one."""

from collections.abc import Iterable, Iterator
from typing import Any

from harness.transcripts import messages
from harness.transcripts.conversation import Conversation
from harness.transcripts.files import Item
from harness.transcripts.injected import set_apart


def fits(first: Any) -> bool:
    fields = messages.fields_of(first)
    return isinstance(fields.get("messages"), list) or {"role", "content"} <= fields.keys()


def read(items: Iterable[Item]) -> Iterator[Conversation]:
    loose = Conversation()
    for where, item in items:
        if isinstance((fields := messages.fields_of(item)).get("messages"), list):
            yield _held(fields, where)
        else:
            loose.entries.append(set_apart(messages.read(item, where)))
    if loose.entries:
        yield loose


def _held(body: dict[str, Any], where: str) -> Conversation:
    conversation = Conversation(str(body.get("id") or "").strip() or None)
    if system := body.get("system"):
        conversation.entries.append(messages.read({"role": "system", "content": system}, f"{where}, system"))
    conversation.entries += map(set_apart, messages.read_all(body["messages"], f"{where}, message"))
    if isinstance(tools := body.get("tools"), list):
        conversation.skipped["tool definitions"] = len(tools)
    return conversation
