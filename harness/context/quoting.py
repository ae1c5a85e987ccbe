"""Stored text inside a prompt: between delimiters that it cannot close."""

import re
from typing import Literal, get_args

Tag = Literal["history", "recalled", "notes", "pinned", "turn"]

_DELIMITER = re.compile(rf"<(?=\s{{0,9}}/?\s{{0,9}}(?:{'|'.join(get_args(Tag))})\b)", re.IGNORECASE)


def defuse(text: str) -> str:
    return _DELIMITER.sub("&lt;", text) if "<" in text else text


def quote(tag: Tag, *lines: str) -> str:
    return "\n".join([f"<{tag}>", *(defuse(line) for line in lines if line), f"</{tag}>"])


def one_line(text: str) -> str:
    return " ".join(text.split())
