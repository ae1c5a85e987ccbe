"""The four sections, in order, under the budget."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property

from harness import iri
from harness.config import Config
from harness.context import board, recalled, replay
from harness.context.board import Board
from harness.context.excerpt import excerpt
from harness.context.history import Historian, History, Past
from harness.context.prompt import Prompt, breakpoint, cached
from harness.context.recalled import Recalled
from harness.context.replay import Said
from harness.errors import BudgetError
from harness.messages import Block, Json, to_json
from harness.records import Frame, Hit, Note, Offer
from harness.tokens import Meter
from harness.wording import Wording

# Shares of the room that the fixed part, the notes and the user's message leave. Between the first two,
# the history has whatever recall does not ask for.
HISTORY_FLOOR = 0.2
HISTORY_CEILING = 0.6
NEWEST_TURN = 0.3  # recall never squeezes the summaries and the newest turn together below this
_LEAST_MESSAGE = 60  # tokens of a long message, below which it cannot be answered


@dataclass(frozen=True)
class Assembly:
    """All that goes into one turn's prompt."""

    config: Config
    wording: Wording
    meter: Meter
    budget: int
    tools: Sequence[Json]
    session: str
    past: Past
    frame: Frame | None  # as the last request left it
    text: str
    today: date
    pinned: str = ""
    notes: Sequence[Note] = ()
    offers: Sequence[Offer] = ()  # best first
    attachments: Sequence[Block] = ()  # they go before the text, and are not cut here
    refreeze: bool = False  # the frozen notes are wrong now, or the cache is cold anyway

    def prompt(self, reserve: int = 0) -> Prompt:
        """`reserve` tokens are left free for the open turn's tool rounds; recall pays for them first."""
        offered = self._notes(reserve)
        text = self._message(self._space - reserve - offered.cost(self.meter))
        room = self._space - reserve - self._cost(text)  # for the notes, the history and recall
        history = self._history(room - offered.cost(self.meter), yielding=reserve > 0)
        notes = self._settled(offered, history)
        taken = self._historian.summary_cost(history.frame) + replay.cost(history.turns, self.meter)
        quotes = self._recall(notes, history, room - notes.cost(self.meter) - taken)
        return self._build(notes, history, quotes, text)

    @property
    def spare(self) -> int:
        """The most that `reserve` can be, with the notes and a fair part of the message still in view."""
        room = self._space - self._fresh.cost(self.meter)
        return max(0, room - min(self._cost(self.text), max(room // 3, _LEAST_MESSAGE)))

    @cached_property
    def _fixed(self) -> dict[str, int]:
        tools = self._cost(to_json(self.tools)) + self.meter.overhead if self.tools else 0
        attached = {"attachments": self.meter.blocks(self.attachments)} if self.attachments else {}
        return {"tools": tools, "fixed_system": self._cost(self.wording.fixed_system), **attached}

    @cached_property
    def _space(self) -> int:
        """The budget, less the fixed part and the line that joins the summaries to the turns."""
        joint = max(self._cost(self.wording.say(phrase)) for phrase in ("history_reply", "opening"))
        return self.budget - sum(self._fixed.values()) - joint

    @cached_property
    def _bare(self) -> Board:
        return Board(self.wording, self.pinned)

    @cached_property
    def _fresh(self) -> Board:
        return replace(self._bare, frozen=board.select(self.notes, self._space, self.session, self.meter))

    @cached_property
    def _historian(self) -> Historian:
        return Historian(self.past, self.config.context, self.meter, self.wording)

    def _cost(self, text: str) -> int:
        return self.meter.block(text) if text else 0

    def _notes(self, reserve: int) -> Board:
        """As they were frozen, or else afresh, or else only the pinned: the first that leaves room to ask."""
        needed = min(self._cost(self.text), _LEAST_MESSAGE) + reserve
        for notes in (*self._kept(self._fresh), self._fresh, self._bare):
            if notes.cost(self.meter) + needed <= self._space:
                return notes
        raise self._too_small(needed)

    def _settled(self, notes: Board, history: History) -> Board:
        """A roll-up rewrites the start anyway, so they are frozen anew. None rides beside its own turn."""
        if history.rolled_up and self._fresh.cost(self.meter) <= notes.cost(self.meter):
            return self._fresh
        in_view = self._in_view(history)
        return replace(notes, riding=tuple(shown for shown in notes.riding if shown[0] not in in_view))

    def _kept(self, fresh: Board) -> Iterator[Board]:
        """The notes with the start of the prompt left as it is, unless that has become too wasteful."""
        if self.frame and not self.refreeze:
            kept = fresh.since(self.frame.notes)
            slack = self._space * board.NOTE_SHARE
            if kept.cost(self.meter) <= fresh.cost(self.meter) + slack:
                yield kept

    def _in_view(self, history: History) -> set[str]:
        """The notes whose turns are there word for word."""
        whole = {iri.turn(self.session, number) for number in self._verbatim(history)} if self.notes else ()
        return {note.iri for note in self.notes if note.source in whole}

    def _message(self, room: int) -> str:
        if self._cost(self.text) <= room:
            return self.text
        if self.config.context.history_mode == "full":
            raise self._too_small(self._cost(self.text))
        gap = self.wording.say("omitted", iri=iri.block(self.past.last + 1))
        share = max(int(room * HISTORY_CEILING), min(room, _LEAST_MESSAGE)) - self.meter.block("")
        text = excerpt(self.text, share, self.meter, gap)
        if self._cost(text) > room:
            raise self._too_small(self._cost(text))
        return text

    def _too_small(self, message: int) -> BudgetError:
        sizes = {
            **self._fixed,
            "dynamic_system": self._bare.cost(self.meter),
            "current_user": message,
        }
        needed = self.budget - self._space + sizes["dynamic_system"] + message
        parts = ", ".join(f"{name} {size:,}" for name, size in sizes.items() if size)
        return BudgetError(
            f"The part of the prompt that cannot be cut takes {needed:,} tokens ({parts}), and the budget is "
            f"{self.budget:,}. Raise context.budget.max_input_tokens, or shorten the prompts or pinned notes."
        )

    def _history(self, room: int, *, yielding: bool) -> History:
        match self.config.context.history_mode:
            case "window":
                return self._historian.window(room)
            case "full":
                history = self._historian.window(sys.maxsize)
                if (size := replay.cost(history.turns, self.meter)) > room:
                    raise BudgetError(
                        f"The full history takes {size:,} tokens, and the budget of {self.budget:,} has room "
                        f'for {room:,}. Raise context.budget.max_input_tokens, or leave history_mode "full".'
                    )
                return history
        frame = self.frame or Frame()
        if yielding:
            return self._historian.fit(frame, room, room)
        recent = range(max(frame.start, self.past.last + 1 - self.config.context.recent_turns), sys.maxsize)
        wanted = min(room, recalled.demand(self._beyond(recent), self.meter))
        allowance = min(max(room - wanted, room * HISTORY_FLOOR), room * HISTORY_CEILING)
        return self._historian.fit(frame, int(allowance), int(max(room - wanted, room * NEWEST_TURN)))

    def _verbatim(self, history: History) -> range:
        return range(history.frame.start + history.abridged, self.past.last + 1)

    def _beyond(self, turns: range) -> list[Offer]:
        return [o for o in self.offers if o[0].session != self.session or o[0].turn not in turns]

    def _recall(self, notes: Board, history: History, room: int) -> Recalled:
        heading = self.wording.say("recalled", today=self.today)
        shown = {note for note, _ in (*notes.frozen, *notes.riding)}
        offers = (offer for offer in self._beyond(self._verbatim(history)) if offer[0].note not in shown)
        return recalled.fit(offers, room, heading, self.session, self.meter)

    def _build(self, notes: Board, history: History, quotes: Recalled, text: str) -> Prompt:
        summaries = self._historian.summaries(history.frame)
        if self.config.prompt.order[1] == "dynamic_system":
            system, opening = Said.text("system", self.wording.fixed_system, notes.dynamic_system), summaries
        else:
            system, opening = (
                Said.text("system", self.wording.fixed_system),
                [*summaries, notes.dynamic_system],
            )
        start = cached([Said.text("user", *opening)])
        joint = self._joint(bool(start), history)
        current = [
            Said.text("user", notes.news, quotes.text),
            Said("user", tuple(self.attachments)),
            Said.text("user", text),
        ]
        request: Json = {
            "model": self.config.provider.default_model,
            "max_tokens": self.config.context.budget.reserve_output_tokens,
            "stream": True,
            **({"tools": list(self.tools)} if self.tools else {}),
            **({"system": list(breakpoint(system.blocks))} if system.blocks else {}),
            "messages": replay.merge([*start, *joint, *cached(history.turns), *current]),
        }
        sections = {
            **self._fixed,
            "dynamic_system": self._cost(notes.dynamic_system),
            "history_summary": self._historian.summary_cost(history.frame),
            "recent_turns": replay.cost([*joint, *history.turns], self.meter),
            "recalled": self._cost(notes.news) + quotes.cost,
            "current_user": self._cost(text),
        }
        summarising = self.config.context.history_mode == "summary_with_iri"
        return Prompt(
            request=request,
            tokens=sum(sections.values()),
            budget=self.budget,
            sections=sections,
            verbatim=self._verbatim(history),
            folded=range((self.frame or Frame()).start, history.frame.start) if summarising else range(0),
            recalled=quotes.hits,
            left_out=tuple(self._left_out(notes, history, quotes.hits, text)),
            crowded_out=tuple(note.iri for note in self._unshown(notes, history) if note.expires is None),
            frame=replace(history.frame, notes=notes.frozen) if summarising else Frame(),
            texts={
                "tools": "\n".join(map(to_json, self.tools)),
                "fixed_system": self.wording.fixed_system,
                "dynamic_system": notes.dynamic_system,
                "history_summary": "\n".join(summaries),
                "recalled": notes.news,
            },
        )

    def _joint(self, summarised: bool, history: History) -> list[Said]:
        """A request opens with the user, and summaries are answered, so that they never read as the task."""
        first = next((message.role for message in history.turns if message.blocks), "user")
        if summarised:
            return [Said.text("assistant", self.wording.say("history_reply"))] if first == "user" else []
        return [] if first == "user" else [Said.text("user", self.wording.say("opening"))]

    def _left_out(self, notes: Board, history: History, hits: Sequence[Hit], text: str) -> Iterator[str]:
        lines = history.frame.lines
        if unlisted := (lines[0].first if lines else history.frame.start) - 1:
            yield f"turns 1 to {unlisted}, which have no line in the history"
        if history.abridged:
            yield f"the middle of turn {self.past.last}"
        if text != self.text:
            yield "parts of the message, which is too long to send whole"
        if unshown := len(
            {id(hit) for offer in self._beyond(self._verbatim(history)) for hit in offer if not hit.note}
            - set(map(id, hits))
        ):
            yield f"{unshown} matching passages"
        if unshown := len(self._unshown(notes, history)):
            yield f"{unshown} notes of the blackboard"

    def _unshown(self, notes: Board, history: History) -> list[Note]:
        shown = {note for note, _ in (*notes.frozen, *notes.riding)} | self._in_view(history)
        return [note for note in self.notes if note.iri not in shown]
