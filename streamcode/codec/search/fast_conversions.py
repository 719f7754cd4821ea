"""Finds the conversion of a float column of the fast level, by pricing each on a sample of its values."""

import struct
from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from streamcode.codec.fast.floats import (
    DIGITS,
    EXCEPTION,
    NARROWED,
    PRODUCT,
    QUOTIENT,
    SHORTEST,
    SINGLE,
    WIDE,
    fix_place,
    load_some,
    places_for,
    rint,
    store_some,
    to_integers,
    values_at,
)
from streamcode.codec.fast.shuffles import gather
from streamcode.codec.grids.floats import MOST_PLACES, TENS
from streamcode.codec.search.products import MOST_PRODUCTS, list_products
from streamcode.kernels.jit import bare_kernel, inline, noinline
from streamcode.kernels.scalars import log2
from streamcode.kernels.simd import Lanes, absolute, convert, count, maximum, reinterpret, where

_PAIRS = 96
_SHORT, _POOR, _LONG = 6, 20, 28  # bits a step
_NEARLY_EXACT = 1.5  # bits a step of an axis, of which the step itself counts as 1
_FEW = 8  # pairs, too few to repay an offset
_PARTS = np.array([3.0, 7.0, 9.0])  # with powers of ten, these give twelfths, sixtieths and the like
_BATCH = WIDE  # the pairs priced before a poor conversion is given up


class Conversion(NamedTuple):
    """A way to make floats from integers (see fast/floats.py)."""

    kind: int
    scale: float
    offset: float
    exact: bool  # whether the sample needed no fix
    bits: float  # for each of its steps

    @property
    def poor(self) -> bool:
        """Whether its steps are so long that it has hardly found a grid."""
        return self.bits >= _POOR

    def fields(self) -> bytes:
        """What a column says of it."""
        offset = struct.pack("<d", self.offset) if self.kind >= PRODUCT else b""
        return struct.pack("<Bd", self.kind, self.scale) + offset


def find_conversion(values: NDArray[np.float64], size: int, straight: bool) -> Conversion | None:
    """The best conversion for a column that had `size` bytes a value, or None if its own bits do as well.

    Those of a `straight` column cost no more than many fixes would.
    """
    pairs, room = np.empty(2 * _PAIRS), (np.empty(2 * _PAIRS, np.int64), np.empty(2 * _BATCH, np.int8))
    kind, scale, exact, bits, found = _best_conversion(values, size == 4, pairs, *room)
    singles = size == 4 or kind in (NARROWED, SINGLE)  # of which a fine enough grid holds any
    if found > 2 * _FEW and not (exact and bits < (_SHORT if singles else _LONG)):
        pairs, listed, most = pairs[:found], np.empty((MOST_PRODUCTS, 3)), 0.7 * bits if exact else bits
        product = _best_product(values, size == 4, pairs, np.sort(pairs), most, straight, listed, *room)
        if product[0] >= 0:
            return Conversion(*product)
    return Conversion(kind, scale, 0.0, exact, bits) if kind >= 0 else None


def split(values: NDArray[np.float64], conversion: Conversion) -> tuple[NDArray[Any], NDArray[Any], int]:
    """Return each value's index and fix, and how many fixes are not 0."""
    indices, fixes = np.empty(len(values), np.int64), np.empty(len(values), np.int8)
    fixed = _split(values, conversion.kind, conversion.scale, conversion.offset, indices, fixes)
    if fixed:
        _bridge(indices, fixes)
    return indices, fixes, fixed


@inline
def _indices(value: Lanes, kind: int, scale: float, offset: float) -> Lanes:
    size = absolute(value)
    if SINGLE <= kind <= SHORTEST:
        bits = reinterpret(convert(where(size < 3e38, value, 0.0), np.float32), np.int32)
        return convert(bits ^ (bits >> 31 & 0x7FFFFFFF), np.int64)
    if kind == DIGITS:
        size = where(size < 10 * scale, size, 0.0)
        places = places_for(size / scale, 2)
        for _ in range(2):
            places = where(rint(size * gather(TENS, places)) >= 10 * scale, maximum(places - 1, 0), places)
        mantissa = to_integers(rint(size * gather(TENS, places)) - scale)
        rank = convert(MOST_PLACES - places, np.int64) * (9 * np.int64(scale)) + mantissa + 1
        return where(size > 0, where(value > 0, rank, 0 - rank), 0)
    scaled = rint((value - offset) / scale if kind >= PRODUCT else value * scale)
    return to_integers(where(absolute(scaled) < 2.0**53, scaled, 0.0))


@bare_kernel
def _split(values: Any, kind: int, scale: float, offset: float, indices: Any, fixes: Any) -> int:
    fixed, place = 0, fix_place(kind)
    for at in range(0, len(values), WIDE):
        value = load_some(values, at)
        index = _indices(value, kind, scale, offset)
        fix = reinterpret(value, np.int64) - reinterpret(values_at(index, kind, scale, offset), np.int64)
        if place:
            fix = where(fix >> place << place == fix, fix >> place, EXCEPTION)
        store_some(indices, at, index)
        store_some(fixes, at, convert(where((fix > EXCEPTION) & (fix < -EXCEPTION), fix, EXCEPTION), np.int8))
        fixed += count(fix != 0)
    return fixed


