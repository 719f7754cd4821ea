"""Seasonal features for a channel's centre and width: what the line did one period ago.

As in a seasonal ARIMA, the centre gets the steps around each lag. As in Holt-Winters, it also gets their
running means over earlier periods, which hold less noise. A lag may change from stretch to stretch, as in a
speech codec's long-term predictor, and so follow a heartbeat. The rates were tuned on the benchmark
recordings.
"""

import numpy as np
from numpy.typing import NDArray

from streamcode.codec.channel.state import Channel
from streamcode.codec.recipes.state import LineState
from streamcode.kernels.jit import inline, noinline
from streamcode.kernels.scalars import clamp
from streamcode.kernels.structs import Pool
from streamcode.model import rls
from streamcode.model.width import TINY

Lags = NDArray[np.int64]
SIZE_TERM = 7  # the term of the width that a season takes over
_RATE = 1 / 8


@inline
def _place(line: LineState, ring: int, row: int) -> np.uint64:
    return np.uint64(line.rings + ring * (line.mask + 1) + (row & line.mask))


@noinline
def offer_seasons(pool: Pool, line: LineState, channel: Channel, lags: Lags, row: int) -> None:
    """Set the last features of the centre, eight for each season, and a term of the width."""
    solver, relative = channel.centre.solver, 0.0
    at = rls.row(solver, rls.FEATURES) + solver.order - 8 * line.seasons
    for season in range(line.seasons):
        back, means = row - lags[line.lags + season + (row >> line.shift)], 1 + 2 * season
        for index in range(3):
            pool[np.uint64(at + index)] = pool[_place(line, 0, back + 1 - index)]
        for index in range(4):
            pool[np.uint64(at + 3 + index)] = pool[_place(line, means, back + 1 - index)]
        pool[np.uint64(at + 7)] = line.drifts[season]
        relative += pool[_place(line, means + 1, back)]
        at += 8
    width = channel.width
    width.means[SIZE_TERM] = relative / line.seasons * width.means[3] / width.scales[SIZE_TERM] + TINY


@noinline
def learn_seasons(pool: Pool, line: LineState, lags: Lags, row: int, step: float, relative: float) -> None:
    """Take in a row's `step`, and its error `relative` to those of late."""
    pool[_place(line, 0, row)] = step
    for season in range(line.seasons):
        lag, means = lags[line.lags + season + (row >> line.shift)], 1 + 2 * season
        rate = clamp(lag / (row + 1), _RATE, 1)
        mean, usual = pool[_place(line, means, row - lag)], pool[_place(line, means + 1, row - lag)]
        line.drifts[season] = (line.drifts[season] + (step - mean)) * 0.875 + 1e-150
        pool[_place(line, means, row)] = mean + (step - mean) * rate + 1e-150
        pool[_place(line, means + 1, row)] = usual + (relative - usual) * rate + 1e-150
