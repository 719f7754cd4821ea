"""The hill: the standardized error distribution, that of z, the error over the width.

It is an adaptive histogram, kept as a cumulative table over 64 bins. They are 1/8 wide at the centre and
double in width every four, out to |z| = REACH. A table that learns finds the tails and the skew by itself.
"""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from streamcode.kernels.jit import inline, noinline
from streamcode.kernels.scalars import at_most
from streamcode.kernels.simd import count, load, maximum, minimum, reinterpret, store
from streamcode.kernels.structs import Array, Int32, Struct

BINS = 64
REACH = 127.5
LEARNT, GAUSSIAN = range(2)
_HALF_BITS = 0x3FE << 52
_FLOOR = 2.0**-22  # of a bin's probability
_FIRST_WEIGHT = 96  # the first shape counts as this many samples

_HALF_EDGES = [(2 ** (edge // 4) * (1 + edge % 4 / 4) - 1) / 2 for edge in range(BINS // 2 + 1)]
EDGES = np.array([-edge for edge in _HALF_EDGES[:0:-1]] + _HALF_EDGES)
_WIDTHS = np.diff(EDGES).astype(np.float32)
_FLOORS = (np.arange(BINS) * _FLOOR).astype(np.float32)


def _table(spread: float, squarings: int) -> NDArray[np.float32]:
    """Tabulate the density (1 + z*z / spread) ** -(2 ** squarings), with exactly rounded steps alone."""
    masses = np.zeros(BINS)
    for eighth in range(1, 16, 2):
        z = EDGES[:-1] + np.diff(EDGES) * (eighth / 16)
        density = 1 / (1 + z * z / spread)
        for _ in range(squarings):
            density = np.maximum(density * density, 1e-100)
        masses += density * np.diff(EDGES)
    sums = np.append(0, np.cumsum(masses))
    return np.asarray(sums / sums[-1] * (1 - BINS * _FLOOR) + np.arange(BINS + 1) * _FLOOR, np.float32)


# Student's t with 7 degrees of freedom, and the Gaussian as its limit; the mean of |z| is about 1.
_SHAPES = np.array([_table(8.6, 2), _table(3.141592653589793 * 2**20, 20)])


class Hill(Struct):
    """The probability `below` each of the EDGES, and how fast it learns."""

    below: Annotated[Array, np.float32, BINS + 1]
    seen: Int32
    memory: Int32
    turn: Int32


@noinline
def open_hill(hill: Hill, shape: int, memory: int) -> None:
    """Start afresh. A LEARNT hill follows about the last `memory` samples; a GAUSSIAN one stays as it is."""
    hill.seen, hill.memory = _FIRST_WEIGHT, memory if shape == LEARNT else 0
    hill.turn = 0
    for edge in range(BINS + 1):
        hill.below[edge] = _SHAPES[shape, edge]


@inline
def cumulative(hill: Hill, z: float) -> float:
    """The probability of less than z."""
    # A float's bits are linear in it between powers of two, and so number the bins.
    distance = reinterpret(at_most(abs(z) + 0.5, 128 - 2.0**-21), np.int64) - _HALF_BITS
    place = (BINS << 49) + (-distance if z < 0 else distance)
    index = np.uint64(place >> 50)
    low = np.float64(hill.below[index])
    return float(low + (hill.below[index + np.uint64(1)] - low) * ((place & (1 << 50) - 1) * 2.0**-50))


@inline
def quantile(hill: Hill, level: float) -> float:
    """The inverse of `cumulative`, but for rounding."""
    index = np.uint64(max(count(load(hill.below, 0, BINS) <= level) - 1, 0))
    low, after = hill.below[index], index + np.uint64(1)
    return float(EDGES[index] + (level - low) * (_WIDTHS[index] / (hill.below[after] - low)))


@inline
def teach_hill(hill: Hill, low: float, high: float) -> None:
    """`learn_hill`, but once the hill has settled only from one sample in five, which saves time."""
    hill.turn -= 1
    if hill.turn < 0:
        learn_hill(hill, low, high)
        hill.turn = 4 * (hill.seen == hill.memory)


@inline
def learn_hill(hill: Hill, low: float, high: float) -> None:
    """Take in a sample known to lie between two cumulative probabilities, sharing it out as the hill does."""
    if hill.memory:
        hill.seen = min(hill.seen + 1, hill.memory)
        rate = 1 / hill.seen
        below = load(hill.below, 0, BINS)
        observed = minimum(maximum((below - low) * (1 / max(high - low, 1e-9)), 0), 1)
        observed = observed * (1 - BINS * _FLOOR) + load(_FLOORS, 0, BINS)
        store(hill.below, 0, minimum(below * (1 - rate) + observed * rate, 1))
