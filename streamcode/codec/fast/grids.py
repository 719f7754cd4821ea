"""The coarsest grid that an integer column lies on: wasted low bits, or times in whole seconds."""

from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from streamcode.kernels.jit import bare_kernel, inline

LONG = 1 << 15  # rows from which a column gets kernels for its own type


class Grid(NamedTuple):
    """Each value is `base + spacing * index`, wrapping at 64 bits. A spacing of 0 is a constant column."""

    base: int
    spacing: int
    twos: int  # spacing is an odd number times 2**twos
    inverse: int  # of that odd number, modulo 2**64


UNIT = Grid(0, 1, 0, 1)  # on which all integers lie


def widened_if_short(column: NDArray[Any]) -> NDArray[Any]:
    """A short column as int64, since copying it takes far less than compiling a kernel for its type."""
    return column if len(column) >= LONG else column.astype(np.int64, copy=False)


def find_grid(column: NDArray[Any]) -> Grid:
    """Find the greatest common divisor of a column's distances from its first value."""
    return Grid(int(column[0]), *_find_spacing(widened_if_short(column)))


@bare_kernel
def _find_spacing(column: Any) -> tuple[Any, Any, Any]:
    base, zero, one = np.int64(column[0]), np.uint64(0), np.uint64(1)
    spacing, twos, inverse, most = zero, zero, one, zero
    for row in range(len(column)):
        offset = np.int64(column[row]) - base
        distance = np.uint64(offset if offset >= 0 else -offset)
        # Multiplying by the inverse maps the multiples of an odd number, and only those, to small numbers.
        if distance & ((one << twos) - one) or (distance >> twos) * inverse > most:
            while distance:
                spacing, distance = distance, spacing % distance
            twos = trailing_zeros(spacing)
            inverse = odd = spacing >> twos
            for _ in range(5):  # Newton's iteration doubles the bits that are right, from 3
                inverse *= np.uint64(2) - odd * inverse
            most = ~zero // spacing
            if spacing == one:
                break
    return np.int64(spacing), np.int64(twos), np.int64(inverse)


@inline
def quotient(offset: Any, twos: int, inverse: int) -> Any:
    """Divide by a grid's spacing by multiplying, which is exact because there is no remainder."""
    return (offset >> twos) * inverse


def indices(values: NDArray[Any], grid: Grid) -> NDArray[np.int64]:
    """The index of each of the `values` on their `grid`."""
    offsets: NDArray[np.int64] = np.subtract(values, grid.base, dtype=np.int64)
    return offsets if grid.spacing == 1 else (offsets >> grid.twos) * grid.inverse
