"""One request's part in its conversation: what is stored, and what goes upstream. Every method blocks."""

import json
import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import takewhile

from harness import iri
from harness.context.replay import Said
from harness.errors import InputError
from harness.messages import Block, Json, render, to_json
from harness.providers.failures import is_too_long
from harness.providers.reply import Reply
from harness.proxy import bodies, sections, windows
from harness.proxy.caller import Caller
from harness.proxy.filing import Filing
from harness.proxy.folding import Folding
from harness.proxy.parsing import Parser
from harness.proxy.protocols import Item, Protocol
from harness.proxy.trace import Trace
from harness.proxy.transcript import Reader, asks
from harness.proxy.windows import Window, Windows, cost
from harness.recall.query import Query
from harness.records import Usage
from harness.runner import prompting, tools
from harness.runner.calibration import CAUTIOUS, TOOL_PREAMBLE
from harness.runner.receipts import Figures, issue
from harness.runner.workspace import Workspace, moment
from harness.tokens import Meter

SHRINK = 0.7  # what is left of a request that the upstream found too long

_UNBOUND = re.compile(r"bound to a different conversation|invalid `?signature|unexpected `tool_use_id`", re.I)
_NO_TOOLS = re.compile(r"\btools?\b.*\b(support|require)|\bsupport.*\b(tools?|function)", re.I)

log = logging.getLogger("harness")


@dataclass(frozen=True)
class Shared:
    """What a proxy keeps from one request to the next."""

    workspace: Workspace
    parser: Parser = field(default_factory=Parser)
    reader: Reader = field(default_factory=Reader)
    windows: Windows = field(default_factory=Windows)
    toolless: set[str] = field(default_factory=set)  # the models that refused our tools


