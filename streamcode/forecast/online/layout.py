"""The state of one series' forecaster: a MODEL record at the start of a pool, and arrays behind it.

Everything that a step into the future changes is in the *past*: a PAST record and three rows of features.
A forecast for several steps copies the past and moves the copy on as if over a gap.
"""

from functools import lru_cache
from typing import Annotated, NamedTuple

import numpy as np

from streamcode.forecast.online.blend import Blend
from streamcode.forecast.online.regression import Regression
from streamcode.kernels.jit import State, bare_kernel
from streamcode.kernels.simd import load, store
from streamcode.kernels.structs import Array, Pool, Struct, new_pool, viewer
from streamcode.model.hill import EDGES, LEARNT, Hill, open_hill
from streamcode.model.rls import INVERSE, open_solver
from streamcode.model.width import CONSTANT, ERRORS, Width, open_width

RUNGS = (3, 11, 37, 131)  # primes, so that a rung's trials fall on every phase of a season
LEVELS = 4  # features: the distance from three running means, and a constant
SEASONAL = 8  # features for each season
STEPS_MEMORY = 4096
PHASE_SIZE = 8  # elements for each phase of a season
WETNESS = 8  # features of the chance and size of a sample above 0
BINS = 48  # the most parts into which a season is cut for the width
WET_BINS = 12  # and for the wetness, where the evidence is scarce
_LONGEST_KEPT = 10_000  # samples of seasons and lags, in a first state that is cached


class Shape(Struct):
    hill: Hill
    misses: float


class Evidence(Struct):
    total: float
    squares: float


class Rung(Struct):
    shape: Shape
    horizon: int
    pause: int  # samples between trials
    # The open trial
    due: int
    centre: float
    plain: float
    naive: float
    width: float
    plain_blend: Blend
    naive_blend: Blend


class Season(Struct):
    at: int
    period: int


class Lag(Struct):
    at: int  # of a ring with the latest `back + 1` distances from the mean
    back: int
    column: int
    seen: int
    moves: int
    mean: float
    size: float
    square: float
    product: float  # of neighbouring distances


class Past(Struct):
    last: float  # the latest sample, or what was expected of it
    time: int  # samples so far, gaps included
    gap: int  # steps since the latest known sample
    plain: float  # the latest known sample, moved on by the season alone
    naive: float  # the sample one longest season before the next
    recall: float  # how much of the width's latest departure from its mean is left
    echo: float  # how far an error of 1 at the start of the gap has moved the series
    echoes: float  # the sum of its squares
    variances: float  # the sum of the one-step widths' squares over the gap
    # The forecast of the next sample. The first three are in the model's unit.
    step: float
    own_width: float  # had the sample before been known
    step_width: float
    wet: float  # the chance of more than 0
    fitted_wet: float  # as the regression has it
    counted_wet: float  # and as the counts do
    amount: float  # the expected sample if so, over the mean of such samples
    centre: float
    width: float


class ModelState(Struct):
    steps: Regression
    chance: Regression
    amounts: Regression
    spread: Regression
    width: Width
    step_shape: Shape
    amount_shape: Shape
    shown: Hill  # the one-step hill that forecasts use; it changes only now and then, so they can share it
    # Sizes and places in the pool
    order: int
    seasons: int
    seasons_at: int
    longest: int  # which of the seasons that is
    cycle: int  # its period, or 0
    lags: int
    lags_at: int
    bins_at: int
    spread_at: int
    rungs_at: int
    past_at: int
    past_size: int
    spare_at: int
    weighted: bool  # the information criterion
    climbs: bool  # whether the rungs learn
    # What the series has shown
    seen: int
    moves: int
    still: int  # samples since the latest move
    unit: float  # the size of the first step that was not 0
    usual: float  # the mean size of such steps
    largest: float
    finest: float
    anchor: float  # the sample before the latest wild jump
    scale: float  # `usual` as the first samples showed it, in which weights are measured
    base_width: float
    correction: float
    last_size: float
    lean: float  # a running mean of error over width
    last_z: float
    overshoot: Evidence  # that errors follow the predicted step
    streak: Evidence  # that they follow each other
    negative: bool
    zeros: bool  # it has been 0, and never less
    bursty: bool  # and its samples above 0 are drawn afresh, not stepped to
    wets: int
    wet_share: float
    first_share: float
    wet_mean: float
    followers: Annotated[Array, np.float64, 2]  # counts of the samples after a dry one, and after a wet one
    wet_followers: Annotated[Array, np.float64, 2]
    wet_blend: Blend  # towards the counts
    runs: int
    step_miss: float
    amount_miss: float
    due: int  # samples until the next renewal
    edition: int  # counts the changes to `shown` and the rungs


model_in, past_in, rung_in, season_in, lag_in = map(
    viewer, (ModelState.dtype, Past.dtype, Rung.dtype, Season.dtype, Lag.dtype)
)
RUNG_SIZE, SEASON_SIZE, LAG_SIZE, PAST_SIZE = (
    kind.itemsize // 8 for kind in (Rung.dtype, Season.dtype, Lag.dtype, Past.dtype)
)


class Plan(NamedTuple):
    """What decides a model's layout."""

    weighted: bool
    order: int
    seasons: tuple[int, ...] = ()
    lags: tuple[tuple[int, int], ...] = ()  # the column of the inputs, and how many rows back


