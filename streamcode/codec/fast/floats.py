"""The integers behind floats: decimals, binary fractions, products, and float32 values widened or printed.

A conversion, a scale and an offset turn an integer index into a float64. A fix then moves it by a few units
in the last place, or marks an exception, whose bits travel whole. The kernels work on WIDE values at once.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamcode.codec.fast.shuffles import gather
from streamcode.codec.grids.floats import MOST_PLACES, TENS
from streamcode.kernels.jit import inline, noinline
from streamcode.kernels.simd import (
    Lanes,
    Typed,
    call,
    convert,
    count,
    lane,
    load,
    maximum,
    minimum,
    primitive,
    reinterpret,
    running_total,
    splat,
    store,
    where,
    with_lane,
)

QUOTIENT = 0  # index / scale
NARROWED = 1  # the same, rounded to float32
DIGITS = 2  # a fixed count of significant digits; scale is the least mantissa
SINGLE = 3  # a float32
PRINTED = 4  # a float32, rounded to a multiple of 1 / scale
SHORTEST = 5  # a float32, as the shortest decimal that names it
PRODUCT = 6  # index * scale + offset; the conversions before this one have no offset
NARROWED_PRODUCT = 7  # the same, rounded to float32, whose last place its fixes count
SPARE = 29  # the last bits of a float64, which a float32 lacks
EXCEPTION = -128
WIDE = 8
_ROUNDER, _HIGH_ROUNDER = 1.5 * 2**52, 1.5 * 2**84  # sums with them count in ones, and in 2**32
_ROUNDER_BITS = int(np.float64(_ROUNDER).view(np.int64))


def ordered(bits: NDArray[Any]) -> NDArray[Any]:
    """Turn the bits of floats into integers in the same order, or back."""
    top = 8 * bits.itemsize - 1
    return np.asarray(bits ^ (bits >> top & (1 << top) - 1))


@primitive
def rint(_: Any, vector: Any) -> Typed:
    """Round floats to whole numbers, ties to even."""
    return vector(vector), lambda _, b, __, v: call(b, f"llvm.rint.{vector.suffix}", vector.llvm, *v)


@inline
def to_floats(numbers: Lanes) -> Lanes:
    """Round int64 to float64. Only AVX-512 has an instruction for it, so each half is made a mantissa."""
    bits = reinterpret(numbers, np.uint64)
    low, high = bits & 0xFFFFFFFF | 1075 << 52, bits >> 32 ^ (1107 << 52 | 1 << 31)
    return reinterpret(high, np.float64) - (2.0**84 + 2.0**63 + 2.0**52) + reinterpret(low, np.float64)


@inline
def to_integers(whole: Lanes) -> Lanes:
    """Undo `to_floats`, for whole numbers below 2**62 in size."""
    high = whole + _HIGH_ROUNDER
    low = whole - (high - _HIGH_ROUNDER) + _ROUNDER
    return (reinterpret(high, np.int64) << 32) + (reinterpret(low, np.int64) - _ROUNDER_BITS)


@inline
def load_some(array: Any, at: int) -> Lanes:
    """Read WIDE elements. Lanes past the end of the array repeat the first."""
    if at + WIDE <= len(array):
        return load(array, at, WIDE)
    vector = splat(array[at], WIDE)
    for place in range(len(array) - at):
        vector = with_lane(vector, place, array[at + place])
    return vector


@inline
def store_some(array: Any, at: int, vector: Lanes) -> None:
    """Write WIDE elements, or as many as there is room for."""
    if at + WIDE <= len(array):
        store(array, at, vector)
    else:
        for place in range(len(array) - at):
            array[at + place] = lane(vector, place)


@inline
def places_for(size: Lanes, digits: int) -> Lanes:
    """From the exponent alone: the decimal places that show `digits` digits of a value, or one more."""
    exponent = convert(reinterpret(size, np.int64) >> 52 & 0x7FF, np.int32) - 1023
    return minimum(maximum(digits - 1 - (exponent * 1233 >> 12), 0), MOST_PLACES)


@inline
def _digits(index: Lanes, scale: float) -> Lanes:
    """No CPU divides vectors of integers, so this divides in floats, where all that it handles is exact."""
    least, rank, decade = np.int64(scale), maximum(index, 0 - index) - 1 & (2**62 - 1), splat(0.0, WIDE)
    span = np.float64(9 * least)
    if count(rank >= 2**52):  # too great for a float, until it is reduced
        decade = rint(to_floats(rank) / span)
        rank -= convert(decade, np.int64) * (9 * least)
    mantissa = to_floats(rank)
    guess = rint(mantissa * (1 / span))  # at most 1 too great
    decade, mantissa = decade + guess, mantissa - guess * span
    decade, mantissa = where(mantissa < 0, decade - 1, decade), where(mantissa < 0, mantissa + span, mantissa)
    value = (mantissa + least) / gather(TENS, convert(maximum(MOST_PLACES - decade, 0.0), np.int32))
    return where(index < 0, 0 - value, where(index > 0, value, 0.0))


@inline
def is_in_range(kind: int, scale: float, offset: float) -> bool:
    """Whether the format has this conversion."""
    if kind >= PRODUCT:
        return kind <= NARROWED_PRODUCT and 1e-100 <= scale <= 1e100 and abs(offset) <= 1e100
    return 1 <= scale <= (1e15 if kind == DIGITS else 1e22)


@inline
def fix_place(kind: int) -> int:
    """The bit of a float64 to which a fix is added."""
    return SPARE if kind == NARROWED_PRODUCT else 0


@inline
def values_at(index: Lanes, kind: int, scale: float, offset: float) -> Lanes:
    """The float64 that each `index` stands for, in the conversion of this `kind`, `scale` and `offset`."""
    if kind <= NARROWED:
        value = to_floats(index) / scale
        return value if kind == QUOTIENT else convert(convert(value, np.float32), np.float64)
    if kind >= PRODUCT:
        value = to_floats(index) * scale + offset
        return value if kind == PRODUCT else convert(convert(value, np.float32), np.float64)
    if kind == DIGITS:
        return _digits(index, scale)
    bits = convert(index, np.int32)
    single = reinterpret(bits ^ (bits >> 31 & 0x7FFFFFFF), np.float32)
    best = value = convert(single, np.float64)
    if kind == PRINTED:
        return rint(value * scale) / scale
    if kind == SHORTEST:
        power = gather(TENS, places_for(value, 5))
        for factor in (1e4, 1e3, 1e2, 1e1, 1.0):  # the shortest comes last, and so stands
            finer = minimum(power * factor, TENS[MOST_PLACES])
            printed = rint(value * finer) / finer
            best = where(convert(printed, np.float32) == single, printed, best)
    return best


@noinline
def join(indices: Any, fixes: Any, kind: int, scale: float, offset: float, narrow: bool) -> int:
    """Turn each index into the bits of its float64 or, if `narrow`, its float32. Counts the exceptions.

    `fixes` may be empty if all are 0. Only their low bytes count.
    """
    exceptions = 0
    for at in range(0, len(indices), WIDE):
        bits = reinterpret(values_at(load_some(indices, at), kind, scale, offset), np.int64)
        if len(fixes):
            fix = ((load_some(fixes, at) & 0xFF) ^ 0x80) - 0x80
            bits += fix << fix_place(kind)
            exceptions += count(
                (fix == EXCEPTION) & (running_total(splat(np.int64(1), WIDE)) <= len(fixes) - at)
            )
        if narrow:
            bits = convert(
                reinterpret(convert(reinterpret(bits, np.float64), np.float32), np.int32), np.int64
            )
        store_some(indices, at, bits)
    return exceptions


@inline
def place_exceptions(fixes: Any, exceptions: Any, out: Any) -> None:
    """Put the `exceptions` in the rows whose fixes mark them."""
    row = 0
    for exception in exceptions:
        while row + WIDE <= len(fixes) and not count(load(fixes, row, WIDE) & 0xFF == EXCEPTION & 0xFF):
            row += WIDE
        while np.int8(fixes[np.uint64(row)]) != EXCEPTION:
            row += 1
        out[np.uint64(row)], row = exception, row + 1
