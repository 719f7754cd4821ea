"""Exact steps on floats: widening, rounding to decimal places, and distances in the last place."""

import numpy as np

from streamcode.kernels.jit import inline, noinline
from streamcode.kernels.scalars import exponent, nearest, power_of_two
from streamcode.kernels.simd import reinterpret

INTEGER, FLOAT64, FLOAT32, FLOAT16 = range(4)  # the kinds of channel
MOST_PLACES = 22  # 10**22 is the last power of ten that a float64 holds exactly
TENS = np.array([float(10**power) for power in range(MOST_PLACES + 1)])
_MAGNITUDE = (1 << 63) - 1


@inline
def value_of(bits: int) -> float:
    """The float64 that has these bits."""
    return float(reinterpret(bits, np.float64))


@inline
def bits_of(value: float) -> int:
    """Undo `value_of`."""
    return int(reinterpret(value, np.int64))


@inline
def ordered(bits: int) -> int:
    """Number the floats in order of value, with -0.0 just below 0.0. This is its own inverse."""
    return bits ^ bits >> 63 & _MAGNITUDE


@inline
def single(value: float) -> float:
    """Round to the nearest float32."""
    return float(np.float64(np.float32(value)))


@noinline
def widen(bits: int, kind: int) -> int:
    """Turn the bits of a float32 or float16 into a float64's. Unlike a cast, this keeps every NaN."""
    size, digits, bias = (32, 23, 127) if kind == FLOAT32 else (16, 10, 15)
    moved = (bits & (1 << size - 1) - 1) << 52 - digits
    if moved >> 52 == 2 * bias + 1:
        moved |= 0x7FF << 52
    else:
        moved = bits_of(value_of(moved) * power_of_two(1023 - bias))
    return moved | bits >> size - 1 << 63


@noinline
def shorten(bits: int, kind: int) -> int:
    """Undo `widen`. The sign fills the upper bits, as in an integer of that size."""
    size, digits, bias = (32, 23, 127) if kind == FLOAT32 else (16, 10, 15)
    moved = bits & _MAGNITUDE
    if moved >> 52 != 0x7FF:
        moved = bits_of(value_of(moved) * power_of_two(bias - 1023))
    return moved >> 52 - digits & (1 << size - 1) - 1 | bits >> 63 << size - 1


@inline
def shifted(value: float, places: int) -> float:
    """Multiply by 10**places, with one rounding. `places` stops at +-MOST_PLACES."""
    power = TENS[np.uint64(min(abs(places), MOST_PLACES))]
    return float(value * power if places >= 0 else value / power)


@inline
def rounded(value: float, places: int) -> float:
    """Round to so many decimal `places`, which may be negative."""
    return shifted(float(nearest(shifted(value, places))), -places)


@inline
def decade(value: float) -> int:
    """Return floor(log10(|value|)), for values within 10**+-MOST_PLACES."""
    guess = (exponent(value) + 1) * 1233 >> 12
    return guess - (abs(value) < shifted(1.0, guess))


@noinline
def shortest(value: float) -> float:
    """Return the shortest decimal that reads back as this float32."""
    first = -decade(value)
    for places in range(first + 5, first + 9):
        candidate = rounded(value, places)
        if single(candidate) == value:
            return candidate
    return value


@inline
def ordinary(bits: int) -> bool:
    """Whether a float is one that the model can learn from: zero, or finite and of a sane size."""
    return -300 < exponent(value_of(bits)) < 300 or bits << 1 == 0
