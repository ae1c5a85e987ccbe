"""Billed input tokens of one long conversation, turn after turn with no pause, in each history mode."""

from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from benchmarks import cache, data
from benchmarks.common import processes, scratch, table
from benchmarks.provider import Provider
from harness import Harness
from harness.evaluation.trial import UNLIMITED
from tests.support import is_worker

_NO_MODEL = {"memory": {"batch": {"use_model": False}}}
_PLAIN = _NO_MODEL | {"models": {"embedding": "none"}}
OURS = {"harness": {}, "harness, use_model = false": _NO_MODEL}
BASELINES = {
    "full history": _PLAIN | {"context": {"history_mode": "full", "budget": {"max_input_tokens": UNLIMITED}}},
    "sliding window": _PLAIN | {"context": {"history_mode": "window"}},
}
MARKS = (10, 20, 50, 100, 200, 500, 1000)  # the turns at which the curve is printed


def run(options: Namespace) -> dict:
    exchanges = data.exchanges(options.data, options.turns)
    with processes(options.jobs) as pool:
        jobs = {
            name: pool.submit(hold, exchanges, t, options.cache) for name, t in (BASELINES | OURS).items()
        }
        runs = {name: job.result() for name, job in jobs.items()}
    curves = {name: each["curve"] for name, each in runs.items()}
    marks = [*(mark for mark in MARKS if mark < len(exchanges)), len(exchanges)]
    table(
        "Billed tokens so far, by turn",
        ["", *(f"{mark:,}" for mark in marks), "of it, worker", "tokens sent"],
        (
            [name, *(f"{n:,.0f}" for n in (*(r["curve"][m - 1] for m in marks), r["worker"], r["sent"]))]
            for name, r in runs.items()
        ),
    )
    table(
        "Our share of each baseline's bill",
        ["", *BASELINES],
        ([ours, *(_against(curves[ours], curves[other]) for other in BASELINES)] for ours in OURS),
    )
    return runs


def hold(exchanges: Sequence[data.Exchange], tables: dict, cache_file: Path) -> dict:
    """The bill after each turn. The worker finishes each batch before the next turn, as it would in life."""
    curve, billed, worker, sent = [], 0.0, 0.0, 0
    with scratch() as root, Provider(exchanges) as provider:
        config = provider.config(root, **tables)
        embedder = None if config.models.embedding == "none" else cache.shared(cache_file)
        with Harness(config, embedder=embedder) as harness:
            for number, exchange in enumerate(exchanges, 1):
                harness.ask("long", exchange.asked)
                if number % config.memory.batch.window_size == 0 or number == len(exchanges):
                    harness.flush()
                while provider.seen:
                    seen = provider.seen.pop()
                    assert not seen.refusal, seen.refusal
                    assert seen.tokens <= config.context.budget.max_input_tokens
                    billed, sent = billed + seen.billed, sent + seen.tokens
                    worker += seen.billed * is_worker(seen.body)
                curve.append(round(billed))
    return {"curve": curve, "worker": round(worker), "sent": sent}


def _against(ours: list[int], theirs: list[int]) -> str:
    dearer = max((n for n, (a, b) in enumerate(zip(ours, theirs, strict=True), 1) if a >= b), default=0)
    verdict = f"cheaper from turn {dearer + 1:,} on" if dearer < len(ours) else "not cheaper"
    return f"{ours[-1] / theirs[-1]:.3f}, {verdict}"
