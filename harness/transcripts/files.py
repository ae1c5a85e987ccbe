"""JSON and JSON Lines, read a value at a time, so that a file may be larger than memory."""

import gzip
import json
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any, TextIO

from harness.errors import InputError
from harness.plain_json import TooDeepError, value_at

Item = tuple[str, Any]  # where a value stands, and the value

MAX_VALUE = 500_000_000  # characters in one line of JSON Lines, or one item of a list

_CHUNK = 1 << 20  # characters
_LONGEST_TOKEN = 12  # a fault this near the end of what was read may be only the cut
_NOT_SPACE = re.compile(r"[^\s\ufeff]")  # files that were joined keep their byte order marks


def suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


@contextmanager
def opened(path: Path) -> Iterator[TextIO]:
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rt", encoding="utf-8-sig") as file:
            yield file
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from None


def items(path: Path) -> Iterator[Item]:
    """Each JSON value in the file with where it stands, and a list as its items."""
    with opened(path) as file:
        reader = _Reader(file, path)
        while reader.peek():
            if not reader.take("["):
                yield f"{path}, line {reader.line}", reader.value()
                continue
            for number in count(1):
                if reader.take("]"):
                    break
                if number > 1 and not reader.take(","):
                    raise reader.broken(reader.line, "Expecting ',' or ']'")
                reader.peek()
                yield f"{path}, line {reader.line}, item {number}", reader.value()


class _Reader:
    def __init__(self, file: TextIO, path: Path) -> None:
        self.line = 1
        self._file, self._path = file, path
        self._text, self._at = "", 0

    def peek(self) -> str:
        """Move to the next character that is not space. There is none at the end."""
        while not (found := _NOT_SPACE.search(self._text, self._at)):
            self._move(len(self._text))
            if not self._more():
                return ""
        self._move(found.start())
        return found[0]

    def take(self, character: str) -> bool:
        taken = self.peek() == character
        self._at += taken
        return taken

    def value(self) -> Any:
        while True:
            try:
                value, end = value_at(self._text, self._at)
            except json.JSONDecodeError as error:
                cut = error.msg.startswith("Unterminated") or error.pos > len(self._text) - _LONGEST_TOKEN
                if cut and self._more():
                    continue
                # An unclosed line of JSON Lines is noticed only where the next one starts.
                unclosed = self._text.startswith(("{", "["), error.pos - error.colno + 1)
                further = self._text[self._at : error.pos + 1].rstrip().count("\n")
                raise self.broken(self.line + (0 if unclosed else further), error.msg) from None
            except TooDeepError as error:
                raise InputError(f"{self._path}, line {self.line}: {error}") from None
            except ValueError:
                raise self.broken(self.line, "A number is too long") from None
            self._move(end)
            return value

    def broken(self, line: int, why: str) -> InputError:
        return InputError(f"{self._path}, line {line}: this is not valid JSON ({why.removesuffix(' at')}).")

    def _move(self, to: int) -> None:
        self.line += self._text.count("\n", self._at, to)
        self._at = to

    def _more(self) -> bool:
        if (held := len(self._text) - self._at) > MAX_VALUE:
            raise InputError(
                f"{self._path}, line {self.line}: a value is over {MAX_VALUE:,} characters. Split it."
            )
        if more := self._file.read(min(max(_CHUNK, held), MAX_VALUE + 1 - held)):
            self._text, self._at = self._text[self._at :] + more, 0
        return bool(more)
