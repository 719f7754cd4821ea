"""The integers behind floats: decimals, binary fractions, and float32 values widened or printed.

A conversion and a scale turn an integer index into a float64. A fix then moves it by a few units in the
last place, or marks an exception, whose bits travel whole.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamcode.codec.grids.floats import MOST_PLACES, TENS
from streamcode.kernels.jit import bare_kernel, inline
from streamcode.kernels.simd import reinterpret

QUOTIENT = 0  # index / scale
NARROWED = 1  # the same, rounded to float32
DIGITS = 2  # a fixed count of significant digits; scale is the least mantissa
SINGLE = 3  # a float32
PRINTED = 4  # a float32, rounded to a multiple of 1 / scale
SHORTEST = 5  # a float32, as the shortest decimal that names it
EXCEPTION = -128


def ordered(bits: NDArray[Any]) -> NDArray[Any]:
    """Turn the bits of floats into integers in the same order, or back."""
    return np.asarray(bits ^ (bits >> (8 * bits.itemsize - 1) & np.iinfo(bits.dtype).max))


@inline
def _single(index: Any) -> Any:
    bits = np.int32(index)
    return np.float64(reinterpret(np.int32(bits ^ (bits >> 31 & 0x7FFFFFFF)), np.float32))


@inline
def places_for(size: Any, digits: int) -> Any:
    """From the exponent alone: the decimal places that show `digits` digits of a value, or one more."""
    exponent = (reinterpret(size, np.int64) >> 52 & 0x7FF) - 1023
    return min(max(digits - 1 - (exponent * 1233 >> 12), 0), MOST_PLACES)


@inline
def value_at(index: Any, kind: int, scale: float) -> Any:
    """The float64 that an `index` stands for, in the conversion of this `kind` and `scale`."""
    if kind <= NARROWED:
        return index / scale if kind == QUOTIENT else np.float64(np.float32(index / scale))
    if kind == DIGITS:
        least = np.int64(scale)
        decade, mantissa = divmod(abs(index) - 1 & (2**62 - 1), 9 * least)
        return np.sign(index) * (mantissa + least) / TENS[max(MOST_PLACES - decade, 0)]
    single = _single(index)
    if kind == PRINTED:
        return np.rint(single * scale) / scale
    if kind == SHORTEST:
        first = places_for(single, 5)
        for places in range(first, min(first + 4, MOST_PLACES) + 1):
            printed = np.rint(single * TENS[places]) / TENS[places]
            if np.float32(printed) == single:
                return printed
    return single


@bare_kernel
def join(indices: Any, fixes: Any, kind: int, scale: float) -> None:
    """Turn each index into the bits of its float64, in place."""
    if kind == QUOTIENT:  # in a loop of its own, the common conversion gets vector division
        for row in range(len(indices)):
            indices[row] = reinterpret(indices[row] / scale, np.int64) + fixes[row]
    else:
        for row in range(len(indices)):
            indices[row] = reinterpret(value_at(indices[row], kind, scale), np.int64) + fixes[row]
