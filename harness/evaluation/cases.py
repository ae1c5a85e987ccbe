"""Cases: a conversation, and questions to put at its end."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from harness.errors import InputError
from harness.files import packaged
from harness.messages import Json, render
from harness.transcripts import files, messages
from harness.transcripts.messages import Entry


@dataclass(frozen=True)
class Question:
    text: str
    at: datetime | None
    evidence: tuple[str, ...]  # the text of each message that it needs
    answer: str | None


@dataclass(frozen=True)
class Case:
    messages: tuple[Entry, ...]
    questions: tuple[Question, ...]


def recordable(entries: Iterable[Entry]) -> list[Json]:
    """As `Harness.record` takes them."""
    return [{"role": entry.role, "content": entry.blocks, "at": entry.at} for entry in entries]


def samples() -> list[Case]:
    return [case for name in ("jwt-20", "launch-50") for case in read(packaged("samples") / f"{name}.json")]


def read(path: Path) -> list[Case]:
    """All of the file is checked before any of it is used."""
    if cases := [case(item, where) for where, item in files.items(path)]:
        return cases
    raise InputError(f"{path} has no cases.")


def case(item: Any, where: str) -> Case:
    match fields := messages.fields_of(item):
        case {"messages": [_, *_] as said} if isinstance(asked := fields.get("questions", []), list):
            entries = tuple(messages.read_all(said, f"{where}, message"))
            questions = (
                _question(each, entries, f"{where}, question {n}") for n, each in enumerate(asked, 1)
            )
            return Case(entries, tuple(questions))
    raise InputError(f'{where}: a case is an object with a list of "messages" and a list of "questions".')


def _question(item: Any, entries: tuple[Entry, ...], where: str) -> Question:
    item = messages.fields_of(item)
    if not isinstance(text := item.get("question"), str) or not text.strip():
        raise InputError(f'{where}: a question is an object with its text under "question".')
    evidence = [] if item.get("evidence") is None else item["evidence"]
    if not isinstance(evidence, list) or not all(type(n) is int and 0 <= n < len(entries) for n in evidence):
        raise InputError(
            f"{where}: its evidence is {evidence!r:.60}, not a list of indexes from 0 to {len(entries) - 1}."
        )
    answer = item.get("answer")
    if answer is not None and (type(answer) not in (str, int, float) or not str(answer).strip()):
        raise InputError(f"{where}: its answer is {answer!r:.60}, not the text that a good reply holds.")
    asked = messages.read({"role": "user", "content": text, "at": item.get("at")}, where)
    return Question(
        render(asked.blocks),
        asked.at or entries[-1].at,
        tuple(render(entries[n].blocks) for n in evidence),
        None if answer is None else str(answer),
    )
