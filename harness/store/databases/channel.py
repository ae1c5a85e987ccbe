"""The private socket between the processes of one folder: a line of JSON asks, and a line answers."""

import json
import socket
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from harness.errors import ClosedError, HarnessError, QueryError, StoreError

_LONGEST_PATH = 100  # bytes; systems allow a socket's 104 to 108
_PING = "ping"


class Host:
    """Answers each connection in a thread of its own."""

    def __init__(self, path: Path, answer: Callable[[str, list[Any]], object]) -> None:
        self._path, self._answer = path, answer
        self._closed = False
        self._guests: set[socket.socket] = set()
        path.unlink(missing_ok=True)
        self._listener = socket.socket(socket.AF_UNIX)
        with _short(path) as address:
            self._listener.bind(address)
        path.chmod(0o600)
        self._listener.listen(128)
        threading.Thread(target=self._accept, name="harness-host", daemon=True).start()

    def close(self) -> None:
        self._closed = True
        with suppress(OSError):
            _connect(self._path, 1).close()  # which wakes the thread that accepts
        self._path.unlink(missing_ok=True)
        for guest in list(self._guests):
            with suppress(OSError):
                guest.shutdown(socket.SHUT_RD)  # an answer that is under way still goes out

    def _accept(self) -> None:
        with self._listener:
            while not self._closed:
                with suppress(OSError):
                    guest, _ = self._listener.accept()
                    self._guests.add(guest)
                    threading.Thread(
                        target=self._serve, args=[guest], name="harness-host", daemon=True
                    ).start()

    def _serve(self, guest: socket.socket) -> None:
        # The guest takes a hang-up as the sign to look for a new owner.
        with suppress(OSError, ClosedError), guest, guest.makefile("rb") as lines:
            while not self._closed and (line := lines.readline()).endswith(b"\n"):
                guest.sendall(_line(self._reply(*json.loads(line))))
        self._guests.discard(guest)

    def _reply(self, name: str, arguments: list[Any]) -> dict[str, object]:
        try:
            return {"result": None if name == _PING else self._answer(name, arguments)}
        except ClosedError:
            raise
        except Exception as error:
            known = isinstance(error, HarnessError)
            told = (
                str(error)
                if known
                else f"The process that owns the store failed with {type(error).__name__}."
            )
            return {"error": told, "of_query": isinstance(error, QueryError)}


class Guest:
    """Keeps a connection for each call that is under way. `OSError` means that the host is gone or silent."""

    def __init__(self, path: Path, patience: float) -> None:
        """A call may take any time, as long as the host shows signs of life every `patience` seconds."""
        self._path, self._timeout = path, patience / 2
        self._idle = [_connect(path, self._timeout)]

    def call(self, name: str, arguments: Sequence[object]) -> Any:
        try:
            connection = self._idle.pop()
        except IndexError:
            connection = _connect(self._path, self._timeout)
        try:
            connection.sendall(_line([name, arguments]))
            while name != _PING and not _readable(connection):
                self.call(_PING, ())
            with connection.makefile("rb") as lines:
                if not (line := lines.readline()).endswith(b"\n"):
                    raise ConnectionResetError
        except BaseException:
            connection.close()
            raise
        self._idle.append(connection)
        if "error" in (reply := json.loads(line)):
            raise (QueryError if reply["of_query"] else StoreError)(reply["error"])
        return reply["result"]

    def close(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().close()


def _line(value: object) -> bytes:
    return json.dumps(value, default=vars).encode() + b"\n"


def _readable(connection: socket.socket) -> bool:
    try:
        connection.recv(1, socket.MSG_PEEK)
    except TimeoutError:
        return False
    return True


def _connect(path: Path, timeout: float) -> socket.socket:
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(timeout)
    try:
        with _short(path) as address:
            connection.connect(address)
    except OSError:
        connection.close()
        raise
    return connection


@contextmanager
def _short(path: Path) -> Iterator[str]:
    """A long path is reached through a link to its folder."""
    if len(bytes(path)) <= _LONGEST_PATH:
        yield str(path)
        return
    with TemporaryDirectory(dir="/tmp") as scratch:
        (link := Path(scratch, "to")).symlink_to(path.parent.absolute())
        yield str(link / path.name)
