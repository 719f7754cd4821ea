"""One forecast's distribution: a learnt histogram with power tails, shifted, scaled and kept above 0.

A forecast is centre + width * z, with z drawn from a hill. Its `zero` is UNBOUNDED once the series has
been negative. Until then it is the chance of exactly 0, and the hill shares the rest. What would lie below
a *knee*, at about half the centre, is then bent so that it stays above 0.
"""

import math

import numpy as np

from streamcode.forecast.online.layout import ModelState, Shape
from streamcode.kernels.jit import inline, noinline
from streamcode.kernels.simd import Lanes, load, store
from streamcode.kernels.structs import Struct
from streamcode.model.hill import BINS, EDGES, Hill, cumulative, learn_hill, quantile

UNBOUNDED = -1.0


class Entry(Struct):
    centre: float
    width: float
    zero: float
    hill: int


TAIL = float(EDGES[-2])  # beyond it, the outer bins' probabilities fall off with the square of z
_INNER = float(EDGES[BINS // 2 + 1])
_LEAST = 2.0**-20  # of a bin's probability, so that float32 can tell its edges apart
_EVEN = (np.arange(BINS) * _LEAST).astype(np.float32)
_WIDE = (0.5 + EDGES / np.sqrt(2 + EDGES**2) / 2).astype(np.float32)  # Student's t, 2 degrees of freedom
_WIDE[0] = 0
_MISS_MEMORY, _SHORT_MEMORY = 256, 128
_TOO_MANY = 3 * math.sqrt(0.1 * 0.9 * _MISS_MEMORY / 2)  # three standard deviations


@inline
def learn_shape(shape: Shape, z: float) -> None:
    """Take in an error. Forget fast while the 90% interval misses too often or too seldom."""
    # Round ratios lie on edges, where units would pick the bin.
    low = high = cumulative(shape.hill, z * 1.0001)
    if z == 0:  # an exact hit belongs to neither side, or intervals would come to leave it out
        low, high = cumulative(shape.hill, -_INNER), cumulative(shape.hill, _INNER)
    level = (low + high) / 2
    shape.misses = shape.misses * (1 - 1 / _MISS_MEMORY) + ((abs(level - 0.5) > 0.45) - 0.1)
    if abs(shape.misses) > _TOO_MANY:
        shape.hill.seen = min(shape.hill.seen, _SHORT_MEMORY)
    learn_hill(shape.hill, low, high)


@inline
def with_floor(below: Lanes) -> Lanes:
    return below * (1 - BINS * _LEAST) + load(_EVEN, 0, BINS)


@noinline
def show(model: ModelState) -> None:
    """Renew the one-step hill. A share of wide tails stands for what has not been seen yet."""
    hill = (model.amount_shape if model.intermittent else model.step_shape).hill
    wide = 1 / 512 if model.intermittent else max(4 / (model.steps.seen + 4) ** 1.25, 1 / 512)
    below = load(hill.below, 0, BINS) * (1 - wide) + load(_WIDE, 0, BINS) * wide
    store(model.shown.below, 0, with_floor(below))
    model.shown.below[0], model.shown.below[BINS] = 0, 1
    model.revision += 1


@inline
def hill_below(hill: Hill, z: float) -> float:
    """The probability of less than z, with the tails."""
    if z < -TAIL:
        return float(hill.below[1] * (TAIL / z) ** 2)
    if z > TAIL:
        return float(1 - (1.0 - hill.below[BINS - 1]) * (TAIL / z) ** 2)
    return cumulative(hill, z)


@inline
def hill_quantile(hill: Hill, level: float) -> float:
    if level < hill.below[1]:
        return -TAIL * math.sqrt(hill.below[1] / level)
    if level > hill.below[BINS - 1]:
        return TAIL * math.sqrt((1.0 - hill.below[BINS - 1]) / (1 - level))
    return quantile(hill, level)


@inline
def knee_of(centre: float, width: float, bounded: bool) -> float:
    return max(centre, width / 4) / 2 if bounded else -np.inf


@inline
def bend(straight: float, knee: float) -> float:
    return straight if straight >= knee else knee * (knee / (2 * knee - straight))


@inline
def standardize(x: float, centre: float, width: float, bounded: bool) -> float:
    """The z that gives x, which must be above 0 if the series is bounded."""
    knee = knee_of(centre, width, bounded)
    return ((x if x >= knee else knee * (2 - knee / x)) - centre) / width


@noinline
def chance_to(hill: Hill, centre: float, width: float, zero: float, x: float) -> float:
    """The probability of x or less."""
    bounded, atom = zero != UNBOUNDED, max(zero, 0.0)
    if bounded and x <= 0:
        return atom if x == 0 else 0.0
    return min(atom + (1 - atom) * hill_below(hill, standardize(x, centre, width, bounded)), 1.0)
