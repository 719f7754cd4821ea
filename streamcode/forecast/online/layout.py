"""The state of one series' forecaster: a MODEL record at the start of a pool, and arrays behind it.

Everything that a step into the future changes is in the *past*: a PAST record and three rows of features.
A forecast for several steps copies the past and moves the copy on as if over a gap.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from streamcode.forecast.online.blend import BLEND
from streamcode.forecast.online.regression import REGRESSION
from streamcode.jit import State, bare_kernel
from streamcode.model.hill import EDGES, HILL, LEARNT, open_hill
from streamcode.model.solver import INVERSE, open_solver
from streamcode.model.width import CONSTANT, ERRORS, WIDTH, open_width
from streamcode.state import Pool, new_pool, record, viewer
from streamcode.vectors import load, store

RUNGS = (3, 11, 37, 131)  # primes, so that a rung's trials fall on every phase of a season
LEVELS = 4  # features: the distance from three running means, and a constant
SEASONAL = 8  # features for each season
STEPS_MEMORY = 4096
PHASE_SIZE = 8  # elements for each phase of a season
WETNESS = 8  # features of the chance and size of a sample above 0
BINS = 48  # the most parts into which a season is cut for the width
WET_BINS = 12  # and for the wetness, where the evidence is scarce
_LONGEST_KEPT = 10_000  # samples of seasons and lags, in a first state that is cached

SHAPE = record(hill=HILL, misses=np.float64)
EVIDENCE = record(total=np.float64, squares=np.float64)
RUNG = record(
    shape=SHAPE,
    horizon=np.int64,
    pause=np.int64,  # samples between trials
    # The open trial
    due=np.int64,
    centre=np.float64,
    plain=np.float64,
    naive=np.float64,
    width=np.float64,
    plain_blend=BLEND,
    naive_blend=BLEND,
)
SEASON = record(at=np.int64, period=np.int64)
LAG = record(
    at=np.int64,  # of a ring with the latest `back + 1` distances from the mean
    back=np.int64,
    column=np.int64,
    seen=np.int64,
    moves=np.int64,
    mean=np.float64,
    size=np.float64,
    square=np.float64,
    product=np.float64,  # of neighbouring distances
)
PAST = record(
    last=np.float64,  # the latest sample, or what was expected of it
    time=np.int64,  # samples so far, gaps included
    gap=np.int64,  # steps since the latest known sample
    plain=np.float64,  # the latest known sample, moved on by the season alone
    naive=np.float64,  # the sample one longest season before the next
    recall=np.float64,  # how much of the width's latest departure from its mean is left
    echo=np.float64,  # how far an error of 1 at the start of the gap has moved the series
    echoes=np.float64,  # the sum of its squares
    variances=np.float64,  # the sum of the one-step widths' squares over the gap
    # The forecast of the next sample. The first three are in the model's unit.
    step=np.float64,
    own_width=np.float64,  # had the sample before been known
    step_width=np.float64,
    wet=np.float64,  # the chance of more than 0
    fitted_wet=np.float64,  # as the regression has it
    counted_wet=np.float64,  # and as the counts do
    amount=np.float64,  # the expected sample if so, over the mean of such samples
    centre=np.float64,
    width=np.float64,
)
MODEL = record(
    steps=REGRESSION,
    chance=REGRESSION,
    amounts=REGRESSION,
    spread=REGRESSION,
    width=WIDTH,
    step_shape=SHAPE,
    amount_shape=SHAPE,
    shown=HILL,  # the one-step hill that forecasts use; it changes only now and then, so they can share it
    # Sizes and places in the pool
    order=np.int64,
    seasons=np.int64,
    seasons_at=np.int64,
    longest=np.int64,  # which of the seasons that is
    cycle=np.int64,  # its period, or 0
    lags=np.int64,
    lags_at=np.int64,
    bins_at=np.int64,
    spread_at=np.int64,
    rungs_at=np.int64,
    past_at=np.int64,
    past_size=np.int64,
    spare_at=np.int64,
    weighted=np.bool_,  # the information criterion
    climbs=np.bool_,  # whether the rungs learn
    # What the series has shown
    seen=np.int64,
    moves=np.int64,
    still=np.int64,  # samples since the latest move
    unit=np.float64,  # the size of the first step that was not 0
    usual=np.float64,  # the mean size of such steps
    largest=np.float64,
    finest=np.float64,
    anchor=np.float64,  # the sample before the latest wild jump
    scale=np.float64,  # `usual` as the first samples showed it, in which weights are measured
    base_width=np.float64,
    correction=np.float64,
    last_size=np.float64,
    lean=np.float64,  # a running mean of error over width
    last_z=np.float64,
    overshoot=EVIDENCE,  # that errors follow the predicted step
    streak=EVIDENCE,  # that they follow each other
    negative=np.bool_,
    zeros=np.bool_,  # it has been 0, and never less
    bursty=np.bool_,  # and its samples above 0 are drawn afresh, not stepped to
    wets=np.int64,
    wet_share=np.float64,
    first_share=np.float64,
    wet_mean=np.float64,
    followers=(np.float64, 2),  # counts of the samples after a dry one, and after a wet one
    wet_followers=(np.float64, 2),
    wet_blend=BLEND,  # towards the counts
    runs=np.int64,
    step_miss=np.float64,
    amount_miss=np.float64,
    due=np.int64,  # samples until the next renewal
    edition=np.int64,  # counts the changes to `shown` and the rungs
)
model_in, past_in, rung_in, season_in, lag_in = map(viewer, (MODEL, PAST, RUNG, SEASON, LAG))
RUNG_SIZE, SEASON_SIZE, LAG_SIZE, PAST_SIZE = (kind.itemsize // 8 for kind in (RUNG, SEASON, LAG, PAST))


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
    return np.ndarray((), MODEL, pool)[()]


def lay_out(plan: Plan, pool: Pool | None) -> int:
    """Write every size and place into the pool, if one is given, and return the size that it needs."""
    model = np.zeros((), MODEL)[()] if pool is None else model_of(pool)
    end = 0

    def take(size: int) -> int:
        nonlocal end
        start, end = end, end + _padded(size)
        return start

    take(MODEL.itemsize // 8)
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
        np.ndarray(len(RUNGS), RUNG, pool, 8 * places["rungs_at"])[["horizon", "pause"]] = _rungs(plan)
        if seasons:
            np.ndarray(len(seasons), SEASON, pool, 8 * places["seasons_at"])[:] = seasons
        if lags:
            np.ndarray(len(lags), LAG, pool, 8 * places["lags_at"])[["at", "column", "back"]] = lags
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
