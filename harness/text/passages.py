"""Split a message into the passages that are indexed and recalled."""

import math
import re

# Sizes are in "widths", about four to a token, so that no tokenizer is needed.
_LIMIT = 640
_WIDE = re.compile(r"[\u2e80-\ud7ff\uf900-\ufaff\uff00-\uffef]+")
# Where to cut, best first: paragraph, line, sentence, clause, word.
_BREAKS = tuple(
    re.compile(pattern)
    for pattern in (r"\n\s*\n", r"\n", r"[.!?][\"')]?\s|[。！？]+[”）]?", r"[,;:]\s|[，；：、]", r"\s")
)


def width(text: str) -> int:
    """The length of `text`, with a CJK character counting as four."""
    if text.isascii():
        return len(text)
    return len(text) + 3 * sum(map(len, _WIDE.findall(text)))


def mostly_cjk(text: str) -> bool:
    return width(text) > 2 * len(text)


def split(text: str) -> list[str]:
    """Passages of up to about 160 tokens that concatenate to `text`."""
    passages = []
    start = 0
    while start < len(text):
        window = text[start : start + _LIMIT]
        room = len(window) * _LIMIT // width(window)
        left = len(text) - start
        # Never leave a scrap at the end: the last two passages share what is left.
        end = len(text) if left <= room else _cut(text, start, min(room, math.ceil(left * 0.7)))
        passages.append(text[start:end])
        start = end
    return passages


def _cut(text: str, start: int, room: int) -> int:
    """The best place to end a passage, in the second half of its `room` characters."""
    for pattern in _BREAKS:
        if ends := [match.end() for match in pattern.finditer(text, start + room // 2, start + room)]:
            return ends[-1]
    return start + room
