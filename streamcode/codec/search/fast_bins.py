"""Writes integers as bins and offsets: counts them in fine classes, and merges those into bins.

Classes are merged bottom-up along a binary trie of their bounds, wherever one bin costs less than its
parts. That takes time in proportion to the classes in use, and needs no sorting.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamcode.codec.fast.bins import MAX_BINS, MAX_STATE_BITS, MAX_STATES, spread
from streamcode.codec.fast.bits import PEEKED, low_bits, zigzag
from streamcode.codec.fast.grids import Grid, quotient, widened_if_short
from streamcode.codec.fast.scratch import Scratch
from streamcode.kernels.jit import bare_kernel, inline, noinline
from streamcode.kernels.scalars import bit_length, log2
from streamcode.kernels.simd import reinterpret, splat, store

_FINE_BITS, _OCTAVE_BITS = 10, 4  # within 2**10 of the pivot each number is a class; beyond, 16 an octave
_FINE = 1 << _FINE_BITS
_SIDE = _FINE + ((63 - _FINE_BITS) << _OCTAVE_BITS)
_CLASSES = 2 * _SIDE
_BIN_BITS = 13.0  # about what a bin takes in the table
_BIN_TIME = 35.0  # the most bits that the time to read a bin is worth: less in a short column
_OFFSET_BITS = 0.03  # what the time to read an offset is worth
_SAMPLED_BIN_BITS = 5.0  # enough that a sample's chance clusters do not look cheap
# The rows of the work array. Each has a place for each class, bin, subtree or state.
_TALLY, _FIRST, _LAST, _COUNT, _WEIGHT, _START, _LEVEL, _BELOW, _COST, _OWNER, _NEXT = range(11)
_TABLE_BYTES = 32 * (MAX_BINS + 4)


class Binner:
    """Prices and writes columns as bins. It works in a `scratch`, so it serves one thread."""

    def __init__(self, scratch: Scratch) -> None:
        self.scratch = scratch
        self._work = scratch.array("bins", (_NEXT + 1) * _CLASSES, np.int64).reshape(-1, _CLASSES)

    def price(self, sample: NDArray[np.int64], grid: Grid) -> float:
        """Estimate the bits for each number of a column, from a sorted `sample` of them."""
        classes, pivot = np.empty(len(sample), np.uint16), sample.item(len(sample) // 2)
        _classify(sample, 0, pivot, grid.twos, grid.inverse, self._work[_NEXT], classes)
        return _plan(classes, _SAMPLED_BIN_BITS, 0.0, self._work)[1] / len(sample)

    def encode(self, column: NDArray[Any], order: int, pivot: int, grid: Grid, most: float) -> bytes:
        """Code differences of this `order` that lie around `pivot`, or give no bytes if over `most`."""
        column, count = widened_if_short(column), len(column) - order
        numbers, classes = (
            self.scratch.array("wide", count, np.int64),
            self.scratch.array("classes", count, np.uint16),
        )
        _classify(column, order, pivot, grid.twos, grid.inverse, numbers, classes)
        bins, bits = _plan(classes, _BIN_BITS + min(count / 100, _BIN_TIME), count / MAX_STATES, self._work)
        if bits > 8 * most:
            return b""
        room, opening = (
            self.scratch.array("data", 10 * count + _TABLE_BYTES, np.uint8),
            column[:order].astype(np.int64),
        )
        return room[
            _write(numbers, classes, bins, opening, pivot, grid.spacing, self._work, room) : -8
        ].tobytes()


@inline
def _class_of(number: Any) -> Any:
    """Classes are in the order of their numbers."""
    size = number ^ number >> 63
    # A float's leading bits give the octave and its part. AVX2 can neither convert nor count bits of int64.
    dropped = 11 if size >> 52 else 0
    exact = reinterpret(size >> dropped | 1075 << 52, np.float64) - 2.0**52
    coarse = (
        (reinterpret(exact, np.int64) >> 52 - _OCTAVE_BITS)
        + (dropped - 1023 - _FINE_BITS << _OCTAVE_BITS)
        + _FINE
    )
    return _SIDE + ((size if size < _FINE else coarse) ^ number >> 63)


def _bounds() -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The least and the greatest number of each class."""
    octave, part = np.divmod(np.arange(_SIDE - _FINE), 1 << _OCTAVE_BITS)
    coarse = (part + (1 << _OCTAVE_BITS)) << (octave + _FINE_BITS - _OCTAVE_BITS)
    least = np.append(np.arange(_FINE), coarse)
    greatest = np.append(least[1:] - 1, 2**63 - 1)
    return np.append(~greatest[::-1], least), np.append(~least[::-1], greatest)


