"""Decodes integers as bins and offsets, with tANS (a tabled asymmetric numeral system) for the bins.

The bins and their weights travel with the column, so nothing is learnt, and a value costs one look-up.
Four coders take turns, so that the CPU overlaps their look-ups.
"""

from typing import Any

import numpy as np
from numba import types
from numba.cpython.unsafe.numbers import trailing_zeros

from streamcode.codec.fast.bits import PADDING, PEEKED, low_bits, peek, read_bits, unzigzag
from streamcode.kernels.jit import bare_kernel, inline, noinline
from streamcode.kernels.scalars import bit_length
from streamcode.kernels.simd import Typed, address, lane, load, primitive, running_total, store

MAX_STATE_BITS = 11
MAX_STATES = 1 << MAX_STATE_BITS
MAX_BINS = 512
MAX_ORDER = 2
# The work array holds each state's lower bound, then its entry, and then these. An entry is the least next
# state (16 bits), the bits that add to that (8), those together with the offset's (8), and those alone if
# there is no offset, or else _SLOW (8).
_OWNERS = 2 * MAX_STATES
_LOWERS, _LENGTHS, _WEIGHTS = (_OWNERS + MAX_STATES + part * MAX_BINS for part in range(3))
_HEADER = _WEIGHTS + MAX_BINS  # order, state bits, spacing, longest offset, plain states, the firsts
_SLOW = PEEKED + 1
WORK = _HEADER + 5 + MAX_ORDER  # int64 elements
FAULT = "a column's bins make no sense"


@bare_kernel
def decode(data: Any, start: int, out: Any, work: Any) -> int:
    """`read`, for Python."""
    return read(data, start, out, work)


@inline
def read(data: Any, start: int, out: Any, work: Any) -> int:
    """Fill the integers `out` from byte `start` of padded `data`. Returns the next byte, or -1."""
    at = _read_table(data, start, len(out), work)
    return at if at < 0 else _read_numbers(data, at, out, work)


@noinline
def spread(weights: Any, owners: Any) -> None:
    """Give each bin as many states as its weight, scattered over the table."""
    size, state = len(owners), 0
    for owner in range(len(weights)):
        for _ in range(weights[owner]):
            owners[np.uint64(state)] = owner
            state = (state + (5 * size >> 3 | 1)) & (size - 1)


@noinline
def _number(data: Any, at: int) -> tuple[Any, Any]:
    """Read a number in Elias's delta code. Returns it, and the next position: past the end if it is wrong."""
    end = 8 * (len(data) - PADDING)
    word = peek(data, min(at, end))
    zeros = trailing_zeros(word | 128)
    length = (1 << zeros | low_bits(word >> zeros + 1, zeros)) - 1
    if at >= end or length > 64:
        return 0, end + 1
    at += 2 * zeros + 1
    if length == 0:
        return 0, at
    return 1 << length - 1 | read_bits(data, at, length - 1), at + length - 1


@noinline
def _read_table(data: Any, start: int, rows: int, work: Any) -> int:
    """Leave the header and each state's entry in `work`. Returns the next bit, or -1."""
    at = 8 * start + trailing_zeros(np.int64(data[start]) | 128) + 1
    for field in range(3):
        work[_HEADER + field], at = _number(data, at)
    order, state_bits, spacing = work[_HEADER], work[_HEADER + 1], work[_HEADER + 2]
    if not (0 <= order <= min(MAX_ORDER, rows) and 0 <= state_bits <= MAX_STATE_BITS):
        return -1
    for field in range(order):
        work[_HEADER + 5 + field], at = _number(data, at)
    pivot, at = _number(data, at)
    count, at = _number(data, at)
    if not 0 < count <= MAX_BINS:
        return -1
    size = left = 1 << state_bits
    lower, length, longest, plain = unzigzag(pivot), 0, 0, 0
    for place in range(count):
        gap, at = _number(data, at)
        change, at = _number(data, at)
        weight, at = _number(data, at)
        lower, length = lower + spacing * unzigzag(gap), length + unzigzag(change)
        if not (0 <= length <= 64 and 0 <= weight < left):
            return -1
        work[_LOWERS + place], work[_LENGTHS + place], work[_WEIGHTS + place] = lower, length, weight + 1
        lower, left, longest = lower + (spacing << (length & 63)), left - weight - 1, max(longest, length)
        plain += (weight + 1) * (length == 0)
    if left or at > 8 * (len(data) - PADDING):
        return -1
    work[_HEADER + 3], work[_HEADER + 4] = longest, plain
    spread(work[_WEIGHTS : _WEIGHTS + count], work[_OWNERS : _OWNERS + size])
    for state in range(size):
        owner = work[np.uint64(_OWNERS + state)]
        rank = work[np.uint64(_WEIGHTS + owner)]
        work[np.uint64(_WEIGHTS + owner)] = rank + 1
        taken = state_bits + 1 - bit_length(rank)
        total = taken + work[np.uint64(_LENGTHS + owner)]
        work[np.uint64(state)] = work[np.uint64(_LOWERS + owner)]
        quick = taken if total == taken else _SLOW
        work[np.uint64(MAX_STATES + state)] = (rank << taken) - size | taken << 16 | total << 24 | quick << 32
    return int(at)


