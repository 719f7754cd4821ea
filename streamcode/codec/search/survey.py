"""Finds the step that recent values share, by Euclid's algorithm: exactly for integers, and within rounding
error for floats, where it is a sensor's gain. Also finds the bit at which integers wrap around."""

import numpy as np
from numpy.typing import NDArray

from streamcode.codec.grids.floats import ordinary, value_of
from streamcode.codec.grids.grid import FIELDS, Grid
from streamcode.kernels.jit import inline, noinline
from streamcode.kernels.scalars import bit_length, log2

Values = NDArray[np.int64]
CHANGE_BITS = 28.0  # about what it costs to announce a grid


@noinline
def gcd(first: int, second: int) -> int:
    """The greatest common divisor, or 1 if no grid's step can be that large."""
    first, second = abs(first), abs(second)
    while second > 0 and first != 1:
        first, second = second, first % second
    return first if 0 <= first <= 1 << 62 else 1


@noinline
def clear(grid: Grid) -> None:
    """Make a grid the plainest, but for `stepping` and `lag`, which no survey decides."""
    for index in range(1, FIELDS - 1):
        grid.fields[index] = 0


@inline
def _stayed(values: Values, index: int, near: int) -> bool:
    """Whether the values on each side of a jump lie together, as they do not around a spike in a count."""
    after, before = values[index] - values[index - 1], values[index - 2] - values[max(index - 3, 0)]
    return index > 2 and max(abs(after), abs(before)) < near


@noinline
def survey_integers(values: Values, count: int, grid: Grid) -> None:
    """Improve a grid for the first `count` values."""
    step, low, high = 0, values[0], values[0]
    for index in range(1, count):
        step = gcd(step, values[index] - values[0])
        low, high = min(low, values[index]), max(high, values[index])
    bits = bit_length(high if low >= 0 else 2 * max(high, ~low) + 1)
    wraps = small = 0
    for index in range(2, count if 8 <= bits <= 32 else 0):
        jump = abs(values[index - 1] - values[index - 2])
        wraps += jump > 3 << bits - 2 and (low < 0 or _stayed(values, index, 1 << bits - 2))
        small += jump < 1 << bits - 3
    if wraps and step == 1 and small > 8 * wraps:
        clear(grid)
        grid.wrap, grid.origin = bits, 0 if low >= 0 else -1 << bits - 1
    elif grid.wrap:
        if low < grid.origin or high >= grid.origin + (1 << grid.wrap):
            clear(grid)
    else:
        old = grid.spacing + 1
        if step % old or (values[0] - grid.origin) % old:
            step = gcd(step, gcd(old, values[0] - grid.origin))
        elif step == 0 or (count - 1) * log2(step / old) < CHANGE_BITS:
            return
        grid.spacing, grid.origin = step - 1, values[0] % step


@noinline
def find_gain(values: Values, count: int, precision: float) -> float:
    """Return the unit, or 0. Each value may be off by `precision` times its size."""
    largest = 0.0
    for index in range(count):
        if not ordinary(values[index]):
            return 0.0
        largest = max(largest, abs(value_of(values[index])))
    noise, unit, doubt = 2 * precision * largest, 0.0, 0.0
    for index in range(1, count):
        unit, doubt = _common(unit, doubt, abs(value_of(values[index]) - value_of(values[index - 1])), noise)
        if doubt > unit / 64:
            return 0.0
    # A long distance, once its count of units is sure, gives the unit more exactly.
    for index in range(2 * count if unit else 0):
        distance = abs(value_of(values[index % count]) - value_of(values[0]) * (index < count))
        units = np.rint(distance / unit)
        if units * doubt < unit / 4 and noise < units * doubt:
            if abs(distance - units * unit) > units * doubt + noise:
                return 0.0
            unit, doubt = distance / units, noise / units
    return unit


@noinline
def _common(unit: float, doubt: float, distance: float, noise: float) -> tuple[float, float]:
    """Euclid's algorithm on a unit and a distance, each with a bound on its error."""
    if distance <= noise:
        return unit, doubt
    first, first_doubt, second, second_doubt = distance, noise, unit, doubt
    while second > second_doubt:
        times = np.rint(first / second)
        rest, rest_doubt = abs(first - times * second), first_doubt + times * second_doubt
        first, first_doubt, second, second_doubt = second, second_doubt, rest, rest_doubt
    units = np.rint(distance / first)
    if units * first_doubt < first / 4 and noise < units * first_doubt:
        return distance / units, noise / units
    return first, first_doubt