_LEAST, _GREATEST = _bounds()


@inline
def _length(first: Any, last: Any) -> Any:
    """The bits of an offset in the bin of these classes."""
    return bit_length(_GREATEST[np.uint64(last)] - _LEAST[np.uint64(first)])


@inline
def _cost(count: Any, length: Any, surprise: float, bin_bits: float, least: float) -> Any:
    """A bin's cost in sixteenths of a bit. One rarer than `least` takes a whole state from the others."""
    share = max(1.0 * count, least)
    return np.int64(
        16
        * (
            count * (surprise - log2(share) + length + _OFFSET_BITS * (length > 0))
            + 1.44 * (share - count)
            + bin_bits
        )
    )


@noinline
def _merge(low: Any, high: Any, total: int, bin_bits: float, least: float, work: Any) -> tuple[Any, Any]:
    """Merge the classes from `low` to `high` into bins. Returns how many, and their cost.

    A stack holds the subtrees that are still open: each one's first bin, the trie level at which it meets
    the one before, and the count and cost of all before it.
    """
    bins = depth = seen = spent = 0
    surprise, last = log2(1.0 * total), low
    for index in range(low, high + 2):
        count = work[_TALLY, np.uint64(index)] if index <= high else 1
        if not count:
            continue
        level = bit_length(_LEAST[np.uint64(index)] ^ _LEAST[np.uint64(last)]) if index <= high else 65
        while depth > 1 and work[_LEVEL, np.uint64(depth - 1)] < level:
            depth -= 1
            top = np.uint64(depth - 1)
            start, held = np.uint64(work[_START, top]), seen - work[_BELOW, top]
            whole = work[_COST, top] + _cost(
                held, _length(work[_FIRST, start], last), surprise, bin_bits, least
            )
            if whole <= spent:
                work[_LAST, start], work[_COUNT, start] = last, held
                bins, spent = work[_START, top] + 1, whole
        if index <= high:
            top, start = np.uint64(depth), np.uint64(bins)
            work[_START, top], work[_LEVEL, top], work[_BELOW, top], work[_COST, top] = (
                bins,
                level,
                seen,
                spent,
            )
            work[_FIRST, start], work[_LAST, start], work[_COUNT, start] = index, index, count
            spent += _cost(count, _length(index, index), surprise, bin_bits, least)
            bins, depth, seen, last = bins + 1, depth + 1, seen + count, index
    return bins, spent


@bare_kernel
def _classify(
    column: Any, order: int, pivot: int, twos: int, inverse: int, numbers: Any, classes: Any
) -> None:
    """Fill `numbers` with the grid steps from `pivot` to each difference of this `order`, and `classes`."""
    middle, once, twice = min(order, 1), -min(order, 1), -(order >> 1)  # masks for the terms that it has
    for row in range(len(classes)):
        earlier, before = np.int64(column[row]), np.int64(column[np.uint64(row + order - middle)])
        difference = np.int64(column[np.uint64(row + order)]) - (before & once) - (before - earlier & twice)
        numbers[row] = number = quotient(difference - pivot, twos, inverse)
        classes[row] = _class_of(number)


@bare_kernel
def _plan(classes: Any, bin_bits: float, least: float, work: Any) -> tuple[int, float]:
    """Leave the bins for these `classes` in `work`. Returns how many they are, and the bits that all take."""
    low = high = classes[0]
    for row in range(len(classes)):
        low, high = min(low, classes[row]), max(high, classes[row])
    for index in range(low, high + 1):
        work[_TALLY, np.uint64(index)] = 0
    for row in range(len(classes)):
        work[_TALLY, classes[row]] += 1
    while True:
        bins, spent = _merge(np.int64(low), np.int64(high), len(classes), bin_bits, least, work)
        if bins <= MAX_BINS:
            return bins, spent / 16
        bin_bits *= 2


@inline
def _prepend(room: Any, at: int, held: Any, field: Any, length: Any) -> tuple[Any, Any]:
    """Put a field of up to PEEKED bits before bit `at`. `held` ends in the bits from there on."""
    held, start = held << length | field, at - length
    store(room, start >> 3, reinterpret(splat(held << (start & 7), 1), np.uint8))
    return start, held


@inline
def _prepend_wide(room: Any, at: int, held: Any, field: Any, length: Any) -> tuple[Any, Any]:
    """`_prepend` for up to 64 bits."""
    low = min(length, 32)
    at, held = _prepend(room, at, held, low_bits(field >> low, length - low), length - low)
    return _prepend(room, at, held, low_bits(field, low), low)


