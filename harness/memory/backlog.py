"""Which of a session's waiting turns make the next batch, and when. Use it under the lock."""

import time
from dataclasses import dataclass, field
from itertools import islice

from harness.config.schema import Batch
from harness.records import Turn
from harness.store.graph import Graph
from harness.store.session import Session

ABANDONED = 3600  # seconds of silence after which a proxy's client is not coming back to its open turn


@dataclass(frozen=True)
class Backlog:
    graph: Graph
    settings: Batch
    started: float = field(default_factory=time.time)

    def batch(self, session: Session) -> list[Turn]:
        """The oldest that are no longer under way."""
        waiting, size, turns = iter(session.waiting), self.settings.window_size, list[Turn]()
        while numbers := list(islice(waiting, size - len(turns))):
            turns += (turn for turn in session.turns(numbers) if not self._under_way(turn))
        return turns

    def delay(self, batch: list[Turn]) -> float:
        """Seconds until it is due. One that is full, or was left by an earlier process, is due at once."""
        stored, now = batch[0].stored_at.timestamp(), time.time()
        if len(batch) == self.settings.window_size or not self.started <= stored <= now:
            return 0
        return max(0, stored + self.settings.flush_interval_seconds - now)

    def neglected(self, session: Session) -> bool:
        """Whether a living writer would have seen to it by now."""
        oldest = session.turns(list(islice(session.waiting, 1)))
        return any(
            time.time() - t.stored_at.timestamp() > self.settings.flush_interval_seconds + 1 for t in oldest
        )

    def _under_way(self, turn: Turn) -> bool:
        if turn.status != "open":
            return False
        if turn.digests:
            return time.time() - turn.messages[-1].at.timestamp() < ABANDONED
        with self.graph.lease("floor", turn.session) as floor:
            return not floor.attempt()
