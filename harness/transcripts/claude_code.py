"""Claude Code's logs: a line an event, each naming its parent."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from harness.errors import InputError
from harness.transcripts import messages
from harness.transcripts.conversation import OFF_BRANCH, Conversation, branch
from harness.transcripts.files import Item
from harness.transcripts.injected import set_apart
from harness.transcripts.messages import Entry

_MARKS = {"parentUuid", "leafUuid", "sessionId", "snapshot"}
_NOT_TYPED = ("isMeta", "isCompactSummary", "isVisibleInTranscriptOnly", "sourceToolUseID", "toolUseResult")


class _Said(NamedTuple):
    entry: Entry
    reply: str  # the id of the model's reply, each of whose blocks has a line of its own

    def ids(self, key: str) -> set[str]:
        return {str(block[key]) for block in self.entry.blocks if key in block}


def fits(first: Any) -> bool:
    return isinstance(first, dict) and "type" in first and "role" not in first and bool(_MARKS & first.keys())


def read(items: Iterable[Item]) -> Iterator[Conversation]:
    conversation = Conversation(branches=True)
    parents: dict[str, str | None] = {}
    said: dict[str, _Said] = {}
    for where, line in items:
        if not isinstance(line, dict) or not isinstance(line.get("type"), str):
            raise InputError(f"{where}: a line of a Claude Code log is an object with a type.")
        id = str(line.get("uuid") or where)
        if ("uuid" in line and not line.get("isSidechain")) or ("message" in line and "uuid" not in line):
            # A compaction starts a new root, and a resumed log may name a parent in another file.
            parent = str(line.get("parentUuid") or line.get("logicalParentUuid"))
            parents.setdefault(id, parent if parent in parents else next(reversed(parents), None))
        if reason := _unwanted(line):
            conversation.skipped[reason] += 1
        else:
            said[id] = _said(line, where)
            conversation.id = str(line.get("sessionId") or "") or conversation.id
    conversation.entries = list(_current(said, set(branch(parents, next(reversed(said), None)))))
    conversation.skipped[OFF_BRANCH] = len(said) - len(conversation.entries)
    yield conversation


def _unwanted(line: dict[str, Any]) -> str | None:
    if line.get("isSidechain"):
        return "lines of subagents"
    if line.get("isApiErrorMessage"):
        return "notices of API errors"
    return None if line["type"].strip().lower() in ("user", "assistant") else "lines that hold no message"


def _said(line: dict[str, Any], where: str) -> _Said:
    message = messages.fields_of(line.get("message"))
    entry = messages.read({"role": line["type"], **message, "at": line.get("timestamp")}, where)
    by_program = messages.fields_of(line.get("origin")).get("kind", "human") != "human"
    wholly = by_program or entry.has("tool_result") or any(map(line.get, _NOT_TYPED))
    return _Said(set_apart(entry, wholly=wholly), str(message.get("id") or where))


def _current(said: dict[str, _Said], path: set[str]) -> Iterator[Entry]:
    """Calls made in parallel look like branches, so the rest of a reply and its results are kept too."""
    replies = {each.reply for id, each in said.items() if id in path}
    answered = {call for id, each in said.items() if id in path for call in each.ids("tool_use_id")}
    waiting: set[str] = set()
    for each in said.values():
        if each.reply in replies or each.ids("tool_use_id") & waiting:
            waiting = (waiting | each.ids("id") - answered) - each.ids("tool_use_id")
            yield each.entry
