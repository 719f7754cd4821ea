"""Decimals to floats and back in double-double arithmetic: pairs of floats that carry about 100 bits.

A decimal is `number` times ten to the `power`. Only the size of a frame rests on these being right: a token
that they miss is corrected.
"""

from fractions import Fraction

import numpy as np

from streamcode.codec.records.limits import MAX_EXPONENT
from streamcode.kernels.jit import inline, noinline
from streamcode.kernels.scalars import bit_length, exponent, nearest

MAX_DIGITS = 19
SAFE_DIGITS = 15  # so many always survive a trip through a float
MAX_NUMBER = 9 * 10**18
POWERS = np.array([10**power for power in range(MAX_DIGITS)], np.int64)

_INVERSES = np.array([pow(5**zeros, -1, 1 << 64) for zeros in range(9)], np.uint64)
_QUOTIENTS = np.array([((1 << 64) - 1) // 10**zeros for zeros in range(9)], np.uint64)
_SHORT = 13  # places after the first digit, give or take one
_REACH = MAX_EXPONENT + MAX_DIGITS
_EXACT = [Fraction(10) ** power for power in range(-_REACH, _REACH + 1)]
_HIGH = np.array([float(power) for power in _EXACT])
_LOW = np.array([float(power - Fraction(float(power))) for power in _EXACT])


@inline
def count_digits(number: int) -> int:
    """Count the digits of a number's magnitude. Zero has none."""
    guess = min(bit_length(abs(number)) * 1233 >> 12, MAX_DIGITS - 1)  # 1233 / 2**12 is about log10(2)
    return guess + int(abs(number) >= POWERS[np.uint64(guess)])


@inline
def shifted(number: int, places: int) -> int:
    """Multiply by a power of ten, rounding down and wrapping round. Past 18 places it gives 0."""
    if abs(places) >= MAX_DIGITS:
        return 0
    power: int = POWERS[np.uint64(abs(places))]
    return number * power if places >= 0 else number // power


@inline
def stripped(number: int, power: int) -> tuple[int, int]:
    """Move the zeros that end a number into its exponent."""
    if number == 0:
        return 0, 0
    size = abs(number)
    for zeros in (8, 8, 4, 2, 1):
        # Granlund and Montgomery's test for an exact quotient, which leaves no branch to mispredict.
        product = np.uint64(size) * _INVERSES[zeros]
        quotient = product >> np.uint64(zeros) | product << np.uint64(64 - zeros)
        exact = quotient <= _QUOTIENTS[zeros]
        size, power = int(np.int64(quotient)) if exact else size, power + zeros * exact
    return size if number > 0 else -size, power


@inline
def _halves(value: float) -> tuple[float, float]:
    spread = value * 134217729.0  # Veltkamp's split, by 2**27 + 1
    high = spread - (spread - value)
    return high, value - high


@noinline
def _times_power(high: float, low: float, power: int) -> tuple[float, float]:
    """Multiply a pair by a power of ten, with Dekker's exact product."""
    factor = _HIGH[power + _REACH]
    (a, b), (c, d) = _halves(high), _halves(factor)
    product = high * factor
    error = ((a * c - product) + a * d + b * c) + b * d
    return product, error + (high * _LOW[power + _REACH] + low * factor)


@inline
def to_float(number: int, power: int) -> float:
    """Return the float nearest to a decimal."""
    if abs(number) < 1 << 53 and abs(power) <= 22:
        factor = _HIGH[np.uint64(abs(power) + _REACH)]
        return float(number * factor if power >= 0 else number / factor)
    top = number >> 11 << 11
    high = float(top) + float(number - top)
    low = float(number - top) - (high - float(top))
    product, error = _times_power(high, low, max(-_REACH, min(power, _REACH)))
    return product + error


@noinline
def to_decimal(value: float, digits: int) -> tuple[int, int]:
    """Round a float to so many significant digits; with 0, to the fewest that give it back."""
    size = abs(value)
    if not _HIGH[_REACH - MAX_EXPONENT] <= size <= _HIGH[_REACH + MAX_EXPONENT]:
        return 0, 0
    lead = exponent(size) * 78913 >> 18  # times log10(2)
    if digits == 0 and 0 <= _SHORT - lead <= 22:  # no other decimal of up to 15 digits gives the same float
        factor = _HIGH[_SHORT - lead + _REACH]
        number = nearest(value * factor)
        if number / factor == value:
            return stripped(number, lead - _SHORT)
    lead += size >= _HIGH[lead + 1 + _REACH]
    count = digits if digits > 0 else SAFE_DIGITS
    while True:
        product, error = _times_power(size, 0.0, count - 1 - lead)
        if product >= MAX_NUMBER:
            count -= 1
            continue
        even = int(product) & ~1
        number, power = stripped(even + nearest((product - even) + error), lead + 1 - count)
        if digits > 0 or count == 17 or to_float(number, power) == size:
            return number if value > 0 else -number, power
        count += 1
