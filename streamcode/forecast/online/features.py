"""The regressors from which recursive least squares predicts the next step.

In order: the latest sample's distance from three running means, a constant, the latest steps, eight for
each season, and two for each lag of an input. All are built from steps, so a series may sit at any level.

A season has two profiles of the step at each phase: that of the last cycle, and a mean over several. Each
gives its step for the coming phase, how the series has strayed from it at the last step and over the last
few, and its drift over a whole cycle.

Over a gap the same is done to a *shadow* of the features, which holds the effect of one error alone.
"""

import numpy as np

from streamcode.forecast.online.blend import FAINT
from streamcode.forecast.online.layout import (
    HURDLE_PARTS,
    LEVELS,
    PHASE_SIZE,
    SEASONAL,
    WIDTH_PARTS,
    InputLag,
    ModelState,
    Season,
    lag_of,
    season_of,
)
from streamcode.kernels.jit import inline, noinline
from streamcode.kernels.scalars import clamp
from streamcode.kernels.simd import lane, load, pushed, splat, store, where, with_lane
from streamcode.kernels.structs import Pool

CONSTANT_FEATURE = 3
SHADOW = 2
WIDTH_BINS, CHANCE_BINS, AMOUNT_BINS = 0, WIDTH_PARTS, WIDTH_PARTS + HURDLE_PARTS
_INPUT_MEMORY = 1024
_MEMORIES = np.array([6.0, 48, 1024, 1, 1, 1, 1, 1])  # of the three running means
_KEPT, _LANES = 1 - 1 / _MEMORIES, np.arange(8.0)
_CYCLES = 10  # that the mean profile remembers
_BIN_CYCLES = 32
_BIN_PSEUDOCOUNT = 24  # a bin starts with this many samples of no departure


@inline
def _profiles(model: ModelState, at: int, index: int) -> tuple[int, int]:
    """Where a season's features start: those of its last cycle, and those of its mean profile."""
    first = at + LEVELS + model.order + index * SEASONAL
    return first, first + SEASONAL // 2


@inline
def advance(model: ModelState, pool: Pool, at: int, time: int, step: float, shift: float) -> None:
    """Make a step part of the features at `at`. The series moved by `shift`: more, after a gap."""
    # All in vectors, since a vector that is read soon after its elements were written stalls the CPU.
    lanes, memories, end = load(_LANES, 0, 8), load(_MEMORIES, 0, 8), float(LEVELS + model.order)
    before, keep = load(pool, at, 8), where(memories <= float(time), load(_KEPT, 0, 8), time / (time + 1))
    levels = where(lanes < CONSTANT_FEATURE, (before + shift) * keep + FAINT, before)
    steps = where(lanes < end, pushed(with_lane(before, LEVELS - 1, step), 0.0), before)
    store(pool, at, where(lanes < LEVELS, levels, steps))
    for index in range(8, LEVELS + model.order, 8):
        carried, before = lane(before, 7), load(pool, at + index, 8)
        store(pool, at + index, where(lanes < end - index, pushed(before, carried), before))
    if model.seasons:
        _stray(model, pool, at, time, shift)


@noinline
def settle(model: ModelState, pool: Pool, at: int, time: int, large: float) -> None:
    """Make the features at `at` those of a series that has always been at its present level.

    The `large` steps that led there are taken back out of the profiles, or they would recur each cycle.
    """
    for index in range(model.seasons):
        season = season_of(model, pool, index)
        first, second = _profiles(model, at, index)
        for back in range(min(model.order, season.period - 1, time)):
            phase, cycles = _phase(season, time - 1 - back, False), _cycles(season, time - 1 - back)
            if abs(pool[phase] - pool[phase + 1]) > large:
                mean = (pool[phase + 1] * cycles - pool[phase]) / (cycles - 1) if cycles > 1 else 0.0
                pool[first + 3] += mean - pool[phase]
                pool[second + 3] += mean - pool[phase + 1]
                pool[phase] = pool[phase + 1] = mean
        pool[first + 1] = pool[first + 2] = pool[second + 1] = pool[second + 2] = 0
    for index in range(at, at + LEVELS + model.order):
        pool[index] = 0


@noinline
def _stray(model: ModelState, pool: Pool, at: int, time: int, shift: float) -> None:
    for index in range(model.seasons):
        period = season_of(model, pool, index).period
        if time > period:
            for profile in _profiles(model, at, index):
                pool[profile + 1] = pool[at + LEVELS] - pool[profile]
                pool[profile + 2] = pool[profile + 2] * 0.75 + (shift - pool[profile]) + FAINT


