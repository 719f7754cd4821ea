"""The statistics that the detector watches, each updated in constant time.

They come from an NLMS predictor's errors, from moving averages of the values, and from a left matrix profile:
the distance from the latest stretch to each earlier one. All are relative to a slow centre or to the errors'
usual size, so they are stationary even on a trend or a random walk. Those that are bounded have a floor,
about three standard deviations of what white noise gives, since they move too slowly to learn it soon.
"""

import numpy as np

from streamcode.forecast.anomalies import layout
from streamcode.forecast.anomalies.layout import BLOCK, LAGS, ORDER, Detector
from streamcode.kernels.jit import inline, noinline
from streamcode.kernels.scalars import at_least, at_most, clamp, log2
from streamcode.kernels.simd import load, pushed, reinterpret, store, total
from streamcode.kernels.structs import make_room

_SLOW = 4096  # samples behind the centre and the usual sizes
_REACH = 4.0  # a sample counts as at most so many times as far out as any before, so a glitch is soon over
_FAR_REACH = 1e4  # the same in FAR, which no average follows
_STEP = 0.05  # of NLMS
_NEAREST_LAG = 4  # nearer stretches match trivially
_SEASON_BLOCKS = 256  # behind the choice of a season
_CHOOSING = 8  # blocks between choices
_DIP = 0.75  # a season's differences are at most this share of those at a shorter lag
_ROUNDING = 1e-12  # as a share of a value. It also keeps averages out of the subnormal range
_NOTHING = 1e-6  # in units: the least that a statistic can be
_LARGEST = 1e18  # in units, so that ratios fit a float32


