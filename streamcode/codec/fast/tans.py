"""Codes the errors of sixteen lanes with tANS (a tabled asymmetric numeral system), in one stream of words.

Each lane has a state, and a store of `raw` bits that it refills 16 at a time. A state names a cell (cells.py)
that holds two errors, so that a pair of steps takes one look-up. The writer runs backwards.
"""

from typing import Any

import numpy as np

from streamcode.codec.fast.cells import STATE_BITS, STATES, UNSHIFTED
from streamcode.codec.fast.shuffles import LANES, gather, refill, spill
from streamcode.codec.fast.tracking import hill_and_shift
from streamcode.kernels.jit import bare_kernel, inline
from streamcode.kernels.simd import (
    Lanes,
    convert,
    count,
    load,
    maximum,
    minimum,
    reinterpret,
    splat,
    store,
)

RAW_LOW = 1 << 16
OPENING_WORDS = 3 * LANES  # the raw bits, and then the states
PAIR_WORDS = 5 * LANES  # the most that one pair reads or writes, which PADDING must cover
_NEAR = 10  # the low bits of each error that share a field with those of the state


@inline
def low_bits(value: Lanes, length: Lanes) -> Lanes:
    """The lowest `length` bits in each lane, for lengths below 32."""
    return value & ((1 << length) - 1)


@inline
def unzigzag(zigzag: Lanes) -> Lanes:
    """Turn the uint32 0, 1, 2, 3 into the int32 0, -1, 1, -2."""
    return reinterpret(zigzag >> 1 ^ (0 - (zigzag & 1)), np.int32)


@inline
def read_opening(words: Any) -> tuple[Lanes, Lanes]:
    """The raw bits and the states."""
    states = convert(reinterpret(load(words, 4 * LANES, 32), np.uint16), np.uint32)
    return reinterpret(load(words, 0, 64), np.uint32), states & STATES - 1


@inline
def _any_over(length: Lanes, limit: int) -> bool:
    return bool(count(reinterpret(length, np.int32) > limit))  # AVX2 compares only signed numbers


@inline
def _beyond(length: Lanes, start: int) -> Lanes:
    """How many of the 8 bits from `start` on lie within `length`."""
    return minimum(maximum(length, start) - start, 8)


@inline
def next_state(entry: Lanes, raw: Lanes) -> Lanes:
    """The state that follows the one with this `entry`."""
    return entry & STATES - 1 | low_bits(raw, entry >> 16 & 15)


@inline
def read_pair(entry: Lanes, shift: Lanes, raw: Lanes, words: Any, at: int) -> tuple[Lanes, Lanes, Lanes, int]:
    """Decode two errors in each lane, from its state's `entry`. Also returns the bits and the position."""
    taken, length = entry >> 16 & 15, shift + (entry >> 20 & 63)
    near = minimum(length, _NEAR)
    total = taken + near + near
    part, field = minimum(total, 16), raw & 0xFFFF
    raw, at = refill(raw >> part, 16, words, at)
    field |= raw << 16
    raw, at = refill(raw >> total - part, 16, words, at)
    field, scale = field >> taken, minimum(length, 31)
    first = (entry >> 26 & 7) << scale | low_bits(field, near)
    second = entry >> 29 << scale | low_bits(field >> near, near)
    done = _NEAR
    while done < 32 and _any_over(length, done):
        more = _beyond(length, done)
        first, second = first | low_bits(raw, more) << done, second | low_bits(raw >> more, more) << done
        (raw, at), done = refill(raw >> more + more, 16, words, at), done + 8
    return unzigzag(first), unzigzag(second), raw, at


@inline
def _write_bits(raw: Lanes, value: Lanes, length: Lanes, words: Any, at: int) -> tuple[Lanes, int]:
    raw, at = spill(raw, 0xFFFFFFFF >> length, words, at)
    return raw << length | low_bits(value, length), at


@inline
def _float_bits(number: Lanes) -> Lanes:
    """The bits of a number below 2**31 as a float32, which are near its logarithm."""
    return reinterpret(convert(reinterpret(number, np.int32), np.float32), np.uint32)


@inline
def _zigzag(errors: Any, place: int) -> Lanes:
    error = load(errors, place, LANES)
    return reinterpret(error << 1 ^ error >> 31, np.uint32)


@inline
def _look_up(errors: Any, width_codes: Any, place: int, by_pair: Any) -> tuple[Lanes, Lanes, Lanes]:
    """A pair's hills, its shifts, and its cells' entries."""
    hill, shift = hill_and_shift(convert(load(width_codes, place, LANES), np.uint32), UNSHIFTED)
    first, second = _zigzag(errors, 2 * place) >> shift, _zigzag(errors, 2 * place + LANES) >> shift
    both = (first | second) >> 2 | 1
    ring = (_float_bits(both & (both >> 1 ^ 0xFFFFFFFF)) >> 23) - 127  # with a bit cleared, none rounds up
    return hill, shift, gather(by_pair, hill << 11 | ring << 6 | first >> ring << 3 | second >> ring)


@bare_kernel
def write_errors(errors: Any, width_codes: Any, by_pair: Any, by_slot: Any, words: Any) -> int:
    """Code the errors into the end of the bytes `words`, and return the byte at which they start.

    `width_codes` has a row for each pair of steps.
    """
    raw, state, at = splat(np.uint32(RAW_LOW), LANES), splat(np.uint32(0), LANES), len(words) // 2
    coming = _look_up(errors, width_codes, len(width_codes) - LANES, by_pair)
    for place in range(len(width_codes) - LANES, -1, -LANES):
        hill, shift, entry = coming  # looked up a pair ahead, so that nothing waits for it
        slots, length = entry >> STATE_BITS & STATES - 1, shift + (entry >> 22)
        taken = _float_bits(state + STATES) - _float_bits(slots) >> 23
        slot = (entry & STATES - 1) + (state + STATES >> taken) - slots
        earlier = gather(by_slot, hill << STATE_BITS | slot)
        coming = _look_up(errors, width_codes, max(place - LANES, 0), by_pair)
        first, second = _zigzag(errors, 2 * place), _zigzag(errors, 2 * place + LANES)
        for done in range(_NEAR + 16 if _any_over(length, _NEAR) else 0, _NEAR - 1, -8):
            if _any_over(length, done):
                more = _beyond(length, done)
                raw, at = _write_bits(
                    raw, second >> done << more | low_bits(first >> done, more), more + more, words, at
                )
        near = minimum(length, _NEAR)
        field = (second << near | low_bits(first, near)) << taken | low_bits(state, taken)
        total = taken + near + near
        raw, at = _write_bits(raw, field >> 16, total - minimum(total, 16), words, at)
        raw, at = _write_bits(raw, field, minimum(total, 16), words, at)
        state = convert(earlier, np.uint32)
    start = 2 * (at - OPENING_WORDS)
    store(words, start, reinterpret(raw, np.uint8))
    store(words, start + 4 * LANES, reinterpret(convert(state, np.uint16), np.uint8))
    return start
