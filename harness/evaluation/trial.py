"""One case, taken through the real pipeline in stores that are thrown away."""

import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, Self

from harness.api import Harness
from harness.config import Config
from harness.errors import BudgetError, PromptTooLongError
from harness.evaluation import measures
from harness.evaluation.billing import Cache
from harness.evaluation.cases import Case, Question, recordable
from harness.memory.minutes import Secretary
from harness.messages import render
from harness.recall.embedders import Embedder
from harness.records import Turn
from harness.tokens import Meter
from harness.transcripts.messages import turns_of
from harness.wording import Wording

Mode = Literal["summary_with_iri", "window", "full"]

SESSION = "eval"
UNLIMITED = sys.maxsize


@dataclass(frozen=True)
class Probe:
    """The prompt for one question."""

    recalled: bool | None  # None if the question names no evidence
    tokens: int
    seconds: float


def measured(config: Config, root: Path, mode: Mode, budget: int) -> Config:
    """`config` as the measures want it: a store of its own, tiktoken's count, and no model for the worker."""
    limits = replace(config.context.budget, max_input_tokens=budget, token_ratio=1.0)
    batch = replace(config.memory.batch, use_model=False)
    return replace(
        config,
        provider=replace(config.provider, protocol="anthropic"),  # the shape that the measures read
        models=config.models if mode == "summary_with_iri" else replace(config.models, embedding="none"),
        context=replace(config.context, history_mode=mode, budget=limits),
        memory=replace(
            config.memory, root=root, l1_session_store=None, l0_graph_endpoint="", redis_url="", batch=batch
        ),
    )


@dataclass(frozen=True)
class Trial:
    case: Case
    config: Config
    embedder: Embedder | None
    root: Path  # of a store that holds the case, and is never written to again

    @classmethod
    @contextmanager
    def of(cls, case: Case, config: Config, embedder: Embedder | None) -> Iterator[Self]:
        with _scratch() as root:
            trial = cls(case, config, embedder, root)
            with trial._open(measured(config, root, "summary_with_iri", UNLIMITED)) as harness:
                harness.record(SESSION, recordable(case.messages))
                harness.flush()
            yield trial

    def probe(self, mode: Mode, budget: int) -> Iterator[Probe]:
        with self._open(measured(self.config, self.root, mode, budget)) as harness:
            harness.flush()
            harness.prompt(SESSION, "Load the index before the clock runs.")
            for question in self.case.questions:
                started = time.perf_counter()
                request = harness.prompt(SESSION, question.text, at=question.at).request
                seconds = time.perf_counter() - started
                recalled = measures.recalls(request, question.evidence, budget) if question.evidence else None
                yield Probe(recalled, measures.size(request), seconds)

    def bill(self, mode: Mode, budget: int) -> tuple[float, float]:
        """Billed tokens of holding the conversation, a request a turn, and of the worker's calls about it."""
        cache, billed = Cache(), 0.0
        with _scratch() as root, self._open(measured(self.config, root, mode, budget)) as harness:
            for number, turn in enumerate(turns_of(self.case.messages), 1):
                asked = next((entry for entry in turn if entry.role == "user"), None)
                if asked and render(asked.blocks).strip():
                    billed += cache.bill(harness.rehearse(SESSION, recordable(turn)).request)
                else:
                    harness.record(SESSION, recordable(turn))
                if number % self.config.memory.batch.window_size == 0:
                    harness.flush()
            calls = mode == "summary_with_iri" and self.config.memory.batch.use_model
            return billed, sum(self._worker_calls(harness.turns(SESSION), budget)) if calls else 0

    def answered(self, question: Question, mode: Mode, budget: int, model: str) -> bool:
        """Ask in a copy of the store, so that no question sees another, and at the config's token ratio."""
        with _scratch() as root:
            shutil.copytree(self.root, root, dirs_exist_ok=True)
            config = measured(self.config, root, mode, budget)
            limits = replace(self.config.context.budget, max_input_tokens=budget)
            context = replace(config.context, budget=limits)
            provider = replace(self.config.provider, default_model=model)
            with self._open(replace(config, context=context, provider=provider)) as harness:
                try:
                    reply = harness.ask(SESSION, question.text, at=question.at)
                except (BudgetError, PromptTooLongError):
                    if mode == "full":  # the history has outgrown the model's window
                        return False
                    raise
        return measures.holds(reply, question.answer or "")

    def _open(self, config: Config) -> Harness:
        return Harness(config, embedder=None if config.models.embedding == "none" else self.embedder)

    def _worker_calls(self, turns: list[Turn], budget: int) -> Iterator[float]:
        """The bill of each request that the worker would make with full batches."""
        secretary, cache = Secretary(self.config, Wording.load(self.config.prompt)), Cache()
        named, size = self.config.models, self.config.memory.batch.window_size
        summariser = named.summary or self.config.provider.default_model
        for model in {summariser, named.extraction or summariser}:
            for start in range(0, len(turns), size):
                for group in secretary.groups(turns[start : start + size], budget, Meter()):
                    yield cache.bill(secretary.request(group, model))


@contextmanager
def _scratch() -> Iterator[Path]:
    with TemporaryDirectory(prefix="harness-eval-") as folder:
        yield Path(folder)