@noinline
def look_up(model: ModelState, pool: Pool, at: int, time: int, gap: int, ahead: int) -> None:
    """Fill in the features of sample `time`, and their shadows, that come from the seasons and the inputs."""
    at += LEVELS + model.order
    for index in range(model.seasons):
        season = season_of(model, pool, index)
        phase = _phase(season, time, ahead >= season.period)
        shadow, repeats = at + model.steps.solver.order, gap >= season.period
        pool[at], pool[at + SEASONAL // 2] = pool[phase], pool[phase + 1]
        pool[shadow] = pool[phase + SHADOW] * repeats
        pool[shadow + SEASONAL // 2] = pool[phase + SHADOW + 1] * repeats
        at += SEASONAL
    for index in range(model.lags):
        lag = lag_of(model, pool, index)
        pool[at] = _distance(lag, pool, time - ahead, time - lag.back)
        pool[at + 1] = pool[at] - _distance(lag, pool, time - ahead, time - lag.back - 1)
        at += 2


@inline
def _distance(lag: InputLag, pool: Pool, known: int, time: int) -> float:
    """An input's distance from its mean. Beyond the `known` rows it fades as its own past suggests."""
    if time < known:
        return float(pool[lag.at + time % (lag.back + 1)])
    return float(pool[lag.at + (known - 1) % (lag.back + 1)] * _persistence(lag) ** (time - known + 1.0))


@inline
def _persistence(lag: InputLag) -> float:
    return clamp(lag.product / lag.square, 0, 1)


@inline
def _phase(season: Season, time: int, scratch: bool) -> int:
    """Where a phase's profiles lie, then their shadows, then the scratch ones that a rollout writes."""
    return season.at + PHASE_SIZE * (time % season.period) + PHASE_SIZE // 2 * scratch


@inline
def _cycles(season: Season, time: int) -> int:
    """How many cycles the mean profile averages, that of sample `time` included."""
    return _CYCLES if time > _CYCLES * season.period else max(time - 1, 0) // season.period + 1


@noinline
def learn_profiles(
    model: ModelState, pool: Pool, at: int, time: int, step: float, scratch: bool, part: int
) -> None:
    """Take a step into the profiles that the features at `at` came from. `part` is 0 or SHADOW."""
    for index in range(model.seasons):
        season = season_of(model, pool, index)
        phase = _phase(season, time, scratch) + part
        first, second = _profiles(model, at, index)
        change = (step - pool[second]) / _cycles(season, time)
        pool[phase], pool[phase + 1] = step, pool[second] + change + FAINT
        pool[first + 3] += step - pool[first]
        pool[second + 3] += change


@inline
def plain_step(model: ModelState, pool: Pool, at: int) -> float:
    """The step of the first season's mean profile, less its drift."""
    profile = _profiles(model, at, 0)[1]
    return float(pool[profile] - pool[profile + 3] / season_of(model, pool, 0).period)


@inline
def naive_step(model: ModelState, pool: Pool, at: int, gap: int) -> float:
    """The step a longest season ago. The first of a rollout also goes back to the level that it had then."""
    profile = _profiles(model, at, model.longest)[0]
    return float(pool[profile] - (0.0 if gap else pool[profile + 3]))


@noinline
def clear_scratch(model: ModelState, pool: Pool, start: int, stop: int) -> None:
    for index in range(model.seasons):
        season = season_of(model, pool, index)
        for time in range(start, min(stop, start + season.period)):
            store(pool, _phase(season, time, True), splat(0.0, 4))


@noinline
def learn_inputs(model: ModelState, pool: Pool, time: int, inputs: Pool) -> None:
    """Take in one row of the inputs."""
    for index in range(model.lags):
        lag = lag_of(model, pool, index)
        value, before = inputs[lag.column], pool[lag.at + (time - 1) % (lag.back + 1)]
        distance = before * _persistence(lag)
        if not np.isnan(value):
            lag.seen += 1
            share = 1 / min(lag.seen, _INPUT_MEMORY)
            if lag.seen == 1:
                lag.mean = value
            distance = value - lag.mean
            if lag.size == 0:  # the first distance is the unit
                lag.size = abs(distance)
            if lag.size > 0:
                limit = 64 * np.sqrt(max(lag.square / share if lag.moves < 8 else lag.square, 1e-6))
                distance = clamp(distance / lag.size, -limit - 1, limit + 1)
                lag.moves += 1
                lag.mean += distance * share * lag.size
                distance *= 1 - share
                lag.square += (distance * distance - lag.square) * share + FAINT
                lag.product += (distance * before - lag.product) * share + FAINT
        pool[lag.at + time % (lag.back + 1)] = distance


@inline
def _bin(model: ModelState, pool: Pool, first: int, time: int) -> tuple[int, float]:
    """Where the sum and count of a part of the first season lie, and how many samples it gets a cycle."""
    period = season_of(model, pool, 0).period
    bins = min(period, WIDTH_PARTS if first == WIDTH_BINS else HURDLE_PARTS)
    return model.bins_at + 2 * (first + time % period * bins // period), period / bins


@noinline
def departure(model: ModelState, pool: Pool, first: int, time: int) -> float:
    """The mean of what `learn_departure` was given at this time of the season, or 0 if there is none."""
    at, _ = _bin(model, pool, first, time)
    return float(pool[at] / (pool[at + 1] + _BIN_PSEUDOCOUNT))


@noinline
def learn_departure(model: ModelState, pool: Pool, first: int, time: int, value: float) -> None:
    at, samples = _bin(model, pool, first, time)
    keep = 1 - 1 / (max(samples, 4.0) * _BIN_CYCLES)
    pool[at], pool[at + 1] = pool[at] * keep + value + FAINT, pool[at + 1] * keep + 1
