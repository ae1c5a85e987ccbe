"""A history that is over the budget, as messages that are under it.

the first message, if it is small   it tends to hold the task and the project's rules
notes, and summaries of old turns
the request, if it is not among the newest messages
the memo of the tool calls that are cut
the first and the latest system messages among those that are cut
the newest messages
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from itertools import takewhile

from harness.context import board, recalled, replay
from harness.context.board import Board
from harness.context.cut import LOW_WATER, Cut, Cutter
from harness.context.excerpt import clip
from harness.context.history import Historian
from harness.context.replay import Said
from harness.messages import render, to_json
from harness.proxy.protocols import Item, Protocol
from harness.proxy.transcript import asks
from harness.recall.query import Query
from harness.records import Frame
from harness.runner import prompting, reminding
from harness.runner.past import Past
from harness.runner.view import View
from harness.runner.workspace import Workspace
from harness.store.session import Session
from harness.tokens import Meter

# Shares of the budget. An agent's past is mostly in its tool calls, which the memo looks after.
HIGH_WATER = 0.9  # what a cut may leave if the newest messages are large
FIRST = 0.15  # for the first message, and again for the system's that follow it
ASIDES = 0.05  # for what was said between tool rounds: once by the user, and once by the system
SUMMARIES = {"chat": 0.1, "agent": 0.02}
RECALL = {"chat": 0.08, "agent": 0.02}
_LEAST_RECALL = 300  # tokens


@dataclass(frozen=True)
class Folding:
    """Use it under the lock, on the branch of `items`."""

    workspace: Workspace
    session: Session
    protocol: Protocol
    items: Sequence[Item]
    meter: Meter
    budget: int

    def folded(self, turns: Sequence[int], courier: str, now: datetime) -> list[Item]:
        said, wording = [item.said for item in self.items], self.workspace.wording
        request = max((position for position, each in enumerate(said) if asks(each)), default=0)
        small = asks(said[0]) and self._cost(said[0]) <= self.budget * FIRST
        notes, allowance = self._notes(now), int(self.budget * SUMMARIES[self._kind])
        interjections, orders = dict(self._interjection(request)), dict(self._orders())
        joint = Said.text("assistant", wording.say("history_reply"))
        lone = Said.text("user", wording.say("opening"))
        extras = [Said.text("user", notes), lone, joint, joint, *interjections.values(), *orders.values()]
        reserved = self._cost(*extras) + (allowance if request else 0)

        cutter = Cutter(said, turns, self.meter, wording, courier=courier)
        most = int(self.budget * HIGH_WATER) - reserved
        pinned = [position for position in {request, 0 if small else request} if asks(said[position])]
        cut = cutter.cut(max(int(self.budget * LOW_WATER) - reserved, most // 3), most, pinned)

        summaries = self._summaries(max(turns[: min(request, cut.start)], default=0), allowance)
        head = self._kept(cut, range(min(1, cut.start))) + self._own(Said.text("user", notes, *summaries))
        if asked := self._kept(cut, range(1, cut.start)):
            head += self._own(joint) * bool(head) + asked
        elif cut.start and not head:
            head = self._own(lone)
        head += self._own(
            *(text for position, text in interjections.items() if position < cut.start), *cut.memo
        )
        head += [self.items[position] for position in sorted(orders) if position < cut.start]
        newest = self._kept(cut, range(cut.start, len(said)))
        return head + self._own(joint) * bool(head and newest and newest[0].said.role == "user") + newest

    def recalled(self, query: Query, sent: Sequence[Item], room: int | None = None) -> list[Item]:
        """Passages that bear on the query and are not in `sent`, in at most `room` tokens."""
        share = max(int(self.budget * RECALL[self._kind]), min(_LEAST_RECALL, self.budget // 8))
        room, name = share if room is None else min(share, room), self.session.name
        in_view = "\n\n".join(render(item.said.blocks) for item in sent)
        offers = prompting.recall(self.workspace, self.session, query, self.budget)
        unseen = (tuple(hit for hit in offer if hit.text.strip() not in in_view) for offer in offers)
        heading = self.workspace.wording.say("recalled", today=query.at.date())
        quotes = recalled.fit(filter(None, unseen), room, heading, name, self.meter)
        return self._own(Said.text("user", quotes.text))

    @cached_property
    def _kind(self) -> str:
        calls = sum(block["type"] == "tool_use" for item in self.items for block in item.said.blocks)
        return "agent" if calls > sum(asks(item.said) for item in self.items) else "chat"

    def _cost(self, *said: Said) -> int:
        return replay.cost(said, self.meter)

    def _own(self, *said: Said) -> list[Item]:
        return [item for each in said if each.blocks for item in self.protocol.own(each)]

    def _kept(self, cut: Cut, positions: range) -> list[Item]:
        """A message that held nothing but thinking goes."""
        kept = ((self.items[position], cut.kept[position]) for position in positions if position in cut.kept)
        return [
            self.protocol.rewritten(item, said) for item, said in kept if said.blocks or said == item.said
        ]

    def _notes(self, now: datetime) -> str:
        view = View(self.workspace, self.session.notebook)
        calls = (b for item in self.items[-20:] for b in item.said.blocks if b["type"] == "tool_use")
        notes = [*view.at_hand(self.session.name, now), *reminding.concerning(view, calls)]
        shown = board.select(notes, int(self.budget * LOW_WATER), self.session.name, self.meter)
        pinned = self.workspace.pinning(view.notebook).text(view.remark)
        return Board(self.workspace.wording, pinned, shown).dynamic_system

    def _summaries(self, last: int, allowance: int) -> list[str]:
        settings = replace(self.workspace.config.context, recent_turns=0)
        historian = Historian(Past(self.session, last), settings, self.meter, self.workspace.wording)
        return historian.summaries(historian.fit(Frame(), allowance, allowance).frame)

    def _interjection(self, request: int) -> Iterator[tuple[int, Said]]:
        """The user's latest words beside tool results, which may have changed the request."""
        for position in range(len(self.items) - 2, request, -1):
            said = self.items[position].said
            if said.role == "user" and (text := render(b for b in said.blocks if b["type"] == "text")):
                yield position, Said.text("user", clip(text, int(self.budget * ASIDES), self.meter, "…"))
                return

    def _orders(self) -> Iterator[tuple[int, Said]]:
        """The system messages before the first reply, which set the scene, and the latest of the others."""
        scene = len(list(takewhile(lambda item: item.said.role != "assistant", self.items)))
        lasting = {
            (position < scene, render(item.said.blocks) or to_json(item.wire)): (position, item.said)
            for position, item in enumerate(self.items)
            if item.said.role == "system" and not item.wire.get("clear_at")
        }
        rooms = {True: self.budget * FIRST, False: self.budget * ASIDES}
        for position, said in sorted(lasting.values(), key=lambda order: -order[0]):
            if (cost := self._cost(said)) <= rooms[position < scene]:
                rooms[position < scene] -= cost
                yield position, said
