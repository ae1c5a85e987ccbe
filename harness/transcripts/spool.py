"""What was read and checked waits here, on disk if it is large, until all the rest has been checked too."""

import pickle
from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, Generic, TypeVar

_IN_MEMORY = 32 << 20

T = TypeVar("T")


def scratch(folder: Path) -> IO[bytes]:
    """It has no name, so nothing else writes to it and a crash leaves nothing behind."""
    return SpooledTemporaryFile(_IN_MEMORY, dir=str(folder))


class Spool(Generic[T]):
    """It can be gone through again and again. Several may share a file, and be read one at a time."""

    def __init__(self, file: IO[bytes], values: Iterable[T]) -> None:
        self._file, self._start, self._count = file, file.seek(0, 2), 0
        for value in values:
            pickle.dump(value, file)
            self._count += 1

    def __iter__(self) -> Iterator[T]:
        self._file.seek(self._start)
        return (pickle.load(self._file) for _ in range(self._count))
