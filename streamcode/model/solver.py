"""Weighted least squares with forgetting, solved exactly after every sample.

The solver keeps the inverse of the normal equations' matrix, and each sample changes that by one outer
product. Its arrays lie in the pool from `at` on, `order` (a multiple of 8) elements each.
"""

import math

import numpy as np

from streamcode.jit import State, inline, outline
from streamcode.state import Pool, record
from streamcode.vectors import absolute, load, splat, store, total

FEATURES, COEFFICIENTS, GAIN, PRODUCT, SIZES, LIMITS, INVERSE = range(7)
_SLACK = 64.0  # how far forgetting may raise a coefficient's variance above where it started

SOLVER = record(
    at=np.int64,
    order=np.int64,
    growth=np.float64,  # one over the forgetting factor
    emphasis=np.float64,  # new samples gain weight, which is cheaper than old ones losing it
    freedom=np.float64,  # a coefficient's first variance, where its feature is as large as the target
    size=np.float64,  # the sum of |target|, as SIZES holds those of the features
    seen=np.int64,
)


@inline
def solver_size(order: int) -> int:
    return (INVERSE + order) * order


@inline
def row(solver: State, array: int) -> int:
    """Where one of the solver's arrays starts in the pool."""
    return int(solver.at + array * solver.order)


@outline
def open_solver(solver: State, pool: Pool, at: int, order: int, memory: float, freedom: float) -> None:
    """Start afresh. A sample's weight falls by e in about `memory` samples."""
    solver.at, solver.order, solver.freedom = at, order, freedom
    solver.growth, solver.emphasis = 1 + 1 / memory, 1.0
    solver.size, solver.seen = 0.0, 0
    for index in range(at, at + solver_size(order), 8):
        store(pool, index, splat(0.0, 8))


@inline
def dot(pool: Pool, first: int, second: int, length: int) -> float:
    sums = load(pool, first, 8) * load(pool, second, 8)
    for index in range(8, length, 8):
        sums += load(pool, first + index, 8) * load(pool, second + index, 8)
    return float(total(sums))


@inline
def predict(solver: State, pool: Pool) -> float:
    """Apply the coefficients to the features, which the caller has put in row FEATURES."""
    return dot(pool, row(solver, FEATURES), row(solver, COEFFICIENTS), solver.order)


@inline
def learn(solver: State, pool: Pool, target: float, error: float, weight: float) -> None:
    """Take in a sample with the present features. `weight` should be about one over the error's variance."""
    order, features, coefficients = solver.order, row(solver, FEATURES), row(solver, COEFFICIENTS)
    gain, product, sizes = row(solver, GAIN), row(solver, PRODUCT), row(solver, SIZES)
    _multiply(solver, pool)
    leverage = dot(pool, features, product, order)
    if not 0 <= leverage * weight < 1e30:  # rounding has cost the matrix its definiteness
        _restart(solver, pool)
        return
    inverse = 1 / (leverage + 1 / (weight * solver.emphasis))
    root, step = math.sqrt(inverse), error * inverse
    for index in range(0, order, 8):
        direction = load(pool, product + index, 8)
        store(pool, gain + index, direction * root)
        store(pool, coefficients + index, load(pool, coefficients + index, 8) + direction * step)
        store(pool, sizes + index, load(pool, sizes + index, 8) + absolute(load(pool, features + index, 8)))
    solver.size += abs(target)
    solver.seen += 1
    solver.emphasis *= solver.growth
    if solver.emphasis >= 4 or solver.seen & solver.seen - 1 == 0 or solver.seen < 32:
        _tend(solver, pool)


@inline
def _multiply(solver: State, pool: Pool) -> None:
    """In one pass, take the last gain's outer product from the inverse, and multiply it by the features."""
    for column in range(0, solver.order, 32):
        left = solver.order - column
        if left == 8:
            _multiply_panel(solver, pool, column, 8)
        elif left == 16:
            _multiply_panel(solver, pool, column, 16)
        elif left == 24:
            _multiply_panel(solver, pool, column, 24)
        else:
            _multiply_panel(solver, pool, column, 32)


@inline
def _multiply_panel(solver: State, pool: Pool, column: int, lanes: int) -> None:
    order, features, gain = solver.order, row(solver, FEATURES), row(solver, GAIN)
    at, product = row(solver, INVERSE) + column, row(solver, PRODUCT) + column
    gains, sums = load(pool, gain + column, lanes), splat(0.0, lanes)
    for block in range(0, order, 8):
        for index in range(8):
            line = load(pool, at, lanes) - gains * pool[np.uint64(gain + block + index)]
            store(pool, at, line)
            sums += line * pool[np.uint64(features + block + index)]
            at += order
    store(pool, product, sums)


@outline
def _tend(solver: State, pool: Pool) -> None:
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
                    entries = load(pool, inverse + other * order + at, 8)
                    store(
                        pool,
                        inverse + other * order + at,
                        entries - load(pool, gain + at, 8) * pool[gain + other],
                    )
            scale = 1 / math.sqrt(abs(pool[line + index]) + pool[limits + index] * 0.25)
            for at in range(0, order, 8):
                store(pool, gain + at, load(pool, line + at, 8) * scale)


@outline
def _restart(solver: State, pool: Pool) -> None:
    for at in range(row(solver, COEFFICIENTS), solver.at + solver_size(solver.order), 8):
        store(pool, at, splat(0.0, 8))
    solver.size, solver.seen, solver.emphasis = 0.0, 0, 1.0
