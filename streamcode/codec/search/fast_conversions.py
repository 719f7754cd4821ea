"""Finds the conversion of a float column of the fast level, by pricing each on a sample of its values."""

from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from streamcode.codec.fast.floats import (
    DIGITS,
    EXCEPTION,
    NARROWED,
    QUOTIENT,
    SHORTEST,
    SINGLE,
    places_for,
    value_at,
)
from streamcode.codec.grids.floats import MOST_PLACES, TENS
from streamcode.kernels.jit import bare_kernel, inline, noinline
from streamcode.kernels.scalars import log2
from streamcode.kernels.simd import reinterpret

_PAIRS = 96


class Conversion(NamedTuple):
    """A way to make floats from integers (see fast/floats.py), with its price."""

    kind: int
    scale: float
    bits: float  # estimated, for each value that differs from the one before
    exact: bool  # whether the sample needed no fix


def find_conversion(values: NDArray[np.float64], size: int) -> Conversion | None:
    """The best conversion for a column that had `size` bytes a value, or None if its own bits do as well."""
    conversion = _best_conversion(values, size == 4, np.empty(2 * _PAIRS))
    return conversion if conversion.kind >= 0 else None


@inline
def _index(value: Any, kind: int, scale: float) -> Any:
    if kind >= SINGLE:
        bits = reinterpret(np.float32(value if abs(value) < 3e38 else 0.0), np.int32)
        return np.int64(bits ^ (bits >> 31 & 0x7FFFFFFF))
    if kind == DIGITS and 0 < abs(value) < 10 * scale:
        places = min(places_for(value / scale, 2), MOST_PLACES)
        while places and np.rint(abs(value) * TENS[places]) >= 10 * scale:
            places -= 1
        mantissa = np.int64(np.rint(abs(value) * TENS[places]) - scale)
        rank = (MOST_PLACES - places) * 9 * np.int64(scale) + mantissa
        return (rank + 1) * (1 if value > 0 else -1)
    scaled = np.rint(value * scale)
    return np.int64(scaled if kind != DIGITS and abs(scaled) < 2.0**53 else 0.0)


@noinline
def _index_and_fix(value: Any, kind: int, scale: float) -> tuple[Any, Any]:
    index = _index(value, kind, scale)
    fix = reinterpret(value, np.int64) - reinterpret(value_at(index, kind, scale), np.int64)
    return index, fix if EXCEPTION < fix < -EXCEPTION else EXCEPTION


@bare_kernel
def split(values: Any, kind: int, scale: float, indices: Any, fixes: Any) -> None:
    """An exception takes the index before it, which costs the least."""
    last, known = 0, False
    for row in range(len(values)):
        index, fixes[row] = _index_and_fix(values[row], kind, scale)
        if fixes[row] != EXCEPTION:
            if not known:
                indices[:row] = index
            last, known = index, True
        indices[row] = last


@noinline
def _better(best: Conversion, pairs: Any, kind: int, scale: float, exception_bits: float) -> Conversion:
    bits, exact = 0.0, True
    for at in range(0, len(pairs), 2):
        first, first_fix = _index_and_fix(pairs[at], kind, scale)
        second, second_fix = _index_and_fix(pairs[at + 1], kind, scale)
        for value, fix in ((pairs[at], first_fix), (pairs[at + 1], second_fix)):
            if fix:
                exact = False
                bits += 2 + log2(1.0 * abs(fix)) if fix != EXCEPTION else exception_bits / 2 if value else 2
        if first_fix != EXCEPTION and second_fix != EXCEPTION:
            bits += log2(1.0 + abs(second - first))
        if bits >= (best.bits - 0.25) * len(pairs) / 2:  # a near tie goes to the earlier, quicker conversion
            return best
    return Conversion(kind, scale, 2 * bits / len(pairs), exact)


@bare_kernel
def _best_conversion(values: Any, narrow: bool, pairs: Any) -> Conversion:
    """Judge the conversions on pairs of finite neighbours that differ: the rest cost little in any."""
    found, stride, own_bits, lowest = 0, len(values) // _PAIRS + 1, 0.0, 0
    for start in range(1, len(values), stride):
        for row in range(start, min(start + stride, len(values))):
            if 0 < abs(values[row] - values[row - 1]) < np.inf:
                pairs[found], pairs[found + 1] = values[row - 1], values[row]
                found += 2
                break
    for at in range(0, found, 2):
        first, second = reinterpret(pairs[at], np.int64), reinterpret(pairs[at + 1], np.int64)
        own_bits += (log2(1.0 + abs(np.float64(second - first))) - 29 * narrow) * 2 / found
        if pairs[at]:
            lowest = min(lowest, (first >> 52 & 0x7FF) - 1075 + np.int64(trailing_zeros(first | 1 << 52)))
    best, pairs, exception_bits = (
        Conversion(-1, 1.0, own_bits, False),
        pairs[:found],
        36.0 if narrow else 68.0,
    )
    if not found:
        return best
    best = _better(best, pairs, QUOTIENT, np.float64(1 << min(-lowest, 62)), exception_bits)
    for kind in range(NARROWED if narrow else QUOTIENT, (NARROWED if narrow else SHORTEST) + 1):
        for places in range(1 if kind in (SINGLE, SHORTEST) else 15 if kind == DIGITS else MOST_PLACES + 1):
            best = _better(best, pairs, kind, TENS[places], exception_bits)
    return best
