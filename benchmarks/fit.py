"""Fit the weights in harness/recall/weighing.py: python -m benchmarks.fit DATA_FOLDER [CACHE_FILE]"""

import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks import cache, data
from benchmarks.common import scratch
from harness import Harness
from harness.config import load
from harness.evaluation.cases import Case, recordable
from harness.messages import render
from harness.recall.matching import matches
from harness.recall.weighing import features
from harness.runner.searching import embedded
from harness.runner.workspace import moment
from harness.text.terms import subject_terms

RIDGE = 3e-4


class Example(NamedTuple):
    """One question's candidate messages."""

    source: str
    hybrid: bool
    features: dict[str, np.ndarray]
    wanted: np.ndarray


def examples(harness: Harness, session: str, source: str, case: Case) -> Iterator[Example]:
    """Each question with its vector, if the embedder can read it, and without."""
    workspace = harness._workspace
    shelf = workspace.shelf(workspace.graph.enter(session, None, create=False))
    texts = np.array([text for entry in case.messages if (text := render(entry.blocks))], object)
    for question in case.questions:
        query = embedded(workspace, question.text, moment(question.at))
        for each in [replace(query, vector=None), query][: 1 + (query.vector is not None)]:
            if found := matches(shelf, each, subject_terms(each.text)):
                candidates = texts[np.unique(shelf["message"][found.passages])]
                if (wanted := np.array([text in question.evidence for text in candidates])).any():
                    yield Example(source, "meaning" in found.signals, features(found, each.text), wanted)


def fit(training: list[Example]) -> dict[str, float]:
    """Softmax regression of the evidence on the candidates, by Newton's method. Each source counts alike."""
    names, sources = list(training[0].features), [example.source for example in training]
    shares = {source: 1 / sources.count(source) / len(set(sources)) for source in set(sources)}
    tables = [np.stack([example.features[name] for name in names], axis=1) for example in training]
    weights = np.zeros(len(names))
    for _ in range(50):
        gradient, hessian = RIDGE * weights, RIDGE * np.eye(len(names))
        for table, example in zip(tables, training, strict=True):
            odds = np.exp(table @ weights - (table @ weights).max())
            chance, share = odds / odds.sum(), shares[example.source]
            expected = chance @ table
            gradient += share * (expected - table[example.wanted].mean(0))
            hessian += share * ((table.T * chance) @ table - np.outer(expected, expected))
        step = np.linalg.solve(hessian, gradient)
        decrement = float(np.sqrt(gradient @ step))
        weights -= step / max(1, 1.5 * decrement)
        if decrement < 0.003:
            break
    return {name: round(float(weight), 2) for name, weight in zip(names, weights, strict=True)}


def both(training: list[Example]) -> dict[str, tuple[float, float]]:
    hybrid = fit([example for example in training if example.hybrid])
    plain = fit([example for example in training if not example.hybrid])
    return {name: (weight, plain[name]) for name, weight in hybrid.items()}


def main(folder: str, cache_file: str | Path = cache.DEFAULT) -> None:
    training = []
    for source in data.BUDGETS:
        for case in data.cases(Path(folder), source, None):
            with (
                scratch() as root,
                Harness(
                    load(None, {"memory": {"root": root}}), embedder=cache.shared(Path(cache_file))
                ) as harness,
            ):
                harness.record("case", recordable(case.messages))
                harness.flush()
                training += examples(harness, "case", source, case)
    print(both(training))


if __name__ == "__main__":
    main(*sys.argv[1:])
