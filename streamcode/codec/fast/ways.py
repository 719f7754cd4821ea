"""Reads a column in the way that it names. Some ways hold further columns, so this is a pushdown parser.

It is one kernel, since Python would take longer over the parts of a short column than they take to decode.
Its stack lies in an array, so that it can stop and leave to Python what needs zstd, or kernels that most
columns can do without. All columns are int64 here, of which only the low bits that fit their type count.
"""

from typing import Any

import numpy as np

from streamcode.codec.fast import bins, floats, lpc, runs
from streamcode.codec.fast.bits import PADDING, read_signed, read_varint, read_word
from streamcode.codec.fast.shuffles import LANES
from streamcode.kernels.jit import bare_kernel, inline, noinline
from streamcode.kernels.simd import reinterpret

MAX_DEPTH = 4
# How a column is coded: its first byte. Plain numbers, as an enum's members take long to look up.
STORED, CONSTANT, TOKENS, SIGNAL, DICTIONARY, CONVERTED, ORDERED, BINS, RUNS, FITTED = range(10)
PRODUCTS = FITTED + 1  # no way, but the bit among those allowed that says whether conversions may be products
NO_FIXES = bytes((CONSTANT, 0, STORED))  # how most converted columns end
_NO_FIXES = int.from_bytes(NO_FIXES, "little")
_FOR_INTEGERS = sum(1 << way for way in (CONSTANT, TOKENS, SIGNAL, DICTIONARY, BINS, RUNS, FITTED))
_FOR_FLOATS = sum(1 << way for way in (DICTIONARY, CONVERTED, ORDERED, RUNS))

# The stack has a row for each depth, with these fields.
#   START   where the column's values go in the room, or OUTSIDE for the block's own column
#   FREE    where the room is free for its parts
#   TYPE    its values' bytes, negated for floats
#   PHASE   how many of its parts have been begun
#   COUNT   the length of those that lie in the room, and after it the way's own settings
START, LENGTH, FREE, TYPE, CHIEF, WAY, PHASE, COUNT, _KIND, _BASE, _STEP = range(11)
ORDER, SPAN = _KIND, _STEP  # of a fitted signal
STACK = MAX_DEPTH + 2, _STEP + 1
OUTSIDE = -1

# Why `advance` stops: it is done, needs a longer room, leaves a column to its caller, or has found a fault.
DONE, CRAMPED, DEFERRED, _CUT, _UNSUITED, _RANGE, _BAD_BINS, _BAD_RUNS, _BAD_RANK, _ENTERED = range(10)
FAULTS = {
    _CUT: "a column runs past its end",
    _UNSUITED: "a column is coded in a way that does not suit it",
    _RANGE: "a number in its header is out of range",
    _BAD_BINS: bins.FAULT,
    _BAD_RUNS: "a column's runs pass its end",
    _BAD_RANK: "a rank lies outside its dictionary",
}


@bare_kernel
def advance(
    data: Any,
    at: int,
    depth: int,
    rows: int,
    kind: int,
    allowed: int,
    out: Any,
    room: Any,
    stack: Any,
    work: Any,
) -> tuple[int, int, int]:
    """Read on from byte `at` of padded `data`. Returns why it stopped, and the next `at` and `depth`.

    A `depth` of -1 begins a column of so many `rows`, whose TYPE is `kind`. `allowed` has a bit for each way
    that the format has. `out` takes the values; if the first way is left to the caller, it may be empty.
    """
    end = len(data) - PADDING
    if depth < 0:
        depth = 0
        _begin(stack[0], OUTSIDE, rows, 0, kind, 1)
    while at <= end:
        if depth < 0:
            return DONE, at, depth
        column, part = stack[depth], stack[min(depth + 1, MAX_DEPTH + 1)]
        if column[FREE] > len(room):
            return CRAMPED, at, depth
        if column[PHASE] == 0:
            column[WAY], at = read_varint(data, at)
            suited = (
                allowed & (_FOR_FLOATS if column[TYPE] < 0 else _FOR_INTEGERS) if depth <= MAX_DEPTH else 0
            )
            if at > end or not (0 <= column[WAY] <= FITTED and (suited | 1 << STORED) >> column[WAY] & 1):
                return _CUT if at > end else _UNSUITED, at, depth
        way, start, outcome = column[WAY], column[START], DONE
        values = out if start == OUTSIDE else room[start : start + column[LENGTH]]
        column[PHASE] += 1
        if way == STORED:
            at = _stored(data, at, abs(column[TYPE]), values)
        elif way == CONSTANT:
            number, at = read_signed(data, at)
            for row in range(len(values)):
                values[row] = number
        elif way == BINS and len(values) == column[LENGTH]:
            at = bins.read(data, at, values, work)
            outcome = _BAD_BINS if at < 0 else DONE
        elif way == CONVERTED:
            outcome, at = _converted(data, at, allowed, column, part, values, room[column[FREE] :])
        elif way == RUNS:
            outcome, at = _runs(data, at, column, part, values, room[column[FREE] :])
        elif way == DICTIONARY:
            outcome, at = _dictionary(data, at, column, part, values, room[column[FREE] :])
        elif way == ORDERED:
            outcome = _ordered(column, part, values)
        elif way == FITTED and column[PHASE] == 1:
            outcome, at = _coefficients(data, at, column, part)
        else:
            outcome = DEFERRED
        if outcome != DONE and outcome != _ENTERED:
            return outcome, at, depth
        depth += 1 if outcome == _ENTERED else -1
    return _CUT, at, depth


