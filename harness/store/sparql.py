"""Users' SPARQL, run in a child process, where a runaway query harms nothing."""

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

from harness.errors import QueryError, StoreError
from harness.files import make_private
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


class Snapshot(NamedTuple):
    """How to get a copy of an embedded store."""

    folder: Path
    take: Callable[[Path], None]
    version: Callable[[], int]  # rises with every write


def request(query: str, timeout: float, **details: object) -> dict[str, Any]:
    if not isinstance(query, str):
        raise QueryError(f"A query is a string, not {type(query).__name__}.")
    if len(query) > MAX_QUERY:
        raise QueryError(f"The query has {len(query):,} characters; the limit is {MAX_QUERY:,}.")
    return {"query": query, "timeout": timeout, "prefixes": PREFIXES, **details}


def rows(answer: dict[str, Any]) -> list[dict[str, Any]]:
    return [{name: _to_python(*cell) for name, cell in row.items()} for row in answer["rows"]]


class Sandbox:
    """The child is kept for the next query, and so is its snapshot until the store changes.

    With no snapshot, the child checks the query and passes it to the server that the request names.
    """

    def __init__(self, snapshot: Snapshot | None) -> None:
        self._snapshot = snapshot
        self._lock = threading.Lock()
        self._child: subprocess.Popen[bytes] | None = None
        self._version: int | None = None
        self._stop()

    def answer(self, request: dict[str, Any]) -> dict[str, Any]:
        with self._lock:
            try:
                answer: dict[str, Any] = self._ask(request)
            except BaseException:
                self._stop()
                raise
        if "error" in answer:
            raise (StoreError if answer.get("of_store") else QueryError)(answer["error"])
        return answer

    def close(self) -> None:
        with self._lock:
            self._stop()

    def _ask(self, request: dict[str, Any]) -> Any:
        if self._child is None or self._child.poll() is not None:
            self._stop()
            self._child = _start()
        if (snapshot := self._snapshot) and self._version != (version := snapshot.version()):
            self._exchange({"open": None}, request["timeout"])
            shutil.rmtree(snapshot.folder, ignore_errors=True)
            self._version = version
            make_private(snapshot.folder)
            snapshot.take(snapshot.folder / "graph")
            self._exchange({"open": str(snapshot.folder / "graph")}, request["timeout"])
        return self._exchange(request, request["timeout"])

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
        if self._snapshot:
            shutil.rmtree(self._snapshot.folder, ignore_errors=True)


def _start() -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, "-P", str(Path(__file__).with_name("sparql_child.py"))],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        # Arenas count against the limit on address space.
        env=os.environ | {"MALLOC_ARENA_MAX": "2", "PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
    )


def _to_python(text: str | None, datatype: str = "") -> Any:
    if text is not None and (convert := _CONVERTERS.get(datatype.removeprefix(PREFIXES["xsd"]))):
        with suppress(ValueError, ArithmeticError):
            return convert(text)
    return text
