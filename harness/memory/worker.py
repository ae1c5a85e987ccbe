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
from harness.memory.consultant import Consultant, Models
from harness.memory.minutes import Minutes, Secretary
from harness.memory.noting import Edit
from harness.memory.queue import Queue
from harness.pace import Pace
from harness.records import Batch, Turn
from harness.store.graph import Graph
from harness.store.session import Session
from harness.wording import Wording

log = logging.getLogger("harness")


class Worker:
    def __init__(self, config: Config, wording: Wording, graph: Graph, models: Models, pace: Pace) -> None:
        self.queue = Queue(config.memory.batch, self._work)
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
        self.resume()
        # Each thread makes one call at a time, so their number is the cap.
        self._threads = [
            threading.Thread(target=self._run, name="harness-worker", daemon=True)
            for _ in range(named.max_concurrent_calls)
        ]
        for thread in self._threads:
            thread.start()

    def resume(self) -> None:
        """Queue every turn that the graph marks as waiting."""
        with self._graph.lock:
            for session in self._graph.unfinished():
                self.queue.put(session, session.pending(), overdue=True)

    def flush(self, progress: Callable[[int, int], None] | None = None) -> None:
        if self._trouble:
            self._trouble = None
            self.resume()
        total = len(self.queue)
        while not self.queue.drain(timeout=0.1 if progress else None) and progress:
            progress(max(0, total - len(self.queue)), total)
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
            except Exception as error:  # the turns stay marked in the graph, for the next flush or start
                if not self.queue.closed:
                    self._trouble = error
                    log.error("The worker failed: %s", error, exc_info=not isinstance(error, HarnessError))

    def _work(self, session: Session, numbers: list[int]) -> None:
        with self._graph.lock:
            erasures = self._graph.eraser.count
            turns = [] if session.gone else [turn for n in numbers if (turn := session.turn(n)).pending]
        results = {turn.number: minutes.extracted(turn) for turn in turns}
        calls = list(self._consult([turn for turn in turns if turn.pending == "model"], results))
        with self._graph.lock:
            if self._graph.eraser.count != erasures:  # any of the results may tell of what was erased
                session.write(batches=[replace(call, turns=()) for call in calls])
                self.queue.put(session, numbers, overdue=True)
                return
            # A turn that has grown in the meantime is in the queue again.
            unchanged = [turn for turn in turns if session.turn(turn.number).messages == turn.messages]
            self._store(session, unchanged, results, calls)
        self._graph.settle()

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