def new_model(plan: Plan) -> Pool:
    """The state of a forecaster that has seen nothing."""
    if sum(plan.seasons) + sum(back for _, back in plan.lags) > _LONGEST_KEPT:
        return _first_state.__wrapped__(plan)
    first = _first_state(plan)
    pool = new_pool(len(first))
    pool[:] = first
    return pool


@lru_cache(maxsize=4)  # laying one out takes as long as a thousand samples do
def _first_state(plan: Plan) -> Pool:
    pool = new_pool(lay_out(plan, None))
    lay_out(plan, pool)
    _open(pool)
    return pool


def model_of(pool: Pool) -> State:
    return np.ndarray((), ModelState.dtype, pool)[()]


def lay_out(plan: Plan, pool: Pool | None) -> int:
    """Write every size and place into the pool, if one is given, and return the size that it needs."""
    model = np.zeros((), ModelState.dtype)[()] if pool is None else model_of(pool)
    end = 0

    def take(size: int) -> int:
        nonlocal end
        start, end = end, end + _padded(size)
        return start

    take(ModelState.dtype.itemsize // 8)
    features = _padded(LEVELS + plan.order + SEASONAL * len(plan.seasons) + 2 * len(plan.lags))
    wetness = _padded(WETNESS + 2 * bool(plan.seasons) + 2 * len(plan.lags))
    for name, order in (("steps", features), ("chance", wetness), ("amounts", wetness), ("spread", 8)):
        solver = model[name]["solver"]
        solver["at"], solver["order"] = take((INVERSE + order) * order), order
        model[name]["shrunk"] = take(order)
    past_size = _padded(PAST_SIZE + 2 * features + wetness)
    places = {
        "weighted": plan.weighted,
        "order": plan.order,
        "seasons": len(plan.seasons),
        "seasons_at": take(SEASON_SIZE * len(plan.seasons)),
        "longest": int(np.argmax(plan.seasons or 0)),
        "cycle": max(plan.seasons, default=0),
        "lags": len(plan.lags),
        "lags_at": take(LAG_SIZE * len(plan.lags)),
        "bins_at": take(2 * (BINS + 2 * WET_BINS) * bool(plan.seasons)),
        "spread_at": take(8),
        "rungs_at": take(RUNG_SIZE * len(RUNGS)),
        "past_at": take(past_size),
        "past_size": past_size,
        "spare_at": take(max(past_size, (max(features, wetness) + 1) * max(features, wetness))),
    }
    seasons = [(take(PHASE_SIZE * period), period) for period in plan.seasons]
    lags = [(take(back + 1), column, back) for column, back in plan.lags]
    if pool is not None:
        for name, place in places.items():
            model[name] = place
        np.ndarray(len(RUNGS), Rung.dtype, pool, 8 * places["rungs_at"])[["horizon", "pause"]] = _rungs(plan)
        if seasons:
            np.ndarray(len(seasons), Season.dtype, pool, 8 * places["seasons_at"])[:] = seasons
        if lags:
            np.ndarray(len(lags), Lag.dtype, pool, 8 * places["lags_at"])[["at", "column", "back"]] = lags
    return end


def _rungs(plan: Plan) -> list[tuple[int, int]]:
    """Each rung's horizon and pause. One moves to the first season, where errors in profiles cancel."""
    rungs = [(horizon, 0) for horizon in RUNGS]
    if plan.seasons and RUNGS[0] < (period := plan.seasons[0]) < 3 * RUNGS[-1]:
        nearest = min(
            range(1, len(RUNGS)), key=lambda index: max(period / RUNGS[index], RUNGS[index] / period)
        )
        rungs[nearest] = (period, 1)
    return rungs


def _padded(size: int) -> int:
    return size + -size % 8


_FIRST_WIDTH = np.array([0.02, 0.15, 0.36, 0.3, 0.13, 0.01, 0.02, 0.01])  # slower than a codec likes it
_EXPONENTIAL = (1 - np.exp(-np.maximum(EDGES, 0) / 2)).astype(np.float32)


@bare_kernel
def _open(pool: Pool) -> None:
    model = model_in(pool, 0)
    for regression, memory, doubt in (
        (model.steps, STEPS_MEMORY, 5),
        (model.chance, 16384, 2),
        (model.amounts, 4096, 1),
        (model.spread, 4096, 6),
    ):
        open_solver(regression.solver, pool, regression.solver.at, regression.solver.order, memory, 1.0)
        regression.doubt = doubt
    open_width(model.width, ERRORS if model.weighted else CONSTANT, 0.01)
    store(model.width.coefficients, 0, load(_FIRST_WIDTH, 0, 8))
    open_hill(model.step_shape.hill, LEARNT, 2048)
    open_hill(model.amount_shape.hill, LEARNT, 2048)
    model.step_shape.hill.seen = model.amount_shape.hill.seen = 32
    for edge in range(len(EDGES)):
        model.amount_shape.hill.below[edge] = _EXPONENTIAL[edge]
    for index in range(len(RUNGS)):
        rung = rung_in(pool, model.rungs_at + index * RUNG_SIZE)
        open_hill(rung.shape.hill, LEARNT, 256)
        rung.shape.hill.seen = 0
    model.climbs, model.anchor, model.finest, model.correction = True, np.nan, np.inf, 1.0
    past = past_in(pool, model.past_at)
    past.centre = past.width = np.nan
