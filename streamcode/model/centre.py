"""The centre: the next step of a channel, as a linear function of its own past and its neighbours'.

This is an autoregression with exogenous inputs (ARX), fitted by recursive least squares.
It works on steps, the differences between samples, so that a fresh model predicts "no change" and large
offsets cost no precision. The level, a sample's distance from the running mean, lets it revert as well.
Features, in order: the level and `own - 1` latest steps; the same from the channel before, `near` of
them; the steps of the `row` samples coded last, whatever their channel; and the levels of `levels` such.
"""

from typing import Annotated

import numpy as np

from streamcode.kernels.jit import inline
from streamcode.kernels.simd import load, pushed, store, with_lane
from streamcode.kernels.structs import Array, Int32, Pool, Struct
from streamcode.model.rls import FEATURES, Rls, row

_MEAN_MEMORY = 1024


class Centre(Struct):
    """A channel's solver, its counts of features, and what it passes on to the next channel."""

    solver: Rls
    row_steps: Annotated[Array, np.float64, 16]  # this channel's latest step, then those coded before it
    row_levels: Annotated[Array, np.float64, 8]
    level: float
    keeps: float  # the share of the level that is left after a sample
    seen: Int32
    own: Int32
    near: Int32
    row: Int32
    levels: Int32


@inline
def gather(centre: Centre, before: Centre, pool: Pool) -> None:
    """Bring in the features that come from other channels."""
    at, source = row(centre.solver, FEATURES) + centre.own, row(before.solver, FEATURES)
    for index in range(0, 16, 8):
        if index < centre.near:
            store(pool, at + index, load(pool, source + index, 8))
    at += centre.near
    for index in range(0, 16, 8):
        if index < centre.row:
            store(pool, at + index, load(before.row_steps, index, 8))
    if centre.levels:
        store(pool, at + centre.row, load(before.row_levels, 0, 8))


@inline
def advance(centre: Centre, pool: Pool, step: float) -> None:
    """Make a step part of the channel's own past."""
    if centre.seen < _MEAN_MEMORY:
        centre.seen += 1
        centre.keeps = centre.seen / (centre.seen + 1)
    # The tiny term keeps a level that only decays out of the subnormal range.
    centre.level = (centre.level + step) * centre.keeps + 1e-150
    first = row(centre.solver, FEATURES)
    for index in range(24, 0, -8):
        if index < centre.own:
            at = first + index
            store(pool, at, pushed(load(pool, at, 8), pool[np.uint64(at - 1)]))
    store(pool, first, pushed(with_lane(load(pool, first, 8), 0, step), centre.level))


@inline
def publish(centre: Centre, before: Centre, step: float) -> None:
    """Pass a step on to the channels that follow."""
    if centre.row:
        store(centre.row_steps, 0, pushed(load(before.row_steps, 0, 16), step))
    if centre.levels:
        store(centre.row_levels, 0, pushed(load(before.row_levels, 0, 8), centre.level))
