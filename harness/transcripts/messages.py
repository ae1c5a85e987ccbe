"""From the dicts that programs and files hold to checked messages."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from harness.errors import InputError
from harness.messages import MAX_BLOCKS, Block, Role, check_block, check_size, to_json
from harness.plain_json import TooDeepError, plain
from harness.providers.openai import to_blocks

_ROLES: dict[str, Role] = {
    "user": "user",
    "human": "user",
    "tool": "user",
    "assistant": "assistant",
    "ai": "assistant",
    "model": "assistant",
    "system": "system",
    "developer": "system",
}
_TIME_KEYS = ("at", "timestamp", "created_at")
_YEAR_FIRST = re.compile(r"(\d{4})[-/.年](\d{1,2})[-/.月](\d{1,2})日?(?:[ T]*(\d{1,2})(:.*))?", re.IGNORECASE)
_WRITTEN_DATES = ("%B %d %Y", "%b %d %Y", "%d %B %Y", "%d %b %Y", "%d-%b-%Y")


@dataclass(frozen=True)
class Entry:
    """A message that may not know its time."""

    role: Role
    blocks: tuple[Block, ...]
    at: datetime | None
    aside: bool = False  # it has the user's role, but a tool or a product wrote it

    def has(self, *block_types: str) -> bool:
        return any(block["type"] in block_types for block in self.blocks)


def turns_of(entries: Sequence[Entry]) -> list[list[Entry]]:
    """Each message of the user's opens a turn, unless it carries tool results."""
    groups: list[list[Entry]] = []
    for entry in entries:
        if not groups or _opens(entry, groups[-1]):
            groups.append([])
        groups[-1].append(entry)
    return groups


def _opens(entry: Entry, turn: list[Entry]) -> bool:
    """What is not the user's leads up to their next message, or goes on with the tool loop that it is in."""
    if entry.role == "assistant" or entry.has("tool_result") or turn[-1].role == "system":
        return False
    if entry.aside and next((e for e in reversed(turn) if not e.aside), entry).has("tool_use", "tool_result"):
        return False
    return not all(each.aside or each.role == "system" for each in turn)


def fields_of(value: Any) -> dict[str, Any]:
    """An object's fields, however their names are spelt. Anything else has none."""
    return {str(k).strip().lower(): v for k, v in value.items()} if isinstance(value, Mapping) else {}


def read_all(messages: Iterable[Any], where: str = "Message", *, limited: bool = True) -> list[Entry]:
    if isinstance(messages, str | Mapping) or not isinstance(messages, Iterable):
        raise InputError('Messages come as a list, such as [{"role": "user", "content": "Hello"}].')
    return [read(message, f"{where} {number}", limited=limited) for number, message in enumerate(messages, 1)]


def read(message: Any, where: str, *, limited: bool = True) -> Entry:
    """A checked copy, which the caller's later changes do not reach. `limited` refers to its size."""
    try:
        if not isinstance(message, Mapping):
            raise InputError(f"a message is an object with a role and content, not {message!r:.60}.")
        fields = fields_of(message)
        role = str(fields.get("role", "")).strip().lower()
        if role not in _ROLES:
            raise InputError(f"its role is {fields.get('role')!r:.40}, not user, assistant, system or tool.")
        time = next((fields[key] for key in _TIME_KEYS if fields.get(key) not in (None, "")), None)
        blocks = to_blocks(fields | {"role": role})
        if limited and len(blocks) > MAX_BLOCKS:
            raise InputError(f"it has {len(blocks):,} blocks, and the limit is {MAX_BLOCKS:,}.")
        blocks = list(map(plain, blocks))
        if limited:
            check_size(len(to_json(blocks)))
        for block in blocks:
            check_block(block)
        return Entry(_ROLES[role], tuple(blocks), None if time is None else read_time(time))
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
    except RecursionError:  # from showing a value that has no place here
        raise InputError(f"{where}: {TooDeepError()}") from None


def read_time(value: Any) -> datetime:
    """A time with no zone is UTC. Dates like 01/02/2024 are ambiguous, and refused."""
    with suppress(ValueError, OverflowError, OSError):
        time = value if isinstance(value, datetime) else _parsed(str(value).strip())
        if 1 < time.year < 9998:
            return time if time.tzinfo else time.replace(tzinfo=UTC)
    raise InputError(f"its time is {value!r:.60}. Write it year first, like 2026-03-31T14:05:00Z.")


def _parsed(text: str) -> datetime:
    if re.fullmatch(r"\d{9,13}(\.\d+)?", text):  # seconds since 1970, or milliseconds
        return datetime.fromtimestamp(float(text) / (1000 if float(text) > 1e11 else 1), UTC)
    if match := _YEAR_FIRST.fullmatch(text):
        year, month, day, hour, rest = match.groups()
        text = f"{year}-{month:0>2}-{day:0>2}" + (f"T{hour:0>2}{rest}" if hour else "")
        return datetime.fromisoformat(re.sub(r" ?(UTC|GMT|Z)$", "Z", text.upper()).replace(" ", ""))
    for spelling in _WRITTEN_DATES:
        for clock in ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p"):
            with suppress(ValueError):
                return datetime.strptime(text.replace(",", ""), spelling + clock)
    return datetime.fromisoformat(text)
