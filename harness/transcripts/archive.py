"""Our own export, as records and as JSON Lines. Whoever wrote a file, all of it is checked."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, is_dataclass, replace
from functools import cache
from typing import Annotated, Any, Literal, TypeVar

from pydantic import Field, TypeAdapter, ValidationError

from harness import iri
from harness.errors import ConfigError, InputError
from harness.messages import Message
from harness.records import Batch, Frame, Note, Turn, Usage
from harness.transcripts import messages
from harness.transcripts.files import Item

FORMAT = 1

_TIMES = ("at", "stored_at", "stated_at", "used_at", "expires")
_MOST = 10**12  # of anything that is counted

T = TypeVar("T")


@dataclass(frozen=True)
class Header:
    iri_field: str = "iri"
    summary_field: str = "summary"
    token_ratios: dict[str, dict[str, Annotated[float, Field(gt=0, lt=100)]]] = field(default_factory=dict)
    format: int = FORMAT
    salt: Annotated[str, Field(pattern="^[0-9a-f]{1,64}$")] | None = None  # in an export of a whole store


@dataclass(frozen=True)
class Head:
    """Of a session. Its turns follow, then its batches."""

    name: str
    turns: int
    owner: str | None = None
    group: bool = False
    frame: Frame | None = None


@dataclass(frozen=True)
class Page:
    turn: Turn
    entities: tuple[str, ...] = ()


@dataclass(frozen=True)
class PinnedText:
    owner: str
    file: Literal["MEMORY.md", "USER.md"]
    text: str


Record = Header | Head | Page | Batch | Note | PinnedText

_TYPES: dict[str, type[Record]] = {
    "harness-export": Header,
    "session": Head,
    "turn": Page,
    "batch": Batch,
    "note": Note,
    "pinned": PinnedText,
}
_NAMES = {kind: name for name, kind in _TYPES.items()}


def write(records: Iterable[Record]) -> Iterator[str]:
    keys: dict[str, str] = {}
    for record in records:
        fields = {"type": _NAMES[type(record)]} | vars(record)
        if isinstance(record, Header):
            keys = {"iri": record.iri_field, "summary": record.summary_field}
        elif isinstance(record, Page):
            turn = record.turn
            fields = {"type": "turn", "iri": turn.iri, **vars(turn), "entities": record.entities}
        named = {keys.get(key, key): value for key, value in fields.items()}
        if len(named) < len(fields):
            raise ConfigError("context.iri_field or summary_field is a key that exports have. Rename it.")
        yield json.dumps(named, ensure_ascii=False, default=_plain) + "\n"


def _plain(value: Any) -> object:
    if isinstance(value, Message):
        return {"role": value.role, "content": value.blocks, "at": value.at}
    return vars(value) if is_dataclass(value) else value.isoformat()


def fits(first: Any) -> bool:
    return isinstance(first, dict) and first.get("type") == _NAMES[Header]


def read(items: Iterable[Item]) -> Iterator[Record]:
    header, head, seen, where = Header(), Head("", 0), 0, ""
    for where, item in items:
        try:
            record = _record(item, header)
            if isinstance(record, Page):
                _check_turn(record.turn, head, seen := seen + 1)
            else:
                _check(record, head, seen)
        except InputError as error:
            raise InputError(f"{where}: {error}") from None
        if isinstance(record, Header):
            header = record
        elif isinstance(record, Head):
            head, seen = record, 0
        yield record
    _require(seen == head.turns, f"{where}: the file is cut short, at turn {seen} of {head.turns}.")


def _record(item: Any, header: Header) -> Record:
    kind = _TYPES.get(str(item.get("type"))) if isinstance(item, dict) else None
    if kind is None:
        raise InputError(f"a line of an export is an object whose type is one of {', '.join(_TYPES)}.")
    fields = item | {key: messages.read_time(item[key]) for key in _TIMES if item.get(key) is not None}
    if kind is Page:
        turn = _typed(Turn, fields | {"messages": (), "summary": item.get(header.summary_field) or ""})
        # With its attachments or tool results, a stored message may be over the limit on a new one.
        entries = messages.read_all(item.get("messages"), "message", limited=False)
        said = tuple(_message(entry, turn) for entry in entries)
        return Page(replace(turn, messages=said), _typed(tuple[str, ...], item.get("entities") or ()))
    return _typed(kind, fields | {"iri": item.get(header.iri_field)})


def _message(entry: messages.Entry, turn: Turn) -> Message:
    sources = (block.get("source") for block in entry.blocks if block["type"] in ("image", "document"))
    whole = all(isinstance(source, dict) and "type" in source for source in sources)
    _require(whole or turn.stop_reason is None, "an image or document lacks its source.")
    return Message(entry.role, entry.blocks, entry.at or turn.stored_at)


def _check_turn(turn: Turn, head: Head, number: int) -> None:
    expected = (turn.session, turn.number) == (head.name, number) and number <= head.turns
    _require(expected, f"turn {turn.number} of {turn.session!r} is out of place: a line is missing or added.")
    _require(turn.parent is None or 0 < turn.parent < number, "its parent is not an earlier turn.")
    _require(bool(turn.messages) != (turn.status == "erased"), "a turn has messages unless it was erased.")
    _check_counts(*vars(turn.usage or Usage()).values())
    for target in turn.looked_up:
        iri.parse(target)


def _check(record: Record, head: Head, seen: int) -> None:
    _require(seen == head.turns, f"session {head.name!r} has only {seen} of its {head.turns} turns.")
    match record:
        case Header():
            _require(record.format == FORMAT, f"its format is {record.format}. Upgrade harness.")
        case Head(frame=frame):
            iri.check_name(record.name, "session")
            if frame:
                ordered = all(0 < line.first <= line.last < frame.start for line in frame.lines)
                _require(ordered and 0 < frame.start <= record.turns + 1, "its frame names turns it lacks.")
        case Batch():
            _require(bool(head.name) and all(0 < n <= seen for n in record.turns), "its turns are not here.")
            _check_counts(*vars(record.usage).values())
        case Note():
            _require((iri.parse(record.iri).node or "").startswith("note-"), "its IRI is not a note's.")
            _require(0 <= record.priority <= 1, "a priority is from 0 to 1.")
            _check_counts(record.uses, record.occasions)
            for target in (*record.sources, record.superseded_by or record.iri):
                iri.parse(target)


def _check_counts(*counts: int) -> None:
    _require(all(0 <= count < _MOST for count in counts), "a count is below zero or far too large.")


def _require(sound: bool, otherwise: str) -> None:
    if not sound:
        raise InputError(otherwise)


def _typed(kind: type[T], fields: Any) -> T:
    try:
        typed: T = _adapter(kind).validate_python(fields)  # type: ignore[arg-type]
    except ValidationError as error:
        fault = error.errors()[0]
        raise InputError(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}.") from None
    return typed


_adapter = cache(TypeAdapter)
