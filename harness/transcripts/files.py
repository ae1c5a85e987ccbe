"""Transcript files: JSON or JSON Lines, of messages or of conversations that hold them."""

import gzip
import json
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness.errors import InputError
from harness.iri import check_name
from harness.transcripts import messages
from harness.transcripts.messages import Entry

_SPACE = re.compile(r"\s*")


def read(path: Path, session: str | None = None) -> dict[str, list[Entry]]:
    """The messages of each conversation, by the name of its session. All is checked before any is used."""
    loose: list[Entry] = []
    conversations: list[tuple[Any, list[Entry]]] = []
    for where, item in items(path):
        if isinstance(item, dict) and isinstance(inner := item.get("messages"), list):
            entries = [messages.read(each, f"{where}, message {n}") for n, each in enumerate(inner, 1)]
            conversations.append((item.get("id"), entries))
        else:
            loose.append(messages.read(item, where))
    if loose:
        conversations.append((None, loose))
    if not any(entries for _, entries in conversations):
        raise InputError(f"{path} has no messages.")
    stem = Path(path.name.removesuffix(".gz")).stem
    named: dict[str, list[Entry]] = {}
    for number, (own, entries) in enumerate(conversations, 1):
        if len(conversations) == 1:
            name = session or str(own or stem)
        else:
            name = str(own) if own and not session else f"{session or stem}-{own or number}"
        check_name(name, "session")
        named.setdefault(name, []).extend(entries)
    return named


def items(path: Path) -> Iterator[tuple[str, Any]]:
    """Each JSON value in the file with where it stands, and a list as its items."""
    text = _text(path)
    decoder, line, start, end = json.JSONDecoder(), 1, 0, 0
    while space := _SPACE.match(text, end):
        if space.end() == len(text):
            return
        line, start = line + text.count("\n", start, space.end()), space.end()
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            broken = line if text.startswith(("{", "["), error.pos - error.colno + 1) else error.lineno
            raise InputError(f"{path}, line {broken}: this is not valid JSON ({error.msg}).") from None
        except (RecursionError, ValueError):
            raise InputError(f"{path}, line {line}: a value is too long or nested too deeply.") from None
        if isinstance(value, list):
            yield from ((f"{path}, item {number}", item) for number, item in enumerate(value, 1))
        else:
            yield f"{path}, line {line}", value


def _text(path: Path) -> str:
    try:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
            return file.read().decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from None
