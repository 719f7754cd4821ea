"""Planes: a column cut into sixteen stretches that lie side by side, one in each lane.

A plane is an int32 array that holds one sample of each stretch, then the next of each, and so on.
Arithmetic on it wraps at 32 bits.
"""

from typing import Any

import numpy as np

from streamcode.codec.fast.grids import Grid, index_of
from streamcode.codec.fast.shuffles import LANES
from streamcode.kernels.jit import bare_kernel, inline
from streamcode.kernels.scalars import prefetch
from streamcode.kernels.simd import convert, load, splat, store

WEIGHT_BITS = 10  # a mix's weights are multiples of 2**-10
_TILE = 128  # steps moved at once, to stay in the first cache


@inline
def _start(stretch: int, rows: int, steps: int) -> int:
    """Stretches overlap by up to one row, which spares them any padding."""
    return stretch * (rows - steps) // (LANES - 1)


@inline
def _fetch(array: Any, start: int, stop: int) -> None:
    """Ask for part of an array ahead of time: the CPU does not foresee jumps between stretches."""
    stride = array.strides[0]
    for offset in range(start * stride, stop * stride, max(stride, 64)):
        prefetch(array, offset)


@bare_kernel
def deal(column: Any, grid: Grid, plane: Any) -> None:
    """Fill a `plane` with the indices of a `column` on its `grid`."""
    steps = len(plane) // LANES
    for first in range(0, steps, _TILE):
        for stretch in range(LANES):
            source = column[_start(stretch, len(column), steps) + first :]
            target = plane[first * LANES + stretch :]
            _fetch(source, _TILE, 2 * _TILE)
            for time in range(min(_TILE, steps - first)):  # unsigned indices spare a test for negative ones
                target[np.uint64(time * LANES)] = index_of(source[np.uint64(time)], grid)


@bare_kernel
def collect(plane: Any, base: int, spacing: int, column: Any) -> None:
    """Undo `deal`: fill a `column` with `base + spacing * index`."""
    steps = len(plane) // LANES
    for first in range(0, steps, _TILE):
        for stretch in range(LANES):
            source = plane[first * LANES + stretch :]
            target = column[_start(stretch, len(column), steps) + first :]
            _fetch(target, _TILE, 2 * _TILE)
            for time in range(min(_TILE, steps - first)):
                target[np.uint64(time)] = base + spacing * source[np.uint64(time * LANES)]


@bare_kernel
def mix(plane: Any, earlier: Any, weights: Any, signs: Any, mixed: Any) -> None:
    """Add a weighted sum of the rows of `earlier` to a plane, times each lane's sign: 1, 0 or -1."""
    sign = load(signs, 0, LANES)
    for at in range(0, len(mixed), LANES):
        total = splat(np.int64(1 << (WEIGHT_BITS - 1)), LANES)
        for source in range(len(weights)):
            if weights[source]:
                samples = convert(load(earlier, source * earlier.shape[1] + at, LANES), np.int64)
                total += samples * weights[source]
        store(mixed, at, load(plane, at, LANES) + sign * convert(total >> WEIGHT_BITS, np.int32))
