"""Arrays that grow at the end."""

from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

T = TypeVar("T", bound=np.generic)

Ints = NDArray[np.int64]


class Growing(Generic[T]):
    def __init__(self, dtype: type[T]) -> None:
        self.values: NDArray[T] = np.empty(0, dtype)
        self._room = self.values

    def extend(self, rows: NDArray[Any]) -> None:
        old, new = len(self.values), len(self.values) + len(rows)
        if new > len(self._room):
            self._room = np.empty((new * 3 // 2, *rows.shape[1:]), self.values.dtype)
            if old:
                self._room[:old] = self.values
        self._room[old:new] = rows
        self.values = self._room[:new]
