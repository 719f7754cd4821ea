"""The online update: takes one sample, or a gap, into the regressions, the width and the hills.

Wild errors are clipped, and a t test on the errors shortens the solver's memory after a change.
"""

import math

import numpy as np

from streamcode.forecast.online.blend import FAINT
from streamcode.forecast.online.distribution import knee_of, learn_shape, show, standardize
from streamcode.forecast.online.features import advance, learn_inputs, learn_profiles, settle
from streamcode.forecast.online.horizon_calibration import calibrate, forget_trials
from streamcode.forecast.online.hurdle import is_intermittent, learn_hurdle
from streamcode.forecast.online.layout import PAST_SIZE, STEPS_MEMORY, Evidence, ModelState, Past, past_in
from streamcode.forecast.online.regression import shrink, teach
from streamcode.forecast.online.rollout import predict_next, skip_sample
from streamcode.forecast.online.width_correction import learn_own_width
from streamcode.kernels.jit import inline, noinline
from streamcode.kernels.scalars import clamp
from streamcode.kernels.structs import Pool

_WILD = 32.0  # usual steps; a larger error is a glitch or a new level, and says nothing of the dynamics
_BOLD = 4.0  # usual steps; if the model expects more and the series stays, it has found a new level
_LONGEST_WAIT = 96  # samples between renewals
_STALE = 20.0  # the squared t statistic at which errors show that the series has changed its ways
_STALE_MEMORY = 32
_EVIDENCE_KEPT = 1 - 1 / 64


@noinline
def take(model: ModelState, pool: Pool, value: float, inputs: Pool) -> None:
    """Move on by one sample, which is NaN for a gap, and forecast the next."""
    past = past_in(pool, model.past_at)
    if model.lags:
        learn_inputs(model, pool, past.time, inputs)
    if not np.isnan(value):
        _learn(model, pool, past, value)
    elif model.seen:
        skip_sample(model, pool, model.past_at)
    past.time += 1
    if model.seen:
        predict_next(model, pool, model.past_at, 0)
        if model.calibrates:
            calibrate(model, pool, value)


@inline
def _learn(model: ModelState, pool: Pool, past: Past, value: float) -> None:
    if model.intermittent and value > 0:
        learn_shape(model.amount_shape, standardize(value, past.centre, past.width, True))
    if value < 0:
        model.negative, model.zeros = True, False
    elif not model.negative and (model.zeros or value == 0):
        learn_hurdle(model, pool, value)
    if model.seen and value != past.last:
        if not model.unit:
            model.unit = max(abs(value - past.last), 1e-300)
            model.usual = past.own_width = past.step_width = 1.0
        if not past.gap:
            model.finest = min(model.finest, abs(value - past.last))
    if model.unit:
        _learn_step(model, pool, past, value)
    model.still = (model.still + 1) * (value == past.last)
    past.last, past.gap, past.recall = value, 0, 1.0
    model.seen += 1
    model.due -= 1
    if model.due <= 0 or model.intermittent != is_intermittent(model):
        _renew(model, pool)


@inline
def _learn_step(model: ModelState, pool: Pool, past: Past, value: float) -> None:
    features, scale = model.past_at + PAST_SIZE, 1 / model.unit
    shift, reach = (value - past.last) * scale, _WILD * max(model.usual, past.step_width)
    error = clamp(shift - past.step, -reach, reach)
    wild = abs(error) == reach
    if abs(value - model.anchor) < abs(value - past.last) / 2:  # back from a glitch
        shift, model.anchor, wild = clamp((value - model.anchor) * scale, -reach, reach), np.nan, True
    elif wild:
        shift, model.anchor = past.step, past.last
    stayed = abs(shift) < min(abs(past.step) / 8, model.usual)
    if abs(past.step) > _BOLD * model.usual and stayed and not past.gap:
        settle(model, pool, features, past.time, _BOLD * model.usual)
        wild = True
    step, z = shift, error / past.step_width
    if past.gap:  # only a share of the error belongs to the last step
        error = z * past.own_width
        step = past.step if wild else past.step + error
    if value != past.last:
        model.moves += 1
        size = min(abs(past.step + error), 16 * model.usual)
        model.usual = clamp(model.usual + (size - model.usual) / min(model.moves, 256), 1e-90, 1e90)
        model.scale = model.usual if model.moves <= 64 else model.scale
    if value > 0 or not model.zeros:
        if not model.intermittent:
            bent = value < knee_of(past.centre, past.width, not model.negative)
            learn_shape(model.step_shape, standardize(value, past.centre, past.width, True) if bent else z)
        if not wild:
            teach(model.steps, pool, features, step, step - past.step, _weight(model, past, z))
            _watch(model, clamp(z, -3, 3), clamp(past.step / past.step_width, -3, 3))
        learn_own_width(model, pool, past, error, step)
    model.largest = clamp(max(model.largest * (1 - 1 / 8192), abs(step)), model.usual, 1e100)
    advance(model, pool, features, past.time, step, shift)
    if model.seasons:
        learn_profiles(model, pool, features, past.time, step, False, 0)


@inline
def _weight(model: ModelState, past: Past, z: float) -> float:
    """The information criterion's equations are the normal ones, weighted by one over the squared width.

    A power of 1.5 has the same solution where the model is true, and where it is not, keeps lulls from
    ruling. The last factor is for a hill with Student's tails.
    """
    if not model.weighted:
        return 1 / model.scale**2
    width = past.own_width + 0.125 * model.width.long
    return 1 / (width * math.sqrt(width * model.scale) * (1 + z * z / 8))


@inline
def _watch(model: ModelState, z: float, boldness: float) -> None:
    """Forget fast while errors follow the predicted step or each other, as they do after a change."""
    stale = _weigh(model.overshoot, z * boldness) | _weigh(model.streak, z * model.last_z)
    model.last_z = z
    model.steps.solver.growth = 1 + 1 / _STALE_MEMORY if stale else 1 + 1 / STEPS_MEMORY
    if stale:
        model.due = min(model.due, 8)


@inline
def _weigh(evidence: Evidence, product: float) -> bool:
    evidence.total = evidence.total * _EVIDENCE_KEPT + product + FAINT
    evidence.squares = evidence.squares * _EVIDENCE_KEPT**2 + product * product + FAINT
    return evidence.total**2 > _STALE * (evidence.squares + 1)


@noinline
def _renew(model: ModelState, pool: Pool) -> None:
    """Bring what forecasts use up to date with what has been learnt."""
    model.due = min(model.seen // 8 + 1, _LONGEST_WAIT)
    if model.intermittent != is_intermittent(model):
        model.intermittent = not model.intermittent
        forget_trials(model, pool)
    if model.zeros:
        shrink(model.chance, pool, model.spare_at)
        shrink(model.amounts, pool, model.spare_at)
    if not model.intermittent:
        shrink(model.steps, pool, model.spare_at)
    if model.weighted and not model.intermittent:
        shrink(model.corrector, pool, model.spare_at)
    show(model)