class Conversation:
    def __init__(
        self, shared: Shared, protocol: Protocol, headers: Mapping[str, str], raw: bytes, trace: Trace
    ) -> None:
        self._workspace, self._windows, self._toolless = shared.workspace, shared.windows, shared.toolless
        self._protocol, self._raw, self._trace = protocol, raw, trace
        salt = self._workspace.graph.salt
        self.body = body = bodies.parsed(shared.parser, Caller.of(headers, salt, has_tools=True), raw)
        self._model = str(body.get("model", ""))  # a local server may need none
        self._budget = self._workspace.config.proxy.max_message_tokens
        self._meter = self._workspace.models.calibration.meter(self._model)
        self._system = list(takewhile(lambda m: m["role"] in ("system", "developer"), body["messages"]))
        caller = Caller.of(headers, salt, has_tools=bool(body.get("tools")))
        try:
            self._transcript = shared.reader.read(protocol, caller, body["messages"][len(self._system) :])
            self.tools = self._offered()
            protocol.request(body, self._system, (), [])  # so that a malformed field shows now
        except (InputError, AttributeError, KeyError, TypeError, RecursionError):
            raise bodies.unreadable(self.body, self._budget, self._meter) from None
        bodies.check_managed(body, self._transcript)
        self._filing = Filing(self._workspace, caller, self._transcript)
        self._filed = False
        self._now = moment(None)
        self._window: Window | None = None  # None while the request is the client's own
        self._rounds: list[Item] = []  # of our tools, which the client does not see
        self._lookups = 0
        self._query: Query | None = None
        self._remedies: list[str] = []

    def prepare(self) -> None:
        """Store what is new and, if the history is over the budget, settle what stands in for it."""
        items = self._transcript.items
        try:
            with self._filing.held() as session:
                window, known = self._windows.find(session, self._transcript.digests)
        except InputError:
            raise bodies.unreadable(self.body, self._budget, self._meter) from None
        self._filed = True
        if window is None and not known and not _exceeds(items, self._budget, self._meter):
            return
        new = items[known if window else 0 :]
        last = next((item.said for item in reversed(new) if item.said.role != "system"), None)
        if last and asks(last):
            self._query = prompting.query(self._workspace, session, render(last.blocks), self._now)
        if window is None:
            self._cut(self._budget)
            return
        self._window = window.adding(new, cost(new, self._meter))
        if self._query:
            with self._filing.held():
                self._window = self._recalling(self._window, None)
        self._fit()

    @property
    def ours(self) -> frozenset[str]:
        """The tools whose calls we answer."""
        return frozenset(tool["name"] for tool in self.tools if self._window)

    @property
    def rewritten(self) -> bool:
        return self._window is not None

    @property
    def turn(self) -> str:
        """A streamed reply that opens a turn has no number until it ends. Then this is the turn before."""
        return iri.mint(self._filing.session.name, iri.block(self._filing.tip)) if self._filed else ""

    @property
    def saved(self) -> int:
        return max(0, self._window.stands_for - self._size(self._window)) if self._window else 0

    def request(self) -> bytes:
        if self._window is None:
            return self._raw
        # A model that must call a tool could go on choosing ours, and the client would get no call.
        offered = [] if self._spent and self._protocol.requires_call(self.body) else self.tools
        request = self._protocol.request(self.body, self._system, self._window.items, offered)
        if self._spent and self.tools and not self.body.get("tools"):
            request["tool_choice"] = self._protocol.without_calls()
        return json.dumps(request).encode()

    def headers(self) -> dict[str, str]:
        headers = {
            "x-harness-turn": self.turn,
            "x-harness-owner": self._filing.session.owner,
            "x-harness-tokens-saved": str(self.saved),
            "x-harness-notice": "; ".join(dict.fromkeys(self._remedies)),
        }
        return {name: value for name, value in headers.items() if value}

    def recover(self, complaint: str) -> bool:
        """Change the request, if the upstream refused it for something that we did and can undo."""
        window = self._window
        if window and is_too_long(complaint):
            remedy, budget = "cut to fit the model's window", int(self._size(window) * SHRINK)
        elif window and self.tools and not self.body.get("tools") and _NO_TOOLS.search(complaint):
            remedy, budget, self.tools = "sent without memory tools", window.budget, []
            self._toolless.add(self._model)
        elif _UNBOUND.search(complaint) and (window or self._may_have_been_cut()):
            remedy, budget = "sent without earlier thinking", window.budget if window else self._budget
        else:
            return False
        if remedy in self._remedies and not is_too_long(complaint):
            return False
        self._remedies.append(remedy)
        self._cut(budget)
        return True

    def learn(self, reply: Reply) -> None:
        """How the model counts. The rounds of a server's own tools would pass for a higher ratio."""
        if any(block["type"].endswith("_tool_use") for block in reply.blocks):
            return
        items = self._window.items if self._window else self._transcript.items
        loaded = [tool for tool in self.body.get("tools") or () if not tool.get("defer_loading")]
        request = {
            "model": self._model,
            "tools": loaded + (self.tools if self._window else []),
            "system": self.body.get("system"),
            "messages": [*self._system, *({"content": item.said.blocks} for item in items)],
        }
        with self._workspace.lock:
            self._workspace.models.calibration.observe(request, counted := reply.usage.prompt_tokens)
        if counted > self._budget:
            theirs = self._meter.text(to_json([loaded, request["system"], self._system])) + TOOL_PREAMBLE
            if counted - theirs > self._budget:
                log.warning(
                    "The upstream counted about %d tokens of messages, over the budget.", counted - theirs
                )

    def look_up(self, reply: Item) -> None:
        """Add a reply that called only our tools, and their results, to the next request."""
        assert self._window
        round_ = self._answered(reply)
        self._lookups += 1
        self._rounds += round_
        self._window = self._window.adding(round_)
        self._fit()

    def finish(self, told: Reply, usage: Usage, unseen: Item | None) -> None:
        """`told` is what the client got. If that is not all, `unseen` is the model's last message in full."""
        window = self._window.adding(self._answered(unseen)) if self._window and unseen else None
        if not (said := Said("assistant", tuple(told.blocks))).blocks:
            self._filing.failed()
            return
        sent = self._window.items if self._window else self._transcript.items
        self._transcript = self._transcript.adding([Item({}, said)])
        self._filing.replied(self._transcript, told.model, usage, told.stop_reason)
        self._account(sent)
        if window:  # so that the client's copy of the reply is sent as the rounds that it stands for
            with self._workspace.lock:
                self._keep(window.adding((), self._meter.blocks(said.blocks)))

    def fail(self) -> None:
        if self._filed:
            with self._workspace.reporting():
                self._filing.failed()

    @property
    def _spent(self) -> bool:
        return self._lookups >= self._workspace.config.context.max_lookup_rounds

    def _account(self, sent: Sequence[Item]) -> None:
        window, session, number = self._window, self._filing.session, self._filing.tip
        sizes, contents = sections.divide(sent, self._meter, self._overhead() if window else 0)
        apart = self._meter.text(to_json([self.body.get("tools"), self.body.get("system"), self._system]))
        full = window.stands_for if window else sum(sizes.values())
        with self._workspace.lock:
            if not session.gone and number not in session.erased:
                requests = sum(message.role == "assistant" for message in session.turn(number).messages)
                figures = Figures("proxy", self._budget, sizes, full=full, apart=apart, requests=requests)
                kept = contents if window and window.epoch == windows.epoch(session) else None  # not erased
                stored, states = issue(self._workspace, session, number, figures, kept)
                session.write(figures=stored, states=states)

    def _offered(self) -> list[Json]:
        theirs, workspace = self._protocol.tool_names(self.body), self._workspace
        takes = self._protocol.takes_tools(self.body) and self._model not in self._toolless
        wanted = takes and workspace.config.context.include_raw_on_demand
        return [
            tool for tool in tools.definitions(workspace.wording) if wanted and tool["name"] not in theirs
        ]

    def _answered(self, reply: Item) -> list[Item]:
        calls = [b for b in reply.said.blocks if b["type"] == "tool_use" and b["name"] in self.ours]
        results = self._protocol.own(Said("user", tuple(map(self._answer, calls)))) if calls else []
        return [reply, *results] if reply.said.blocks else []

    def _answer(self, call: Block) -> Block:
        assert self._window
        filing, page = self._filing, tools.page_size(self._workspace.config, self._meter, self._window.budget)
        memory = tools.Tools(self._workspace, filing.session, filing.tip, self._now, page, [], filing.held)
        self._trace.lookups += 1
        return memory.refuse(call) if self._spent else memory.answer(call)

    def _overhead(self) -> int:
        preamble = 0 if self.body.get("tools") else self._meter.overhead
        return self._meter.block(to_json(self.tools)) + preamble if self.tools else 0

    def _size(self, window: Window) -> int:
        return cost(window.items, self._meter) + self._overhead()

    def _folding(self, budget: int) -> Folding:
        items, room = [*self._transcript.items, *self._rounds], budget - self._overhead()
        return Folding(self._workspace, self._filing.session, self._protocol, items, self._meter, room)

    def _fit(self) -> None:
        assert self._window
        if self._size(self._window) > self._window.budget:
            self._cut(self._window.budget)
        elif not self._rounds:
            with self._workspace.lock:
                self._keep(self._window)

    def _cut(self, budget: int) -> None:
        self._trace.cuts += 1
        whole = self._window.stands_for if self._window else cost(self._transcript.items, self._meter)
        courier = (
            tools.SEARCH if self._protocol.takes_our_calls and len(self.tools) == len(tools.NAMES) else ""
        )
        with self._filing.held() as session:
            turns = self._filing.numbers() + [0] * len(self._rounds)
            items = self._folding(budget).folded(turns, courier, self._now)
            self._window = Window(tuple(items), budget, whole, self._filing.tip, windows.epoch(session))
            if not self._rounds:
                self._window = self._recalling(self._window, budget - self._size(self._window))
                self._keep(self._window)

    def _recalling(self, window: Window, room: int | None) -> Window:
        """With passages before the user's message, where they stay until the next cut."""
        if self._query is None:
            return window
        quotes = self._folding(window.budget).recalled(self._query, window.items, room)
        return window.before_request(quotes)

    def _keep(self, window: Window) -> None:
        self._windows.keep(self._filing.session, self._transcript.digests[-1], window)

    def _may_have_been_cut(self) -> bool:
        """Before a restart, say, or while less was known of how the model counts."""
        return _exceeds(self._transcript.items, self._budget, Meter(CAUTIOUS, CAUTIOUS))


def _exceeds(items: Sequence[Item], budget: int, meter: Meter) -> bool:
    return any((budget := budget - item.cost(meter)) < 0 for item in items)
