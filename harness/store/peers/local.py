"""Leases among the processes of one machine: locks on files, which the system lifts when a process dies."""

import fcntl
import os
import time
from contextlib import suppress
from functools import lru_cache
from hashlib import blake2b
from io import FileIO
from pathlib import Path

from harness.errors import StoreError
from harness.files import make_private, storing
from harness.store.peers import Peers


def locked(path: str | Path, how: int = fcntl.LOCK_EX) -> FileIO | None:
    """The file, locked until it is closed, or None if another has it."""
    file = FileIO(os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600), "r+")
    try:
        fcntl.flock(file, how | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        return None
    return file


class Local(Peers):
    def __init__(self, folder: Path, mourning: float = 0) -> None:
        """A dead holder's lease is free after `mourning` seconds, in which its last write ends."""
        super().__init__()
        self._folder, self._mourning = folder, mourning
        self._files: dict[str, FileIO] = {}
        with storing(folder / "open"):
            presence = locked(folder / "open", fcntl.LOCK_SH)
        if presence is None:
            raise StoreError(f"A backup is being restored into {folder.parent}. Wait until that is done.")
        self._presence = presence

    def take(self, key: str, token: str, unless: str | None = None) -> bool:
        path = _path(self._folder, key)
        try:
            if unless and os.access(_path(self._folder, unless), os.F_OK):
                return False
            while file := self._locked(path):
                if (found := os.fstat(file.fileno())).st_nlink:  # or its holder has just removed it
                    if self._mourning:
                        time.sleep(self._mourning * found.st_size)
                        file.truncate(1)
                    self._files[key] = file
                    return True
                file.close()
        except OSError as error:
            raise StoreError(f"Cannot write in {self._folder}: {error.strerror}.") from None
        return False

    def release(self, key: str, token: str) -> None:
        with self._files.pop(key) as file, suppress(FileNotFoundError):
            os.unlink(_path(self._folder, key))  # noqa: PTH108  # a Path costs as much as the lock
            fcntl.flock(file, fcntl.LOCK_UN)  # a child that was forked meanwhile has the file open too

    def alone(self) -> bool:
        """If so, it stays so."""
        with suppress(BlockingIOError):
            fcntl.flock(self._presence, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
        return False

    def close(self) -> None:
        self._presence.close()

    def _locked(self, path: str) -> FileIO | None:
        try:
            return locked(path)
        except FileNotFoundError:
            make_private(self._folder)
            return locked(path)


@lru_cache(maxsize=1024)
def _path(folder: Path, key: str) -> str:
    return f"{folder}/{blake2b(key.encode(), digest_size=12).hexdigest()}"
