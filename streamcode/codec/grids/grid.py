"""Grids: the values that a channel's samples can take, numbered by whole cells.

An integer is `origin + step * cell`. A float is that times `gain` or over `radix**scale`, and then
rounded as its source rounded it. With `digits`, the scale floats instead: it follows the size of the
prediction, and a cell nearer to zero has several *parts*, for the extra digits that fit there.
"""

from typing import Annotated

import numpy as np

from streamcode.codec.grids.floats import (
    MOST_PLACES,
    TENS,
    bits_of,
    decade,
    rounded,
    shifted,
    shortest,
    single,
    value_of,
)
from streamcode.kernels.jit import inline, noinline
from streamcode.kernels.scalars import bit_length, exponent, nearest, power_of_two
from streamcode.kernels.structs import Array, Struct

# Roundings: none; to float32; that printed in shortest form, or to `places`; to `places` significant digits.
PLAIN, SINGLE, SHORTEST, PRINTED, SIGNIFICANT = range(5)
FIELDS = 13


class Grid(Struct):
    """Every field is 0 in the plainest grid, the integers."""

    stepping: int  # 1: repeats and the prior are about steps, not values
    spacing: int  # the step, less 1
    origin: int
    wrap: int  # integers wrap around at this many bits, to `origin` and up
    binary: int  # 1: the radix is 2, not 10
    scale: int
    digits: int
    divided: int  # 1: units are divided by the gain, or without one by 3
    gain: int  # the bits of a float64; 0 stands for 1.0
    rounding: int
    places: int
    corrected: int  # n: each new value is followed by its distance from the grid, in 2**(n - 1) last places
    lag: int  # what a repeat stands for: see channel/lag_match.py
    fields: Annotated[Array, np.int64, FIELDS]  # all of the above, by number


LEAST = np.array([0, 0, -(2**62), 0, 0, -1000, 0, 0, 0, 0, -MOST_PLACES, 0, 0])
MOST = np.array([1, 2**62, 2**62, 32, 1, 1000, 53, 1, 0x7FE << 52, 4, MOST_PLACES, 43, 8192])
# Lay `fields` over the others, as in a C union.
_NAMES, _OFFSETS = [*Grid.__annotations__], [*range(0, 8 * FIELDS, 8), 0]
Grid.dtype = np.dtype(
    {"names": _NAMES, "formats": [Grid.dtype[name] for name in _NAMES], "offsets": _OFFSETS, "aligned": True}
)


@inline
def wrapped(grid: Grid, difference: int) -> int:
    """The difference between two integers, the short way round."""
    spare = -grid.wrap & 63
    return difference << spare >> spare


@inline
def unwrapped(grid: Grid, number: int) -> int:
    """Bring an integer into the range that the grid wraps around in."""
    return (number - grid.origin & (1 << grid.wrap) - 1) + grid.origin if grid.wrap else number


@inline
def scale_for(grid: Grid, size: float) -> int:
    """The scale at which to number values of up to about this size."""
    if not grid.digits:
        return grid.scale
    if grid.binary:
        return min(max(grid.digits - 1 - exponent(size), -900), 900)
    return min(max(grid.digits - 1 - decade(size), -MOST_PLACES), MOST_PLACES)


@inline
def number_at(grid: Grid, scale: int, count: float) -> float:
    """The value of `count` units, before its source's rounding."""
    if grid.gain:
        return count / value_of(grid.gain) if grid.divided else count * value_of(grid.gain)
    if grid.binary:
        return count * power_of_two(-scale)
    return shifted(count / 3 if grid.divided else count, -scale)


@inline
def count_at(grid: Grid, scale: int, value: float) -> float:
    """The inverse of `number_at`, but for rounding."""
    if grid.gain:
        return value * value_of(grid.gain) if grid.divided else value / value_of(grid.gain)
    if grid.binary:
        return value * power_of_two(scale)
    return shifted(value * 3 if grid.divided else value, scale)


@noinline
def apply_rounding(rounding: int, places: int, value: float) -> float:
    """Round a value as its source did. `places` serves PRINTED and SIGNIFICANT."""
    if rounding == SIGNIFICANT:
        return rounded(value, places - 1 - decade(value))
    value = single(value)
    if rounding == SHORTEST:
        return shortest(value)
    return rounded(value, places) if rounding == PRINTED else value


@inline
def bits_at(grid: Grid, scale: int, count: int) -> int:
    """The bits of the float that is `count` units at this `scale`, rounded as its source rounded it."""
    value = number_at(grid, scale, float(count))
    return bits_of(apply_rounding(grid.rounding, grid.places, value) if grid.rounding else value)


@inline
def extra_digits(grid: Grid, cell: int) -> tuple[int, int]:
    """How many more digits fit in a cell, and so how many parts it has."""
    if not grid.digits:
        return 0, 1
    inner = max(abs(cell) - 1, 0)
    if grid.binary:
        extra = min(max(grid.digits - bit_length(inner), 0), 31) if cell else 0
        return extra, 1 << extra
    extra = min(max(grid.digits - 1 - decade(float(max(inner, 1))), 0), 9) if cell else 0
    return extra, int(TENS[extra])


@inline
def split(grid: Grid, scale: int, value: float) -> tuple[int, int]:
    """The cell and part nearest to a float."""
    cell = nearest(count_at(grid, scale, value))
    if grid.spacing:
        return nearest((cell - grid.origin) / (grid.spacing + 1)), 0
    extra, parts = extra_digits(grid, cell)
    if not extra:
        return cell, 0
    part = nearest(count_at(grid, scale + extra, value)) + (parts >> 1) - cell * parts
    if part >= parts:
        cell, part = cell + 1, 0
    return cell, max(part, 0)


@inline
def join(grid: Grid, scale: int, cell: int, part: int) -> int:
    """The bits of the float in a part of a cell."""
    extra, parts = extra_digits(grid, cell)
    count = cell * parts + part - (parts >> 1) if grid.digits else grid.origin + (grid.spacing + 1) * cell
    return bits_at(grid, min(scale + extra, 1000), count)
