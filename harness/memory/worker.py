"""The background thread that turns batches of turns into summaries, notes and entities."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from dataclasses import replace
from datetime import UTC, datetime
from typing import Protocol

from harness.config import Config
from harness.errors import HarnessError, ProviderError
from harness.memory import blackboard, minutes
from harness.memory.minutes import Minutes, Secretary
from harness.memory.queue import Queue
from harness.messages import Json
from harness.providers.reply import Reply
from harness.records import Batch, Turn
from harness.store.graph import Graph
from harness.store.session import Session
from harness.tokens import Meter
from harness.wording import Wording

PATIENCE = 3  # calls in a row that may fail before the model is given a rest
REST = 60  # seconds

log = logging.getLogger("harness")


class Models(Protocol):
    def limits(self, model: str) -> tuple[int, Meter]: ...

    def call(self, request: Json, reply: Reply, key_variable: str) -> None: ...


class Worker:
    def __init__(self, config: Config, wording: Wording, graph: Graph, models: Models) -> None:
        self.queue = Queue(config.memory.batch)
        self._config = config
        self._graph = graph
        self._models = models
        self._secretary = Secretary(config, wording)
        self._failures = 0
        self._rested_at = 0.0
        self._warned = False
        self._trouble: Exception | None = None
        self._thread = threading.Thread(target=self._run, name="harness-worker", daemon=True)
        self._resume()
        self._thread.start()

    def flush(self, progress: Callable[[int, int], None] | None = None) -> None:
        if self._trouble:
            self._trouble = None
            self._resume()
        total = len(self.queue)
        while not self.queue.drain(timeout=0.1 if progress else None) and progress:
            progress(max(0, total - len(self.queue)), total)
        if self._trouble:
            raise self._trouble

    def stop(self, grace: float) -> None:
        """Take no more batches, and give the one under way `grace` seconds."""
        self.queue.close()
        self._thread.join(grace)

    def _resume(self) -> None:
        with self._graph.lock:
            for session in self._graph.unfinished():
                self.queue.put(session, session.pending(), overdue=True)

    def _run(self) -> None:
        while batch := self.queue.take():
            try:
                self._work(*batch)
            except CancelledError:
                return
            except Exception as error:  # the turns stay marked in the graph, for the next flush or start
                if not self.queue.closed:
                    self._trouble = error
                    log.error("The worker failed: %s", error, exc_info=not isinstance(error, HarnessError))

    def _work(self, session: Session, numbers: list[int]) -> None:
        with self._graph.lock:
            turns = [turn for number in numbers if (turn := session.turn(number)).pending]
        results = {turn.number: minutes.extracted(turn) for turn in turns}
        calls = list(self._consult([turn for turn in turns if turn.pending == "model"], results))
        with self._graph.lock:
            # A turn that has grown in the meantime is in the queue again.
            unchanged = [turn for turn in turns if session.turn(turn.number).messages == turn.messages]
            self._store(session, unchanged, results, calls)
        self._graph.settle()

    def _consult(self, turns: Sequence[Turn], results: dict[int, Minutes]) -> Iterator[Batch]:
        """Improve `results` with one call, or with one each if summaries and extraction have two models."""
        if not turns or not self._config.memory.batch.use_model:
            return
        named, default = self._config.models, self._config.provider.default_model
        summariser = named.summary or default, named.summary_api_key_env
        extractor = named.extraction or default, named.extraction_api_key_env
        if not named.extraction:  # one call a batch unless the user asks for two
            extractor = summariser
        for model in dict.fromkeys([summariser, extractor]):
            for group in self._secretary.groups(turns, *self._models.limits(model[0])):
                batch, answers = self._ask(group, *model)
                for number, answer in answers.items():
                    if model == summariser:
                        results[number] = replace(results[number], summary=answer.summary, by=answer.by)
                    if model == extractor:
                        results[number] = replace(
                            results[number], points=answer.points, entities=answer.entities
                        )
                yield batch

    def _ask(self, turns: list[Turn], model: str, key_variable: str) -> tuple[Batch, dict[int, Minutes]]:
        reply, answers, error = Reply(), {}, None
        try:
            if time.monotonic() < self._rested_at:
                error = f"Not asked, because its last {PATIENCE} calls failed."
            else:
                self._models.call(self._secretary.request(turns, model), reply, key_variable)
                self._failures = 0
                answers = self._secretary.read(reply.text, turns, model)
                if missing := len(turns) - len(answers):
                    error = f"Its answer had no usable JSON for {missing} of {len(turns)} turns."
        except ProviderError as failure:
            error = str(failure)
            self._failures += 1
            if self._failures >= PATIENCE:
                self._rested_at = time.monotonic() + REST
        if error and not self._warned:
            log.warning("Summaries are extractive while %s fails at them. %s", model, error)
        self._warned = bool(error)
        return Batch(
            tuple(turn.number for turn in turns), model, datetime.now(UTC), reply.usage, error
        ), answers

    def _store(
        self, session: Session, turns: list[Turn], results: dict[int, Minutes], calls: list[Batch]
    ) -> None:
        edit = blackboard.Edit(session, self._config.memory)
        summaries, entities = [], {}
        for turn in turns:
            result = results[turn.number]
            status = "failed" if turn.status == "open" else turn.status  # its process died before the reply
            summaries.append(
                replace(turn, status=status, summary=result.summary, summarised_by=result.by, pending=None)
            )
            entities[turn.number] = result.entities if self._config.memory.batch.extract_entities else ()
            for kind, text in result.points:
                edit.state(kind, text, turn)
        if turns:
            edit.sweep(min(turns[-1].at, datetime.now(UTC)))
        session.write(summaries=summaries, notes=edit.notes, entities=entities, batches=calls)
