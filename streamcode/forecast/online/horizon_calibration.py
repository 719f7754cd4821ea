"""Keeps forecasts for several steps honest, by trying them.

A walk trusts the one-step model too far. So one trial forecast is always open at each of a few horizons,
the rungs. From how the trials turn out, a rung learns its own hill, and how far to lean from the walk's
centre to the plain forecast, and from there to the seasonal naive one. A horizon between two rungs takes a
blend of them.
"""

import math

import numpy as np

from streamcode.forecast.online.blend import Blend, learn_blend, share_of
from streamcode.forecast.online.layout import RUNG_SIZE, RUNGS, ModelState, Past, Rung, past_in, rung_in
from streamcode.forecast.online.rollout import end_walk, walk
from streamcode.forecast.online.tables import learn_shape, standardize, with_floor
from streamcode.kernels.jit import State, inline, noinline
from streamcode.kernels.scalars import clamp
from streamcode.kernels.simd import load, store
from streamcode.kernels.structs import Pool
from streamcode.model.hill import BINS, Hill

# A rung starts with this many trials that look like the one-step hill. Amounts hardly change their shape.
_DOUBT, _AMOUNT_DOUBT = 12, 128
_FIRST_SHARE = 0.25
_KEPT = 1 - 1 / 64


@inline
def _rung(model: ModelState, pool: Pool, index: int) -> State:
    return rung_in(pool, model.rungs_at + index * RUNG_SIZE)


@noinline
def climb(model: ModelState, pool: Pool, value: float) -> None:
    """Close the trials of the sample just taken in, and open new ones."""
    past = past_in(pool, model.past_at)
    for index in range(len(RUNGS)):
        rung = _rung(model, pool, index)
        if (
            past.time == rung.due
            and rung.width > 0
            and not np.isnan(value)
            and (value > 0 or not model.zeros)
        ):
            _learn(model, rung, value)
            model.edition += 1
        if past.time >= rung.due + rung.pause and model.unit and not past.gap:
            rung.due = past.time + rung.horizon
            walk(model, pool, 0, rung.horizon)
            ahead = past_in(pool, model.spare_at)
            rung.centre, rung.width = ahead.centre, ahead.width
            rung.plain = ahead.centre if model.bursty else ahead.plain
            rung.naive = ahead.centre if model.bursty else ahead.naive
            end_walk(model, pool)


@inline
def _learn(model: ModelState, rung: Rung, value: float) -> None:
    between = rung.centre + share_of(rung.plain_blend, _FIRST_SHARE, 1.0) * (rung.plain - rung.centre)
    centre, bounded = _leaning(rung, rung.centre, rung.plain, rung.naive), not model.negative
    learn_shape(rung.shape, standardize(value, max(centre, 0.0) if bounded else centre, rung.width, bounded))
    _compare(rung.plain_blend, value - rung.centre, rung.plain - rung.centre, rung.width)
    if rung.horizon < model.cycle:  # a whole season ahead, the two are one
        _compare(rung.naive_blend, value - between, rung.naive - between, rung.width)


@inline
def _compare(blend: Blend, error: float, lead: float, width: float) -> None:
    z, lead = clamp(error / width, -1e6, 1e6), clamp(lead / width, -1e6, 1e6)
    learn_blend(blend, z, lead, 8 / (8 + z * z + (z - lead) ** 2), _KEPT)


@inline
def forget_rungs(model: ModelState, pool: Pool) -> None:
    for index in range(len(RUNGS)):
        rung = _rung(model, pool, index)
        rung.shape.hill.seen, rung.width = 0, 0.0


@inline
def _leaning(rung: Rung, centre: float, plain: float, naive: float) -> float:
    centre += share_of(rung.plain_blend, _FIRST_SHARE, 1.0) * (plain - centre)
    return centre + share_of(rung.naive_blend, 0.0, 2.0) * (naive - centre)


@noinline
def _nearness(model: ModelState, pool: Pool, index: int, horizon: int) -> float:
    """1 at a rung's horizon, falling to 0 at its neighbours'."""
    here, lower = _rung(model, pool, index).horizon, _rung(model, pool, index - 1).horizon if index else 1
    upper = _rung(model, pool, index + 1).horizon if index + 1 < len(RUNGS) else np.inf
    if not lower < horizon < upper:
        return 0.0
    return 1 - math.log(horizon / here) / math.log((lower if horizon < here else upper) / here)


@inline
def centre_for(model: ModelState, pool: Pool, past: Past) -> float:
    if not past.gap or model.bursty:
        return float(past.centre)
    centre = past.centre
    for index in range(len(RUNGS)):
        leaning = _leaning(_rung(model, pool, index), past.centre, past.plain, past.naive)
        centre += _nearness(model, pool, index, past.gap + 1) * (leaning - past.centre)
    return float(centre if model.negative else max(centre, 0.0))


@noinline
def hill_for(model: ModelState, pool: Pool, horizon: int, hill: Hill) -> None:
    below, rest = load(model.shown.below, 0, BINS) * 0, 1.0
    for index in range(len(RUNGS) if horizon > 1 else 0):
        tried = _rung(model, pool, index).shape.hill
        share = (
            _nearness(model, pool, index, horizon)
            * tried.seen
            / (tried.seen + (_AMOUNT_DOUBT if model.bursty else _DOUBT))
        )
        below += with_floor(load(tried.below, 0, BINS)) * share
        rest -= share
    store(hill.below, 0, below + load(model.shown.below, 0, BINS) * rest)
    hill.below[0], hill.below[BINS], hill.seen, hill.memory = 0, 1, 0, 0
