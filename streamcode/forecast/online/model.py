"""One step of the forecaster: take in a sample or a gap, and foresee the next."""

import math

import numpy as np

from streamcode.forecast.online.features import (
    CONSTANT_FEATURE,
    FAINT,
    WIDTH_BINS,
    departure,
    learn_departure,
    learn_inputs,
    learn_profiles,
    look_up,
    move_on,
)
from streamcode.forecast.online.layout import PAST_SIZE, RUNG_SIZE, RUNGS, past_in, rung_in
from streamcode.forecast.online.regression import apply, clear, copy, shrink, teach
from streamcode.forecast.online.tables import UNBOUNDED, learn_shape, show
from streamcode.forecast.online.wetness import foresee_wetness, is_bursty, learn_wetness, move_wetness
from streamcode.jit import State, inline, outline
from streamcode.model.width import learn_width, predict_width
from streamcode.scalars import clamp
from streamcode.state import Pool

_WILD = 64.0  # usual steps; a larger error is a glitch or a new level, and says nothing of the dynamics
_RECALL = 0.98  # of the width's departure from its mean, each step ahead
_LONGEST_WAIT = 64  # samples between renewals


@inline
def zero_of(model: State, past: State) -> float:
    return UNBOUNDED if model.negative else 1 - past.wet if model.zeros else 0.0


@outline
def take(model: State, pool: Pool, value: float, inputs: Pool) -> None:
    """Move on by one sample, which is NaN for a gap."""
    past = past_in(pool, model.past_at)
    if model.lags:
        learn_inputs(model, pool, past.time, inputs)
    if not np.isnan(value):
        _learn(model, pool, past, value)
    elif model.seen:
        _pass_over(model, pool, model.past_at)
    past.time += 1
    if model.seen:
        _foresee(model, pool, model.past_at, 0)
        if model.climbs:
            _climb(model, pool, past, value)


@outline
def walk(model: State, pool: Pool, done: int, horizon: int) -> None:
    """Move the spare past from its forecast `done` steps ahead, or 0 to start, to that for `horizon`."""
    if not done:
        copy(pool, model.past_at, model.spare_at, model.past_size)
    for ahead in range(max(done, 1), horizon if model.seen else 0):
        _pass_over(model, pool, model.spare_at)
        past_in(pool, model.spare_at).time += 1
        _foresee(model, pool, model.spare_at, ahead)


@inline
def end_walk(model: State, pool: Pool) -> None:
    """Leave no trace, so that the state does not depend on what was asked of it."""
    clear(pool, model.spare_at, model.past_size)


@outline
def _foresee(model: State, pool: Pool, at: int, ahead: int) -> None:
    past, features = past_in(pool, at), at + PAST_SIZE
    if model.seasons or model.lags:
        look_up(model, pool, features, past.time, ahead)
    pool[features + CONSTANT_FEATURE] = 1
    past.step = clamp(apply(model.steps, pool, features), -2 * model.largest, 2 * model.largest)
    width = model.width.long + (model.next_width - model.width.long) * past.recall
    if model.seasons and model.weighted:
        width *= 1 + departure(model, pool, WIDTH_BINS, past.time)
    past.own_width = past.step_width = max(width, model.usual * max(1 / (model.steps.seen + 1), 1e-3))
    if past.gap:
        past.step_width = math.sqrt(past.own_width**2 + past.echoes * past.variances / past.gap)
    past.centre, past.width = past.last + past.step * model.unit, past.step_width * model.unit
    if not model.unit:  # nothing has moved, so only the value itself hints at a scale
        past.width = (abs(past.last) / 8 if past.last else 1.0) / model.seen
    if not model.negative:
        past.centre = max(past.centre, 0.0)
    if model.zeros:
        foresee_wetness(model, pool, at)
        if model.bursty:
            past.centre, past.width = 0.0, model.wet_mean * past.amount / 2
    past.width = max(past.width, abs(past.centre) * 1e-15, 1e-300)


@outline
def _pass_over(model: State, pool: Pool, at: int) -> None:
    """Take the expected sample for an unknown one, and follow how far an error in it would carry."""
    past, features = past_in(pool, at), at + PAST_SIZE
    shadow, expected = features + model.steps.solver.order, past.centre
    if model.zeros:
        move_wetness(model, pool, at, past.wet, past.amount * 0.7)
        expected *= past.wet > 0.5
    step = (expected - past.last) / model.unit if model.unit and expected == 0 else past.step
    move_on(model, pool, features, past.time, step, step)
    echo = 1.0
    if past.gap:
        limit = 2 * model.largest / past.own_width
        echo = clamp(apply(model.steps, pool, shadow), -limit - 2, limit + 2)
    else:
        clear(pool, shadow, model.steps.solver.order)
        past.echo = past.echoes = past.variances = 0.0
    move_on(model, pool, shadow, past.time, echo, echo)
    echo += past.echo
    past.echo, past.echoes = echo, past.echoes + echo * echo
    past.variances += past.own_width**2
    past.last, past.recall = expected, past.recall * _RECALL + FAINT
    past.gap += 1


