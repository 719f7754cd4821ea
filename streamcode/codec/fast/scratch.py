"""Work arrays that outlive a block, since touching fresh pages can take longer than decoding does."""

from collections import deque
from typing import Any

import numpy as np
from numpy.typing import NDArray

_KEPT_BYTES = 1 << 25  # by each Scratch
_LINE = 64  # bytes of a cache line


class Scratch:
    """Arrays by name, for one thread at a time."""

    __slots__ = ("_arrays", "_bytes")

    def __init__(self) -> None:
        self._arrays: dict[str, NDArray[Any]] = {}
        self._bytes = 0

    def array(self, name: str, length: int, dtype: Any) -> NDArray[Any]:
        """An array that starts on a cache line and may hold anything. It replaces the last of this `name`.

        A name always goes with the same `dtype`.
        """
        held = self._arrays.get(name)
        if held is None or len(held) < length:
            size, freed = length * np.dtype(dtype).itemsize, 0 if held is None else held.nbytes
            room = np.empty(size + _LINE, np.uint8)
            held = room[-room.ctypes.data % _LINE :][:size].view(dtype)
            if self._bytes + size - freed <= _KEPT_BYTES:
                self._arrays[name], self._bytes = held, self._bytes + size - freed
        return held[:length]

    def release(self) -> None:
        """Leave it for a later `acquire`."""
        _IDLE.append(self)


_IDLE = deque[Scratch](maxlen=2)


def acquire() -> Scratch:
    """Take a Scratch that is idle, or a new one."""
    try:
        return _IDLE.pop()
    except IndexError:
        return Scratch()
