"""Storing what is new in a client's history, as a branch if it parts from what was stored.

A turn is known by the digest of its last message. It also carries that of its parent's, after `_CHILD`, since
a turn that something follows must not grow: the other branch would see what was added.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime

from harness.messages import Message
from harness.proxy.caller import Caller
from harness.proxy.entries import entry
from harness.proxy.transcript import Transcript
from harness.records import Status, Turn, Usage, Work
from harness.runner import recording
from harness.runner.workspace import Workspace, moment
from harness.store.session import Session

_CHILD = "after-"
_AT_ONCE = 20  # turns a write; between writes, other requests get their go


class Filing:
    def __init__(self, workspace: Workspace, caller: Caller, transcript: Transcript) -> None:
        self._workspace, self._transcript = workspace, transcript
        self._owner, self._name = caller.owner, caller.session(transcript.digests[0])
        self._work: Work = "model" if workspace.config.proxy.use_model else "extractive"
        self._ending: Turn | None = None  # the reply's model, usage and stop reason
        self.session: Session
        self.tip = 0

    @contextmanager
    def held(self) -> Iterator[Session]:
        """The lock, with the transcript stored and its branch the current one."""
        if not self.tip:
            session = self._workspace.graph.enter(self._name, self._owner, create=True)
            self._workspace.index.approach(session.notebook)
        while True:
            with self._workspace.lock:
                self.session = self._workspace.graph.enter(self._name, self._owner, create=True)
                if self._advance():
                    self.session.follow(self.tip)
                    yield self.session
                    return

    def numbers(self) -> list[int]:
        """The turn that holds each message, or 0 if it was erased. Call it while `held`."""
        turns = ((span, self._holder(span[-1])) for span in self._transcript.turns)
        return [number for span, number in turns for _ in span]

    def replied(
        self, transcript: Transcript, model: str | None, usage: Usage, stop_reason: str | None
    ) -> None:
        """Store the reply, with which `transcript` ends."""
        self._transcript = transcript
        self._ending = Turn("", 0, (), datetime.min, model=model, usage=usage, stop_reason=stop_reason)
        if not self._erased():
            with self.held():
                pass

    def failed(self) -> None:
        with self._workspace.lock:
            if not self._erased() and (turn := self.session.turn(self.tip)).status == "open":
                recording.store(self._workspace, self.session, [replace(turn, status="failed")])

    def _erased(self) -> bool:
        with self._workspace.lock:
            return self.session.gone or self.tip in self.session.erased

    def _holder(self, position: int) -> int:
        number = self.session.holder(self._transcript.digests[position])
        return number if number and number not in self.session.erased else 0

    def _known(self) -> tuple[int, int]:
        """How many messages are stored in a way that the rest can follow, and the turn that has the last."""
        digests = self._transcript.digests
        for span in reversed(self._transcript.turns):
            for position in reversed(span):
                number = self._holder(position)
                if number and (position == span[-1] or not self.session.holder(_CHILD + digests[position])):
                    return position + 1, number
        return 0, 0

    def _advance(self) -> bool:
        """Store some of what is new, and say whether that was all."""
        known, self.tip = self._known()
        spans = [span for span in self._transcript.turns if span.stop > known]
        if not spans:
            return True
        turns, last = [], self.session.last
        if self.tip and known == spans[0].start and (parent := self.session.turn(self.tip)).status == "open":
            turns.append(replace(parent, status="complete"))
        for span in spans[:_AT_ONCE]:
            if span.start < known:
                turn = self.session.turn(self.tip)
            else:
                turn = Turn(self._name, last := last + 1, (), datetime.now(UTC), parent=self.tip or None)
            turns.append(self._grown(turn, span))
            self.tip = turn.number
        recording.store(self._workspace, self.session, turns)
        return len(spans) <= _AT_ONCE

    def _grown(self, turn: Turn, span: range) -> Turn:
        items, digests, now = self._transcript.items, self._transcript.digests, moment(None)
        entries = (entry(items[position], position) for position in span[len(turn.messages) :])
        messages = (*turn.messages, *(Message(each.role, each.blocks, now) for each in entries))
        newest = span.stop == len(items)
        answered = messages[-1].role == "assistant" and not messages[-1].has("tool_use")
        status: Status = "open" if newest and not answered else "complete"
        marks = digests[span[-1]], *([_CHILD + digests[span.start - 1]] if span.start else [])
        turn = replace(turn, messages=messages, status=status, pending=self._work, digests=marks)
        if newest and (ending := self._ending):
            usage = (turn.usage or Usage()) + (ending.usage or Usage())
            return replace(turn, model=ending.model, usage=usage, stop_reason=ending.stop_reason)
        return turn