@inline
def _learn(model: State, pool: Pool, past: State, value: float) -> None:
    if value < 0 and not model.negative:
        model.negative, model.zeros, model.due = True, False, 0
    if model.bursty and value > 0:
        learn_shape(model.amount_hill, value / past.width)
    if not model.negative and (model.zeros or value == 0):
        model.due *= model.zeros and model.wets > 0
        learn_wetness(model, pool, value)
    if model.seen and value != past.last:
        if not model.unit:
            model.unit, model.usual, past.own_width, past.step_width = abs(value - past.last), 1.0, 1.0, 1.0
        if not past.gap:
            model.finest = min(model.finest, abs(value - past.last))
    if model.unit:
        _learn_step(model, pool, past, value)
    past.last, past.gap, past.recall = value, 0, 1.0
    model.seen += 1
    model.due -= 1
    if model.due <= 0:
        _renew(model, pool)


@inline
def _learn_step(model: State, pool: Pool, past: State, value: float) -> None:
    features, scale = model.past_at + PAST_SIZE, 1 / model.unit
    shift, reach = (value - past.last) * scale, _WILD * max(model.usual, past.step_width)
    error = shift - past.step
    wild = not abs(error) < reach
    if abs(value - model.anchor) < abs(value - past.last) / 2:  # back from a glitch
        shift, model.anchor, wild = clamp((value - model.anchor) * scale, -reach, reach), np.nan, True
    elif wild:
        shift, model.anchor = past.step, past.last
    error = clamp(error, -reach, reach)
    z = error / past.step_width
    step = shift
    if past.gap:  # only a share of the error belongs to the last step
        error = z * past.own_width
        step = past.step if wild else past.step + error
    if value > 0 or not model.zeros:
        if not model.bursty:
            learn_shape(model.step_hill, z)
        if not wild:
            _learn_centre(model, pool, past, features, step, z)
        _learn_width(model, pool, past, error, step, value * scale)
    if value != past.last:
        model.moves += 1
        size = min(abs(past.step + error), 16 * model.usual)
        model.usual = clamp(model.usual + (size - model.usual) / min(model.moves, 256), 1e-90, 1e90)
    model.largest = max(model.largest * (1 - 1 / 8192), abs(step), model.usual)
    move_on(model, pool, features, past.time, step, shift)
    if model.seasons and past.time:
        learn_profiles(model, pool, past.time, step)


@inline
def _learn_centre(model: State, pool: Pool, past: State, features: int, step: float, z: float) -> None:
    """The information criterion's equations are the normal ones, weighted by one over the squared width."""
    weight = 1.0
    if model.weighted:
        # The second factor is for a hill with Student's tails. The floor keeps lulls from ruling.
        weight = 1 / ((past.own_width**2 + (0.25 * model.width.long) ** 2) * (1 + z * z / 8))
    teach(model.steps, pool, features, step, step - past.step, weight)
    if abs(z) > 8:
        model.due = min(model.due, 4)


@inline
def _learn_width(model: State, pool: Pool, past: State, error: float, step: float, value: float) -> None:
    limit = 8 * max(past.own_width, model.width.long)
    error = clamp(error, -limit, limit) if model.weighted else error
    if model.seasons and model.weighted:
        factor = 1 + departure(model, pool, WIDTH_BINS, past.time)
        learn_departure(
            model, pool, WIDTH_BINS, past.time, min(abs(error) * factor / past.own_width, 6.0) - 1
        )
        error /= factor
    learn_width(model.width, max(model.next_width, 1e-3 * model.usual), error, model.falls, step, 1.0)
    # Prices grow restless after a fall. In the codec this term is the neighbouring channel's error.
    model.falls += (max(-error, 0.0) - model.falls) * 0.1 + FAINT
    model.next_width = predict_width(model.width, model.falls)


@outline
def _renew(model: State, pool: Pool) -> None:
    """Bring what forecasts use up to date with what has been learnt."""
    model.due = min(model.seen // 16 + 1, _LONGEST_WAIT)
    if model.bursty != is_bursty(model):
        model.bursty = not model.bursty
        for index in range(len(RUNGS)):
            rung = rung_in(pool, model.rungs_at + index * RUNG_SIZE)
            rung.hill.seen, rung.width = 0, 0.0
    if model.zeros:
        shrink(model.chance, pool, model.spare_at)
        shrink(model.amounts, pool, model.spare_at)
    if not model.bursty:
        shrink(model.steps, pool, model.spare_at)
    show(model)


@outline
def _climb(model: State, pool: Pool, past: State, value: float) -> None:
    """Keep one trial forecast open at each rung's horizon, and learn its hill from how they turn out."""
    for index in range(len(RUNGS)):
        rung = rung_in(pool, model.rungs_at + index * RUNG_SIZE)
        if past.time >= rung.due:
            if rung.width > 0 and not np.isnan(value) and (value > 0 or not model.zeros):
                learn_shape(rung.hill, (value - rung.centre) / rung.width)
                model.edition += 1
            rung.due, rung.width = past.time + RUNGS[index], 0.0
            if model.unit and not past.gap:
                walk(model, pool, 0, RUNGS[index])
                ahead = past_in(pool, model.spare_at)
                rung.centre, rung.width = ahead.centre, ahead.width
                end_walk(model, pool)
