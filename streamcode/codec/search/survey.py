"""What the encoder's surveys of recent values share. Decoders never run them, so they may change."""

import numpy as np
from numpy.typing import NDArray

from streamcode.codec.grids.floats import value_of
from streamcode.codec.grids.grid import FIELDS
from streamcode.kernels.jit import State, inline, noinline
from streamcode.kernels.scalars import exponent

Values = NDArray[np.int64]
CHANGE_BITS = 28.0  # about what it costs to announce a grid


@inline
def ordinary(bits: int) -> bool:
    """Whether a float is one that the model can learn from: zero, or finite and of a sane size."""
    return -300 < exponent(value_of(bits)) < 300 or bits << 1 == 0


@noinline
def gcd(first: int, second: int) -> int:
    first, second = abs(first), abs(second)
    while second > 0 and first != 1:
        first, second = second, first % second
    return first if 0 <= first <= 1 << 62 else 1


@noinline
def clear(grid: State) -> None:
    """Make a grid the plainest, but for `stepping` and `echo`, which no survey decides."""
    for index in range(1, FIELDS - 1):
        grid.fields[index] = 0
