"""Planes: a column cut into sixteen stretches that lie side by side, one in each lane.

A plane is an int32 array that holds one sample of each stretch, then the next of each, and so on.
Arithmetic on it wraps at 32 bits.
"""

from typing import Any

import numpy as np

from streamcode.codec.fast.grids import quotient
from streamcode.codec.fast.shuffles import LANES, transpose
from streamcode.kernels.jit import bare_kernel, inline
from streamcode.kernels.scalars import prefetch
from streamcode.kernels.simd import convert, load, running_total, splat, store

WEIGHT_BITS = 10  # a mix's weights are multiples of 2**-10
_TILE = 128  # steps moved at once, to stay in the first cache
TILE_ROOM = _TILE * LANES  # int32 elements


@inline
def _start(stretch: int, rows: int, steps: int) -> int:
    """Stretches overlap by up to one row, which spares them any padding."""
    return stretch * (rows - steps) // (LANES - 1)


@inline
def _fetch(array: Any, start: int) -> None:
    """Ask for a tile's part of a stretch ahead of time: the CPU does not foresee jumps between stretches."""
    stride = array.strides[0]
    for offset in range(start * stride, (start + _TILE) * stride, max(stride, 64)):
        prefetch(array, offset)


@bare_kernel
def deal(column: Any, base: int, twos: int, inverse: int, plane: Any, tile: Any) -> None:
    """Fill a `plane` with the indices of a `column` on a grid, by way of a `tile` of TILE_ROOM."""
    steps = len(plane) // LANES
    for start in range(0, steps, _TILE):
        first = min(start, steps - LANES)
        length = min(_TILE, steps - first)
        for stretch in range(LANES):
            source, target = _start(stretch, len(column), steps) + first, stretch * _TILE
            _fetch(column, source + _TILE)
            dealt = length & -LANES if column.strides[0] == column.itemsize else 0
            for time in range(0, dealt, LANES):
                offsets = convert(load(column, source + time, LANES), np.int64) - base
                store(tile, target + time, convert(offsets >> twos if twos else offsets, np.int32) * inverse)
            for time in range(dealt, length):  # unsigned indices spare a test for negative ones
                offset = np.int64(column[np.uint64(source + time)]) - base
                tile[np.uint64(target + time)] = quotient(offset, twos, inverse)
        for time in range(0, length, LANES):
            at = min(time, length - LANES)
            transpose(tile, at, _TILE, plane, (first + at) * LANES, LANES)


@bare_kernel
def collect(plane: Any, base: int, spacing: int, column: Any, tile: Any) -> None:
    """Undo `deal`: fill a `column` with `base + spacing * index`."""
    steps = len(plane) // LANES
    for start in range(0, steps, _TILE):
        first = min(start, steps - LANES)
        length = min(_TILE, steps - first)
        for time in range(0, length, LANES):
            at = min(time, length - LANES)
            transpose(plane, (first + at) * LANES, LANES, tile, at, _TILE)
        for stretch in range(LANES):
            source, target = stretch * _TILE, _start(stretch, len(column), steps) + first
            _fetch(column, target + _TILE)
            filled = length & -LANES if column.strides[0] == column.itemsize else 0
            for time in range(0, filled, LANES):
                store(
                    column,
                    target + time,
                    convert(load(tile, source + time, LANES), column.dtype) * spacing + base,
                )
            for time in range(filled, length):
                column[np.uint64(target + time)] = base + spacing * tile[np.uint64(source + time)]


@bare_kernel
def mix(plane: Any, earlier: Any, weights: Any, mask: int, sign: int, start: int, mixed: Any) -> None:
    """Add `sign` times a weighted sum of the rows of `earlier` to the lanes of a plane that `mask` sets.

    `mixed` takes the result, from element `start` on.
    """
    signs = (np.int32(mask) >> running_total(splat(np.int32(1), LANES)) - 1 & 1) * sign
    for at in range(start, start + len(mixed), LANES):
        total = splat(np.int64(1 << (WEIGHT_BITS - 1)), LANES)
        for source in range(len(weights)):
            if weights[source]:
                samples = convert(load(earlier, source * earlier.shape[1] + at, LANES), np.int64)
                total += samples * weights[source]
        store(mixed, at - start, load(plane, at, LANES) + signs * convert(total >> WEIGHT_BITS, np.int32))
