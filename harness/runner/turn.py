"""One turn: recall, assemble, record the question, call, follow lookups, record the answer."""

import asyncio
import logging
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime

from harness.errors import PromptTooLongError
from harness.events import Done, Event, Lookup, Text
from harness.messages import THINKING, Block, Json, Message, text_block
from harness.providers.reply import Reply
from harness.records import Status, Turn, Usage, Work
from harness.runner import prompting, recording
from harness.runner.rounds import Rounds
from harness.runner.tools import Tools, page_size
from harness.runner.workspace import Workspace, moment

SHRINKS = 3  # times that a request is made smaller after "prompt is too long"

_NOTICES = {
    "max_tokens": "The reply was cut off at {limit} tokens. Raise context.budget.reserve_output_tokens.",
    "model_context_window_exceeded": "The reply was cut off: the model's window is full. Lower the budget.",
    "refusal": "The model declined to go on.",
    "tool_use": "The model was still calling tools at the end of context.max_lookup_rounds.",
    "schema_enforcement_failed": "The model's tool call was malformed, and was not run.",
}

log = logging.getLogger("harness")


async def converse(
    workspace: Workspace,
    name: str,
    text: str,
    user: str | None,
    at: datetime | None,
    emit: Callable[[Event], None],
) -> Done:
    text = prompting.checked(text)
    async with workspace.models.floor(name):
        exchange = Exchange(workspace, name, text, user, at, emit)
        try:
            await exchange.run()
        except BaseException:
            exchange.save("failed")
            raise
        exchange.save("complete")
    emit(done := exchange.done())
    return done


class Exchange:
    def __init__(
        self,
        workspace: Workspace,
        name: str,
        text: str,
        user: str | None,
        at: datetime | None,
        emit: Callable[[Event], None],
    ) -> None:
        self._workspace = workspace
        self._at, self._now = at, moment(at)
        self._text = text
        self._emit = emit
        self._session = workspace.graph.enter(name, user, create=True)
        self._turn: Turn | None = None
        self._replies: list[Reply] = []
        self._looked_up: list[str] = []
        self._spoken: list[str] = []
        self._apart = False

    async def run(self) -> None:
        workspace, session, most = (
            self._workspace,
            self._session,
            self._workspace.config.context.max_lookup_rounds,
        )
        query = await asyncio.to_thread(prompting.query, workspace, session, self._text, self._now)
        with workspace.lock:
            assembly = prompting.gather(workspace, session, self._text, query)
            rounds = Rounds(assembly)
            self._turn = self._question()
            recording.store(workspace, session, [self._turn], rounds.prompt)
        tools = Tools(workspace, session, self._turn.number, self._now, page_size(assembly), self._looked_up)
        for lookups in range(most + 1):
            reply = await self._call(rounds, last=lookups == most)
            calls = [block for block in reply.blocks if block["type"] == "tool_use"]
            if (
                not calls
                or not assembly.tools
                or lookups == most
                or reply.stop_reason not in ("tool_use", "end_turn")
            ):
                return
            results = [await asyncio.to_thread(tools.answer, call) for call in calls]
            for call, result in zip(calls, results, strict=True):
                self._emit(Lookup(call["name"], call["input"], "is_error" in result))
            with workspace.lock:
                rounds.add(reply.blocks, results)

    def save(self, status: Status) -> None:
        """The lookups are not stored: their text is in the graph already, and must not be learnt twice."""
        blocks: list[Block] = [b for reply in self._replies for b in reply.blocks if b["type"] in THINKING]
        blocks += [text_block("".join(self._spoken))] if self._spoken else []
        answer = [Message("assistant", tuple(blocks), moment(self._at))] if blocks else []
        last = self._replies[-1] if self._replies else Reply()
        with self._workspace.lock:
            question = self._turn or self._question()
            self._turn = replace(
                question,
                messages=(*question.messages, *answer),
                status=status,
                model=last.model,
                usage=sum((reply.usage for reply in self._replies), Usage()),
                stop_reason=last.stop_reason,
                looked_up=tuple(dict.fromkeys(self._looked_up)),
            )
            recording.store(self._workspace, self._session, [self._turn])

    def done(self) -> Done:
        assert self._turn and self._turn.usage
        stop, reply = self._turn.stop_reason, "".join(self._spoken)
        if stop in ("end_turn", "stop_sequence", None):
            notice = None if reply.strip() else "The model sent an empty reply."
        else:
            limit = self._workspace.config.context.budget.reserve_output_tokens
            notice = _NOTICES.get(stop, "The reply stopped early: {stop}.").format(limit=limit, stop=stop)
        if notice:
            log.warning(notice)
        sizes = tuple(reply.usage.prompt_tokens for reply in self._replies)
        return Done(self._turn.iri, reply, self._turn.usage, sizes, stop, notice)

    def _question(self) -> Turn:
        message = Message("user", (text_block(self._text),), self._now)
        work: Work = "model" if self._workspace.config.memory.batch.use_model else "extractive"
        session = self._session
        number, parent = session.last + 1, session.tip or None
        return Turn(session.name, number, (message,), datetime.now(UTC), "open", parent, pending=work)

    async def _call(self, rounds: Rounds, *, last: bool) -> Reply:
        models = self._workspace.models
        self._replies.append(reply := Reply(self._speak))
        self._apart = bool(self._spoken)
        for shrinks in range(SHRINKS + 1):
            request: Json = rounds.request | ({"tool_choice": {"type": "none"}} if last else {})
            try:
                await models.send(request, reply)
                break
            except PromptTooLongError as error:
                if shrinks == SHRINKS:
                    raise
                models.calibration.shrink(request, rounds.tokens, error)
                with self._workspace.lock:
                    rounds.shrink(models.calibration.budget(request["model"]))
        return reply

    def _speak(self, text: str) -> None:
        """What the model says before and after a lookup are paragraphs of one reply."""
        text, self._apart = "\n\n" + text if self._apart else text, False
        self._spoken.append(text)
        self._emit(Text(text))
