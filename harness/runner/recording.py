"""Storing turns: those that were just held, and history from elsewhere."""

import hashlib
import json
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime

from harness import iri
from harness.memory import blackboard, minutes
from harness.messages import Message
from harness.records import Frame, Turn, Work
from harness.runner.workspace import Workspace, moment
from harness.store.session import Session
from harness.transcripts.messages import Entry

_AT_ONCE = 50  # turns a write; between writes, other sessions get their go


def store(workspace: Workspace, session: Session, turns: Sequence[Turn], frame: Frame | None = None) -> None:
    """Write the turns with their summaries and rules, then index them and queue them for the worker."""
    worker = workspace.worker  # it must have read its backlog before an open turn joins that
    turns = [minutes.summarised(turn) for turn in turns]
    edit = blackboard.Edit(session, workspace.config.memory)
    for turn in turns:
        edit.hear_rules(turn)
    session.write(turns=turns, notes=edit.notes, frame=frame)
    worker.queue.put(session, (turn.number for turn in turns if turn.status != "open"))
    workspace.index.add(session, turns)
    if workspace.embedding:
        workspace.embedding.wake()


def record(
    workspace: Workspace,
    name: str,
    entries: Sequence[Entry],
    user: str | None,
    *,
    whole: bool,
    use_model: bool,
    progress: Callable[[int], None] | None = None,
) -> list[str]:
    """The IRI of each turn in `entries`, whether it was added now or was known."""
    now = moment(None)
    work: Work = "model" if use_model else "extractive"
    session = workspace.graph.enter(name, user, create=bool(entries))
    groups = list(_digested(_grouped(entries), whole=whole))
    numbers: list[int] = []
    for start in range(0, len(groups), _AT_ONCE):
        with workspace.lock:
            new: list[Turn] = []
            for group, digests in groups[start : start + _AT_ONCE]:
                number = session.holder(digests[-1]) if digests else None
                if number is None:
                    messages = tuple(Message(entry.role, entry.blocks, entry.at or now) for entry in group)
                    number = max(session.last, new[-1].number if new else 0) + 1
                    parent = new[-1].number if new else session.tip or None
                    turn = Turn(
                        name,
                        number,
                        messages,
                        datetime.now(UTC),
                        parent=parent,
                        pending=work,
                        digests=digests,
                    )
                    new.append(turn if new else _continued(session, turn) or turn)
                    number = new[-1].number
                numbers.append(number)
                if progress:
                    progress(len(group))
            if new:
                store(workspace, session, new)
        workspace.graph.settle()
    return [iri.mint(name, iri.block(number)) for number in numbers]


def _continued(session: Session, turn: Turn) -> Turn | None:
    """The session's newest turn with the rest of `turn` added, if that is what `turn` is."""
    if not session.tip or session.tip in session.hidden:
        return None
    if (last := session.turn(session.tip)).status != "complete" or last.usage:
        return None
    known = len(last.messages)
    if known <= len(turn.digests) and set(last.digests) == set(turn.digests[:known]):
        rest = turn.messages[known:]  # the same transcript, grown
    elif _awaits(last.messages[-1], turn.messages[0]):
        rest = turn.messages  # recorded a message at a time
    else:
        return None
    digests = tuple({*last.digests, *turn.digests})
    return replace(last, messages=(*last.messages, *rest), digests=digests, pending=turn.pending)


def _awaits(last: Message, following: Message) -> bool:
    return following.has("tool_result") or (following.role == "assistant" and last.role != "assistant")


def _grouped(entries: Sequence[Entry]) -> list[list[Entry]]:
    """Each message of the user's opens a turn, unless it carries tool results."""
    groups: list[list[Entry]] = []
    for entry in entries:
        opens = entry.role != "assistant" and all(block["type"] != "tool_result" for block in entry.blocks)
        if not groups or (opens and groups[-1][-1].role != "system"):
            groups.append([])
        groups[-1].append(entry)
    return groups


def _digested(groups: list[list[Entry]], *, whole: bool) -> Iterator[tuple[list[Entry], tuple[str, ...]]]:
    """What each message is known by when it comes again.

    A dated turn is known by its own content and time. An undated one is known only by its place in a whole
    transcript, since people do say the same thing twice.
    """
    seen: Counter[str] = Counter()
    digest = ""
    for group in groups:
        if group[0].at:
            seen[opening := _digest("", group[0])] += 1
            digest = str(seen[opening])
        elif not whole:
            yield group, ()
            continue
        yield group, tuple(digest := _digest(digest, entry) for entry in group)


def _digest(before: str, entry: Entry) -> str:
    content = json.dumps(
        [before, entry.role, entry.blocks, entry.at and entry.at.timestamp()], sort_keys=True
    )
    return hashlib.sha256(content.encode()).hexdigest()[:24]
