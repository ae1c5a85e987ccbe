"""What the commands share: opening the harness, reading input and printing."""

from __future__ import annotations

import getpass
import json
import logging
import re
import sys
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import is_dataclass
from datetime import date
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from harness import config
from harness.api import Harness
from harness.errors import ConfigError, InputError
from harness.events import Done
from harness.scope import Login

if TYPE_CHECKING:
    from rich.console import Console

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(f"harness: {self.format(record)}", file=sys.stderr)  # whichever stream that is by now


def open_harness(
    arguments: Namespace, *, resume: bool = False, settings: config.Config | None = None
) -> Harness:
    """Commands that only read leave the worker's backlog alone, and so call no model."""
    log = logging.getLogger("harness")
    if not log.handlers:
        log.addHandler(_Warnings())
    harness = Harness(settings or config.load(arguments.config), resume=resume)
    if getattr(arguments, "group", False):
        harness.group(session(arguments), user=user(arguments))
    return harness


def require(extra: str, *modules: str) -> None:
    if not all(map(find_spec, modules)):
        raise ConfigError(f'This command needs an extra. In the checkout, run: pip install ".[{extra}]"')


def user(arguments: Namespace) -> str:
    if arguments.user is not None:
        return str(arguments.user)
    try:
        return Login(getpass.getuser())
    except (KeyError, OSError):
        raise InputError("This account has no login name. Give --user.") from None


def session(arguments: Namespace) -> str:
    return f"chat-{user(arguments)}" if arguments.session is None else str(arguments.session)


def text_of(words: list[str]) -> str:
    return decoded(sys.stdin.buffer.read()) if words == ["-"] else " ".join(words)


def decoded(data: bytes) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError("Standard input is not UTF-8 text.") from None


def inert(text: str) -> str:
    """Stored text may hold escape codes, which a terminal would obey. A pipe gets it exactly."""
    return _CONTROL.sub("", text) if sys.stdout.isatty() else text


def console() -> Console:
    from rich.console import Console

    return Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 200)


def print_json(value: object) -> None:
    """JSON has no NaN or Infinity, so those are printed as strings."""
    finite = json.loads(json.dumps(value, default=_plain), parse_constant=str)
    print(json.dumps(finite, ensure_ascii=False, indent=2))


def print_table(columns: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    from rich.table import Table

    table = Table(box=None, pad_edge=False)
    for column in columns:
        table.add_column(column, overflow="fold")
    for row in rows:
        table.add_row(*("" if cell is None else inert(f"{cell}") for cell in row))
    console().print(table)


def receipt(done: Done, budget: int) -> str:
    usage, size = done.usage, max(done.requests)
    if not size:
        return f"{done.iri} · the server reported no token counts"
    requests = f" ({len(done.requests)} requests, {usage.prompt_tokens:,} in all)" * (len(done.requests) > 1)
    return (
        f"{done.iri} · {size:,} of {budget:,} tokens in{requests} · {usage.output_tokens:,} out · "
        f"cache: {usage.cache_read_input_tokens:,} read, {usage.cache_creation_input_tokens:,} written"
    )


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int], None]]:
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    screen = Console(stderr=True)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=screen, transient=True, disable=not screen.is_terminal) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def catch_up(harness: Harness) -> None:
    with progress_bar("Summarising") as progress:
        harness.flush(progress)


def _plain(value: Any) -> object:
    if is_dataclass(value) and not isinstance(value, type):
        return ({"iri": value.iri} if hasattr(value, "iri") else {}) | vars(value)
    if isinstance(value, range):
        return list(value)
    return value.isoformat() if isinstance(value, date) else float(value)
