"""The experts: exponential smoothing of level and season, seasonal naive and median forecasts, and trends.

Each period has four profiles. The series less each profile is smoothed at several rates, which gives a base
for each pair. All are updated online, and a forecast for any horizon then costs the same few look-ups.
"""

import math

import numpy as np

from streamcode.forecast.direct.jumps import open_jumps, screen
from streamcode.forecast.direct.layout import (
    ADJUSTED,
    ADJUSTED_SUM,
    AR_REACH,
    BASES,
    FIRST_SEASONAL,
    HURDLE,
    LAST_CYCLE,
    LEVELS,
    LOGARITHM,
    LONG,
    LONG_MEAN,
    LONG_SUM,
    MEDIAN,
    MIDDLE,
    MISS,
    MISS_SUM,
    PROFILES,
    QUICK,
    RATES,
    SAMPLE,
    SAMPLE_SUM,
    SEASONAL,
    SHORT,
    SHORT_MEAN,
    SLOW,
    Member,
    Plan,
    State,
)
from streamcode.inputs.arrays import Floats
from streamcode.kernels.jit import inline, noinline
from streamcode.kernels.scalars import clamp

_ERROR_RATES = np.array([0.25, 0.05, 0.01, 0.02])
_FAINT = 1e-100  # keeps what only decays out of the subnormal range
_MEDIAN_CYCLES = 7
_DAMPING = 12  # steps, over which the latest slope loses half of its effect
_LONG_RATE, _SHORT_RATE, _MISS_RATE = 0.02, 0.2, 0.15  # of the profiles, each cycle
_PARTS, _MISS_PARTS = 48, 24  # a profile is smoothed over this part of a cycle, on each side
_SURPRISING = 4.0  # usual departures; a larger one moves a profile no further


@inline
def source_of(period: float, target: int, latest: int) -> int:
    """The last time up to `latest` at the phase of `target`. Cycles of 365.25 steps take 365 or 366."""
    cycles = math.ceil((target - latest) / period)
    if period == int(period):
        return target - cycles * int(period)
    cycle = math.floor(target / period)
    source = target - (math.floor(cycle * period) - math.floor((cycle - cycles) * period))
    return source if source <= latest else source - int(period)


@inline
def _aligned(plan: Plan, season: int) -> float:
    """A period in whole cycles of the first: a year ago, on the same weekday."""
    first, period = plan.periods[0], plan.periods[season]
    return float(round(period / first) * first if period > 8 * first else period)


@inline
def _smoothed(tracks: Floats, sums: int, period: float, target: int, latest: int, parts: float) -> float:
    """A profile's mean over the part of the cycle around a phase, or 0 before its first cycle."""
    half = int(period / parts)
    source = source_of(period, target, latest - half)
    if source < 0:
        return 0.0
    if not half:
        return float(tracks[source, sums - 1])
    first = max(source - half, 0)
    total = tracks[source + half, sums] - tracks[first, sums] + tracks[first, sums - 1]
    return float(total / (source + half - first + 1))


@inline
def _mean(tracks: Floats, sums: int, last: int, count: int) -> float:
    """The mean of the `count` entries of a track that end at `last`."""
    return float((tracks[last, sums] - (tracks[last - count, sums] if last >= count else 0.0)) / count)


@inline
def _extend(tracks: Floats, time: int, column: int, value: float) -> None:
    """Add to a track and to its running sum, in the next column."""
    tracks[time, column] = value
    tracks[time, column + 1] = value + (tracks[time - 1, column + 1] if time else 0.0)


@inline
def _nests(plan: Plan, season: int) -> bool:
    """Whether a period's short mean lies on top of the earlier seasons, as it cannot hold them itself."""
    return bool(season and plan.periods[season] % plan.periods[season - 1])


@noinline
def open_experts(plan: Plan, member: Member, samples: Floats) -> None:
    """Start afresh. The first two cycles of the `samples` tell trend from season in the first."""
    state = member.state
    state.time, member.fitted = -1, len(samples)
    open_jumps(member)
    state.mean = state.square = state.product = 0.0
    state.latest, member.usual, steps = np.nan, 0.0, 0
    for index in range(BASES):
        state.levels[index] = 0
    for index in range(LEVELS):
        state.ages[index] = 0
    for index in range(len(_ERROR_RATES)):
        state.errors[index] = 0
    before = np.nan
    for sample in samples:
        if not np.isnan(sample):
            if np.isnan(before):
                state.latest = sample
            else:
                steps += 1
                member.usual += (min(abs(sample - before), member.wild) - member.usual) / steps
            before = sample
    if member.usual == 0:  # nothing has moved, so only the value itself hints at a scale
        member.usual = 0.125 / (steps + 1)
    for season in range(plan.seasons):
        length = int(plan.periods[season] + 0.5)
        first = _known_mean(samples[:length], state.latest, state.latest, member.wild)
        second = _known_mean(samples[length : 2 * length], first, first, member.wild)
        member.first_means[season], member.surprises[season] = first, 0.0
        member.first_slopes[season] = (second - first) / length if len(samples) >= 2 * length else 0.0


