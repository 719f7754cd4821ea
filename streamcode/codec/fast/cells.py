"""The tables of tANS for a pair of errors: a share of the states for each cell of their plane, at each width.

Both errors are zigzagged and lose `shift` low bits, which travel raw. What is left of them lies in a square
cell: two heads, and a count of `extra` bits that travel raw as well. Cells grow in rings from the origin.
Their shares follow Student's t in two dimensions, so that a pair is likelier to be large together.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

STATE_BITS = 11
STATES = 1 << STATE_BITS
UNSHIFTED = 24  # quarter-octave widths at which no bit is dropped; four more hills serve all greater widths
_POWER = 6  # for 10 degrees of freedom
# The extra bits of each ring. A pair's ring is the bit length of its greater error less 3, or 0.
_EXTRAS = np.repeat([0, 1, 3, 5, 7, 9, 12, 16, 22, 32], [1, 1, 1, 1, 1, 2, 3, 4, 6, 12])


class Cells(NamedTuple):
    """The tables, hill by hill. The decoder needs only the first."""

    # second head << 29 | first head << 26 | extra << 20 | bits for the next state << 16 | its least value
    by_state: NDArray[np.uint32]
    # extra << 22 | slots << 11 | first slot, at ring << 6 | first >> ring << 3 | second >> ring
    by_pair: NDArray[np.uint32]
    by_slot: NDArray[np.uint16]  # the state that each slot stands for


@cache
def cells() -> Cells:
    """Make the tables. Each cell's states are spread evenly."""
    ring, first, second = np.indices((len(_EXTRAS), 8, 8)).reshape(3, -1)
    extra, possible = _EXTRAS[ring], (ring == 0) | (first | second > 3) & (ring < 30)
    names = possible * (extra << 6 | first << ring >> extra << 3 | second << ring >> extra)
    names, owners = np.unique(names, return_inverse=True)
    slots = _slots(owners)
    starts = slots.cumsum(axis=1) - slots
    by_pair = (names >> 6 << 22 | slots << STATE_BITS | starts)[:, owners]

    name, share, start = (
        np.repeat(np.broadcast_to(each, slots.shape), slots.ravel()).reshape(-1, STATES)
        for each in (names, slots, starts)
    )
    place = np.arange(STATES) - start
    order = ((2 * place + 1 << 24) // share * STATES + np.arange(STATES)).argsort()
    taken = STATE_BITS + 1 - np.frexp(share + place)[1]
    entries = (name & 7) << 29 | (name >> 3 & 7) << 26 | name >> 6 << 20
    by_state = np.take_along_axis(entries | taken << 16 | (share + place << taken) - STATES, order, axis=1)
    by_slot = order.argsort().astype(np.uint16)
    return Cells(by_state.astype(np.uint32).ravel(), by_pair.astype(np.uint32).ravel(), by_slot.ravel())


def _slots(owners: NDArray[np.intp]) -> NDArray[np.int64]:
    """Each hill's slots by cell. `owners` gives the cell of each place in a hill of `Cells.by_pair`."""
    hill, (first, second) = np.arange(UNSHIFTED + 4)[:, None], np.indices((64, 64)).reshape(2, -1)
    scale = (9 + 2 * (hill % 4)) * (1 << hill // 4) / 256 * 1.125  # about where the mean size is the width
    # Once shifted, the sign is among the raw bits, and a value stands for a span of sizes.
    x, y = (np.where(hill < UNSHIFTED, (value + 1) // 2, value + 0.5) / scale for value in (first, second))
    height = base = 1 / (1 + (x * x + y * y) / (2 * _POWER - 2))
    for _ in range(_POWER - 1):  # np.power is not exactly rounded
        height = height * base
    ring, mass = np.frexp(first | second | 7)[1] - 3, np.zeros((len(hill), owners.max() + 1), np.int64)
    np.add.at(
        mass.T, owners[ring << 6 | first >> ring << 3 | second >> ring], (height * 2**30).astype(np.int64).T
    )
    # Each cell has a slot. The rest go by the mass that is over a slot's, rounded so that they add up.
    excess = np.maximum(mass * STATES - mass.sum(axis=1, keepdims=True), 0).cumsum(axis=1)
    shared = (excess * (STATES - mass.shape[1]) + excess[:, -1:] // 2) // excess[:, -1:]
    return np.asarray(1 + np.diff(shared, prepend=0))
