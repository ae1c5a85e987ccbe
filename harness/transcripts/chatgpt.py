"""ChatGPT's conversations.json: each conversation is a tree, with the node that was last on the screen."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from harness.errors import InputError
from harness.messages import Json
from harness.transcripts import messages
from harness.transcripts.conversation import OFF_BRANCH, Conversation, branch
from harness.transcripts.files import Item
from harness.transcripts.injected import set_apart

_TYPED = ("text", "multimodal_text")
_REASONING = ("thoughts", "reasoning_recap")
_TEXT_KEYS = ("title", "url", "text", "result", "content")


def fits(first: Any) -> bool:
    return isinstance(first, dict) and "mapping" in first


def read(items: Iterable[Item]) -> Iterator[Conversation]:
    for where, item in items:
        try:
            yield _conversation(item, where)
        except (KeyError, TypeError, AttributeError) as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else "a field has another type"
            raise InputError(f"{where}: this is not a conversation as ChatGPT writes it: {cause}.") from None


def _conversation(item: Json, where: str) -> Conversation:
    nodes, skipped = item["mapping"], Counter[str]()
    said = {id: node["message"] for id, node in nodes.items() if node.get("message")}
    tip = item.get("current_node")
    if tip not in nodes:
        tip = max(reversed(said), key=lambda id: said[id].get("create_time") or 0, default=None)
    path = [id for id in branch({id: node.get("parent") for id, node in nodes.items()}, tip) if id in said]
    skipped[OFF_BRANCH] = len(said) - len(path)
    entries, call, at = [], "", item.get("create_time")
    for id in path:
        message, at = said[id], said[id].get("create_time") or at
        role, kind = message["author"]["role"].strip().lower(), message["content"].get("content_type")
        text = "\n".join(_texts(message["content"], skipped))
        hidden = (message.get("metadata") or {}).get("is_visually_hidden_from_conversation")
        if kind in _REASONING:
            skipped["summaries of reasoning"] += 1
        elif role != "tool" and (hidden or not text.strip()):
            skipped["hidden or empty messages"] += 1
        else:
            plain = {"role": role, "content": text, "at": at, "tool_call_id": call}
            if role == "assistant" and (tool := message.get("recipient") or "all") != "all":
                use = {"type": "tool_use", "id": (call := id), "name": tool, "input": {"text": text}}
                plain["content"] = [use]
            entry = messages.read(plain, f"{where}, message {id}")
            entries.append(set_apart(entry, wholly=kind not in _TYPED))
    own = item.get("conversation_id") or item.get("id")
    return Conversation(own and str(own).strip(), entries, skipped, branches=True)


def _texts(content: Json, skipped: Counter[str]) -> Iterator[str]:
    yield from (content[key] for key in _TEXT_KEYS if content.get(key) and isinstance(content[key], str))
    for part in content.get("parts") or ():
        match part:
            case str(text) | {"text": str(text)}:
                yield text
            case {"content_type": str(kind)}:
                skipped["images and recordings, which the file only points to"] += 1
                yield "[image]" if "image" in kind else "[recording]"
