"""The encoder's search for a unit that floats are whole multiples of, such as a sensor's gain."""

import numpy as np

from streamcode.codec.grids.floats import value_of
from streamcode.codec.search.survey import Values, ordinary
from streamcode.kernels.jit import noinline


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
