"""Every case in every history mode, at every budget and with every model: a row for each."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean, median
from typing import get_args

from harness.config import Config
from harness.errors import EmbedderError, InputError
from harness.evaluation.cases import Case
from harness.evaluation.trial import UNLIMITED, Mode, Probe, Trial
from harness.recall import embedders


@dataclass(frozen=True)
class Row:
    """A figure is None where there was nothing to measure."""

    mode: Mode
    budget: int | None  # None for "full", which has room for the whole history
    model: str | None
    questions: int
    evidence_recall: float | None  # of the questions that name evidence
    request_tokens: int | None  # the mean for a question
    billed_tokens: int  # of all the conversations, the worker's calls included
    worker_tokens: int
    prompt_ms: float | None  # the median
    answers: float | None  # of the questions that expect a text, the share whose reply held it


@dataclass
class _Tally:
    probes: list[Probe] = field(default_factory=list)
    bills: list[tuple[float, float]] = field(default_factory=list)
    answers: dict[str, list[bool]] = field(default_factory=lambda: defaultdict(list))

    def row(self, mode: Mode, budget: int, model: str | None) -> Row:
        probes = self.probes
        return Row(
            mode,
            None if budget == UNLIMITED else budget,
            model,
            len(probes),
            _share([probe.recalled for probe in probes if probe.recalled is not None]),
            round(fmean(probe.tokens for probe in probes)) if probes else None,
            round(sum(map(sum, self.bills))),
            round(sum(worker for _, worker in self.bills)),
            round(1000 * median(probe.seconds for probe in probes), 2) if probes else None,
            _share(self.answers[model]) if model else None,
        )


def compare(
    cases: Sequence[Case],
    config: Config,
    *,
    modes: Sequence[Mode] = (),
    budgets: Sequence[int] = (),
    models: Sequence[str] = (),
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> list[Row]:
    """By default in all modes, at the config's budget. No model is called but those in `models`."""
    if not all(map(str.strip, models)):
        raise InputError("A model's name is empty. Name one, such as claude-sonnet-5-5.")
    models = list(dict.fromkeys(models))
    tallies = {setting: _Tally() for setting in _settings(config, modes, budgets)}
    if modes and "summary_with_iri" not in modes:
        config = replace(config, models=replace(config.models, embedding="none"))
    embedder = _embedder(config)
    for number, case in enumerate(cases):
        expecting = [question for question in case.questions if question.answer]
        with Trial.of(case, config, embedder) as trial:
            for done, ((mode, budget), tally) in enumerate(tallies.items(), number * len(tallies)):
                progress(done, len(cases) * len(tallies))
                tally.probes += trial.probe(mode, budget)
                tally.bills.append(trial.bill(mode, budget))
                for model in models:
                    tally.answers[model] += (trial.answered(each, mode, budget, model) for each in expecting)
    askers: Sequence[str | None] = models or [None]
    return [tally.row(*setting, model) for setting, tally in tallies.items() for model in askers]


def _settings(config: Config, modes: Sequence[Mode], budgets: Sequence[int]) -> Iterator[tuple[Mode, int]]:
    for mode in modes or get_args(Mode):
        for budget in budgets or [config.context.budget.max_input_tokens]:
            yield mode, UNLIMITED if mode == "full" else budget


def _embedder(config: Config) -> embedders.Embedder | None:
    """A conversation would go on by keywords without it, but a measure would then be of something else."""
    try:
        if embedder := embedders.load(config):
            embedder.embed(["ready"])
    except EmbedderError:
        raise
    except Exception as error:  # of a third party's model, file or server
        raise EmbedderError(
            f"{config.models.embedding} cannot be loaded ({type(error).__name__}). "
            'Check models.embedding, or set it to "none" to measure recall by keywords.'
        ) from error
    return embedder


def _share(outcomes: Sequence[bool]) -> float | None:
    return fmean(outcomes) if outcomes else None
