"""The background threads that turn batches of turns into summaries, notes and entities."""

import logging
import threading
import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import CancelledError
from dataclasses import replace
from functools import partial

from harness.config import Config
from harness.errors import HarnessError
from harness.memory import minutes
from harness.memory.backlog import Backlog
from harness.memory.consultant import Consultant, Models
from harness.memory.minutes import Minutes, Secretary
from harness.memory.noting import Edit
from harness.memory.queue import Queue, Task
from harness.pace import Pace
from harness.records import Batch, Turn
from harness.scope import Scope
from harness.store.graph import Graph
from harness.store.session import Session
from harness.wording import Wording

_RETRY = 1  # seconds, after finding another process at work on a session
_AFTER_FAILURE = 30  # seconds before a batch that was not stored is paid for again

log = logging.getLogger("harness")


class Worker:
    def __init__(self, config: Config, wording: Wording, graph: Graph, models: Models, pace: Pace) -> None:
        self.queue = Queue(self._visit)
        self._backlog = Backlog(graph, config.memory.batch)
        self._config = config
        self._graph = graph
        self._pace = pace
        self._secretary = Secretary(config, wording)
        named = config.models
        self._summariser = Consultant(
            models, named.summary or config.provider.default_model, named.summary_api_key_env
        )
        self._extractor = self._summariser  # one call a batch, unless the user names two models
        if named.extraction and (named.extraction, named.extraction_api_key_env) != (
            named.summary,
            named.summary_api_key_env,
        ):
            self._extractor = Consultant(models, named.extraction, named.extraction_api_key_env)
        self._trouble: Exception | None = None
        self.queue.chore("resume", self.resume)
        self.every(graph.peers.upkeep_seconds, self._adopt)
        # Each thread makes one call at a time, so their number is the cap.
        self._threads = [
            threading.Thread(target=self._run, name="harness-worker", daemon=True)
            for _ in range(named.max_concurrent_calls)
        ]
        for thread in self._threads:
            thread.start()

    def resume(self) -> None:
        """Queue every session in which the graph marks a turn as waiting."""
        for name in self._graph.unfinished():
            self.queue.put(name, 0)

    def expect(self, session: Session, written: Sequence[Turn]) -> None:
        """Call it under the lock, after writing turns."""
        settings, waiting = self._config.memory.batch, len(session.waiting)
        if any(turn.status != "open" for turn in written):
            self._plan(session, 0 if waiting >= settings.window_size else settings.flush_interval_seconds)
        elif waiting == 1:  # for the others, should this process die
            self._graph.peers.post(session.name, time.time() + settings.flush_interval_seconds)

    def every(self, seconds: float, chore: Task) -> None:
        def repeating() -> None:
            try:
                chore()
            finally:
                self.every(seconds, chore)

        self.queue.chore(chore, repeating, seconds)

    def flush(self, progress: Callable[[int, int], None] | None = None) -> None:
        self._trouble, total = None, 0
        self.resume()
        with self.queue.flushing():
            while not self.queue.drain(timeout=0.1 if progress else None) and progress:
                total = max(total, left := len(self.queue))
                progress(total - left, total)
        if self._trouble:
            raise self._trouble

    def stop(self, grace: float) -> None:
        """Take no more batches, and give those under way `grace` seconds."""
        self.queue.close()
        deadline = time.monotonic() + grace
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))

    def _run(self) -> None:
        key: Hashable = None
        while taken := self.queue.take(key):
            key, task = taken
            try:
                self._pace.give_way()
                task()
            except CancelledError:
                return
            except Exception as error:  # the turns stay marked in the graph, and are adopted later
                if not self.queue.closed and str(error) != str(self._trouble):
                    log.error("The worker failed: %s", error, exc_info=not isinstance(error, HarnessError))
                self._trouble = None if self.queue.closed else error

    def _adopt(self) -> None:
        """Take up what another process, or a failure, has left undone."""
        overdue = self._graph.peers.overdue()
        for name in self._graph.unfinished() if overdue is None else overdue:
            with self._graph.lock:
                session = self._graph.find(name, Scope.reader(None))
                if overdue is not None or (session and self._backlog.neglected(session)):
                    self.queue.put(name, 0)

    def _plan(self, session: Session, delay: float) -> None:
        self.queue.put(session.name, delay, len(session.waiting))
        self._graph.peers.post(session.name, time.time() + delay)

    def _visit(self, name: str) -> None:
        """Work the session's next batch, if that is due. The lease sees to it that only one process does."""
        with self._graph.lease("batch", name) as lease:
            if not lease.wait(0.1):
                return self.queue.put(name, _RETRY)
            with self._graph.lock:
                if (session := self._graph.find(name, Scope.reader(None))) is None:
                    return self._graph.peers.post(name, None)
                turns, erasures = self._backlog.batch(session), self._graph.setting("erasures")
                if not turns or (self._backlog.delay(turns) and not self.queue.flushes):
                    return self._plan_next(session)
            results = {turn.number: minutes.extracted(turn) for turn in turns}
            self._graph.peers.post(name, time.time() + _AFTER_FAILURE)
            calls = list(self._consult([turn for turn in turns if turn.pending == "model"], results))
            with session.tenant:
                if self._graph.setting("erasures") != erasures:  # any result may tell of what was erased
                    session.write(batches=[replace(call, turns=()) for call in calls])
                elif not session.gone:  # a turn that has changed in the meantime waits again
                    now = session.turns([turn.number for turn in turns])
                    unchanged = [turn for turn, then in zip(now, turns, strict=True) if turn == then]
                    self._store(session, unchanged, results, calls)
                return self._plan_next(session)

    def _plan_next(self, session: Session) -> None:
        if turns := self._backlog.batch(session):
            self._plan(session, self._backlog.delay(turns))
        else:  # the end of an open turn queues it
            later = time.time() + self._config.memory.batch.flush_interval_seconds
            self._graph.peers.post(session.name, later if session.waiting else None)

    def _consult(self, turns: Sequence[Turn], results: dict[int, Minutes]) -> Iterator[Batch]:
        """Improve `results` with what the models say."""
        if not turns or not self._config.memory.batch.use_model:
            return
        for consultant in dict.fromkeys([self._summariser, self._extractor]):
            for group in self._secretary.groups(turns, *consultant.limits):
                answers, batch = consultant.ask(
                    self._secretary.request(group, consultant.model),
                    tuple(turn.number for turn in group),
                    partial(self._secretary.read, turns=group, model=consultant.model),
                )
                for number, answer in answers.items():
                    if consultant is self._summariser:
                        results[number] = replace(results[number], summary=answer.summary, by=answer.by)
                    if consultant is self._extractor:
                        results[number] = results[number].adding(answer)
                yield batch

    def _store(
        self, session: Session, turns: list[Turn], results: dict[int, Minutes], calls: list[Batch]
    ) -> None:
        edit = Edit(session.notebook, self._config.memory)
        summaries, entities = [], {}
        for turn in turns:
            result = results[turn.number]
            status = "failed" if turn.status == "open" else turn.status  # its process died before the reply
            summaries.append(
                replace(turn, status=status, summary=result.summary, summarised_by=result.by, pending=None)
            )
            entities[turn.number] = result.entities if self._config.memory.batch.extract_entities else ()
            for point in result.points:
                edit.learn(point, turn)
        session.write(summaries=summaries, notes=edit.notes, entities=entities, batches=calls)
