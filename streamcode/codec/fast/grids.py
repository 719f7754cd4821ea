"""The coarsest grid that an integer column lies on: wasted low bits, or times in whole seconds."""

from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from streamcode.kernels.jit import bare_kernel, inline


class Grid(NamedTuple):
    """Each value is `base + spacing * index`, wrapping at 64 bits. A spacing of 0 is a constant column."""

    base: int
    spacing: int
    twos: int  # spacing is an odd number times 2**twos
    inverse: int  # of that odd number, modulo 2**64


@bare_kernel
def find_grid(column: Any) -> Grid:
    """Find the greatest common divisor of a column's distances from its first value."""
    base, spacing, zero, one = np.int64(column[0]), np.uint64(0), np.uint64(0), np.uint64(1)
    for row in range(len(column)):
        offset = np.int64(column[row]) - base
        distance = np.uint64(offset) if offset >= 0 else zero - np.uint64(offset)
        if distance % spacing if spacing & (spacing - one) else distance & (spacing - one):
            while distance:
                spacing, distance = distance, spacing % distance
            if spacing == one:
                break
    twos = trailing_zeros(spacing | np.uint64(1 << 63))
    inverse = odd = spacing >> twos
    for _ in range(5):  # Newton's iteration doubles the bits that are right, from 3
        inverse *= np.uint64(2) - odd * inverse
    return Grid(base, np.int64(spacing), np.int64(twos), np.int64(inverse))  # type: ignore[arg-type]


@inline
def index_of(value: Any, grid: Grid) -> Any:
    """Divide by multiplying, which is exact because there is no remainder."""
    return ((np.int64(value) - grid.base) >> grid.twos) * grid.inverse


def indices(values: NDArray[Any], grid: Grid) -> NDArray[np.int64]:
    """`index_of` for a whole array."""
    offsets: NDArray[np.int64] = np.subtract(values, grid.base, dtype=np.int64)
    return offsets if grid.spacing == 1 else (offsets >> grid.twos) * grid.inverse
