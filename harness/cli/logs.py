"""The log of a command that serves: a line of logfmt a record, with nobody's words in it.

Our own messages are written to be logged. Those of other libraries and of unexpected exceptions may quote
their input, so they give way to the place in the code that they came from.
"""

import json
import logging
import os
import re
import threading
import traceback
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from harness.errors import HarnessError, InputError, ProviderError

_TRUSTED = ("harness", "uvicorn.error")
_BARE = re.compile(r"[\w.,:/%+@~-]+", re.ASCII)
_USERINFO = re.compile(r"(?<=://)[^/\s]*@")


def start(level: str) -> None:
    """Send every library's records, every warning and every thread's last words to standard error."""
    handler = logging.StreamHandler()
    handler.setFormatter(Lines())
    handler.setLevel(level.upper())
    logging.basicConfig(handlers=[handler], force=True)
    logging.captureWarnings(True)
    ours = logging.getLogger("harness")
    ours.handlers, ours.propagate = [handler], False
    ours.setLevel(logging.INFO)
    threading.excepthook = lambda death: ours.error("A thread failed.", exc_info=death.exc_value)


class Lines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "msg": _message(record),
            **getattr(record, "fields", {}),
        }
        if record.exc_info and (error := record.exc_info[1]):
            fields["error"] = "; from ".join(f"{_named(each)} at {_stack(each)}" for each in _chain(error))
        return " ".join(f"{name}={_quoted(str(value))}" for name, value in fields.items() if value != "")


def _message(record: logging.LogRecord) -> str:
    if record.name not in _TRUSTED:
        return f"{record.name} reported trouble at {_place(record.pathname, record.lineno)}."
    if record.args and isinstance(record.args, tuple):
        told = tuple(_told(each) if isinstance(each, BaseException) else each for each in record.args)
        return str(record.msg) % told
    return record.getMessage().strip()


def _told(error: BaseException) -> str:
    may_quote = isinstance(error, InputError | ProviderError) or not isinstance(error, HarnessError)
    return _named(error) if may_quote else str(error)


def _named(error: BaseException) -> str:
    match error:
        case OSError(errno=int(number)):
            return f"{type(error).__name__} ({os.strerror(number)})"
        case ProviderError(status=int(status)):
            return f"{type(error).__name__} ({status})"
    return type(error).__name__


def _chain(error: BaseException) -> Iterator[BaseException]:
    """With its causes and, if it is a group, its members."""
    chain = [error]
    for each in chain:
        yield each
        members = each.exceptions if isinstance(each, BaseExceptionGroup) else ()
        chain += [
            link for link in (each.__cause__ or each.__context__, *members) if link and link not in chain
        ]


def _stack(error: BaseException) -> str:
    frames = reversed(list(traceback.walk_tb(error.__traceback__)))
    return " < ".join(f"{_place(f.f_code.co_filename, line)} {f.f_code.co_name}" for f, line in frames)


def _place(file: str, line: int) -> str:
    return f"{'/'.join(Path(file).parts[-2:])}:{line}"


def _quoted(value: str) -> str:
    value = _USERINFO.sub("", value)
    return value if _BARE.fullmatch(value) else json.dumps(value, ensure_ascii=not value.isprintable())
