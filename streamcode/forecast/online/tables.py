"""The hills that forecasts show, and one forecast's distribution.

A forecast is centre + width * z, with z drawn from a hill. Its `zero` is UNBOUNDED once the series has
been negative. Until then nothing lies below 0. If `zero` is positive it is the chance of exactly 0, and
the part of the hill above 0 shares the rest; if not, the part below 0 falls on 0.
"""

import math

import numpy as np

from streamcode.forecast.online.layout import RUNG_SIZE, RUNGS, rung_in
from streamcode.jit import State, inline, outline
from streamcode.model.hill import BINS, EDGES, cumulative, learn_hill, quantile
from streamcode.state import Pool, record
from streamcode.vectors import load, store

UNBOUNDED = -1.0
ENTRY = record(centre=np.float64, width=np.float64, zero=np.float64, hill=np.int64)

TAIL = float(EDGES[-2])  # beyond it, the outer bins' probabilities fall off with the square of z
_LEAST = 2.0**-20  # of a bin's probability, so that float32 can tell its edges apart
_EVEN = (np.arange(BINS) * _LEAST).astype(np.float32)
_WIDE = (0.5 + EDGES / np.sqrt(2 + EDGES**2) / 2).astype(np.float32)  # Student's t, 2 degrees of freedom
_WIDE[0] = 0
_RUNG_DOUBT = 8  # a rung starts with this many trials that look like the one-step hill


@inline
def learn_shape(hill: State, z: float) -> None:
    level = cumulative(hill, z)
    learn_hill(hill, level, level)


@outline
def show(model: State) -> None:
    """Renew the one-step hill. A share of wide tails stands for what has not been seen yet."""
    hill = model.amount_hill if model.bursty else model.step_hill
    wide = 1 / 512 if model.bursty else max(4 / (model.steps.seen + 4) ** 1.25, 1 / 512)
    below = load(hill.below, 0, BINS) * (1 - wide) + load(_WIDE, 0, BINS) * wide
    store(model.shown.below, 0, below * (1 - BINS * _LEAST) + load(_EVEN, 0, BINS))
    model.shown.below[0], model.shown.below[BINS] = 0, 1
    model.edition += 1


@outline
def hill_for(model: State, pool: Pool, horizon: int, hill: State) -> None:
    """Write the hill for a horizon: a blend of the rungs on either side of it."""
    below, rest, lower = load(model.shown.below, 0, BINS) * 0, 1.0, 1.0
    for index in range(len(RUNGS) if horizon > 1 else 0):
        here = float(RUNGS[index])
        upper = float(RUNGS[index + 1]) if index + 1 < len(RUNGS) else np.inf
        if lower < horizon < upper:
            rung = rung_in(pool, model.rungs_at + index * RUNG_SIZE).hill
            share = 1 - math.log(horizon / here) / math.log((lower if horizon < here else upper) / here)
            share *= rung.seen / (rung.seen + _RUNG_DOUBT)
            below += (load(rung.below, 0, BINS) * (1 - BINS * _LEAST) + load(_EVEN, 0, BINS)) * share
            rest -= share
        lower = here
    store(hill.below, 0, below + load(model.shown.below, 0, BINS) * rest)
    hill.below[0], hill.below[BINS], hill.seen, hill.memory = 0, 1, 0, 0


@inline
def hill_below(hill: State, z: float) -> float:
    """The probability of less than z, with the tails."""
    if z < -TAIL:
        return float(hill.below[1] * (TAIL / z) ** 2)
    if z > TAIL:
        return float(1 - (1.0 - hill.below[BINS - 1]) * (TAIL / z) ** 2)
    return cumulative(hill, z)


@inline
def hill_quantile(hill: State, level: float) -> float:
    if level < hill.below[1]:
        return -TAIL * math.sqrt(hill.below[1] / level)
    if level > hill.below[BINS - 1]:
        return TAIL * math.sqrt((1.0 - hill.below[BINS - 1]) / (1 - level))
    return quantile(hill, level)


@inline
def cut(hill: State, centre: float, width: float, zero: float) -> tuple[float, float]:
    """The hill's probability below 0, and the forecast's probability of exactly 0."""
    if zero == UNBOUNDED:
        return 0.0, 0.0
    lost = hill_below(hill, -centre / width)
    return lost, zero if zero > 0 else lost


@outline
def chance_to(hill: State, centre: float, width: float, zero: float, x: float) -> float:
    """The probability of x or less."""
    if x < 0 and zero != UNBOUNDED:
        return 0.0
    lost, atom = cut(hill, centre, width, zero)
    return min(atom + (1 - atom) * (hill_below(hill, (x - centre) / width) - lost) / (1 - lost), 1.0)
