"""What an agent is still working with, judged from its calls alone, whatever its tools are named.

A call's subjects are the names in its arguments: paths, ids, addresses. A subject is warm if it was named
often and lately. What a call wrote or read is worth keeping as far as its subject is warm, it is recent, and
no later text has the same lines.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from harness.context.quoting import one_line
from harness.messages import Block, result_text, to_json

HALF_LIFE = 60  # calls
MENTION = 0.1  # the weight of a name inside a longer argument, such as a command, beside one on its own
COLD = 0.001  # the warmth of a call that names nothing
BRIEF = 0.1  # the weight of a result of one short line, which mostly says only that the call worked
WRITTEN = 2  # and that of what the agent wrote itself, beside what it read

_SHORT = 200  # characters; a longer argument is content
_LABEL = 80
_PATH = re.compile(r"[\w-]+(?:[./][\w-]+)+")


@dataclass(frozen=True, eq=False)
class Call:
    """A tool call with its result, and the IRIs of both, which are empty if it is not stored."""

    message: int  # the position of the message that made it
    use: Block
    result: Block
    use_iri: str
    result_iri: str

    @cached_property
    def label(self) -> str:
        values = (value if isinstance(value, str) else to_json(value) for value in self.use["input"].values())
        named = one_line(", ".join(value for value in values if not _is_content(value)))
        return f"{self.use['name']}({named[:_LABEL]}{'…' * (len(named) > _LABEL)})"

    @cached_property
    def subjects(self) -> dict[str, float]:
        """With their weights. A path goes by its last part, which its absolute and relative forms share."""
        short = [value for value in self._strings.values() if not _is_content(value)]
        alone = [value for value in short if len(value.split()) == 1]
        weights = dict.fromkeys((path for value in short for path in _PATH.findall(value)), MENTION)
        weights |= dict.fromkeys([value for value in alone if _PATH.search(value)] or alone, 1.0)
        return {name.rstrip("/").rpartition("/")[2]: weight for name, weight in weights.items()}

    @cached_property
    def pieces(self) -> list["Piece"]:
        written = (Piece(self, name, text) for name, text in self._strings.items() if _is_content(text))
        return [*written, Piece(self, "", result_text(self.result))]

    @property
    def _strings(self) -> dict[str, str]:
        return dict(_leaves("", self.use["input"]))


@dataclass(frozen=True, eq=False)
class Piece:
    """One long argument of a call or, with no `argument`, its result."""

    call: Call
    argument: str
    text: str

    @cached_property
    def lines(self) -> frozenset[str]:
        return frozenset(filter(None, map(str.strip, self.text.splitlines())))

    @property
    def weight(self) -> float:
        """Per token, its label's included."""
        kind = WRITTEN if self.argument else 1 if _is_content(self.text) else BRIEF
        return kind * len(self.text) / len(self.shown)

    @cached_property
    def shown(self) -> str:
        iri = self.call.use_iri if self.argument else self.call.result_iri
        return f"{_bracketed(iri)}{self.call.label} {self.argument or 'returned'}:\n{self.text}"


def stub(call: Call) -> str:
    return _bracketed(call.result_iri) + call.label + " failed" * bool(call.result.get("is_error"))


def ranked(calls: Sequence[Call], before: int) -> list[Piece]:
    """The pieces of the messages before `before` that add anything to what follows them, best first."""
    freshness = [0.5 ** (age / HALF_LIFE) for age in range(len(calls), 0, -1)]
    warmth: dict[str, float] = defaultdict(float)
    for call, fresh in zip(calls, freshness, strict=True):
        for subject, weight in call.subjects.items():
            warmth[subject] += weight * fresh
    quotations = set(_quotations(calls))
    later: set[str] = set()
    worth: dict[Piece, float] = {}
    for call, fresh in zip(calls[::-1], freshness[::-1], strict=True):
        warm = max((warmth[subject] * weight for subject, weight in call.subjects.items()), default=COLD)
        for piece in (piece for piece in call.pieces[::-1] if piece not in quotations):
            if call.message < before and (new := piece.lines - later):
                worth[piece] = warm**0.5 * fresh * piece.weight * len(new) / len(piece.lines)
            later |= piece.lines
    return sorted(worth, key=lambda piece: -worth[piece])


def _quotations(calls: Sequence[Call]) -> Iterator[Piece]:
    """Arguments that only repeat earlier lines, as one does that says what to replace."""
    earlier: set[str] = set()
    for call in calls:
        yield from (piece for piece in call.pieces if piece.argument and piece.lines <= earlier)
        earlier.update(*(piece.lines for piece in call.pieces))


def _leaves(path: str, value: object) -> Iterator[tuple[str, str]]:
    if isinstance(value, str):
        yield path, value
    elif isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(f"{path}.{key}" if path else str(key), inner)


def _is_content(argument: str) -> bool:
    return len(argument) > _SHORT or "\n" in argument


def _bracketed(iri: str) -> str:
    return f"[{iri}] " if iri else ""
