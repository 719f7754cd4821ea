"""Recursive least squares, with each coefficient shrunk by its t statistic in a backward elimination.

A coefficient that is really 0 costs half a nat each time the sample count grows by e. A codec can bear
that, but on prices it is more than all there is to gain. Shrinking lets one set of features serve every
series, and makes them safe on a few dozen samples.
"""

import numpy as np

from streamcode.kernels.jit import inline, noinline
from streamcode.kernels.simd import load, splat, store
from streamcode.kernels.structs import Pool, Struct
from streamcode.model.rls import COEFFICIENTS, FEATURES, GAIN, INVERSE, Rls, dot, learn, predict, row

_NOISE_MEMORY = 256
_CLEARLY = 0.999  # of two copies the first goes, whatever the rounding


class Regression(Struct):
    solver: Rls
    shrunk: int  # where the coefficients in use lie
    threshold: float  # the squared t statistic at which half of a coefficient is kept
    noise: float  # the mean weighted squared error
    seen: int


@inline
def copy(pool: Pool, source: int, target: int, length: int) -> None:
    for index in range(0, length, 8):
        store(pool, target + index, load(pool, source + index, 8))


@inline
def clear(pool: Pool, at: int, length: int) -> None:
    for index in range(at, at + length, 8):
        store(pool, index, splat(0.0, 8))


@inline
def _add(pool: Pool, source: int, factor: float, target: int, length: int) -> None:
    for index in range(0, length, 8):
        store(pool, target + index, load(pool, target + index, 8) + load(pool, source + index, 8) * factor)


@inline
def apply(regression: Regression, pool: Pool, features: int) -> float:
    return dot(pool, features, regression.shrunk, regression.solver.order)


@noinline
def teach(
    regression: Regression, pool: Pool, features: int, target: float, error: float, weight: float
) -> None:
    """Take in a sample, on which `apply` made this error."""
    solver = regression.solver
    copy(pool, features, row(solver, FEATURES), solver.order)
    learn(solver, pool, target, target - predict(solver, pool), weight)
    regression.seen += 1
    regression.noise += (weight * error * error - regression.noise) / min(regression.seen, _NOISE_MEMORY)


@noinline
def shrink(regression: Regression, pool: Pool, spare: int) -> None:
    """Renew the coefficients in use, with room at `spare` for the solver's matrix and one more row.

    The least significant feature is dropped, and the others make up for it, until none is left. Each
    drop is then undone as far as its t statistic warrants, so that copies do not hide each other.
    """
    solver, order = regression.solver, regression.solver.order
    left, gain = spare + order * order, row(solver, GAIN)
    copy(pool, row(solver, COEFFICIENTS), left, order)
    copy(pool, row(solver, INVERSE), spare, order * order)
    for index in range(order):  # the solver takes in its latest sample only with the next
        _add(pool, gain, -pool[gain + index], spare + index * order, order)
    clear(pool, regression.shrunk, order)
    chance = regression.threshold * regression.noise * solver.emphasis + 1e-300
    for _ in range(order):
        weakest, evidence = -1, np.inf
        for index in range(order):
            variance = pool[np.uint64(spare + index * (order + 1))]
            square = pool[np.uint64(left + index)] ** 2
            if variance > 0 and square < evidence * variance * _CLEARLY:
                weakest, evidence = index, square / variance
        if weakest < 0:
            break
        line = spare + weakest * order
        inverse, weakness = 1 / pool[line + weakest], chance / (evidence + 1e-300)
        dropped = pool[left + weakest] * inverse
        _add(pool, line, dropped / (1 + weakness * weakness), regression.shrunk, order)
        _add(pool, line, -dropped, left, order)
        pool[line + weakest] = 0
        for index in range(order):
            other = spare + index * order
            if pool[np.uint64(other + index)] > 0:
                _add(pool, line, -pool[np.uint64(line + index)] * inverse, other, order)
                pool[np.uint64(other + weakest)] = 0
        clear(pool, line, order)
    clear(pool, spare, (order + 1) * order)
