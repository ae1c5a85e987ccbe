"""What is learnt from a turn, by extraction or from the worker's model."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, get_args

from harness import iri
from harness.config import Config
from harness.context.quoting import one_line, quote
from harness.memory import extractive
from harness.memory.extractive import Point
from harness.messages import Json, mend, text_block
from harness.records import Claim, Kind, Turn
from harness.text.terms import fingerprint, subject_terms
from harness.tokens import Meter
from harness.wording import Wording, fill

SKETCH = "first words"

_MOST_POINTS = 6
_MOST_ENTITIES = 8
_POINT_WORDS = 60
_ECHO = 32  # characters in a row that a text shares with the instructions only by copying them


@dataclass(frozen=True)
class Minutes:
    summary: str
    by: str
    points: tuple[Point, ...]
    entities: tuple[str, ...]

    def adding(self, other: "Minutes") -> "Minutes":
        """With the other's entities, and those of its points that say something else."""
        said = [set(subject_terms(point.text)) for point in self.points]
        theirs = ((point, set(subject_terms(point.text))) for point in other.points)
        new = (
            p
            for p, terms in theirs
            if all(len(terms & own) < min(len(terms), len(own)) * 0.6 for own in said)
        )
        return replace(self, points=(*self.points, *new), entities=other.entities)


def sketched(turn: Turn) -> Turn:
    """With its first words for a summary, until it closes or the worker reaches it."""
    words = " ".join((turn.said_by("user") or turn.said_by("assistant"))[:200].split()[:12])
    return replace(turn, summary=f"Began: {words[: 90 if words.isascii() else 32]}…", summarised_by=SKETCH)


def summarised(turn: Turn) -> Turn:
    question, answer = turn.said_by("user"), turn.said_by("assistant")
    summary = extractive.summarise(question, answer if question or answer else _tool_names(turn))
    return replace(turn, summary=summary, summarised_by="extractive")


def extracted(turn: Turn) -> Minutes:
    question, answer = turn.said_by("user"), turn.said_by("assistant")
    points = extractive.key_points(question, "" if _read_outside_text(turn) else answer)
    entities = extractive.entities(f"{question}\n{answer}")
    turn = summarised(turn) if turn.summarised_by == SKETCH else turn
    return Minutes(turn.summary, turn.summarised_by, tuple(points), tuple(entities))