@noinline
def _list_header(
    bins: int, state_bits: int, opening: Any, pivot: int, spacing: int, work: Any, out: Any
) -> int:
    """Fill `out` with the numbers that come before the states, and return how many they are."""
    out[0], out[1], out[2], at, end, before = len(opening), state_bits, spacing, 3 + len(opening), 0, 0
    for place in range(len(opening)):
        out[3 + place] = zigzag(opening[place] - opening[0] * place)
    out[at], out[at + 1], at = zigzag(pivot), bins, at + 2
    for place in range(bins):
        lower, length = _LEAST[work[_FIRST, place]], _length(work[_FIRST, place], work[_LAST, place])
        out[at], out[at + 1], out[at + 2] = (
            zigzag(lower - end),
            zigzag(length - before),
            work[_WEIGHT, place] - 1,
        )
        at, end, before = at + 3, lower + (1 << (length & 63)), length
    return at


@noinline
def _tabulate(bins: int, total: int, state_bits: int, work: Any) -> None:
    """Weigh the bins. Leave each class's entry in _TALLY and bound in _COST, and the states in _NEXT."""
    size, masses, passed, given = 1 << state_bits, 0, 0, 0
    for place in range(bins):
        masses += max(work[_COUNT, place] * size - total, 0)
    for place in range(bins):  # one state each, and the rest by mass, rounded so that they add up
        passed += max(work[_COUNT, place] * size - total, 0)
        weight = place + 1 + (passed * (size - bins) + masses // 2) // max(masses, 1) - given
        work[_WEIGHT, place], work[_START, place] = weight, given
        first, last = work[_FIRST, place], work[_LAST, place]
        most = state_bits + 1 - bit_length(max(weight - 1, 1))
        # A state plus `bias` has, from bit 16 on, the count of bits that it sheds: `most`, or one fewer.
        bias, lower = (most << 16) - (weight << most) + size, _LEAST[first]
        entry = given - weight << 40 | bias << 8 & 0xFFFFFFFF00 | _length(first, last)
        for index in range(first, last + 1):
            work[_TALLY, np.uint64(index)], work[_COST, np.uint64(index)] = entry, lower
        given += weight
    spread(work[_WEIGHT, :bins], work[_OWNER, :size])
    for state in range(size):
        owner = np.uint64(work[_OWNER, state])
        work[_NEXT, np.uint64(work[_START, owner])] = state
        work[_START, owner] += 1


@bare_kernel
def _write(
    numbers: Any,
    classes: Any,
    bins: int,
    opening: Any,
    pivot: int,
    spacing: int,
    work: Any,
    room: Any,
) -> int:
    """Code the numbers, last first, to end 8 bytes before the end of `room`. Returns where they start."""
    state_bits = min(max(bit_length(len(numbers)) - 5, bit_length(bins) + 2), MAX_STATE_BITS) * (bins > 1)
    _tabulate(bins, len(numbers), state_bits, work)
    at, held, size = 8 * (len(room) - 8), np.int64(0), 1 << state_bits
    entries, lowers, states = work[_TALLY], work[_COST], work[_NEXT]
    first = second = third = fourth = 0
    for row in range(len(numbers) - 1, -1, -1):
        number, index = numbers[np.uint64(row)], classes[np.uint64(row)]
        entry, offset = entries[index], number - lowers[index]
        taken, length = fourth + np.int32(entry >> 8) >> 16, entry & 255
        field = low_bits(fourth, taken)
        if length > PEEKED - MAX_STATE_BITS:
            at, held = _prepend_wide(room, at, held, offset, length)
            offset = length = 0
        at, held = _prepend(room, at, held, offset << taken | field, length + taken)
        state = states[np.uint64((fourth + size >> taken) + (entry >> 40))]
        first, second, third, fourth = state, first, second, third
    packed = ((fourth << state_bits | third) << state_bits | second) << state_bits | first
    at, held = _prepend(room, at, held, packed, 4 * state_bits)
    header = work[_OWNER]
    for place in range(_list_header(bins, state_bits, opening, pivot, spacing, work, header) - 1, -1, -1):
        length = bit_length(header[place])  # in Elias's delta code
        zeros = bit_length(length + 1) - 1
        at, held = _prepend_wide(room, at, held, header[place], max(length - 1, 0))
        at, held = _prepend(room, at, held, (2 * low_bits(length + 1, zeros) + 1) << zeros, 2 * zeros + 1)
    return int(_prepend(room, at, held, np.int64(1), np.int64(1))[0] >> 3)
