"""Parsing a request's JSON, less the messages that its sender's last request had too, letter for letter.

An agent resends its whole history each time, and comparing text is many times quicker than parsing it.
"""

import re
from collections.abc import Hashable
from contextlib import suppress
from typing import Any

from harness.latest import Latest
from harness.messages import Json
from harness.plain_json import from_json, value_at

_REMEMBERED = 8
_OPENING = re.compile(r"[ \t\n\r]*\{[ \t\n\r]*")
_COLON = re.compile(r"[ \t\n\r]*:[ \t\n\r]*")
_LIST = re.compile(r"\[[ \t\n\r]*")
_AFTER_FIELD = re.compile(r"[ \t\n\r]*(?:,[ \t\n\r]*|(\})[ \t\n\r]*\Z)")
_AFTER_MESSAGE = re.compile(r"[ \t\n\r]*(?:,[ \t\n\r]*|(\]))")


class Parser:
    """The messages that it returns are shared between requests, so they must not be changed."""

    def __init__(self) -> None:
        # By sender and first message: the text of each message up to the next, and what it was parsed to.
        self._latest = Latest[tuple[Hashable, str], tuple[list[str], list[Any]]](_REMEMBERED)

    def parse(self, sender: Hashable, raw: bytes) -> Any:
        """What `from_json` gives, which is left to judge anything unusual."""
        with suppress(ValueError):
            return self._body(sender, raw.decode())
        return from_json(raw)

    def _body(self, sender: Hashable, text: str) -> Json:
        body: Json = {}
        mark = _expect(_OPENING, text, 0)
        while not mark.lastindex:
            name, at = value_at(text, mark.end())
            if not isinstance(name, str):
                raise ValueError(name)
            at = _expect(_COLON, text, at).end()
            body[name], at = self._messages(sender, text, at) if name == "messages" else value_at(text, at)
            mark = _expect(_AFTER_FIELD, text, at)
        return body

    def _messages(self, sender: Hashable, text: str, at: int) -> tuple[list[Any], int]:
        at = _expect(_LIST, text, at).end()
        key = sender, text[at : value_at(text, at)[1]]
        known_texts, known = self._latest.get(key) or ([], [])
        same = 0
        for each in known_texts:
            if not text.startswith(each, at):
                break
            same, at = same + 1, at + len(each)
        texts, messages = known_texts[:same], known[:same]
        while True:
            message, end = value_at(text, at)
            messages.append(message)
            if (mark := _expect(_AFTER_MESSAGE, text, end)).lastindex:
                self._latest.put(key, (texts, messages))
                return list(messages), mark.end()
            texts.append(text[at : (at := mark.end())])


def _expect(pattern: re.Pattern[str], text: str, at: int) -> re.Match[str]:
    if found := pattern.match(text, at):
        return found
    raise ValueError(at)