@inline
def _known_mean(samples: Floats, default: float, near: float, reach: float) -> float:
    total, count = 0.0, 0
    for sample in samples:
        if not np.isnan(sample):
            total, count = total + clamp(sample, near - reach, near + reach), count + 1
    return total / count if count else default


@noinline
def take(plan: Plan, member: Member, tracks: Floats, sample: float, recurs: bool, spare: Floats) -> None:
    """Move on by one sample, which is NaN for a gap. Gaps and glitches are filled with what was expected."""
    state = member.state
    time = state.time = state.time + 1
    main = LEVELS * (1 + LONG_MEAN + PROFILES * (plan.seasons - 1)) if plan.seasons else 0
    expected = state.levels[main + QUICK] if time else state.latest
    for season in range(plan.seasons if time else 0):
        sums = FIRST_SEASONAL + SEASONAL * season + LONG_SUM
        expected += _smoothed(tracks, sums, plan.periods[season], time, time - 1, _PARTS)
    if not np.isnan(state.bridge):
        expected = tracks[time - 1, SAMPLE] + state.bridge
    sample = screen(plan, member, sample, expected, recurs)
    _extend(tracks, time, SAMPLE, sample)
    earlier, spare[0] = 0.0, sample
    for season in range(plan.seasons):
        earlier += _take_season(plan, member, tracks, season, earlier, spare)
    view = 1 + LONG_MEAN if plan.seasons else 0
    main, adjusted = view * LEVELS, spare[view]
    _extend(tracks, time, ADJUSTED, adjusted)
    if time and not state.gap:
        for index in range(len(_ERROR_RATES)):
            miss = abs(adjusted - state.levels[main + (SLOW if index == 3 else QUICK)])
            state.errors[index] += (miss - state.errors[index]) * max(_ERROR_RATES[index], 1 / time) + _FAINT
    share = 1 / (time + 1)
    for level in range(LEVELS):
        rate = max(RATES[level], share)
        state.ages[level] = (state.ages[level] + 1) * (1 - rate)
        for view in range(1 + PROFILES * plan.seasons):
            at = np.uint64(view * LEVELS + level)
            state.levels[at] += (spare[view] - state.levels[at]) * rate + _FAINT
    distance = adjusted - state.mean
    state.mean += distance * share
    state.square += distance * (adjusted - state.mean)
    state.product += distance * time / 2


@inline
def _take_season(
    plan: Plan, member: Member, tracks: Floats, season: int, earlier: float, spare: Floats
) -> float:
    """Update a period's profiles, put the sample less each in `spare`, and return what its long mean said.

    The means are of the distance from the last cycle's mean, and the long one lies on the `earlier` seasons'.
    """
    time, period, at = member.state.time, plan.periods[season], FIRST_SEASONAL + SEASONAL * season
    sample, length, view = tracks[time, SAMPLE], int(period + 0.5), 1 + PROFILES * season
    if time >= length - 1:
        distance = sample - _mean(tracks, SAMPLE_SUM, time, length)
    else:
        distance = sample - member.first_means[season] - member.first_slopes[season] * (time - length + 1)
    under = earlier if _nests(plan, season) else 0.0
    source = source_of(period, time, time - 1)
    if source < 0:
        said = long = distance - earlier
        short, miss = distance - under, 0.0
        spare[view + SHORT_MEAN] = sample - distance
    else:
        said = _smoothed(tracks, at + LONG_SUM, period, time, time - 1, _PARTS)
        if source < period / _PARTS:
            said = tracks[source, at + LONG]
        long, short, miss = tracks[source, at + LONG], tracks[source, at + SHORT], tracks[source, at + MISS]
        spare[view + SHORT_MEAN] = sample - under - short
        cycles = math.floor(time / period)
        share, surprise = 1 / (cycles + 1), distance - earlier - long
        usual = member.surprises[season]
        member.surprises[season] += (abs(surprise) - usual) / min(time - length + 2, 8 * length) + _FAINT
        limit = _SURPRISING * max(usual, 2 * miss) if time > length + 8 and member.kind != HURDLE else np.inf
        long += clamp(surprise, -limit, limit) * max(share, _LONG_RATE) + _FAINT
        short += clamp(distance - under - short, -limit, limit) * max(share, _SHORT_RATE) + _FAINT
        level = member.state.levels[(view + LONG_MEAN) * LEVELS + SLOW]
        miss += (abs(sample - earlier - said - level) - miss) * max(1 / max(cycles, 1), _MISS_RATE) + _FAINT
    spare[view + LONG_MEAN] = sample - earlier - said
    _extend(tracks, time, at + LONG, long)
    _extend(tracks, time, at + MISS, miss)
    tracks[time, at + SHORT] = short

    period = _aligned(plan, season)
    source = source_of(period, time, time - 1)
    drift = member.first_slopes[season] * period
    spare[view + LAST_CYCLE] = sample - tracks[source, SAMPLE] if source >= 0 else drift
    spare[view + MEDIAN] = sample - tracks[source, at + MIDDLE] if source >= 0 else drift
    tracks[time, at + MIDDLE] = _median(tracks, time, period, spare[BASES:])
    return float(said)


