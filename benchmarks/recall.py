"""Evidence recall of each system on each set, at several budgets."""

import sys
import time
from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from itertools import pairwise
from pathlib import Path
from statistics import fmean

from benchmarks import cache, data
from benchmarks.baselines import BM25, Embeddings, Fusion, Packer
from benchmarks.common import processes, scratch, table
from benchmarks.peers import PEERS
from harness import Harness
from harness.config.schema import Config, Models
from harness.evaluation.cases import Case, recordable
from harness.evaluation.measures import recalls, size
from harness.evaluation.trial import Trial, measured
from harness.messages import render

OURS = {
    "harness": "harness",
    "keywords": 'harness, embedding = "none"',
    "sessions": "harness, a session a sitting",
}
SYSTEMS = OURS | {
    "bm25": "BM25",
    "embeddings": "Embeddings",
    "fusion": "Rank fusion",
    "chroma": "Chroma",
    "mem0": "mem0",
}
SCALES = (0.25, 0.5, 0.75, 1, 2)  # of a set's budget
PAUSE = 1800  # seconds of silence that end a sitting
DEPTH = 300  # results asked of a peer, which are enough to fill the largest budget

Outcome = tuple[int, bool, int]  # of one question: the budget, whether it counts, and the request's tokens


def run(options: Namespace) -> dict:
    figures = {name: _measure(name, options) for name in options.set}
    for title, scale in (("half of each set's budget", 0.5), ("each set's budget", 1)):
        budgets = {name: int(data.BUDGETS[name] * scale) for name in options.set}
        cell = "{recall:.3f} ({tokens:,.0f})".format_map
        table(
            f"Evidence recall (and mean tokens a request) at {title}",
            ["", *(f"{name}, {budget:,}" for name, budget in budgets.items())],
            ([SYSTEMS[s], *(cell(figures[n][s][b]) for n, b in budgets.items())] for s in options.system),
        )
    if options.plot:
        from benchmarks.plot import draw

        draw(figures, SYSTEMS, options.plot)
    return figures


def _measure(name: str, options: Namespace) -> dict:
    """The figures of one set, by system and budget."""
    budgets = [int(data.BUDGETS[name] * scale) for scale in SCALES]
    cases, figures = list(data.cases(options.data, name, options.limit)), {}
    with processes(options.jobs) as pool:
        for system in options.system:
            outcomes, started = defaultdict(list), time.monotonic()
            for job in [pool.submit(_try, system, case, budgets, options.cache) for case in cases]:
                for budget, *outcome in job.result():
                    outcomes[budget].append(outcome)
            figures[system] = {budget: _summary(budget, each) for budget, each in outcomes.items()}
            curve = " ".join(f"{point['recall']:.3f}" for point in figures[system].values())
            print(f"{name}, {system}: {curve} ({time.monotonic() - started:.0f} s)", file=sys.stderr)
    return figures


def _summary(budget: int, outcomes: list) -> dict:
    counted, sizes = zip(*outcomes, strict=True)
    if over := sum(tokens > budget for tokens in sizes):
        print(f"{over} requests were over the budget of {budget:,}, and count as misses.", file=sys.stderr)
    return {"recall": fmean(counted), "tokens": fmean(sizes), "questions": len(sizes), "over_budget": over}


def _try(system: str, case: Case, budgets: list[int], cache_file: Path) -> list[Outcome]:
    way = _in_sessions if system == "sessions" else _ours if system in OURS else _theirs
    return list(way(system, case, budgets, cache_file))


def _ours(system: str, case: Case, budgets: list[int], cache_file: Path) -> Iterator[Outcome]:
    embedder = cache.shared(cache_file) if system == "harness" else None
    with Trial.of(case, Config(models=Models() if embedder else Models(embedding="none")), embedder) as trial:
        for budget in budgets:
            probes = trial.probe("summary_with_iri", budget)
            yield from ((budget, p.recalled, p.tokens) for p in probes if p.recalled is not None)


def _in_sessions(system: str, case: Case, budgets: list[int], cache_file: Path) -> Iterator[Outcome]:
    """Each sitting is a session of one user's, and the questions are put in a new one."""
    times = [entry.at.timestamp() for entry in case.messages]
    starts = [0, *(n for n in range(1, len(times)) if abs(times[n] - times[n - 1]) > PAUSE)]
    with scratch() as root:
        for budget in budgets:
            config = measured(Config(), root, "summary_with_iri", budget)
            with Harness(config, embedder=cache.shared(cache_file)) as harness:
                for start, end in pairwise([*starts, len(times)]) if budget == budgets[0] else ():
                    harness.record(
                        f"chat-{starts.index(start) + 1}", recordable(case.messages[start:end]), user="ana"
                    )
                harness.flush()
                for question in (question for question in case.questions if question.evidence):
                    request = harness.prompt("new", question.text, user="ana", at=question.at).request
                    yield budget, recalls(request, question.evidence, budget), size(request)


def _theirs(system: str, case: Case, budgets: list[int], cache_file: Path) -> Iterator[Outcome]:
    packer = Packer(case.messages)
    questions = [question for question in case.questions if question.evidence]
    rankings = _rankings(system, case, [question.text for question in questions], cache_file)
    for question, ranking in zip(questions, rankings, strict=True):
        for budget in budgets:
            request = packer.request(question.text, ranking, budget)
            yield budget, recalls(request, question.evidence, budget), size(request)


def _rankings(system: str, case: Case, queries: list[str], cache_file: Path) -> list[list[int]]:
    messages = [{"role": entry.role, "content": render(entry.blocks)} for entry in case.messages]
    if system in PEERS:
        embedder = cache.shared(cache_file)
        with scratch() as folder, closing(PEERS[system](folder, embedder, depth=DEPTH, timed=False)) as peer:
            peer.fill(messages)
            return [peer.rank(query) for query in queries]
    texts = [message["content"] for message in messages]
    ranker = BM25(texts) if system == "bm25" else Embeddings(texts, cache.shared(cache_file))
    if system == "fusion":
        ranker = Fusion(BM25(texts), ranker)
    return [ranker.rank(query).tolist() for query in queries]
