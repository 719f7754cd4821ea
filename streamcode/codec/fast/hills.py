"""The tables that give each size of error its share of the ANS slots, at each width.

An error is zigzagged and loses `shift` low bits, which travel raw. What is left picks a token: a
`head`, and a count of `extra` bits that travel raw as well.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamcode.kernels.jit import inline
from streamcode.kernels.simd import Lanes, maximum, minimum

SLOT_BITS = 11
SLOTS = 1 << SLOT_BITS
UNSHIFTED = 28  # quarter-octave widths at which no bit is dropped; four more hills serve all greater widths
LEAST_WIDTH = 1 / 32
DIRECT = 16  # below this, each value is a token
CLASS_BITS = 8
_POWER = 5

_TOKENS = [
    *((head, 0) for head in range(DIRECT)),
    *((head, extra) for extra in (2, 3) for head in range(4, 8)),
    *((0, extra) for extra in (7, 9, 12, 16, 22, 32)),  # escapes
]
_HEAD, _EXTRA = np.array(_TOKENS).T
_END = (_HEAD + 1) << _EXTRA  # a value takes the first token that ends above it


class Hills(NamedTuple):
    """The tables of tANS, hill by hill. The encoder's are the last two."""

    # head << extra << 26 | the least next state << 10 | the bits that add to it << 6 | those + extra
    by_state: NDArray[np.uint32]
    by_class: NDArray[np.uint32]  # extra << 22 | the token's slots << 11 | its first slot
    by_rank: NDArray[np.uint16]  # the state that each slot stands for


@inline
def hill_and_shift(width_code: Lanes) -> tuple[Lanes, Lanes]:
    """The hill that serves each width, and the low bits that errors lose for it."""
    shift = (maximum(width_code, UNSHIFTED - 4) - (UNSHIFTED - 4)) >> 2
    return minimum(width_code, UNSHIFTED + (width_code & 3)), shift


@lru_cache(maxsize=4)
def by_slot(power: int) -> NDArray[np.uint32]:
    """The table of rANS: head << 28 | extra << 22 | the token's slots << 11 | this one's place among them."""
    slots = _slots(power)
    entries = (_HEAD << 28 | _EXTRA << 22 | slots << SLOT_BITS) - (slots.cumsum(axis=1) - slots)
    return np.asarray(np.repeat(entries, slots.ravel()) + np.tile(np.arange(SLOTS), len(slots)), np.uint32)


@lru_cache(maxsize=1)
def hills() -> Hills:
    """Tabulate Student's t with 9 degrees of freedom. Each token's states are spread evenly."""
    slots, entries = _slots(_POWER), by_slot(_POWER).reshape(-1, SLOTS).astype(np.int64)
    share, place = entries >> SLOT_BITS & SLOTS - 1, entries & SLOTS - 1
    order = ((2 * place + 1 << 24) // share * SLOTS + np.arange(SLOTS)).argsort()
    taken = SLOT_BITS + 1 - np.frexp(share + place)[1]
    head, extra = entries >> 28, entries >> 22 & 63
    by_place = head << extra << 26 | (share + place << taken) - SLOTS << 10 | taken << 6 | taken + extra
    by_state = np.take_along_axis(by_place, order, axis=1)

    quarters = np.minimum(np.arange((1 << CLASS_BITS) - DIRECT), 111)
    least = np.append(np.arange(DIRECT), (4 + quarters % 4) << (2 + quarters // 4))
    by_token = _EXTRA << 22 | slots << SLOT_BITS | slots.cumsum(axis=1) - slots
    by_class = by_token[:, np.searchsorted(_END, least, side="right")]
    return Hills(
        by_state.astype(np.uint32).ravel(),
        by_class.astype(np.uint32).ravel(),
        order.argsort().astype(np.uint16).ravel(),
    )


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