@noinline
def _begin(column: Any, start: int, length: int, free: int, kind: int, chief: int) -> int:
    column[START], column[LENGTH], column[FREE] = start, length, free
    column[TYPE], column[CHIEF], column[PHASE] = kind, chief, 0
    return _ENTERED


@inline
def _in_place(column: Any, part: Any, held: int, kind: int) -> int:
    """Begin the chief `part` of a `column`, in its place. So many elements of the room are `held`."""
    return _begin(part, column[START], column[LENGTH], column[FREE] + held, kind, column[CHIEF])


@inline
def _in_room(column: Any, part: Any, held: int, length: int, kind: int) -> int:
    """Begin a `part` of a `column` in the room, after so many elements that are `held`."""
    return _begin(part, column[FREE] + held, length, column[FREE] + held + length, kind, 0)


@inline
def _stored(data: Any, at: int, size: int, values: Any) -> int:
    if at + size * len(values) <= len(data) - PADDING:
        for row in range(len(values)):
            values[row] = read_word(data, at + row * size)
    return at + size * len(values)


@inline
def _ordered(column: Any, part: Any, values: Any) -> int:
    if column[PHASE] == 1:
        return _in_place(column, part, 0, -column[TYPE])
    top = -8 * column[TYPE] - 1
    for row in range(len(values)):
        values[row] ^= -(values[row] >> top & 1) & (1 << top) - 1
    return DONE


@inline
def _dictionary(data: Any, at: int, column: Any, part: Any, values: Any, room: Any) -> tuple[int, int]:
    if column[PHASE] == 1:
        column[COUNT], at = read_varint(data, at)
        if not 0 <= column[COUNT] <= len(values):
            return _RANGE, at
        return _in_room(column, part, 0, column[COUNT], column[TYPE]), at
    count = column[COUNT]
    if column[PHASE] == 2:
        return _in_place(column, part, count, 4), at
    for row in range(len(values)):
        rank = values[row] & 0xFFFFFFFF
        if rank >= count:
            return _BAD_RANK, at
        values[row] = room[rank]
    return DONE, at


@inline
def _runs(data: Any, at: int, column: Any, part: Any, values: Any, room: Any) -> tuple[int, int]:
    if column[PHASE] == 1:
        column[_KIND], at = read_varint(data, at)
        column[_BASE], at = read_signed(data, at)
        column[_STEP], at = read_signed(data, at) if column[_KIND] == runs.STEPPED else (0, at)
        column[COUNT], at = read_varint(data, at)
        last_kind = runs.HELD if column[TYPE] < 0 else runs.STEPPED
        if not (0 <= column[_KIND] <= last_kind and 0 <= column[COUNT] <= len(values)):
            return _RANGE, at
    count, expectation = column[COUNT], column[_KIND]
    if count and column[PHASE] == 1:
        return _in_room(column, part, 0, count, 8), at
    if count and column[PHASE] == 2:
        return _in_room(column, part, count, count, 8 if expectation == runs.STEPPED else column[TYPE]), at
    fits = runs.expand(room[:count], room[count:], expectation, column[_BASE], column[_STEP], values)
    return DONE if fits else _BAD_RUNS, at


@inline
def _converted(
    data: Any, at: int, allowed: int, column: Any, part: Any, values: Any, room: Any
) -> tuple[int, int]:
    rows = len(values)
    if column[PHASE] == 1:
        column[_KIND], column[_STEP], column[_BASE], at = data[at], read_word(data, at + 1), 0, at + 9
        if column[_KIND] >= floats.PRODUCT:
            if at > len(data) - PADDING or not allowed >> PRODUCTS & 1:
                return _RANGE, at
            column[_BASE], at = read_word(data, at), at + 8
    kind, scale, offset = (
        column[_KIND],
        reinterpret(column[_STEP], np.float64),
        reinterpret(column[_BASE], np.float64),
    )
    if column[PHASE] == 1:
        fits = floats.is_in_range(kind, scale, offset) and column[TYPE] <= -4
        return _in_place(column, part, 0, 8) if fits else _RANGE, at
    if column[PHASE] == 2 and read_word(data, at) & 0xFFFFFF != _NO_FIXES:
        return _in_room(column, part, 0, rows, 1), at
    if column[PHASE] == 4:
        floats.place_exceptions(room[:rows], room[rows : rows + column[COUNT]], values)
        return DONE, at
    fixes = room[: rows * (column[PHASE] == 3)]
    column[COUNT] = floats.join(values, fixes, kind, scale, offset, column[TYPE] == -4)
    if column[PHASE] == 2:
        return DONE, at + 3
    return _in_room(column, part, rows, column[COUNT], -column[TYPE]), at


@inline
def _coefficients(data: Any, at: int, column: Any, part: Any) -> tuple[int, int]:
    """Begin the codes of a fitted signal's coefficients."""
    order, at = read_varint(data, at)
    pairs, at = read_varint(data, at)
    if not (0 <= order <= lpc.MAX_ORDER and lpc.MIN_SPAN // 2 <= pairs <= column[LENGTH]):
        return _RANGE, at
    spans = ((column[LENGTH] + LANES - 1) // (2 * LANES) + pairs - 1) // pairs
    column[ORDER], column[SPAN], column[COUNT] = order, 2 * pairs, order * LANES * spans
    return _in_room(column, part, 0, column[COUNT], 2), at
