"""Recursive least squares (RLS) with weights and exponential forgetting: exact after every sample.

The solver keeps the inverse of the normal equations' matrix, and each sample changes that by one outer
product (Sherman-Morrison). A ridge on idle features prevents covariance wind-up.
Its arrays lie in the pool from `at` on, `order` (a multiple of 8) elements each.
"""

import math

import numpy as np

from streamcode.kernels.jit import inline, noinline
from streamcode.kernels.simd import Lanes, absolute, load, splat, store, total
from streamcode.kernels.structs import Pool, Struct

FEATURES, COEFFICIENTS, GAIN, PRODUCT, SIZES, LIMITS, INVERSE = range(7)
MOST_ORDER = 64  # loops run to this and break early, which compiles to straight lines
_SLACK = 64.0  # how far forgetting may raise a coefficient's variance above where it started


class Rls(Struct):
    """A solver's scalars, and where its arrays lie."""

    at: int
    order: int
    growth: float  # one over the forgetting factor
    emphasis: float  # new samples gain weight, which is cheaper than old ones losing it
    freedom: float  # a coefficient's first variance, where its feature is as large as the target
    size: float  # the sum of |target|, as SIZES holds those of the features
    seen: int


@inline
def solver_size(order: int) -> int:
    """The elements of the pool that a solver of `order` features needs."""
    return (INVERSE + order) * order


@inline
def row(solver: Rls, array: int) -> int:
    """Where one of the solver's arrays starts in the pool."""
    return solver.at + array * solver.order


@noinline
def open_solver(solver: Rls, pool: Pool, at: int, order: int, memory: float, freedom: float) -> None:
    """Start afresh, with `order` features and the arrays in the pool from `at` on.

    A sample's weight falls by e in about `memory` samples. `freedom` is a coefficient's first variance.
    """
    solver.at, solver.order, solver.freedom = at, order, freedom
    solver.growth, solver.emphasis = 1 + 1 / memory, 1.0
    solver.size, solver.seen = 0.0, 0
    for index in range(at, at + solver_size(order), 8):
        store(pool, index, splat(0.0, 8))


@inline
def dot(pool: Pool, first: int, second: int, length: int) -> float:
    """The dot product of `length` elements from `first` on and from `second` on, summed in a fixed order."""
    sums = load(pool, first, 8) * load(pool, second, 8)
    for index in range(8, MOST_ORDER, 8):
        if index >= length:
            break
        sums += load(pool, first + index, 8) * load(pool, second + index, 8)
    return float(total(sums))


@inline
def predict(solver: Rls, pool: Pool) -> float:
    """Apply the coefficients to the features, which the caller has put in row FEATURES."""
    return dot(pool, row(solver, FEATURES), row(solver, COEFFICIENTS), solver.order)


@inline
def learn(solver: Rls, pool: Pool, target: float, error: float, weight: float) -> None:
    """Take in a sample with the present features. `weight` should be about one over the error's variance."""
    correct(solver, pool, target, error, weight, prepare(solver, pool))


@inline
def prepare(solver: Rls, pool: Pool) -> float:
    """The part of `learn` that needs no sample, and so can run while one is decoded. Return the leverage."""
    at, order = solver.at, solver.order
    # Constant sizes let the compiler drop the branches within.
    if order == 8:
        _multiply(pool, at, 8, 0)
    elif order == 16:
        _multiply(pool, at, 16, 0)
    elif order == 24:
        _multiply(pool, at, 24, 0)
    else:
        _multiply_large(pool, at, order)
    return dot(pool, at, at + PRODUCT * order, order)


