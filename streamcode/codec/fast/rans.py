"""Reads the errors of format version 1: sixteen interleaved rANS (range asymmetric numeral system) coders.

Each lane has two states, `coded` for tokens and `raw` for plain bits. All share one stream of 16-bit words.
"""

from typing import Any

import numpy as np

from streamcode.codec.fast.hills import SLOT_BITS, SLOTS, UNSHIFTED
from streamcode.codec.fast.shuffles import LANES, gather, refill
from streamcode.codec.fast.tans import low_bits, unzigzag
from streamcode.codec.fast.tracking import hill_and_shift
from streamcode.kernels.jit import inline
from streamcode.kernels.simd import Lanes, count, load, minimum, reinterpret

CODED_LOW = 1 << 15
_STATE_BYTES = 4 * LANES  # of one vector of states
OPENING_WORDS = 4 * LANES


@inline
def read_states(words: Any, place: int) -> Lanes:
    """The states with which `words` begin: `coded` at place 0, and `raw` at 1."""
    return reinterpret(load(words, place * _STATE_BYTES, _STATE_BYTES), np.uint32)


@inline
def read_errors(
    coded: Lanes, raw: Lanes, words: Any, at: int, by_slot: Any, width_code: Lanes
) -> tuple[Lanes, Lanes, Lanes, int]:
    """Decode one error in each lane. Returns them, both states and the new position."""
    hill, shift = hill_and_shift(width_code, UNSHIFTED)
    entry = gather(by_slot, hill << SLOT_BITS | coded & (SLOTS - 1))
    coded = (entry >> SLOT_BITS & (SLOTS - 1)) * (coded >> SLOT_BITS) + (entry & (SLOTS - 1))
    coded, at = refill(coded, 15, words, at)

    length = minimum(shift + (entry >> 22 & 63), 32)
    first = minimum(length, 16)
    zigzag = entry >> 28 << minimum(length, 31) | low_bits(raw, first)
    raw, at = refill(raw >> first, 16, words, at)
    if count(length > 16):
        zigzag |= low_bits(raw, length - first) << 16
        raw, at = refill(raw >> (length - first), 16, words, at)
    return unzigzag(zigzag), coded, raw, at
