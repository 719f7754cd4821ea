"""Codes the errors of sixteen lanes with tANS (a tabled asymmetric numeral system), in one stream of words.

Each lane has a store of `raw` bits, which it refills 16 at a time, and two states that take turns, so that
the CPU overlaps the look-ups of two steps. The writer runs backwards.
"""

from typing import Any

import numpy as np

from streamcode.codec.fast.hills import CLASS_BITS, DIRECT, SLOT_BITS, SLOTS, hill_and_shift
from streamcode.codec.fast.shuffles import LANES, gather, refill, spill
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
    where,
)

RAW_LOW = 1 << 16
OPENING_WORDS = 4 * LANES  # the raw bits, and then both sets of states
STEP_WORDS = 3 * LANES  # the most that one step reads or writes


@inline
def low_bits(value: Lanes, length: Lanes) -> Lanes:
    """The lowest `length` bits in each lane, for lengths below 32."""
    return value & ((1 << length) - 1)


@inline
def unzigzag(zigzag: Lanes) -> Lanes:
    """Turn the uint32 0, 1, 2, 3 into the int32 0, -1, 1, -2."""
    return reinterpret(zigzag >> 1 ^ (0 - (zigzag & 1)), np.int32)


@inline
def read_opening(words: Any) -> tuple[Lanes, Lanes, Lanes]:
    """The raw bits, and the states of the first two steps."""
    states = reinterpret(load(words, 4 * LANES, 64), np.uint32)
    return reinterpret(load(words, 0, 64), np.uint32), states & SLOTS - 1, states >> 16 & SLOTS - 1


@inline
def _any_over(total: Lanes, limit: int) -> bool:
    return bool(count(reinterpret(total, np.int32) > limit))  # AVX2 compares only signed numbers


@inline
def _part(total: Lanes, start: int) -> Lanes:
    """How many of the 16 bits from `start` on lie within a field of `total` bits."""
    return minimum(maximum(total, start) - start, 16)


@inline
def read_errors(
    entry: Lanes, shift: Lanes, raw: Lanes, words: Any, at: int
) -> tuple[Lanes, Lanes, Lanes, int]:
    """Decode an error in each lane, from its state's `entry`. Also returns the states, bits and position."""
    taken, total = entry >> 6 & 15, shift + (entry & 63)
    state, first = entry >> 10 & SLOTS - 1 | low_bits(raw, taken), minimum(total, 16)
    zigzag = entry >> 26 << shift | low_bits(raw, first) >> taken
    raw, at = refill(raw >> first, 16, words, at)
    if _any_over(total, 16):
        zigzag |= low_bits(raw, _part(total, 16)) << 16 - taken
        raw, at = refill(raw >> _part(total, 16), 16, words, at)
        if _any_over(total, 32):
            zigzag |= low_bits(raw, _part(total, 32)) << 16 << 16 - taken
            raw, at = refill(raw >> _part(total, 32), 16, words, at)
    return unzigzag(zigzag), state, raw, at


@inline
def _write_bits(raw: Lanes, value: Lanes, length: Lanes, words: Any, at: int) -> tuple[Lanes, int]:
    raw, at = spill(raw, 0xFFFFFFFF >> length, words, at)
    return raw << length | low_bits(value, length), at


@inline
def _float_bits(number: Lanes) -> Lanes:
    """The bits of a number below 2**31 as a float32, which are near its logarithm."""
    return reinterpret(convert(reinterpret(number, np.int32), np.float32), np.uint32)


@inline
def _look_up(errors: Any, width_codes: Any, place: int, by_class: Any) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """A step's zigzagged errors, their hills' first states, their shifts, and their tokens' entries."""
    error = load(errors, place, LANES)
    zigzag = reinterpret(error << 1 ^ error >> 31, np.uint32)
    hill, shift = hill_and_shift(convert(load(width_codes, place >> 5 << 4, LANES), np.uint32))
    high = zigzag >> shift
    # Past the direct values, a class is a quarter octave.
    quarters = (_float_bits(minimum(high, 1 << 30)) >> 21) - ((127 + 4) * 4 - DIRECT)
    entry = gather(by_class, hill << CLASS_BITS | where(high < DIRECT, high, quarters))
    return zigzag, hill << SLOT_BITS, shift, entry


@bare_kernel
def write_errors(errors: Any, width_codes: Any, by_class: Any, by_rank: Any, words: Any) -> int:
    """Code the errors into the end of the bytes `words`, and return the byte at which they start.

    `width_codes` has a row for each pair of steps.
    """
    raw, at = splat(np.uint32(RAW_LOW), LANES), len(words) // 2
    state = waiting = splat(np.uint32(0), LANES)
    coming = _look_up(errors, width_codes, len(errors) - LANES, by_class)
    for place in range(len(errors) - LANES, -1, -LANES):
        zigzag, first_state, shift, entry = coming  # looked up a step ahead, so that nothing waits for it
        coming = _look_up(errors, width_codes, max(place - LANES, 0), by_class)
        slots = entry >> SLOT_BITS & SLOTS - 1
        taken = _float_bits(state + SLOTS) - _float_bits(slots) >> 23
        earlier = gather(by_rank, first_state + (entry & SLOTS - 1) + (state + SLOTS >> taken) - slots)
        total = taken + shift + (entry >> 22)
        if _any_over(total, 16):
            if _any_over(total, 32):
                raw, at = _write_bits(raw, zigzag >> 16 >> 16 - taken, _part(total, 32), words, at)
            raw, at = _write_bits(raw, zigzag >> 16 - taken, _part(total, 16), words, at)
        raw, at = _write_bits(raw, zigzag << taken | low_bits(state, taken), minimum(total, 16), words, at)
        state, waiting = waiting, convert(earlier, np.uint32)
    start = 2 * (at - OPENING_WORDS)
    store(words, start, reinterpret(raw, np.uint8))
    store(words, start + 4 * LANES, reinterpret(waiting | state << 16, np.uint8))
    return start
