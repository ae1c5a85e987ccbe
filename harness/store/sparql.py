"""Users' SPARQL, run on a snapshot in a child process, where a runaway query harms nothing."""

import json
import os
import shutil
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple

from harness.errors import QueryError
from harness.store.database import Database
from harness.store.rdf import PREFIXES

MAX_QUERY = 1_000_000

_TIMED_OUT = 1  # the exit status of the child's watchdog
_CONVERTERS: dict[str, Callable[[str], Any]] = {
    "integer": int,
    "decimal": Decimal,
    "double": float,
    "float": float,
    "boolean": lambda text: text == "true",
    "dateTime": datetime.fromisoformat,
    "date": date.fromisoformat,
}


class Asked(NamedTuple):
    """What the SPARQL protocol lets a client say beside its query."""

    media_types: list[str]  # the most wanted first; "*/*" is the usual one for the kind of query
    default_graphs: list[str]
    named_graphs: list[str]


class Sandbox:
    """The child and its snapshot are kept for the next query, until the store changes."""

    def __init__(self, db: Database, folder: Path) -> None:
        self._db = db
        self._folder = folder
        self._lock = threading.Lock()
        self._child: subprocess.Popen[bytes] | None = None
        self._version: int | None = None
        shutil.rmtree(folder, ignore_errors=True)

    def run(self, query: str, graphs: list[str] | None, timeout: float) -> list[dict[str, Any]]:
        """`graphs` are the only ones that the query can see; None is all of them."""
        rows = self._answer(query, timeout, graphs=graphs)["rows"]
        return [{name: _to_python(*cell) for name, cell in row.items()} for row in rows]

    def document(self, query: str, asked: Asked, timeout: float) -> tuple[str, str]:
        """The media type and text of the result."""
        answer = self._answer(query, timeout, **asked._asdict())
        return answer["type"], answer["text"]

    def close(self) -> None:
        with self._lock:
            self._stop()

    def _answer(self, query: str, timeout: float, **details: object) -> Any:
        if len(query) > MAX_QUERY:
            raise QueryError(f"The query has {len(query):,} characters; the limit is {MAX_QUERY:,}.")
        with self._lock:
            try:
                answer = self._ask({"query": query, "timeout": timeout, **details})
            except BaseException:
                self._stop()
                raise
        if "error" in answer:
            raise QueryError(answer["error"])
        return answer

    def _ask(self, request: dict[str, Any]) -> Any:
        if self._child is None or self._child.poll() is not None:
            self._stop()
            self._child = _start()
        if self._version != self._db.version:
            self._exchange({"open": None}, request["timeout"])
            shutil.rmtree(self._folder, ignore_errors=True)
            self._version = self._db.version
            self._db.snapshot(self._folder)
            self._exchange({"open": str(self._folder)}, request["timeout"])
        return self._exchange(request | {"prefixes": PREFIXES}, request["timeout"])

    def _exchange(self, request: dict[str, Any], timeout: float) -> Any:
        child = self._child
        assert child and child.stdin and child.stdout
        with suppress(BrokenPipeError):
            child.stdin.write(json.dumps(request).encode() + b"\n")
            child.stdin.flush()
        if (line := child.stdout.readline()).endswith(b"\n"):
            return json.loads(line)
        if child.wait() == _TIMED_OUT:
            raise QueryError(
                f"The query ran over {timeout:g} s. Narrow it, or raise memory.sparql_timeout_seconds."
            )
        raise QueryError("The query needs too much memory or is nested too deeply. Simplify it.")

    def _stop(self) -> None:
        child, self._child, self._version = self._child, None, None
        if child:
            with suppress(BrokenPipeError), child:
                child.kill()
            shutil.rmtree(self._folder, ignore_errors=True)


def _start() -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, "-P", str(Path(__file__).with_name("sparql_child.py"))],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"MALLOC_ARENA_MAX": "2"},  # arenas count against the limit on address space
    )


def _to_python(text: str | None, datatype: str = "") -> Any:
    if text is not None and (convert := _CONVERTERS.get(datatype.removeprefix(PREFIXES["xsd"]))):
        with suppress(ValueError, ArithmeticError):
            return convert(text)
    return text
