"""Storing turns: those that were just held, and history from elsewhere."""

import hashlib
import json
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime, time

from harness import iri, tokens
from harness.context.prompt import Prompt
from harness.memory import minutes
from harness.memory.noting import Edit
from harness.messages import Message
from harness.records import Turn, Work
from harness.runner.receipts import for_prompt
from harness.runner.workspace import Workspace, moment
from harness.store.databases.journal import Overtaken
from harness.store.session import Session
from harness.transcripts.messages import Entry, turns_of

_AT_ONCE = 50  # turns a write; between writes, other sessions get their go
_NEAR = 150  # turns from an import's end; those before have no line in a prompt, and can wait for the worker

_Digested = tuple[list[Entry], tuple[str, ...]]  # a turn's messages, and what each is known by


def store(
    workspace: Workspace, session: Session, turns: Sequence[Turn], prompt: Prompt | None = None
) -> None:
    """Write the turns, masked and with their summaries and rules, then index them and tell the worker.

    `prompt` is the one that is about to be sent for them.
    """
    _write(workspace, session, turns, prompt)
    workspace.embed()


def _write(
    workspace: Workspace,
    session: Session,
    turns: Sequence[Turn],
    prompt: Prompt | None,
    *,
    distant: bool = False,
) -> None:
    if session.gone or not turns:
        return
    workspace.pace.busy()
    settings = workspace.config.memory
    turns = [masked(workspace, turn) for turn in turns if turn.number not in session.erased]
    turns = [(minutes.sketched if distant or t.status == "open" else minutes.summarised)(t) for t in turns]
    with workspace.reporting():  # a file that cannot be read must not cost a turn
        workspace.pinning(session.notebook).read_back()
    edit = Edit(session.notebook, settings)
    for turn in turns:
        stored = session.turn(turn.number) if turn.number <= session.last else None
        if stored and stored.stored_at != turn.stored_at:  # a failed write has left its number to another
            raise Overtaken
        if not stored or turn.said_by("user") != stored.said_by("user"):
            edit.hear_rules(turn)
    for hit in prompt.recalled if prompt and turns else ():
        if hit.note and (note := edit.current(hit.note)):
            edit.use(note, turns[0].at, lift=False)
    sizes, states = for_prompt(workspace, session, turns[0].number, prompt) if prompt and turns else ({}, {})
    frame = prompt.frame if prompt else None
    session.write(turns=turns, notes=edit.notes, frame=frame, figures=sizes, states=states)
    with workspace.reporting():  # the turns are stored, and what fails here is made up for later
        workspace.index.catch_up(session.notebook, turns)
        workspace.worker.expect(session, turns)
    if prompt and prompt.crowded_out:
        workspace.warn_once(
            "Some standing notes do not fit the prompt, and come only when recalled. "
            "Pin those that matter, forget others, or raise context.budget.max_input_tokens."
        )
    crowded = prompt is not None and prompt.tokens >= prompt.budget * settings.review.at_budget_share
    workspace.reviews.heard(session, turns, crowded=crowded)


def masked(workspace: Workspace, turn: Turn) -> Turn:
    mask = workspace.masker.block
    return replace(turn, messages=tuple(replace(m, blocks=tuple(map(mask, m.blocks))) for m in turn.messages))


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
    session = workspace.graph.enter(name, user, create=bool(entries))
    work: Work = "model" if use_model else "extractive"
    groups, now, numbers = list(digested(turns_of(entries), whole=whole)), moment(None), list[int]()
    if entries:
        tokens.prepare()
        workspace.index.approach(session.notebook)
    with workspace.worker.queue.holding(name):
        for start in range(0, len(groups), _AT_ONCE):
            chunk = groups[start : start + _AT_ONCE]
            with workspace.lock:
                new, held = _new_turns(session, chunk, work, now)
                _write(workspace, session, new, None, distant=len(groups) - start > _NEAR)
            numbers += held
            if progress:
                progress(sum(len(group) for group, _ in chunk))
    workspace.embed()  # only now, so that the import had the processor to itself
    return [iri.turn(name, number) for number in numbers]


def _new_turns(
    session: Session, groups: list[_Digested], work: Work, now: datetime
) -> tuple[list[Turn], list[int]]:
    """Those that the session lacks, and the number of each group's turn, new or known."""
    new, numbers = list[Turn](), list[int]()
    for group, digests in groups:
        known = (session.holder(digests[-1]) or session.erased_holder(digests[-1])) if digests else None
        if known is None:
            messages = tuple(Message(entry.role, entry.blocks, entry.at or now) for entry in group)
            parent = new[-1].number if new else session.tip
            number = max(session.last, parent) + 1
            turn = Turn(session.name, number, messages, datetime.now(UTC), parent=parent or None)
            turn = replace(turn, pending=work, digests=digests)
            new.append(turn if new else _continued(session, turn) or turn)
        numbers.append(known or new[-1].number)
    return new, numbers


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


def digested(groups: list[list[Entry]], *, whole: bool) -> Iterator[_Digested]:
    """What each message is known by when it comes again.

    A dated turn is known by its own content and time. People do say the same thing twice, so a turn with
    no time of day, like a reply that comes alone, is known only by its place in a whole transcript.
    """
    seen: Counter[str] = Counter()
    digest = ""
    for group in groups:
        alone = len(groups) == 1 and group[0].role == "assistant"
        if (at := group[0].at) and (whole or (at.time() != time() and not alone)):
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
