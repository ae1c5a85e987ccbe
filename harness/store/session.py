"""One session's named graph. `Graph` hands it out only to a scope that may read it."""

import secrets
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from itertools import groupby

from pyoxigraph import NamedNode

from harness import iri
from harness.errors import NotFoundError
from harness.messages import of_type
from harness.pieces import pieces
from harness.records import Batch, Frame, Note, Turn, Usage
from harness.scope import Scope
from harness.store import rdf, spending
from harness.store.change import Change
from harness.store.notebook import Notebook
from harness.store.outline import Outline, outlines
from harness.store.tenant import drop, has, kept

SAID = "/messages"  # after a turn's IRI, the news that its messages were written

_AT_ONCE = 500  # sessions
_CACHED_TURNS = 24
_CACHED_SUMMARIES = 1000


class Session:
    def __init__(self, name: str, owner: str | None, notebook: Notebook) -> None:
        self.name = name
        self.owner = owner
        self.notebook = notebook
        self.tenant = notebook.tenant
        self.iri = iri.mint(name)
        self.id: str | None = None  # once it is stored; it tells this from a later session of the same name
        self._turns: dict[int, Turn] = {}
        self._summaries: dict[int, str] = {}
        self.tenant.readers.add(self)

    @property
    def group(self) -> bool:
        """A group has an owner, but a notebook of its own."""
        return self.owner is not None and self.notebook.user is None

    @property
    def scope(self) -> Scope:
        """What may be seen from inside it."""
        return Scope(self.owner, self.name, alone=self.group)

    @property
    def gone(self) -> bool:
        """It was erased. Whoever still holds it finds it empty, and it takes no more writes."""
        return self.id is not None and not self.exists

    def outdate(self, news: Collection[str] | None) -> None:
        if news is None:
            self.unload()
            drop(self, "exists", "outline", "tip", "hidden", "waiting")
            return
        if self.iri in news:
            drop(self, "frame")
        turns = (each for each in news if each.startswith(f"{self.iri}/block-") and not each.endswith(SAID))
        numbers = sorted(map(rdf.turn_number, turns))
        for number in numbers:
            self._turns.pop(number, None)
            self._summaries.pop(number, None)
        if len(numbers) > _CACHED_TURNS or not has(self, "outline"):
            drop(self, "outline", "tip", "hidden", "waiting")
        elif self.exists:
            self._absorb(self.turns(numbers))

    def unload(self) -> None:
        """Keep only what is small."""
        self._turns.clear()
        self._summaries.clear()
        drop(self, "frame")

    @kept
    def outline(self) -> Outline:
        return outlines(self.tenant, [self.iri])[0] if self.exists else Outline()

    @property
    def last(self) -> int:
        return self.outline.last

    @property
    def last_at(self) -> datetime | None:
        return self.outline.last_at

    @property
    def erased(self) -> frozenset[int]:
        return self.outline.erased

    @kept
    def tip(self) -> int:
        """The end of the current branch; 0 before its first turn."""
        return self.last

    @kept
    def hidden(self) -> frozenset[int]:
        """The turns that nothing may recall: those off the current branch, and those that were erased."""
        hidden = {*range(self.tip + 1, self.last + 1), *self.erased}
        reached = self.tip
        for turn, parent in sorted(self.outline.forks.items(), reverse=True):
            if turn <= reached:
                hidden.update(range(parent + 1, turn))
                reached = parent
        return frozenset(hidden)

    @kept
    def waiting(self) -> dict[int, None]:
        """The turns that the worker has yet to reach, in order."""
        return dict.fromkeys(sorted(self._numbers("pending")))

    @kept
    def exists(self) -> bool:
        node = self.tenant.node(self.iri)
        return bool(node) and (node.get("id") or "") == self.id

    def follow(self, tip: int | None) -> None:
        """Make the path from the root to `tip` the current branch. Writing a new turn does that too."""
        if (tip or 0) != self.tip:
            self.tip = tip or 0
            drop(self, "hidden")

    def state(self, key: str) -> str | None:
        """What was kept under `key` by `write`. An erasure drops it."""
        return self.node(iri.node("state", key)).get("state")

    @kept
    def frame(self) -> Frame | None:
        stored = self.tenant.value(self.iri, "frame") if self.exists else None
        return rdf.to_frame(stored) if stored else None

    def turn(self, number: int) -> Turn:
        return self.turns([number])[0]

    def turns(self, numbers: Sequence[int]) -> list[Turn]:
        with self.tenant:
            if self.gone:
                raise NotFoundError(f"Session {self.name!r} has just been erased.")
            turns = {number: self._cache(self._turns[number]) for number in numbers if number in self._turns}
            if unread := [self._iri(number) for number in numbers if number not in turns]:
                for node in self.tenant.nodes(unread):
                    turn = self._cache(rdf.to_turn(self.name, node))
                    turns[turn.number] = turn
            return [turns[number] for number in numbers]

    def summary(self, number: int) -> str:
        return self.summaries([number])[0]

    def summaries(self, numbers: Sequence[int]) -> list[str]:
        with self.tenant:
            if len(self._summaries) >= _CACHED_SUMMARIES:
                self._summaries.clear()
            if unread := [number for number in numbers if number not in self._summaries]:
                found = self._values(unread, "summary") if self.exists else [""] * len(unread)
                self._summaries.update(zip(unread, (summary or "" for summary in found), strict=True))
            return [self._summaries[number] for number in numbers]

    def node(self, local: str) -> rdf.Node:
        return self.tenant.node(f"{self.iri}/{local}")

    def holder(self, digest: str) -> int | None:
        """The turn that has the message with this digest."""
        return next(iter(self._numbers("digest", digest)), None)

    def erased_holder(self, digest: str) -> int | None:
        """The erased turn that had it, so that a transcript that comes again does not bring it back."""
        return next(iter(self._numbers("erasedMark", digest[: rdf.MARK])), None) if self.erased else None

    def create(self) -> None:
        change, identity = Change(), secrets.token_hex(8)
        change.add(self.iri, {"type": rdf.term("Session"), "label": self.name, "owner": self.owner})
        change.add(self.iri, {"group": self.group or None, "id": identity})
        self.notebook.stage(change, [])
        self.tenant.commit(change)
        self.id, self.exists, self.outline = identity, True, Outline()

    def write(
        self,
        *,
        turns: Sequence[Turn] = (),
        summaries: Sequence[Turn] = (),
        notes: Sequence[Note] = (),
        entities: Mapping[int, Iterable[str]] | None = None,
        batches: Sequence[Batch] = (),
        frame: Frame | None = None,
        states: Mapping[str, str] | None = None,
        figures: Mapping[int, str] | None = None,
    ) -> None:
        """Store all of it or none. A turn replaces the one of its number, so a retry adds nothing."""
        with self.tenant:
            if not self.exists:
                return
            change = Change()
            for turn in turns:
                self._write_turn(change, turn)
            for turn in summaries:
                change.set(turn.iri, rdf.from_summary(turn))
            change.announce(turn.iri for turn in (*turns, *summaries))
            if notes:
                self.notebook.stage(change, notes)
            for number, names in (entities or {}).items():
                self.notebook.stage_entities(change, self._iri(number), names)
            for batch in batches:
                change.add(
                    iri.mint(self.name, iri.node("batch", repr(batch))), rdf.from_batch(self.name, batch)
                )
            if frame is not None and frame != self.frame:
                self._write_frame(change, frame)
            for key, state in (states or {}).items():
                change.set(iri.mint(self.name, iri.node("state", key)), {"state": state})
            for number, sizes in (figures or {}).items():
                (change.add if number > self.last else change.set)(self._iri(number), {"request": sizes})
            if self.last >= spending.LONG:
                spending.stage(change, self.tenant, self.iri, self._costs(turns), (b.usage for b in batches))
            self.tenant.commit(change)

            self._absorb([*turns, *summaries])
            if frame is not None:
                self.frame = frame
            self.notebook.absorb(notes)

    def _costs(self, turns: Sequence[Turn]) -> list[Usage]:
        """What these add to the session's, since some may replace earlier versions."""
        replaced = self.turns([turn.number for turn in turns if turn.number <= self.last])
        return [*(t.usage for t in turns if t.usage), *(Usage() - t.usage for t in replaced if t.usage)]

    def _absorb(self, turns: Iterable[Turn]) -> None:
        """Bring what is kept up to these turns, which have just been written."""
        for turn in turns:
            if turn.number > self.last:
                self._grow(turn)
            if turn.pending:
                self.waiting[turn.number] = None
            else:
                self.waiting.pop(turn.number, None)
            self._summaries.pop(turn.number, None)
            self._cache(turn)

    def _grow(self, turn: Turn) -> None:
        outline, parent = self.outline, turn.parent or 0
        if parent != turn.number - 1:
            outline.forks[turn.number] = parent
        if not parent == self.tip == outline.last:
            drop(self, "hidden")
        self.tip, outline.last, outline.last_at = turn.number, turn.number, turn.at

    def _write_turn(self, change: Change, turn: Turn) -> None:
        (change.add if turn.number > self.last else change.set)(turn.iri, rdf.from_turn(turn))
        change.announce([turn.iri + SAID])
        for number, result in enumerate(of_type("tool_result", turn.messages), 1):
            change.add(
                iri.mint(self.name, iri.result(turn.number, number)),
                {
                    "type": rdf.term("ToolResult"),
                    "turn": NamedNode(turn.iri),
                    "callId": result["tool_use_id"],
                },
            )

    def _write_frame(self, change: Change, frame: Frame) -> None:
        change.set(self.iri, {"frame": rdf.from_frame(frame)})
        change.announce([self.iri])
        for line in frame.lines:
            if line.first < line.last:
                roll_up = iri.mint(self.name, iri.blocks(line.first, line.last))
                change.set(roll_up, rdf.from_roll_up(self.name, line))

    def _iri(self, number: int) -> str:
        return f"{self.iri}/{iri.block(number)}"

    def _values(self, numbers: Iterable[int], name: str) -> list[str | None]:
        return self.tenant.values([self._iri(number) for number in numbers], name)

    def _numbers(self, name: str, value: rdf.Value | None = None) -> list[int]:
        return list(map(rdf.turn_number, self.tenant.subjects(self.iri, name, value))) if self.exists else []

    def _cache(self, turn: Turn) -> Turn:
        self._turns.pop(turn.number, None)
        self._turns[turn.number] = turn
        if len(self._turns) > _CACHED_TURNS:
            del self._turns[next(iter(self._turns))]
        return turn


def outlined(sessions: Iterable[Session]) -> Iterator[list[Session]]:
    """In runs of one tenant's, whose outlines are read together."""
    for tenant, own in groupby(sorted(sessions, key=lambda each: each.tenant.name), lambda each: each.tenant):
        for some in pieces(own, _AT_ONCE):
            with tenant:
                if unread := [each for each in some if not has(each, "outline") and each.exists]:
                    for session, outline in zip(
                        unread, outlines(tenant, [s.iri for s in unread]), strict=True
                    ):
                        session.outline = outline
            yield some
