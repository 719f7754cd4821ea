"""The state of one series' forecaster: a `ModelState` at the start of a pool, and arrays behind it.

Everything that a step into the future changes is in the *past*: a `Past` and three rows of features.
A forecast for several steps copies the past and moves the copy on as if over a gap.
"""

from functools import lru_cache
from typing import Annotated, NamedTuple, cast

import numpy as np

from streamcode.forecast.online.blend import Blend
from streamcode.forecast.online.regression import Regression
from streamcode.kernels.jit import bare_kernel, inline
from streamcode.kernels.simd import load, store
from streamcode.kernels.structs import Array, Pool, Struct, new_pool, viewer
from streamcode.model.hill import EDGES, LEARNT, Hill, open_hill
from streamcode.model.rls import INVERSE, open_solver
from streamcode.model.width import CONSTANT, ERRORS, Width, open_width

HORIZONS = (3, 11, 37, 131)  # primes, so that successive trials fall on every phase of a season
LEVELS = 4  # features: the distance from three running means, and a constant
SEASONAL = 8  # features for each season
STEPS_MEMORY = 4096
PHASE_SIZE = 8  # elements for each phase of a season
HURDLE = 8  # features of the chance and size of a sample above 0
WIDTH_PARTS = 48  # the most parts into which a season is cut for the width
HURDLE_PARTS = 12  # and for the hurdle model, where the evidence is scarce
_LONGEST_KEPT = 10_000  # samples of seasons and lags, in a first state that is cached


class Shape(Struct):
    """A hill, and a running excess of the errors that fell outside its 90% interval."""

    hill: Hill
    misses: float


class Evidence(Struct):
    """The fading sums of a t test that a mean is 0."""

    total: float
    squares: float


class Trial(Struct):
    """The open trial forecast at one horizon, and what earlier ones have taught."""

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


class InputLag(Struct):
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
    response: float  # impulse response: how far an error of 1 at the gap's start has moved the series
    response_squares: float  # the sum of its squares
    variances: float  # the sum of the one-step widths' squares over the gap
    # The forecast of the next sample. The first three are in the model's unit.
    step: float
    own_width: float  # had the sample before been known
    step_width: float
    nonzero: float  # the chance of more than 0
    fitted_chance: float  # as the regression has it
    counted_chance: float  # and as the counts do
    amount: float  # the expected sample if so, over the mean of such samples
    centre: float
    width: float


class ModelState(Struct):
    steps: Regression
    chance: Regression
    amounts: Regression
    corrector: Regression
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
    corrector_at: int
    trials_at: int
    past_at: int
    past_size: int
    spare_at: int
    weighted: bool  # the information criterion
    calibrates: bool  # whether trials are run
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
    intermittent: bool  # and its samples above 0 are drawn afresh, not stepped to
    nonzeros: int
    nonzero_share: float
    first_share: float
    nonzero_mean: float
    followers: Annotated[Array, np.float64, 2]  # counts of the samples after a 0, and after more
    nonzero_followers: Annotated[Array, np.float64, 2]
    counts_blend: Blend  # towards the counts
    runs: int
    step_miss: float
    amount_miss: float
    due: int  # samples until the next renewal
    revision: int  # counts the changes to `shown` and the trials' hills