@bare_kernel
def _bridge(indices: Any, fixes: Any) -> None:
    """Give each exception the index before it, which costs the least."""
    first = 0
    while first + 1 < len(fixes) and fixes[first] == EXCEPTION:
        first += 1
    last = indices[first]
    for row in range(len(fixes)):
        indices[row] = last = last if fixes[row] == EXCEPTION else indices[row]


@noinline
def _price(
    pairs: Any, kind: int, scale: float, offset: float, narrow: bool, most: float, indices: Any, fixes: Any
) -> tuple[float, bool]:
    """The bits that the pairs' steps and fixes take, or infinity once it is plain that they pass `most`.

    Also says whether they need no fix.
    """
    bits, exact = 0.0, True
    for start in range(0, len(pairs), 2 * _BATCH):
        batch = pairs[start : start + 2 * _BATCH]
        fixed = _split(batch, kind, scale, offset, indices, fixes)
        for at in range(len(batch) if fixed else 0):
            if fixes[at] == EXCEPTION:
                bits += (18.0 if narrow else 34.0) if batch[at] else 2.0
            elif fixes[at]:
                bits += 2 + log2(1.0 * abs(fixes[at]))
        for at in range(0, len(batch), 2):
            if fixes[at] != EXCEPTION and fixes[at + 1] != EXCEPTION:
                bits += log2(1.0 + abs(indices[at + 1] - indices[at]))
        exact &= not fixed
        if bits >= min(most, (most / len(pairs) + 10) * (start + len(batch))):
            return np.inf, exact
    return bits, exact


@bare_kernel
def _best_conversion(values: Any, narrow: bool, pairs: Any, indices: Any, fixes: Any) -> tuple[Any, ...]:
    """Judge the conversions on pairs of finite neighbours that differ: the rest cost little in any."""
    found, stride, least, lowest = 0, len(values) // _PAIRS + 1, 0.0, 0
    smallest = np.inf
    for turn in range(_PAIRS):
        start = 1 + turn * 37 % _PAIRS * stride  # so that each batch comes from all over the column
        for row in range(start, min(start + stride, len(values))):
            if 0 < abs(values[row] - values[row - 1]) < np.inf:
                pairs[found], pairs[found + 1] = values[row - 1], values[row]
                first, second = reinterpret(values[row - 1], np.int64), reinterpret(values[row], np.int64)
                least += log2(1.0 + abs(np.float64(second - first))) - 29 * narrow
                if values[row - 1]:
                    zeros = np.int64(trailing_zeros(first | 1 << 52))
                    smallest = min(smallest, abs(values[row - 1]))
                    lowest = min(lowest, (first >> 52 & 0x7FF) - 1075 + zeros)
                found += 2
                break
    best = -1, 1.0, False
    last = NARROWED if narrow else SHORTEST
    # Turn -1 is for binary fractions, and those after the last kind for means and interpolated decimals.
    for turn in range(-1, last + 1 + len(_PARTS) * (not narrow) if found else -1):
        kind = turn if 0 <= turn <= last else QUOTIENT
        if turn > last and least < _POOR * found / 2:
            break
        scales = 1 if turn in (-1, SINGLE, SHORTEST) else 15 if kind == DIGITS else MOST_PLACES + 1
        for places in range(0 if narrow and turn == QUOTIENT else 8 if turn > last else scales):
            scale = TENS[places] if turn >= 0 else np.float64(1 << min(-lowest, 62))
            scale *= _PARTS[turn - last - 1] if turn > last else 1.0
            most = least - found / 8  # a near tie goes to the earlier, quicker conversion
            bits, exact = _price(pairs[:found], kind, scale, 0.0, narrow, most, indices, fixes)
            if bits < most:
                best, least = (kind, scale, exact), bits
            if exact or (kind != DIGITS and smallest * scale > 2.0**53):  # finer scales only cost more
                break
    return best[0], best[1], best[2], 2 * least / found if found else np.inf, found


@bare_kernel
def _best_product(
    values: Any,
    narrow: bool,
    pairs: Any,
    ascending: Any,
    each: float,
    straight: bool,
    listed: Any,
    indices: Any,
    fixes: Any,
) -> tuple[Any, ...]:
    """The fields of the best product, if any takes fewer bits for `each` of the `pairs`."""
    best = -1, 1.0, 0.0, False
    least = (each - 1 / 8 - 64 / len(values)) * len(pairs) / 2  # it must repay its offset
    for turn in range(list_products(values, ascending, indices, listed)):
        kind, scale, offset = int(listed[turn, 0]), listed[turn, 1], listed[turn, 2]
        bits, exact = _price(pairs, kind, scale, offset, narrow, least, indices, fixes)
        if bits < least and (exact or not straight or bits < _NEARLY_EXACT * len(pairs) / 2):
            best, least = (kind, scale, offset, exact), bits
            if exact:
                break
    return best[0], best[1], best[2], best[3], 2 * least / len(pairs)
