"""Picks strings into an Arrow array. Arrow's own `take` is several times slower on short ones."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from streamcode.codec.records.batch import Column, Integers
from streamcode.codec.records.memory import copy_over
from streamcode.codec.records.tokens import SLACK, Text
from streamcode.kernels.jit import bare_kernel


class Strings:
    """Those of a `column` that has no None."""

    def __init__(self, column: Column) -> None:
        self._column, self._bounds = column, column.bounds()
        self._text = np.frombuffer(column.data + bytes(SLACK), np.uint8)

    def take(self, places: NDArray[np.integer[Any]]) -> Any:
        """Return the strings at these `places`, as `large_binary`."""
        places, bounds = np.ascontiguousarray(places, np.int64), np.empty(len(places) + 1, np.int64)
        text = np.empty(self._column.lengths.take(places).sum() + SLACK, np.uint8)
        _gather(self._text, self._bounds, places, text, bounds)
        buffers = [None, pa.py_buffer(bounds), pa.py_buffer(text[: bounds[-1]])]
        return pa.Array.from_buffers(pa.large_binary(), len(places), buffers)


@bare_kernel
def _gather(text: Text, bounds: Integers, places: Integers, out: Text, out_bounds: Integers) -> None:
    at = out_bounds[0] = 0
    for index, place in enumerate(places):
        copy_over(out, at, text, bounds[place], bounds[place + 1] - bounds[place])
        at = out_bounds[index + 1] = at + bounds[place + 1] - bounds[place]