@noinline
def calibrate(state: Detector, value: float) -> None:
    """Sort the first ORDER samples, whose median and spread are the origin and the unit."""
    place = state.count
    while place and state.recent[place - 1] > value:
        state.recent[place] = state.recent[place - 1]
        place -= 1
    state.recent[place] = value
    if state.count == ORDER - 1:
        state.origin, state.unit = state.recent[ORDER // 2], state.recent[ORDER - 2] - state.recent[1]
        state.reach = 1.0
        for lag in range(ORDER):
            state.recent[lag] = 0.0


@inline
def update(state: Detector, sample: float) -> None:
    """Bring `state.statistics` up to date with a sample."""
    offset = sample - state.origin
    if state.unit <= _ROUNDING * abs(state.origin):  # constant so far
        state.unit = abs(offset)
        offset *= state.unit > _ROUNDING * abs(state.origin)
    limit = _REACH * state.reach
    away = offset / at_least(state.unit, 1e-300) + _ROUNDING - state.centre
    state.statistics[layout.FAR] = at_most(abs(away), _FAR_REACH * state.reach) + _NOTHING
    away = clamp(away, -limit, limit)
    state.reach = clamp(abs(away), at_least(state.reach * (1 - 1 / _SLOW), 1.0), _LARGEST)
    value, slow = state.centre + away, 1 / min(state.count, _SLOW)
    error = _predict(state, value)
    _errors(state, at_most(error, state.error_32 + _NOTHING) if state.unsure else error, slow)
    state.unsure = max(state.unsure - 1, 0)
    _levels(state, value, slow)
    state.steps, state.block = state.steps + 1, state.block + value
    if state.steps % BLOCK == 0:
        _patterns(state, np.float32(state.block / BLOCK))
        _close_block(state)


@noinline
def skip(state: Detector) -> None:
    """Fill a gap with what was expected, so that the lags and the season keep their places."""
    expected = state.mean_16
    for lag in range(ORDER):
        expected += state.weights[lag] * (state.recent[lag] - state.mean_16)
    _remember(state, clamp(expected, state.centre - state.reach, state.centre + state.reach))
    state.unsure = min(state.unsure + 1, 2 * ORDER)
    usual = state.history[state.season] if state.seasonal else state.mean_16
    _levels(state, usual, 0.0)
    state.steps, state.block = state.steps + 1, state.block + usual
    if state.steps % BLOCK == 0:
        _close_block(state)


@inline
def _remember(state: Detector, value: float) -> None:
    store(state.recent, 0, pushed(load(state.recent, 0, ORDER), value))


@inline
def _close_block(state: Detector) -> None:
    make_room(state.history, 0, LAGS - 1)
    state.history[0], state.block = state.block / BLOCK, 0.0


@inline
def _predict(state: Detector, value: float) -> float:
    """Learn from a value, and return the size of its prediction's error."""
    past, weights = load(state.recent, 0, ORDER) - state.mean_16, load(state.weights, 0, ORDER)
    error, power = value - state.mean_16 - total(weights * past), _ROUNDING + total(past * past)
    state.power += (power - state.power) / 64
    step = _STEP * error / (power + state.power + error * error)
    store(state.weights, 0, weights + past * step)
    _remember(state, value)
    return float(abs(error) + _NOTHING)


@inline
def _errors(state: Detector, error: float, slow: float) -> None:
    state.error += (error - state.error) * slow
    surprise = error / (state.error_32 + 0.1 * state.error)
    state.usual_error += (
        at_most(error, 4 * state.usual_error + 0.01 * state.error) - state.usual_error
    ) * slow
    share = error / (error + state.usual_error)
    state.surprise_8 += (log2(1 + surprise) - state.surprise_8) / 8
    state.error_8 += (error - state.error_8) / 8
    state.error_32 += (error - state.error_32) * at_least(slow, 1 / 32)
    memory = min(max(state.count - state.event_start, 8), 128)
    state.present_error += (
        at_most(error, 4 * max(state.present_error, state.error)) - state.present_error
    ) / memory
    state.spread += (share - state.spread) * slow
    state.spread_32 += (share - state.spread_32) * at_least(slow, 1 / 32)
    found = state.statistics
    found[layout.SPIKE], found[layout.SUSTAINED] = surprise, state.surprise_8
    found[layout.BURST], found[layout.WIDER] = state.error_8, state.error_32
    found[layout.NARROWER] = at_least(state.spread - state.spread_32, 0.1)


@inline
def _levels(state: Detector, value: float, slow: float) -> None:
    away = value - state.centre
    state.deviation += (abs(away) + _NOTHING - state.deviation) * slow
    state.mean_4 += (value - state.mean_4) / 4
    state.mean_16 += (value - state.mean_16) / 16
    state.mean_64 += (value - state.mean_64) / 64
    side = away / (abs(away) + state.deviation) + _ROUNDING  # bounded, so that spikes do not hide a shift
    state.balance += (side - state.balance) * slow
    state.balance_16 += (side - state.balance_16) / 16
    state.balance_64 += (side - state.balance_64) / 64
    found = state.statistics
    found[layout.HIGH], found[layout.LOW] = at_least(away, state.deviation), at_least(-away, state.deviation)
    found[layout.LEVEL_4] = abs(state.mean_4 - state.centre) + _NOTHING
    found[layout.LEVEL_16] = abs(state.mean_16 - state.centre) + _NOTHING
    found[layout.BALANCE_16] = at_least(abs(state.balance_16 - state.balance), 0.25)
    found[layout.BALANCE_64] = at_least(abs(state.balance_64 - state.balance), 0.14)
    state.centre += clamp(away, -3 * state.deviation, 3 * state.deviation) * slow  # Huber's estimate


@noinline
def _patterns(state: Detector, block: np.float32) -> None:
    # An event comes round again as the seasonal forecast, and must not be blamed on the samples that meet it.
    compared = state.count - BLOCK * (state.season + 1)
    echo = state.event_start - 4 * BLOCK <= compared <= state.event_end + 2 * BLOCK
    before = state.distances[state.season]
    blocks = np.float32(min(state.steps // BLOCK, LAGS + _SEASON_BLOCKS))
    for lag in range(LAGS):
        difference = abs(block - state.history[lag]) + np.float32(_NOTHING)
        seen = min(max(blocks - np.float32(lag + 1), np.float32(1)), np.float32(_SEASON_BLOCKS))
        state.distances[lag] += (difference - state.distances[lag]) * np.float32(1 / 12)
        state.differences[lag] += (difference - state.differences[lag]) / seen
    if echo:
        state.distances[state.season] = before
    nearest = np.int32(2**31 - 1)
    for lag in range(_NEAREST_LAG, LAGS):  # positive floats sort as their bits do, and integers vectorise
        nearest = min(nearest, reinterpret(state.distances[lag], np.int32))
    found = state.statistics
    found[layout.DISCORD] = reinterpret(nearest, np.float32)
    error = (abs(block - state.history[state.season]) + _NOTHING) / state.differences[state.season]
    error = error if state.seasonal > state.season + 2 * _CHOOSING and not echo else 0.0
    state.season_short += (error + _NOTHING - state.season_short) / 3
    state.season_long += (error + _NOTHING - state.season_long) / 12
    found[layout.SEASON_SHORT] = at_least(state.season_short, 2.2)
    found[layout.SEASON_LONG] = at_least(state.season_long, 1.5)
    if (state.steps + ORDER) % (_CHOOSING * BLOCK) == 0:
        _choose_season(state, int(blocks))


@inline
def _choose_season(state: Detector, blocks: int) -> None:
    """Take the lag of least average magnitude difference: a season, once it has lain in a dip for a cycle."""
    least, highest, dips, former = np.inf, 0.0, False, state.differences[state.season]
    for lag in range(_NEAREST_LAG, min(blocks // 2, LAGS)):
        highest = at_least(highest, state.differences[lag])
        if state.differences[lag] < least:
            least = state.differences[lag]
            state.season, dips = lag, least < _DIP * highest
    state.seasonal = state.seasonal + _CHOOSING if dips and least > _DIP * former else 0
