"""The public sets, which are read from a folder and are no part of the project."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from harness.evaluation.cases import Case, case
from harness.messages import render
from harness.transcripts.files import items
from harness.transcripts.messages import turns_of

BUDGETS = {"locomo": 4000, "longmemeval": 4000, "beam": 12_000, "chinese": 4000}


class Exchange(NamedTuple):
    asked: str
    answered: str

    def messages(self, **fields) -> list[dict]:
        sides = zip(("user", "assistant"), self, strict=True)
        return [{"role": role, "content": text, **fields} for role, text in sides]


def cases(folder: Path, name: str, limit: int | None = None) -> Iterator[Case]:
    return (case(item, where) for where, item in islice(items(folder / f"{name}.jsonl.gz"), limit))


def exchanges(folder: Path, count: int, name: str = "longmemeval") -> list[Exchange]:
    """A set's histories end to end, less the few messages that are not half of a pair."""
    turns = (turn for each in cases(folder, name) for turn in turns_of(each.messages))
    pairs = (turn for turn in turns if [entry.role for entry in turn] == ["user", "assistant"])
    return [Exchange(*(render(entry.blocks) for entry in pair)) for pair in islice(pairs, count)]
