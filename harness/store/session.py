"""One session's named graph. `Graph` hands it out only to a scope that may read it."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from functools import cached_property

from pyoxigraph import NamedNode

from harness import iri
from harness.messages import of_type
from harness.records import Batch, Frame, Note, SessionInfo, Turn, Usage, Work
from harness.scope import Scope
from harness.store import rdf
from harness.store.database import Change, Database
from harness.store.notebook import Notebook

_CACHED_TURNS = 16
_CACHED_SUMMARIES = 1000

_USAGE = f"""SELECT ?type {" ".join(f"(SUM(?{name}) AS ?{name}Sum)" for name in rdf.USAGE)}
WHERE {{ ?call {"; ".join(f"mem:{name} ?{name}" for name in rdf.USAGE)}; a ?type }} GROUP BY ?type"""
_FAILURES = "SELECT ?error WHERE { ?batch mem:error ?error; mem:at ?at } ORDER BY ?at"


class Session:
    def __init__(self, db: Database, name: str, owner: str | None, notebook: Notebook) -> None:
        self.name = name
        self.owner = owner
        self.notebook = notebook
        self.iri = iri.mint(name)
        self.gone = False  # it was erased, and takes no more writes
        self._db = db
        self._turns: dict[int, Turn] = {}
        self._summaries: dict[int, str] = {}

    @property
    def group(self) -> bool:
        """A group has an owner, but a notebook of its own."""
        return self.owner is not None and self.notebook.user is None

    @property
    def scope(self) -> Scope:
        """What may be seen from inside it."""
        return Scope(self.owner, self.name, alone=self.group)

    def reload(self) -> None:
        self._turns.clear()
        self._summaries.clear()
        for cached in ("hidden", "erased", "frame"):
            vars(self).pop(cached, None)

    @cached_property
    def last(self) -> int:
        """The number of the newest turn. Numbers have no gaps, so it is found by bisection."""
        present, absent = 0, 1
        while self._value(absent, "number"):
            present, absent = absent, absent * 2
        while absent - present > 1:
            middle = (present + absent) // 2
            present, absent = (middle, absent) if self._value(middle, "number") else (present, middle)
        return present

    @cached_property
    def tip(self) -> int:
        """The end of the current branch; 0 before its first turn."""
        return self.last

    @cached_property
    def hidden(self) -> frozenset[int]:
        """The turns that nothing may recall: those off the current branch, and those that were erased."""
        hidden = {*range(self.tip + 1, self.last + 1), *self.erased}
        reached = self.tip
        for turn, parent in sorted(self._forks.items(), reverse=True):
            if turn <= reached:
                hidden.update(range(parent + 1, turn))
                reached = parent
        return frozenset(hidden)

    @cached_property
    def erased(self) -> frozenset[int]:
        return frozenset(self._numbers("status", "erased"))

    @cached_property
    def _forks(self) -> dict[int, int]:
        """The turns whose parent is not the turn before, each with its parent."""
        return {number: int(self._value(number, "forksAfter") or 0) for number in self._numbers("forksAfter")}

    def follow(self, tip: int | None) -> None:
        """Make the path from the root to `tip` the current branch. Writing a new turn does that too."""
        if (tip or 0) != self.tip:
            self.tip = tip or 0
            vars(self).pop("hidden", None)

    def state(self, key: str) -> str | None:
        """What was kept under `key` by `write`. An erasure drops it."""
        return self.node(iri.node("state", key)).get("state")

    @cached_property
    def frame(self) -> Frame | None:
        stored = self._db.value(self.iri, "frame")
        return rdf.to_frame(stored) if stored else None

    def turn(self, number: int) -> Turn:
        if (turn := self._turns.get(number)) is None:
            turn = rdf.to_turn(self.name, self.node(iri.block(number)))
            self._cache(turn)
        return turn

    @property
    def last_at(self) -> datetime | None:
        kept = (number for number in range(self.last, 0, -1) if number not in self.erased)
        return next((self.turn(number).at for number in kept), None)

    def summary(self, number: int) -> str:
        if (summary := self._summaries.get(number)) is None:
            if len(self._summaries) >= _CACHED_SUMMARIES:
                self._summaries.clear()
            summary = self._summaries[number] = self._value(number, "summary") or ""
        return summary

    def node(self, local: str) -> rdf.Node:
        return self._db.node(f"{self.iri}/{local}")

    def holder(self, digest: str) -> int | None:
        """The turn that has the message with this digest."""
        return next(iter(self._numbers("digest", digest)), None)

    def erased_holder(self, digest: str) -> int | None:
        """The erased turn that had it, so that a transcript that comes again does not bring it back."""
        return next(iter(self._numbers("erasedMark", digest[: rdf.MARK])), None) if self.erased else None

    def pending(self) -> dict[int, Work]:
        kinds: tuple[Work, ...] = ("model", "extractive")
        return dict(sorted((number, work) for work in kinds for number in self._numbers("pending", work)))

    def info(self) -> SessionInfo:
        totals = {kind: Usage(*map(int, sums)) for kind, *sums in self._db.select(self.iri, _USAGE)}
        failures = self._db.select(self.iri, _FAILURES)
        return SessionInfo(
            name=self.name,
            owner=self.owner,
            group=self.group,
            turns=self.last - len(self.erased),
            last_at=self.last_at,
            pending=len(self.pending()),
            usage=totals.get(rdf.term("Turn").value, Usage()),
            worker_usage=totals.get(rdf.term("Batch").value, Usage()),
            worker_failures=len(failures),
            last_failure=failures[-1][0] if failures else None,
        )

    def create(self) -> None:
        change = Change()
        change.add(self.iri, {"type": rdf.term("Session"), "label": self.name, "owner": self.owner})
        change.add(self.iri, {"group": self.group or None})
        self.notebook.stage(change, [])
        self._db.commit(change)

    def write(
        self,
        *,
        turns: Sequence[Turn] = (),
        summaries: Sequence[Turn] = (),
        notes: Sequence[Note] = (),
        entities: Mapping[int, Iterable[str]] | None = None,
        batches: Iterable[Batch] = (),
        frame: Frame | None = None,
        states: Mapping[str, str] | None = None,
        figures: Mapping[int, str] | None = None,
    ) -> None:
        """Store all of it or none. A turn replaces the one of its number, so a retry adds nothing."""
        if self.gone:
            return
        change = Change()
        for turn in turns:
            self._write_turn(change, turn)
        for turn in summaries:
            change.set(turn.iri, rdf.from_summary(turn))
        if notes:
            self.notebook.stage(change, notes)
        for number, names in (entities or {}).items():
            self.notebook.stage_entities(change, iri.turn(self.name, number), names)
        for batch in batches:
            change.add(iri.mint(self.name, iri.node("batch", repr(batch))), rdf.from_batch(self.name, batch))
        if frame is not None and frame != self.frame:
            self._write_frame(change, frame)
        for key, state in (states or {}).items():
            change.set(iri.mint(self.name, iri.node("state", key)), {"state": state})
        for number, sizes in (figures or {}).items():
            put = change.add if number > self.last else change.set
            put(iri.turn(self.name, number), {"request": sizes})
        self._db.commit(change)

        for turn in turns:
            if turn.number > self.last:
                self._grow(turn)
        self.frame = frame or self.frame
        for turn in (*turns, *summaries):
            self._cache(turn)
        self.notebook.absorb(notes)

    def _grow(self, turn: Turn) -> None:
        if (turn.parent or 0) != turn.number - 1:
            self._forks[turn.number] = turn.parent or 0
        if not (turn.parent or 0) == self.tip == self.last:
            vars(self).pop("hidden", None)
        self.tip = self.last = turn.number

    def _write_turn(self, change: Change, turn: Turn) -> None:
        (change.add if turn.number > self.last else change.set)(turn.iri, rdf.from_turn(turn))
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
        for line in frame.lines:
            if line.first < line.last:
                roll_up = iri.mint(self.name, iri.blocks(line.first, line.last))
                change.set(roll_up, rdf.from_roll_up(self.name, line))

    def _value(self, number: int, name: str) -> str | None:
        return self._db.value(f"{self.iri}/{iri.block(number)}", name)

    def _numbers(self, name: str, value: rdf.Value | None = None) -> list[int]:
        return [int(turn.rpartition("-")[2]) for turn in self._db.subjects(self.iri, name, value)]

    def _cache(self, turn: Turn) -> None:
        self._turns[turn.number] = turn
        self._summaries.pop(turn.number, None)
        if len(self._turns) > _CACHED_TURNS:
            del self._turns[min(self._turns)]