_KINDS = (Past.dtype, Trial.dtype, Season.dtype, InputLag.dtype)
model_in, past_in, _trial_in, _season_in, _lag_in = map(viewer, (ModelState.dtype, *_KINDS))
PAST_SIZE, TRIAL_SIZE, SEASON_SIZE, LAG_SIZE = (kind.itemsize // 8 for kind in _KINDS)


@inline
def trial_of(model: ModelState, pool: Pool, index: int) -> Trial:
    return _trial_in(pool, model.trials_at + index * TRIAL_SIZE)  # type: ignore[no-any-return]


@inline
def season_of(model: ModelState, pool: Pool, index: int) -> Season:
    return _season_in(pool, model.seasons_at + index * SEASON_SIZE)  # type: ignore[no-any-return]


@inline
def lag_of(model: ModelState, pool: Pool, index: int) -> InputLag:
    return _lag_in(pool, model.lags_at + index * LAG_SIZE)  # type: ignore[no-any-return]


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


def model_of(pool: Pool) -> np.void:
    return cast(np.void, np.ndarray((), ModelState.dtype, pool)[()])


def lay_out(plan: Plan, pool: Pool | None) -> int:
    """Write every size and place into the pool, if one is given, and return the size that it needs."""
    model = np.zeros(1, ModelState.dtype)[0] if pool is None else model_of(pool)
    end = 0

    def take(size: int) -> int:
        nonlocal end
        start, end = end, end + _padded(size)
        return start

    take(ModelState.dtype.itemsize // 8)
    features = _padded(LEVELS + plan.order + SEASONAL * len(plan.seasons) + 2 * len(plan.lags))
    hurdle = _padded(HURDLE + 2 * bool(plan.seasons) + 2 * len(plan.lags))
    for name, order in (("steps", features), ("chance", hurdle), ("amounts", hurdle), ("corrector", 8)):
        solver = model[name]["solver"]
        solver["at"], solver["order"] = take((INVERSE + order) * order), order
        model[name]["shrunk"] = take(order)
    past_size = _padded(PAST_SIZE + 2 * features + hurdle)
    places = {
        "weighted": plan.weighted,
        "order": plan.order,
        "seasons": len(plan.seasons),
        "seasons_at": take(SEASON_SIZE * len(plan.seasons)),
        "longest": int(np.argmax(plan.seasons or 0)),
        "cycle": max(plan.seasons, default=0),
        "lags": len(plan.lags),
        "lags_at": take(LAG_SIZE * len(plan.lags)),
        "bins_at": take(2 * (WIDTH_PARTS + 2 * HURDLE_PARTS) * bool(plan.seasons)),
        "corrector_at": take(8),
        "trials_at": take(TRIAL_SIZE * len(HORIZONS)),
        "past_at": take(past_size),
        "past_size": past_size,
        "spare_at": take(max(past_size, (max(features, hurdle) + 1) * max(features, hurdle))),
    }
    seasons = [(take(PHASE_SIZE * period), period) for period in plan.seasons]
    lags = [(take(back + 1), column, back) for column, back in plan.lags]
    if pool is not None:
        for name, place in places.items():
            model[name] = place
        trials = np.ndarray(len(HORIZONS), Trial.dtype, pool, 8 * places["trials_at"])
        trials[["horizon", "pause"]] = _trials(plan)
        if seasons:
            np.ndarray(len(seasons), Season.dtype, pool, 8 * places["seasons_at"])[:] = seasons
        if lags:
            stored = np.ndarray(len(lags), InputLag.dtype, pool, 8 * places["lags_at"])
            stored[["at", "column", "back"]] = lags
    return end


def _trials(plan: Plan) -> list[tuple[int, int]]:
    """Each trial's horizon and pause. One moves to the first season, where errors in profiles cancel."""
    trials = [(horizon, 0) for horizon in HORIZONS]
    if plan.seasons and HORIZONS[0] < (period := plan.seasons[0]) < 3 * HORIZONS[-1]:
        ratios = [max(period / horizon, horizon / period) for horizon in HORIZONS[1:]]
        trials[1 + ratios.index(min(ratios))] = (period, 1)
    return trials


def _padded(size: int) -> int:
    return size + -size % 8


_FIRST_WIDTH = np.array([0.02, 0.15, 0.36, 0.3, 0.13, 0.01, 0.02, 0.01])  # slower than a codec likes it
_EXPONENTIAL = (1 - np.exp(-np.maximum(EDGES, 0) / 2)).astype(np.float32)


@bare_kernel
def _open(pool: Pool) -> None:
    model = model_in(pool, 0)
    for regression, memory, threshold in (
        (model.steps, STEPS_MEMORY, 5),
        (model.chance, 16384, 2),
        (model.amounts, 4096, 1),
        (model.corrector, 4096, 6),
    ):
        open_solver(regression.solver, pool, regression.solver.at, regression.solver.order, memory, 1.0)
        regression.threshold = threshold
    open_width(model.width, ERRORS if model.weighted else CONSTANT, 0.01)
    store(model.width.coefficients, 0, load(_FIRST_WIDTH, 0, 8))
    open_hill(model.step_shape.hill, LEARNT, 2048)
    open_hill(model.amount_shape.hill, LEARNT, 2048)
    model.step_shape.hill.seen = model.amount_shape.hill.seen = 32
    for edge in range(len(EDGES)):
        model.amount_shape.hill.below[edge] = _EXPONENTIAL[edge]
    for index in range(len(HORIZONS)):
        trial = trial_of(model, pool, index)
        open_hill(trial.shape.hill, LEARNT, 256)
        trial.shape.hill.seen = 0
    model.calibrates, model.anchor, model.finest, model.correction = True, np.nan, np.inf, 1.0
    past = past_in(pool, model.past_at)
    past.centre = past.width = np.nan
