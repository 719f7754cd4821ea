"""Sixteen interleaved rANS (range asymmetric numeral system) coders that share one stream of 16-bit words.

Each lane has two states: `coded` for tokens and `raw` for plain bits. The writer runs backwards.
Two `coded` states may take turns, so that the CPU overlaps the look-ups of two steps.
"""

from typing import Any

import numpy as np

from streamcode.codec.fast.hills import CLASS_BITS, DIRECT, SLOT_BITS, SLOTS, UNSHIFTED
from streamcode.codec.fast.shuffles import LANES, gather, peek_words, prepend_words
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

CODED_LOW = 1 << 15  # `coded` stays below 2**31, so that a float32 division is within 1 of the quotient
RAW_LOW = 1 << 16
STATE_BYTES = 4 * LANES  # of one vector of states
STEP_WORDS = 3 * LANES  # the most that one step reads or writes


@inline
def _hill_and_shift(width_code: Lanes) -> tuple[Lanes, Lanes]:
    shift = (maximum(width_code, UNSHIFTED - 4) - (UNSHIFTED - 4)) >> 2
    return minimum(width_code, UNSHIFTED + (width_code & 3)), shift


@inline
def _low_bits(value: Lanes, length: Lanes) -> Lanes:
    return value & ((1 << length) - 1)


@inline
def _refill(state: Lanes, low: int, words: Any, at: int) -> tuple[Lanes, int]:
    empty = state < low
    return where(empty, state << 16 | peek_words(words, at, empty), state), at + count(empty)


@inline
def read_states(words: Any, place: int) -> Lanes:
    """The states with which `words` begin: `coded` at place 0, `raw` at 1, and any second `coded` at 2."""
    return reinterpret(load(words, place * STATE_BYTES, STATE_BYTES), np.uint32)


@inline
def read_errors(
    coded: Lanes, raw: Lanes, words: Any, at: int, by_slot: Any, width_code: Lanes
) -> tuple[Lanes, Lanes, Lanes, int]:
    """Decode one error in each lane. Returns them, both states and the new position."""
    hill, shift = _hill_and_shift(width_code)
    entry = gather(by_slot, hill << SLOT_BITS | coded & (SLOTS - 1))
    coded = (entry >> SLOT_BITS & (SLOTS - 1)) * (coded >> SLOT_BITS) + (entry & (SLOTS - 1))
    coded, at = _refill(coded, CODED_LOW, words, at)

    length = minimum(shift + (entry >> 22 & 63), 32)
    first = minimum(length, 16)
    zigzag = entry >> 28 << minimum(length, 31) | _low_bits(raw, first)
    raw, at = _refill(raw >> first, RAW_LOW, words, at)
    if count(length > 16):
        zigzag |= _low_bits(raw, length - first) << 16
        raw, at = _refill(raw >> (length - first), RAW_LOW, words, at)
    return reinterpret(zigzag >> 1 ^ (0 - (zigzag & 1)), np.int32), coded, raw, at


@inline
def _spill(state: Lanes, full: Lanes, words: Any, at: int) -> tuple[Lanes, int]:
    prepend_words(words, at, full, state)
    return where(full, state >> 16, state), at - count(full)


@inline
def _write_bits(raw: Lanes, value: Lanes, length: Lanes, words: Any, at: int) -> tuple[Lanes, int]:
    raw, at = _spill(raw, raw > 0xFFFFFFFF >> length, words, at)
    return raw << length | _low_bits(value, length), at


@bare_kernel
def write_errors(errors: Any, width_codes: Any, paired: bool, by_class: Any, words: Any) -> int:
    """Code the errors into the end of the bytes `words`, and return the byte at which they start."""
    coded, raw = splat(np.uint32(CODED_LOW), LANES), splat(np.uint32(RAW_LOW), LANES)
    waiting, at = coded, len(words) // 2
    for place in range(len(errors) - LANES, -1, -LANES):
        if paired:
            coded, waiting = waiting, coded
        error = load(errors, place, LANES)
        zigzag = reinterpret(error << 1 ^ error >> 31, np.uint32)
        hill, shift = _hill_and_shift(convert(load(width_codes, place, LANES), np.uint32))
        high = zigzag >> shift
        # Past the direct values, a class is a quarter octave.
        rough = convert(reinterpret(minimum(high, 1 << 30), np.int32), np.float32)
        quarters = (reinterpret(rough, np.uint32) >> 21) - ((127 + 4) * 4 - DIRECT)
        entry = gather(by_class, hill << CLASS_BITS | where(high < DIRECT, high, quarters))

        length = minimum(shift + (entry >> 22 & 63), 32)
        first = minimum(length, 16)
        if count(length > 16):
            raw, at = _write_bits(raw, zigzag >> 16, length - first, words, at)
        raw, at = _write_bits(raw, zigzag, first, words, at)

        slots = entry >> SLOT_BITS & (SLOTS - 1)
        coded, at = _spill(coded, coded >> (31 - SLOT_BITS) >= slots, words, at)
        quotient = _divide(reinterpret(coded, np.int32), reinterpret(slots, np.int32))
        coded += quotient * (SLOTS - slots) + (entry & (SLOTS - 1))
    start = 2 * at - (2 + paired) * STATE_BYTES
    if paired:
        store(words, start + 2 * STATE_BYTES, reinterpret(waiting, np.uint8))
    store(words, start, reinterpret(coded, np.uint8))
    store(words, start + STATE_BYTES, reinterpret(raw, np.uint8))
    return start


@inline
def _divide(state: Lanes, slots: Lanes) -> Lanes:
    """Floor division, for quotients below 2**20. No CPU has it for vectors of integers."""
    inverse = 1 / convert(slots, np.float32)
    near = convert(convert(state, np.float32) * inverse + 0.5, np.int32)
    return reinterpret(near + (state - near * slots >> 31), np.uint32)
