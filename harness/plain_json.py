"""JSON from outside, held to what can be stored, walked and sent on."""

import json
from contextlib import suppress
from typing import Any

from harness.errors import InputError
from harness.messages import Json, mend

MAX_DEPTH = 128  # of lists and objects in a content block, itself included

_WRAPPING = 16  # more levels, for the request, event or file that is around a block
_DECODER = json.JSONDecoder()


class TooDeepError(InputError):
    def __init__(self) -> None:
        super().__init__(f"its JSON is nested more than {MAX_DEPTH} levels deep.")


def from_json(data: bytes) -> Any:
    try:
        value = json.loads(data)
    except RecursionError:
        raise TooDeepError from None
    _check_depth(value, data.count(b"{") + data.count(b"["), MAX_DEPTH + _WRAPPING)
    return value


def value_at(text: str, start: int) -> tuple[Any, int]:
    """The value that begins at `start`, and where it ends."""
    try:
        value, end = _DECODER.raw_decode(text, start)
    except RecursionError:
        raise TooDeepError from None
    _check_depth(value, text.count("{", start, end) + text.count("[", start, end), MAX_DEPTH + _WRAPPING)
    return value, end


def plain(block: object) -> Any:
    """A copy that any provider reads: NaN and Infinity become strings, and surrogates are mended."""
    try:
        text = json.dumps(block, ensure_ascii=False, default=lambda sdk: sdk.model_dump(exclude_none=True))
        copy = json.loads(mend(text), parse_constant=str)
    except RecursionError:
        raise TooDeepError from None
    except (AttributeError, TypeError, ValueError):
        raise InputError("its content is not plain JSON.") from None
    _check_depth(copy, text.count("{") + text.count("["), MAX_DEPTH)
    return copy


def tool_input(arguments: object) -> Json:
    """What is no JSON object goes under a name that no tool expects, so that it is kept and not run."""
    if isinstance(arguments, str):
        with suppress(ValueError, RecursionError):
            arguments = plain({"input": json.loads(arguments.strip() or "{}")})["input"]
    return arguments if isinstance(arguments, dict) else {"arguments": arguments}


def _check_depth(value: object, brackets: int, most: int) -> None:
    level = [value] if brackets > most and isinstance(value, dict | list) else []
    for _ in range(most):
        if not level:
            return
        members = (each for outer in level for each in (outer.values() if isinstance(outer, dict) else outer))
        level = [member for member in members if isinstance(member, dict | list)]
    if level:
        raise TooDeepError
