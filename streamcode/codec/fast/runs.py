"""Expands a column in which most rows are as expected, such as dry hours, held readings or even times.

Only the other rows travel, each with the length of the run of expected rows before it.
"""

from typing import Any

import numpy as np

from streamcode.kernels.jit import noinline
from streamcode.kernels.simd import running_total, splat, store

FILLED = 0  # an expected row holds `start`
HELD = 1  # it repeats the row before
STEPPED = 2  # it is the row before plus `step`, and the others are given as steps too
_WIDE = 8


@noinline
def expand(lengths: Any, others: Any, expectation: int, start: int, step: int, out: Any) -> bool:
    """Fill `out`, and say whether the runs fit it."""
    ramp, row, last = running_total(splat(step, _WIDE)), 0, start
    for place in range(len(lengths) + 1):
        length = lengths[place] if place < len(lengths) else len(out) - row
        if not 0 <= length <= len(out) - row - (place < len(lengths)):
            return False
        end = row + length
        while row + _WIDE <= len(out):  # writing past a run's end spares most runs a branch on their length
            store(out, row, ramp + last)
            row, last = row + _WIDE, last + _WIDE * step
            if row >= end:
                break
        while row < end:
            out[np.uint64(row)] = last = last + step
            row += 1
        if place < len(lengths):
            other = others[place] + (last - (row - end) * step if expectation == STEPPED else 0)
            out[np.uint64(end)], row, last = other, end + 1, start if expectation == FILLED else other
    return True
