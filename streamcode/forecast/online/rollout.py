"""Iterated multi-step forecasts: the expected sample is fed back in place of one that is missing or to come.

The width grows with the model's impulse response, as that of an ARIMA forecast does.
"""

import math

from streamcode.forecast.online.blend import FAINT
from streamcode.forecast.online.features import (
    CONSTANT_FEATURE,
    SHADOW,
    advance,
    clear_scratch,
    learn_profiles,
    look_up,
    naive_step,
    plain_step,
)
from streamcode.forecast.online.hurdle import advance_hurdle, predict_hurdle
from streamcode.forecast.online.layout import PAST_SIZE, ModelState, past_in
from streamcode.forecast.online.regression import apply, clear, copy
from streamcode.forecast.online.width_correction import own_width
from streamcode.kernels.jit import inline, noinline
from streamcode.kernels.scalars import clamp
from streamcode.kernels.structs import Pool

_RECALL = 0.98  # of the width's departure from its mean, each step ahead


@noinline
def predict_next(model: ModelState, pool: Pool, at: int, ahead: int) -> None:
    """Write the next sample's forecast into the past at `at`, which is rolled out by `ahead` steps."""
    past, features = past_in(pool, at), at + PAST_SIZE
    if not past.gap:
        past.plain = past.naive = past.last
    if model.seasons or model.lags:
        look_up(model, pool, features, past.time, past.gap, ahead)
    if model.seasons:
        past.plain += plain_step(model, pool, features) * model.unit
        past.naive += naive_step(model, pool, features, past.gap) * model.unit
    if pool[features + CONSTANT_FEATURE] != 1:  # a needless write would stall `apply`
        pool[features + CONSTANT_FEATURE] = 1
    # Coefficients may be unstable, and must not carry a rollout off faster than the series has ever moved.
    past.step = clamp(apply(model.steps, pool, features), -2 * model.largest, 2 * model.largest)
    if model.still > max(model.order, model.cycle):  # stuck for longer than any pattern that the model knows
        past.step, past.plain, past.naive = 0.0, past.last, past.last
    past.own_width = past.step_width = own_width(model, pool, past)
    if past.gap:
        past.step_width = math.sqrt(past.own_width**2 + past.response_squares * past.variances / past.gap)
    past.centre, past.width = past.last + past.step * model.unit, past.step_width * model.unit
    if not model.unit:  # nothing has moved, so only the value itself hints at a scale
        past.width = (abs(past.last) / 8 if past.last else 1.0) / model.seen
    if not model.negative:
        past.centre = max(past.centre, 0.0)
    if model.zeros:
        predict_hurdle(model, pool, at)
        if model.intermittent:
            past.centre, past.width = 0.0, model.nonzero_mean * past.amount / 2
    past.width = clamp(past.width, max(abs(past.centre) * 1e-15, 1e-300), 1e300)


@noinline
def skip_sample(model: ModelState, pool: Pool, at: int) -> None:
    """Take the expected sample for an unknown one, and follow how far an error in it would carry."""
    past, features = past_in(pool, at), at + PAST_SIZE
    shadow, expected = features + model.steps.solver.order, past.centre
    if model.zeros:
        amount = past.amount * 0.7  # squashing a skewed amount gives less than squashing its mean
        if model.nonzero_mean and not model.intermittent:
            amount = min(expected / model.nonzero_mean, 64.0)
        advance_hurdle(model, pool, at, past.nonzero, amount)
        expected *= past.nonzero > 0.5
    step, impulse = past.step, 1.0
    if model.unit and expected == 0:
        step = clamp(-past.last / model.unit, -2 * model.largest, 2 * model.largest)
    if past.gap:
        limit = 2 + 2 * model.largest / past.own_width
        impulse = clamp(apply(model.steps, pool, shadow), -limit, limit)
    else:
        clear(pool, shadow, model.steps.solver.order)
        past.response = past.response_squares = past.variances = 0.0
    advance(model, pool, features, past.time, step, step)
    advance(model, pool, shadow, past.time, impulse, impulse)
    if model.seasons:
        learn_profiles(model, pool, features, past.time, step, at != model.past_at, 0)
        learn_profiles(model, pool, shadow, past.time, impulse, at != model.past_at, SHADOW)
    past.response += impulse
    past.response_squares += past.response**2
    past.variances += past.own_width**2
    past.last, past.recall = expected, past.recall * _RECALL + FAINT
    past.gap += 1


@noinline
def roll_out(model: ModelState, pool: Pool, done: int, horizon: int) -> None:
    """Move the spare past from its forecast `done` steps ahead, or 0 to start, to that for `horizon`."""
    if not done:
        copy(pool, model.past_at, model.spare_at, model.past_size)
    for ahead in range(max(done, 1), horizon if model.seen else 0):
        skip_sample(model, pool, model.spare_at)
        past_in(pool, model.spare_at).time += 1
        predict_next(model, pool, model.spare_at, ahead)


@inline
def end_rollout(model: ModelState, pool: Pool) -> None:
    """Leave no trace, so that the state does not depend on what was asked of it."""
    if model.seasons:
        clear_scratch(model, pool, past_in(pool, model.past_at).time, past_in(pool, model.spare_at).time)
    clear(pool, model.spare_at, model.past_size)