@inline
def _median(tracks: Floats, time: int, period: float, spare: Floats) -> float:
    """The median of this phase's last few samples, by a sorting network's steps, which do not branch."""
    count = min(int(time / period) + 1, _MEDIAN_CYCLES)
    for cycle in range(count):
        value = tracks[max(time - int(cycle * period + 0.5), 0), SAMPLE]
        for place in range(cycle):
            other = spare[place]
            spare[place], value = (other if other < value else value), (other if other > value else value)
        spare[cycle] = value
    return float(spare[count // 2] + spare[(count - 1) // 2]) / 2


@noinline
def consult(
    plan: Plan,
    member: Member,
    state: State,
    tracks: Floats,
    responses: Floats,
    horizon: int,
    bases: Floats,
    reaches: Floats,
    slopes: Floats,
    terms: Floats,
) -> None:
    """What the experts said at `state` of the sample `horizon` steps on, and what hints at their error."""
    time, target = state.time, state.time + horizon
    for level in range(LEVELS):
        bases[level], reaches[level] = state.levels[level], horizon + state.ages[level]
    earlier = first = 0.0
    for season in range(plan.seasons):
        period, at = plan.periods[season], FIRST_SEASONAL + SEASONAL * season
        source, view = source_of(period, target, time), LEVELS * (1 + PROFILES * season)
        short = (tracks[source, at + SHORT] if source >= 0 else 0.0) + earlier * _nests(plan, season)
        earlier += _smoothed(tracks, at + LONG_SUM, period, target, time, _PARTS)
        first = first if season else earlier
        terms[season] = _smoothed(tracks, at + MISS_SUM, period, target, time, _MISS_PARTS)
        period = _aligned(plan, season)
        source = source_of(period, target, time)
        source = source if source >= 0 else time
        age = target - source
        lag = min(int(source / period), _MEDIAN_CYCLES - 1) * period / 2
        for level in range(LEVELS):
            here, raw = view + level, level < LEVELS - 1  # the raw profiles' last base has no level
            bases[here + LEVELS * LONG_MEAN] = earlier + state.levels[here + LEVELS * LONG_MEAN]
            bases[here + LEVELS * SHORT_MEAN] = short + state.levels[here + LEVELS * SHORT_MEAN]
            reaches[here + LEVELS * LONG_MEAN] = reaches[here + LEVELS * SHORT_MEAN] = reaches[level]
            here += LEVELS * LAST_CYCLE
            bases[here], reaches[here] = tracks[source, SAMPLE] + raw * state.levels[here], age - raw * period
            here += LEVELS * (MEDIAN - LAST_CYCLE)
            bases[here] = tracks[source, at + MIDDLE] + raw * state.levels[here]
            reaches[here] = age - period if raw else age + lag
    main = LEVELS * (1 + LONG_MEAN) if plan.seasons else 0
    level, step = state.levels[main + SLOW], 0.0
    for lag in range(min(member.order, time + 1)):
        step += responses[min(horizon, AR_REACH), lag] * (tracks[time - lag, ADJUSTED] - level)
    bases[len(bases) - 2] = first + level + step if member.order else bases[main + QUICK]
    reaches[len(bases) - 2] = horizon

    spread = time * (time + 1.0) * (time + 2) / 12
    line = state.product / spread if time else 0.0
    explained = min(line * state.product / (state.square + 1e-300), 1.0)
    near, far = (
        _slope(tracks, time, horizon + 2, horizon // 3 + 1),
        _slope(tracks, time, 3 * horizon + 5, horizon + 2),
    )
    # No trend; the least-squares line, halved as by the Theta method or as far as it fits; the drift from the
    # first sample; and the slopes over stretches in proportion to the horizon.
    slopes[0], slopes[1], slopes[2] = 0.0, line / 2, line * explained
    slopes[3], slopes[4], slopes[5], slopes[6] = near / 2, _slope(tracks, time, time, 1), far / 2, far
    # Holt's trend, damped and not: a level's distance over its age is the exponentially weighted mean step.
    slopes[8] = (state.levels[main] - state.levels[main + 2]) / max(state.ages[2], 1.0)
    slopes[7] = slopes[8] / (1 + horizon / _DAMPING)
    if member.kind == LOGARITHM:  # growth goes on as much as it has on the whole, not compounded
        straight = math.exp(min(state.mean - state.levels[main + QUICK], 0.0))
        for trend in range(len(slopes)):
            slopes[trend] *= straight if slopes[trend] > 0 else 1.0


@inline
def _slope(tracks: Floats, time: int, span: int, count: int) -> float:
    """The slope of the adjusted series between two means, `span` steps apart."""
    count = min(count, (time + 3) // 4)
    span = min(span, time + 1 - count)
    if not time:
        return 0.0
    return (_mean(tracks, ADJUSTED_SUM, time, count) - _mean(tracks, ADJUSTED_SUM, time - span, count)) / span
