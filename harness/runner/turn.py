"""One turn: recall, assemble, record the question, call, run tools and lookups, record the answer."""

import asyncio
import logging
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import UTC, datetime

from harness.context.assemble import Assembly
from harness.context.replay import tool_result
from harness.errors import PromptTooLongError
from harness.events import Done, Event, Lookup, Text, ToolCall
from harness.messages import THINKING, Block, Json, Message, listed, text_block, to_json
from harness.providers.reply import Reply
from harness.records import Status, Turn, Usage, Work
from harness.runner import prompting, recording
from harness.runner.question import Question
from harness.runner.reminding import reminded
from harness.runner.rounds import Rounds
from harness.runner.tools import NAMES, Tools, page_size
from harness.runner.workspace import Workspace, moment
from harness.tokens import count

SHRINKS = 3  # times that a request is made smaller after "prompt is too long"

_NOTICES = {
    "max_tokens": "The reply was cut off at {limit} tokens. Raise context.budget.reserve_output_tokens.",
    "model_context_window_exceeded": "The reply was cut off: the model's window is full. Lower the budget.",
    "refusal": "The model declined to go on.",
    "tool_use": "The model was still calling tools after context.max_lookup_rounds or max_tool_rounds.",
    "schema_enforcement_failed": "The model's tool call was malformed, and was not run.",
}

log = logging.getLogger("harness")


async def converse(
    workspace: Workspace, name: str, question: Question, emit: Callable[[Event], None]
) -> Done:
    async with workspace.models.floor(name):
        exchange = Exchange(workspace, name, question, emit)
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
        self, workspace: Workspace, name: str, question: Question, emit: Callable[[Event], None]
    ) -> None:
        self._workspace = workspace
        self._question, self._now = question, moment(question.at)
        self._emit = emit
        self._session = workspace.graph.enter(name, question.user, create=True)
        self._turn: Turn | None = None
        self._replies: list[Reply] = []
        self._looked_up: list[str] = []
        self._told: set[str] = set()  # the environment notes that have been shown
        self._spoken: list[str] = []
        self._apart = False
        # Lookups are not stored: their text is in the graph already, and must not be learnt twice.
        self._calls: list[Block] = []  # to the caller's tools since the last save, and their results
        self._results: list[Block] = []
        self._saved = 0, 0  # how many replies, and pieces of text

    async def run(self) -> None:
        workspace, session, question = self._workspace, self._session, self._question
        query = await asyncio.to_thread(prompting.query, workspace, session, question.text, self._now)
        with workspace.lock:
            rounds = Rounds(prompting.gather(workspace, session, question.text, query), question)
            self._turn = self._opened()
            recording.store(workspace, session, [self._turn], rounds.prompt)
        memory, settings = self._memory(rounds.assembly, self._turn.number), workspace.config.context
        most = settings.max_tool_rounds if question.functions else settings.max_lookup_rounds
        lookups = 0  # rounds in a row; after too many they are refused, and after as many more the turn ends
        for done in range(most + 1):
            reply = await self._call(rounds, last=done == most)
            calls = _calls(reply) if rounds.assembly.tools else []
            if not calls or done == most or lookups > 2 * settings.max_lookup_rounds:
                return
            look_up = memory.answer if lookups < settings.max_lookup_rounds else memory.refuse
            results = [await self._answer(call, look_up) for call in calls]
            lookups = 0 if self._calls else lookups + 1
            if self._calls:
                await asyncio.to_thread(self.save, "open")
            with workspace.lock:
                rounds.add(reply.blocks, results)

    def save(self, status: Status) -> None:
        with self._workspace.lock:
            turn, last = self._turn or self._opened(), self._replies[-1] if self._replies else Reply()
            if turn.status != "open":  # a round's save that its cancellation has overtaken
                return
            self._turn = replace(
                turn,
                messages=(*turn.messages, *self._unsaved()),
                status=status,
                model=last.model,
                usage=sum((reply.usage for reply in self._replies), Usage()),
                stop_reason=last.stop_reason,
                looked_up=tuple(dict.fromkeys(self._looked_up)),
            )
            self._calls, self._results, self._saved = [], [], (len(self._replies), len(self._spoken))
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

    def _opened(self) -> Turn:
        message = Message("user", (*self._question.attachments, text_block(self._question.text)), self._now)
        work: Work = "model" if self._workspace.config.memory.batch.use_model else "extractive"
        session = self._session
        number, parent = session.last + 1, session.tip or None
        return Turn(session.name, number, (message,), datetime.now(UTC), "open", parent, pending=work)

    def _unsaved(self) -> Iterator[Message]:
        (replies, pieces), now = self._saved, moment(self._question.at)
        text = "".join(self._spoken[pieces:]).removeprefix("\n\n" if pieces else "")
        thoughts = [b for reply in self._replies[replies:] for b in reply.blocks if b["type"] in THINKING]
        if said := (*thoughts, *listed(text), *self._calls):
            yield Message("assistant", said, now)
        if self._results:
            yield Message("user", tuple(self._results), now)

    def _memory(self, assembly: Assembly, number: int) -> Tools:
        workspace, fixed = (
            self._workspace,
            count(assembly.wording.fixed_system) + count(to_json(assembly.tools)),
        )
        page = page_size(workspace.config, assembly.meter, assembly.budget, fixed)
        return Tools(
            workspace, self._session, number, self._now, page, self._looked_up, lambda: workspace.lock
        )

    async def _answer(self, call: Block, look_up: Callable[[Block], Block]) -> Block:
        name, functions = call["name"], self._question.functions
        if name in functions:
            self._calls.append(call)
            text, failed = await self._question.call(call)
            self._results.append(result := tool_result(call["id"], text, failed))
            self._emit(ToolCall(name, call["input"], text, failed))
            result = reminded(self._workspace, self._session, call, result, self._told)
        elif functions and name not in NAMES:
            result = tool_result(call["id"], f"There is no {name}. Use one of {', '.join(functions)}.", True)
        else:
            result = await asyncio.to_thread(look_up, call)
            self._emit(Lookup(name, call["input"], "is_error" in result))
        return result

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
        """What the model says before and after a tool round are paragraphs of one reply."""
        text, self._apart = "\n\n" + text if self._apart else text, False
        self._spoken.append(text)
        self._emit(Text(text))


def _calls(reply: Reply) -> list[Block]:
    """The calls of a reply that was cut off, or malformed, are not run."""
    sound = reply.stop_reason in ("tool_use", "end_turn")
    return [block for block in reply.blocks if sound and block["type"] == "tool_use"]