class Secretary:
    """Writes the requests to the worker's model, and trusts only what is sound in its answers."""

    def __init__(self, config: Config, wording: Wording) -> None:
        self._context = config.context
        names = {"iri_field": config.context.iri_field, "summary_field": config.context.summary_field}
        self._instructions = fill(wording.summariser, **names)

    def groups(self, turns: Sequence[Turn], budget: int, meter: Meter) -> Iterator[list[Turn]]:
        """The turns in as few requests as the budget allows. One that fits no request is left out."""
        room = budget - meter.block(self._instructions)
        group: list[Turn] = []
        spent = 0
        for turn in turns:
            if (cost := meter.block(_quoted(turn))) > room:
                continue
            if spent + cost > room:
                yield group
                group, spent = [], 0
            group.append(turn)
            spent += cost
        if group:
            yield group

    def request(self, turns: Sequence[Turn], model: str) -> Json:
        return {
            "model": model,
            "max_tokens": min(self._context.budget.reserve_output_tokens, 2000 + 300 * len(turns)),
            "stream": True,
            "system": [text_block(self._instructions)],
            "messages": [{"role": "user", "content": [text_block(_quoted(turn)) for turn in turns]}],
        }

    def read(self, answer: str, turns: Sequence[Turn], model: str) -> tuple[dict[int, Minutes], str | None]:
        """The minutes of each turn for which the answer has a usable entry, and what is wrong with it."""
        named = {
            str(entry.get(self._context.iri_field)).rpartition("/")[2]: entry
            for entry in entries(answer, "turns")
        }
        minutes = {}
        for turn in turns:
            entry = named.get(iri.block(turn.number), {})
            if summary := self._own_words(entry.get(self._context.summary_field), turn):
                points = tuple(self._points(entry, turn))[:_MOST_POINTS]
                minutes[turn.number] = Minutes(
                    extractive.shorten(summary), model, points, _entities(entry, turn)
                )
        missing = len(turns) - len(minutes)
        return (
            minutes,
            f"Its answer had no usable JSON for {missing} of {len(turns)} turns." if missing else None,
        )

    def _points(self, entry: Json, turn: Turn) -> Iterator[Point]:
        """Rules must be the user's own words. So must any point of a turn that read outside text."""
        users_words = fingerprint(turn.said_by("user"))
        for point in _items(entry, "points"):
            point = point if isinstance(point, dict) else {"text": point}
            kind: Kind = point["kind"] if point.get("kind") in get_args(Kind) else "fact"
            text = self._own_words(point.get("text"), turn)
            by_user = fingerprint(text) in users_words
            if text and (by_user or not (kind == "rule" or _read_outside_text(turn))):
                yield Point(kind, extractive.shorten(text, _POINT_WORDS), by_user, _claim(point, text))

    def _own_words(self, value: object, turn: Turn) -> str:
        """The value if it is text, and not a placeholder or an echo of the instructions; else nothing."""
        text = one_line(mend(value))[:1000] if isinstance(value, str) else ""
        instructions, lowered = one_line(self._instructions).lower(), text.lower()
        stretches = (lowered[at : at + _ECHO] for at in range(max(1, len(text) - _ECHO + 1)))
        echoed = any(stretch in instructions and stretch not in turn.content.lower() for stretch in stretches)
        return "" if echoed or not any(map(str.isalnum, text)) else text


def _quoted(turn: Turn) -> str:
    """Only what the two sides wrote: tool results and documents are not shown to the worker's model."""
    sides = (f"{role}: {text}" for role in ("user", "assistant") if (text := turn.said_by(role)))
    return quote("turn", f"id: {iri.block(turn.number)}", *sides)


def entries(answer: str, key: str) -> list[Json]:
    """The objects listed under `key`. Models wrap their JSON in prose or a code fence."""
    starts = [at for at in (answer.find("{"), answer.find("[")) if at >= 0]
    for start in sorted(starts):
        try:
            value, _ = json.JSONDecoder().raw_decode(answer, start)
        except (ValueError, RecursionError):
            continue
        listed = value.get(key, [value]) if isinstance(value, dict) else value
        if isinstance(listed, list):
            return [entry for entry in listed if isinstance(entry, dict)]
    return []


def _claim(point: Json, text: str) -> Claim | None:
    """A model's claim links entities, and supersedes nothing: its names for relations are not steady."""
    match point.get("claim"):
        case [str(subject), str(relation), str(object)] if all(
            part.strip() in text for part in (subject, object)
        ):
            if subject.strip() and object.strip():
                return extractive.claim_in(text) or Claim(
                    subject, one_line(mend(relation))[:60], object, sole=False
                )
    return extractive.claim_in(text)


def _items(entry: Json, key: str) -> list[Any]:
    return items if isinstance(items := entry.get(key), list) else []


def _entities(entry: Json, turn: Turn) -> tuple[str, ...]:
    content = turn.content.casefold()
    names = (name.strip() for name in _items(entry, "entities") if isinstance(name, str))
    return tuple(name for name in names if 0 < len(name) <= 100 and name.casefold() in content)[
        :_MOST_ENTITIES
    ]


def _read_outside_text(turn: Turn) -> bool:
    """Whether the reply may be repeating a tool's result or a document."""
    return any(block["type"] != "text" for m in turn.messages if m.role == "user" for block in m.blocks)


def _tool_names(turn: Turn) -> str:
    names = (block["name"] for m in turn.messages for block in m.blocks if block["type"] == "tool_use")
    return ", ".join(dict.fromkeys(names))