@primitive
def _field(_: Any, work: Any, state: Any, byte: Any, element: Any) -> Typed:
    """Load part of a state's entry from memory, which takes fewer instructions than shifting it out."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        entry = address(
            context, builder, work, values[0], builder.add(values[1], values[1].type(MAX_STATES)), 1
        )
        place = builder.gep(
            builder.bitcast(entry, context.get_value_type(types.uint8).as_pointer()), [values[2]]
        )
        field = builder.load(builder.bitcast(place, context.get_value_type(element.dtype).as_pointer()))
        return builder.zext(field, values[1].type)

    return types.int64(work, types.int64, types.int64, element), emit


@inline
def _step(data: Any, at: int, state: Any, spacing: int, work: Any, short: bool) -> tuple[Any, Any, Any]:
    """Returns a number, the next position and the next state. If `short`, one read holds all its bits."""
    word, taken, total = peek(data, at), _field(work, state, 2, np.uint8), _field(work, state, 3, np.uint8)
    offset = low_bits(word, total) >> taken if short else read_bits(data, at + taken, total - taken)
    number = work[np.uint64(state)] + spacing * offset
    return number, at + total, _field(work, state, 0, np.uint16) + low_bits(word, taken)


@inline
def _accumulate(out: Any) -> None:
    """Replace each number with the sum up to it."""
    whole, value = len(out) & -8 if out.strides[0] == out.itemsize else 0, out[0] - out[0]
    for row in range(0, whole, 8):
        sums = running_total(load(out, row, 8))
        store(out, row, sums + value)
        value += lane(sums, 7)
    for row in range(whole, len(out)):
        out[row] = value = value + out[row]


@noinline
def _read_numbers(data: Any, at: int, out: Any, work: Any) -> int:
    """Fill `out` from bit `at` on. Returns the next byte, or -1."""
    order, state_bits, spacing = work[_HEADER], work[_HEADER + 1], work[_HEADER + 2]
    end, value, kept, row = 8 * (len(data) - PADDING), 0, -min(order, 1), order
    for place in range(order):
        out[place] = value = unzigzag(work[_HEADER + 5 + place])
    word, at = peek(data, at), at + 4 * state_bits
    first, second = low_bits(word, state_bits), low_bits(word >> state_bits, state_bits)
    third, fourth = low_bits(word >> 2 * state_bits, state_bits), low_bits(word >> 3 * state_bits, state_bits)
    last = len(out) - 4 if state_bits + work[_HEADER + 3] <= PEEKED else -1
    if 10 * work[_HEADER + 4] > 9 << state_bits:  # most numbers have no offset, and four take one read
        while row <= last and at <= end:
            one, two = _field(work, first, 4, np.uint8), _field(work, second, 4, np.uint8)
            three, four = _field(work, third, 4, np.uint8), _field(work, fourth, 4, np.uint8)
            if one + two + three + four >= _SLOW:
                for place in range(row, row + 4):
                    number, at, first = _step(data, at, first, spacing, work, True)
                    out[np.uint64(place)] = value = (value & kept) + number
                    first, second, third, fourth = second, third, fourth, first
            else:
                word, at = peek(data, at), at + (one + two + three + four)
                out[np.uint64(row)] = value = (value & kept) + work[np.uint64(first)]
                out[np.uint64(row + 1)] = value = (value & kept) + work[np.uint64(second)]
                out[np.uint64(row + 2)] = value = (value & kept) + work[np.uint64(third)]
                out[np.uint64(row + 3)] = value = (value & kept) + work[np.uint64(fourth)]
                first = _field(work, first, 0, np.uint16) + low_bits(word, one)
                second = _field(work, second, 0, np.uint16) + low_bits(word >> one, two)
                third = _field(work, third, 0, np.uint16) + low_bits(word >> one + two, three)
                fourth = _field(work, fourth, 0, np.uint16) + low_bits(word >> one + two + three, four)
            row += 4
    while row <= last and at <= end:
        number, at, first = _step(data, at, first, spacing, work, True)
        out[np.uint64(row)] = value = (value & kept) + number
        number, at, second = _step(data, at, second, spacing, work, True)
        out[np.uint64(row + 1)] = value = (value & kept) + number
        number, at, third = _step(data, at, third, spacing, work, True)
        out[np.uint64(row + 2)] = value = (value & kept) + number
        number, at, fourth = _step(data, at, fourth, spacing, work, True)
        out[np.uint64(row + 3)] = value = (value & kept) + number
        row += 4
    while row < len(out) and at <= end:
        number, at, first = _step(data, at, first, spacing, work, False)
        out[np.uint64(row)] = value = (value & kept) + number
        first, second, third, fourth, row = second, third, fourth, first, row + 1
    if at > end or at & 7 or first | second | third | fourth:
        return -1
    if order == MAX_ORDER:
        _accumulate(out)
    return int(at >> 3)
