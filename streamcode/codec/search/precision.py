"""What a few floats show of how they were made: their places, their digits and their dress."""

from streamcode.codec.grids.floats import MOST_PLACES, bits_of, decade, rounded, single, value_of
from streamcode.codec.grids.grid import (
    dressed,
)
from streamcode.codec.search.survey import Values, ordinary
from streamcode.kernels.jit import inline, noinline
from streamcode.kernels.scalars import bit_length, exponent

NEVER = 99  # places, for a value that no number of them spells


@noinline
def _places(value: float, hidden: bool, start: int) -> int:
    """The fewest decimal places that spell a value, or its float32 if `hidden`, to within the last place."""
    first = -decade(value)
    last = min(first + (7 if hidden else 14), MOST_PLACES)
    places = min(max(start, first), last)
    fitted = _spells(value, hidden, places)
    direction = -1 if fitted else 1
    while max(first, -MOST_PLACES) <= places + direction <= last:
        places += direction
        if _spells(value, hidden, places) != fitted:
            return places + fitted
    return places if fitted else NEVER


@inline
def _spells(value: float, hidden: bool, places: int) -> bool:
    candidate = rounded(value, places)
    return single(candidate) == single(value) if hidden else abs(bits_of(candidate) - bits_of(value)) <= 2


@noinline
def decimals(values: Values, count: int, hidden: bool) -> tuple[int, int, int]:
    """The most places that any value needs, the most if a few may miss, and the most significant digits."""
    most = second = -NEVER
    digits = places = 0
    for index in range(count):
        if ordinary(values[index]) and values[index] << 1:
            places = _places(value_of(values[index]), hidden, places if places != NEVER else MOST_PLACES)
            if places != NEVER:
                digits = max(digits, places + 1 + decade(value_of(values[index])))
                if places > most:
                    most, second = places, most
                elif second < places < most:
                    second = places
    return most, second, digits


@noinline
def binary(values: Values, count: int, hidden: bool) -> tuple[int, int]:
    """The most binary places and significant bits that any value, or its float32 if `hidden`, needs."""
    scale, digits = -1000, 1
    for index in range(count):
        if ordinary(values[index]) and values[index] << 1:
            bits = (bits_of(single(value_of(values[index]))) if hidden else values[index]) | 1 << 52
            needed = 54 - bit_length(bits & -bits)
            scale, digits = max(scale, needed - 1 - exponent(value_of(values[index]))), max(digits, needed)
    return scale, digits


@noinline
def wears(values: Values, count: int, dress: int, places: int) -> bool:
    """Whether nearly all the values look like float32 in this dress."""
    misses = 0
    for index in range(count):
        if ordinary(values[index]):
            misses += abs(bits_of(dressed(dress, places, value_of(values[index]))) - values[index]) > 2
            if misses > count >> 4:
                return False
    return True
