"""Planes: a column cut into sixteen stretches that lie side by side, one in each lane.

A plane is an int32 array that holds one sample of each stretch, then the next of each, and so on.
Arithmetic on it wraps at 32 bits.
"""

from typing import Any

import numpy as np

from streamcode.codec.fast.shuffles import LANES, transpose
from streamcode.kernels.jit import bare_kernel, inline
from streamcode.kernels.scalars import prefetch
from streamcode.kernels.simd import convert, load, running_total, splat, store

WEIGHT_BITS = 10  # a mix's weights are multiples of 2**-10
_TILE = 2 * LANES  # steps moved at once, which fill a cache line of int16
TILE_ROOM = _TILE * LANES  # int32 elements
_AHEAD = 128  # rows asked for early, since the CPU does not foresee jumps between stretches


@inline
def _start(stretch: int, rows: int, steps: int) -> int:
    """Stretches overlap by a row or two, which spares them any padding."""
    return stretch * (rows - steps) // (LANES - 1)


@bare_kernel
def deal(column: Any, base: int, twos: int, inverse: int, plane: Any, tile: Any) -> None:
    """Fill a `plane` with the indices of a contiguous `column` on a grid, by way of a `tile` of TILE_ROOM."""
    steps, stride = len(plane) // LANES, column.strides[0]
    for start in range(0, steps, _TILE):
        for stretch in range(LANES):
            for time in range(0, _TILE, LANES):
                row, at = (
                    _start(stretch, len(column), steps) + min(start + time, steps - LANES),
                    stretch * _TILE + time,
                )
                prefetch(column, (row + _AHEAD) * stride)
                offsets = convert(load(column, row, LANES), np.int64) - base
                store(tile, at, convert(offsets >> twos if twos else offsets, np.int32) * inverse)
        for time in range(0, _TILE, LANES):
            transpose(tile, time, _TILE, plane, min(start + time, steps - LANES) * LANES, LANES)


@bare_kernel
def collect(plane: Any, base: int, spacing: int, column: Any, tile: Any) -> None:
    """Undo `deal`: fill a `column`, which need not be contiguous, with `base + spacing * index`."""
    steps, stride = len(plane) // LANES, column.strides[0]
    for start in range(0, steps, _TILE):
        for time in range(0, _TILE, LANES):
            transpose(plane, min(start + time, steps - LANES) * LANES, LANES, tile, time, _TILE)
        for stretch in range(LANES):
            for time in range(0, _TILE, LANES):
                row, at = (
                    _start(stretch, len(column), steps) + min(start + time, steps - LANES),
                    stretch * _TILE + time,
                )
                prefetch(column, (row + _AHEAD) * stride)
                prefetch(plane, 4 * (LANES * (start + _TILE) + at))
                if stride == column.itemsize:
                    store(column, row, convert(load(tile, at, LANES), column.dtype) * spacing + base)
                else:
                    for place in range(LANES):  # unsigned indices spare a test for negative ones
                        column[np.uint64(row + place)] = base + spacing * tile[np.uint64(at + place)]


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
