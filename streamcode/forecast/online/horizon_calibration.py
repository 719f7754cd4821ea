"""Calibrates multi-step forecasts, since a rollout trusts the one-step model too far.

One trial forecast is kept open at each of four horizons. Its error updates that horizon's hill, and how far
the centre moves from the rollout's to the *plain* forecast (the last sample plus the mean seasonal profile),
and from there to the seasonal naive one. Other horizons interpolate, in the logarithm of the horizon.
"""

import math

import numpy as np

from streamcode.forecast.online.blend import Blend, learn_blend, share_of
from streamcode.forecast.online.distribution import learn_shape, standardize, with_floor
from streamcode.forecast.online.layout import HORIZONS, ModelState, Past, Trial, past_in, trial_of
from streamcode.forecast.online.rollout import end_rollout, roll_out
from streamcode.kernels.jit import inline, noinline
from streamcode.kernels.scalars import clamp
from streamcode.kernels.simd import load, store
from streamcode.kernels.structs import Pool
from streamcode.model.hill import BINS, Hill

# A horizon starts with this many trials that look like the one-step hill. Amounts hardly change their shape.
_PSEUDOCOUNT, _AMOUNT_PSEUDOCOUNT = 12, 128
_FIRST_SHARE = 0.25
_KEPT = 1 - 1 / 64


@noinline
def calibrate(model: ModelState, pool: Pool, value: float) -> None:
    """Close the trials of the sample just taken in, and open new ones."""
    past = past_in(pool, model.past_at)
    telling = not np.isnan(value) and (value > 0 or not model.zeros)
    for index in range(len(HORIZONS)):
        trial = trial_of(model, pool, index)
        if past.time == trial.due and trial.width > 0 and telling:
            _learn(model, trial, value)
            model.revision += 1
        if past.time >= trial.due + trial.pause and model.unit and not past.gap:
            trial.due = past.time + trial.horizon
            roll_out(model, pool, 0, trial.horizon)
            ahead = past_in(pool, model.spare_at)
            trial.centre, trial.width = ahead.centre, ahead.width
            trial.plain = ahead.centre if model.intermittent else ahead.plain
            trial.naive = ahead.centre if model.intermittent else ahead.naive
            end_rollout(model, pool)


@inline
def _learn(model: ModelState, trial: Trial, value: float) -> None:
    between = trial.centre + share_of(trial.plain_blend, _FIRST_SHARE, 1.0) * (trial.plain - trial.centre)
    centre, bounded = _leaning(trial, trial.centre, trial.plain, trial.naive), not model.negative
    centre = max(centre, 0.0) if bounded else centre
    learn_shape(trial.shape, standardize(value, centre, trial.width, bounded))
    _compare(trial.plain_blend, value - trial.centre, trial.plain - trial.centre, trial.width)
    if trial.horizon < model.cycle:  # a whole season ahead, the two are one
        _compare(trial.naive_blend, value - between, trial.naive - between, trial.width)


@inline
def _compare(blend: Blend, error: float, offset: float, width: float) -> None:
    z, offset = clamp(error / width, -1e6, 1e6), clamp(offset / width, -1e6, 1e6)
    learn_blend(blend, z, offset, 8 / (8 + z * z + (z - offset) ** 2), _KEPT)


@inline
def forget_trials(model: ModelState, pool: Pool) -> None:
    for index in range(len(HORIZONS)):
        trial = trial_of(model, pool, index)
        trial.shape.hill.seen, trial.width = 0, 0.0


@inline
def _leaning(trial: Trial, centre: float, plain: float, naive: float) -> float:
    centre += share_of(trial.plain_blend, _FIRST_SHARE, 1.0) * (plain - centre)
    return centre + share_of(trial.naive_blend, 0.0, 2.0) * (naive - centre)


@noinline
def _nearness(model: ModelState, pool: Pool, index: int, horizon: int) -> float:
    """1 at a trial's horizon, falling to 0 at its neighbours'."""
    here = trial_of(model, pool, index).horizon
    lower = trial_of(model, pool, index - 1).horizon if index else 1
    upper = trial_of(model, pool, index + 1).horizon if index + 1 < len(HORIZONS) else np.inf
    if not lower < horizon < upper:
        return 0.0
    return 1 - math.log(horizon / here) / math.log((lower if horizon < here else upper) / here)


@inline
def centre_for(model: ModelState, pool: Pool, past: Past) -> float:
    if not past.gap or model.intermittent:
        return past.centre
    centre = past.centre
    for index in range(len(HORIZONS)):
        leaning = _leaning(trial_of(model, pool, index), past.centre, past.plain, past.naive)
        centre += _nearness(model, pool, index, past.gap + 1) * (leaning - past.centre)
    return centre if model.negative else max(centre, 0.0)


@noinline
def hill_for(model: ModelState, pool: Pool, horizon: int, hill: Hill) -> None:
    below, rest = load(model.shown.below, 0, BINS) * 0, 1.0
    for index in range(len(HORIZONS) if horizon > 1 else 0):
        tried = trial_of(model, pool, index).shape.hill
        pseudocount = _AMOUNT_PSEUDOCOUNT if model.intermittent else _PSEUDOCOUNT
        share = _nearness(model, pool, index, horizon) * tried.seen / (tried.seen + pseudocount)
        below += with_floor(load(tried.below, 0, BINS)) * share
        rest -= share
    store(hill.below, 0, below + load(model.shown.below, 0, BINS) * rest)
    hill.below[0], hill.below[BINS], hill.seen, hill.memory = 0, 1, 0, 0
