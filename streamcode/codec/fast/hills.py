"""The tables of format version 1, which give each size of error its share of the rANS slots, at each width.

An error is zigzagged and loses `shift` low bits, which travel raw. What is left picks a token: a
`head`, and a count of `extra` bits that travel raw as well.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from streamcode.codec.fast.tracking import LEAST_WIDTH

SLOT_BITS = 11
SLOTS = 1 << SLOT_BITS
UNSHIFTED = 28  # quarter-octave widths at which no bit is dropped; four more hills serve all greater widths

_TOKENS = [
    *((head, 0) for head in range(16)),
    *((head, extra) for extra in (2, 3) for head in range(4, 8)),
    *((0, extra) for extra in (7, 9, 12, 16, 22, 32)),  # escapes
]
_HEAD, _EXTRA = np.array(_TOKENS).T
_END = (_HEAD + 1) << _EXTRA  # a value takes the first token that ends above it


@lru_cache(maxsize=4)
def by_slot(power: int) -> NDArray[np.uint32]:
    """The table of rANS: head << 28 | extra << 22 | the token's slots << 11 | this one's place among them."""
    slots = _slots(power)
    entries = (_HEAD << 28 | _EXTRA << 22 | slots << SLOT_BITS) - (slots.cumsum(axis=1) - slots)
    return np.asarray(np.repeat(entries, slots.ravel()) + np.tile(np.arange(SLOTS), len(slots)), np.uint32)


def _slots(power: int) -> NDArray[np.int64]:
    """Each hill's slots by token, for Student's t with 2 * power - 1 degrees of freedom."""
    hill = np.arange(UNSHIFTED + 4)[:, None]
    width = (9 + 2 * (hill % 4)) * (1 << hill // 4) / 8 * LEAST_WIDTH
    value = np.arange(128)
    # Once shifted, the sign is among the raw bits, and a value stands for a span of sizes.
    size = np.where(hill < UNSHIFTED, (value + 1) // 2, value + 0.5)
    ratio = size / (width * 1.125)  # about the scale at which the mean size is the width
    base = 1 / (1 + ratio * ratio / (2 * power - 1))
    height = np.ones_like(base)
    for _ in range(power):  # np.power is not exactly rounded
        height *= base
    mass = np.zeros((len(hill), len(_TOKENS)), np.int64)
    np.add.at(mass.T, np.searchsorted(_END, value, side="right"), (height * 2**30).astype(np.int64).T)
    slots: NDArray[np.int64] = 1 + mass * (SLOTS - len(_TOKENS)) // mass.sum(axis=1, keepdims=True)
    slots[:, 0] += SLOTS - slots.sum(axis=1)
    return slots
