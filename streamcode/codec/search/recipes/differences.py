"""Finds floats that were interpolated, or computed from a smooth curve, by finite differences of their bits.

Within an octave a float's bits are linear in its value, so some order of differences leaves only rounding
errors. The channel's predictor is neither that exact, nor quick to recover from a kink.
"""

import numpy as np

from streamcode.codec.grids.floats import FLOAT32, FLOAT64
from streamcode.codec.recipes.lines import Line
from streamcode.codec.recipes.rows import Integers
from streamcode.kernels.jit import bare_kernel
from streamcode.kernels.scalars import bit_length

_WINDOWS, _WINDOW = 8, 24
_MOST_ORDERS = {FLOAT64: 7, FLOAT32: 2}  # beyond these, the channel does as well
_LEAST_DROP = 8  # bits by which a step must exceed the rounding errors


@bare_kernel
def _best_order(samples: Integers, most: int, row: Integers) -> int:
    """The order with the fewest bits, of those that leave mere rounding errors of many steps; or 0."""
    stride, best, least = (len(samples) - _WINDOW - most) // _WINDOWS, 0, 1 << 30
    for order in range(2, most + 1):
        bits = rounded = 0
        for window in range(_WINDOWS):
            start = window * stride + stride // 2
            for at in range(_WINDOW + order):
                row[at] = samples[start + at]
            for done in range(order):
                for at in range(_WINDOW + order - 1 - done):
                    row[at] = row[at + 1] - row[at]
            for at in range(_WINDOW):
                length = bit_length(abs(row[at]))
                step = bit_length(abs(samples[start + at + 1] - samples[start + at]))
                bits, rounded = bits + length, rounded + (length <= order + 4 and length + _LEAST_DROP < step)
        if 5 * rounded > 2 * _WINDOWS * _WINDOW and bits < least:
            best, least = order, bits
    return best


def find_order(line: Line) -> int:
    """The order of differences, from 2 up, that leaves next to nothing of a line of floats; or 0."""
    if line.kind not in _MOST_ORDERS or len(line.samples) < 4 * _WINDOW:
        return 0
    return _best_order(line.samples, _MOST_ORDERS[line.kind], np.empty(2 * _WINDOW, np.int64))
