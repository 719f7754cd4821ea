"""What the encoder's surveys of recent values share. Decoders never run them, so they may change."""

import numpy as np
from numpy.typing import NDArray

from streamcode.codec.floats import value_of
from streamcode.codec.grid import (
    Grid,
)
from streamcode.jit import State, inline, outline
from streamcode.scalars import exponent

Values = NDArray[np.int64]
CHANGE_BITS = 28.0  # about what it costs to announce a grid


@inline
def ordinary(bits: int) -> bool:
    """Whether a float is one that the model can learn from: zero, or finite and of a sane size."""
    return -300 < exponent(value_of(bits)) < 300 or bits << 1 == 0


@outline
def gcd(first: int, second: int) -> int:
    first, second = abs(first), abs(second)
    while second > 0 and first != 1:
        first, second = second, first % second
    return first if 0 <= first <= 1 << 62 else 1


@outline
def adopt(target: State, grid: Grid) -> None:
    for index in range(1, len(grid)):
        target.fields[index] = grid[index]