@inline
def correct(solver: Rls, pool: Pool, target: float, error: float, weight: float, leverage: float) -> None:
    """The rest of `learn`."""
    at, order = solver.at, solver.order
    weight *= solver.emphasis
    if not 0 <= leverage * weight < 1e30:  # rounding has cost the matrix its definiteness
        _restart(solver, pool)
        return
    inverse = weight / (leverage * weight + 1)
    root, step = math.sqrt(inverse), error * inverse
    for index in range(0, MOST_ORDER, 8):
        if index >= order:
            break
        features = at + index
        coefficients, sizes = features + COEFFICIENTS * order, features + SIZES * order
        direction = load(pool, features + PRODUCT * order, 8)
        store(pool, features + GAIN * order, direction * root)
        store(pool, coefficients, load(pool, coefficients, 8) + direction * step)
        store(pool, sizes, load(pool, sizes, 8) + absolute(load(pool, features, 8)))
    seen, emphasis = solver.seen + 1, solver.emphasis * solver.growth
    solver.seen, solver.emphasis, solver.size = seen, emphasis, solver.size + abs(target)
    if emphasis >= 4 or seen & seen - 1 == 0 or seen < 32:
        _regularize(solver, pool)


@inline
def _multiply(pool: Pool, start: int, order: int, column: int) -> None:
    """In one pass over up to 32 columns, take the last gain's outer product from the inverse, and multiply
    the result by the features."""
    gain, at, left = start + GAIN * order, start + INVERSE * order + column, order - column
    gains = (
        load(pool, gain + column, 8),
        load(pool, gain + column + 8, 8),
        load(pool, gain + column + 16, 8),
        load(pool, gain + column + 24, 8),
    )
    first = second = third = fourth = splat(0.0, 8)
    for index in range(order):
        factors = pool[np.uint64(gain + index)], pool[np.uint64(start + index)]
        first += _update(pool, at, gains[0], factors)
        if left > 8:
            second += _update(pool, at + 8, gains[1], factors)
        if left > 16:
            third += _update(pool, at + 16, gains[2], factors)
        if left > 24:
            fourth += _update(pool, at + 24, gains[3], factors)
        at += order
    at = start + PRODUCT * order + column
    store(pool, at, first)
    if left > 8:
        store(pool, at + 8, second)
    if left > 16:
        store(pool, at + 16, third)
    if left > 24:
        store(pool, at + 24, fourth)


@inline
def _update(pool: Pool, at: int, gains: Lanes, factors: tuple[float, float]) -> Lanes:
    entries = load(pool, at, 8) - gains * factors[0]
    store(pool, at, entries)
    return entries * factors[1]


@noinline
def _multiply_large(pool: Pool, at: int, order: int) -> None:
    for column in range(0, order, 32):
        _multiply(pool, at, order, column)


@noinline
def _regularize(solver: Rls, pool: Pool) -> None:
    """Fold the emphasis into the matrix, admit features that have begun to move, and rein in idle ones."""
    order, inverse, limits = solver.order, row(solver, INVERSE), row(solver, LIMITS)
    gain = row(solver, GAIN)
    forgetting = solver.emphasis >= 4
    if forgetting:
        solver.emphasis *= 0.25
        for at in range(inverse, inverse + order * order, 8):
            store(pool, at, load(pool, at, 8) * 4)
        for at in range(gain, gain + order, 8):
            store(pool, at, load(pool, at, 8) * 2)
    for index in range(order):
        line, size = inverse + index * order, pool[row(solver, SIZES) + index]
        if pool[limits + index] == 0:
            if 0 < solver.size * 1e-40 < size < solver.size * 1e40:
                ratio = solver.size / size
                pool[line + index] = solver.freedom * ratio * ratio
                pool[limits + index] = _SLACK * pool[line + index]
        elif forgetting and pool[line + index] > pool[limits + index]:
            # The ridge: a made-up sample which says that this coefficient is where it is.
            for other in range(order):
                for at in range(0, order, 8):
                    entry = inverse + other * order + at
                    store(pool, entry, load(pool, entry, 8) - load(pool, gain + at, 8) * pool[gain + other])
            scale = 1 / math.sqrt(abs(pool[line + index]) + pool[limits + index] * 0.25)
            for at in range(0, order, 8):
                store(pool, gain + at, load(pool, line + at, 8) * scale)


@noinline
def _restart(solver: Rls, pool: Pool) -> None:
    for at in range(row(solver, COEFFICIENTS), solver.at + solver_size(solver.order), 8):
        store(pool, at, splat(0.0, 8))
    solver.size, solver.seen, solver.emphasis = 0.0, 0, 1.0
