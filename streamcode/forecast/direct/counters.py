"""Counters that are reset now and then: modelled as the running total that they would be without that.

One fall to 0 would otherwise pass for the series' usual error. Resets that recur are a Poisson process, whose
chance is mixed into the forecast. Those that keep a schedule are left in, as they are a season.
"""

import math

import numpy as np

from streamcode.forecast.direct.layout import KNOTS, Counter
from streamcode.inputs.arrays import Floats
from streamcode.kernels.jit import inline, noinline

_RISES = 16  # that a counter has made, for each reset and at least
_SETBACK = 0.02  # its other falls come to less than this share of its rises
_NEAR = 16.0  # usual rises, within which of 0 a reset lands
_MEMORY, _PACE_MEMORY = 64, 4
_SLACK = 0.1  # of a spell between resets that keep a schedule


@noinline
def open_counter(counter: Counter, values: Floats, periods: Floats, totals: Floats) -> None:
    """Follow the fitted `values`, and decide whether the series is to be modelled by its `totals`."""
    counter.time = counter.seen = counter.rises = counter.resets = counter.scheduled = counter.spell = (
        counter.reset_at
    ) = 0
    counter.lift = counter.usual = counter.pace = counter.risen = counter.fallen = 0.0
    counter.latest, counter.peak, counter.used = np.nan, np.inf, False
    falls = 0
    for time in range(len(values)):
        falls += (time > 0 and values[time] < values[time - 1]) + len(values) * (values[time] < 0)
    if 4 * falls < len(values):
        follow(counter, values, periods, totals)
        on_schedule = 2 * counter.scheduled >= max(counter.resets, 1)
        counter.used = (
            counter.rises >= _RISES * max(counter.resets, 1)
            and counter.fallen < _SETBACK * counter.risen
            and not (on_schedule and len(values) - counter.reset_at < 2 * counter.spell)
        )


@noinline
def follow(counter: Counter, values: Floats, periods: Floats, totals: Floats) -> None:
    """Write the `totals` of the `values` that are new. Each depends only on the values up to it."""
    for time in range(counter.time, len(values)):
        value, before, steps = values[time], counter.latest, time - counter.seen
        if 0 <= value < min(before / 2, _NEAR * counter.usual * steps):
            counter.peak, counter.former_lift = before, counter.lift
            counter.lift += before + counter.pace * steps - value
            _count_reset(counter, time, periods)
        elif value >= counter.peak > 2 * before:  # a meter that only failed to answer is back
            counter.lift, counter.peak, counter.resets = counter.former_lift, np.inf, counter.resets - 1
            counter.scheduled = min(counter.scheduled, counter.resets)
        elif value < before:
            counter.fallen += before - value
        elif value >= before:
            rise = (value - before) / steps
            if rise > 0:
                rise = min(rise, _NEAR * counter.usual) if counter.rises else rise
                counter.rises, counter.risen = counter.rises + 1, counter.risen + (value - before)
                counter.usual += (rise - counter.usual) / min(counter.rises, _MEMORY)
            counter.pace += (rise - counter.pace) / min(counter.rises + (rise == 0), _PACE_MEMORY) + 1e-300
        if not np.isnan(value):
            counter.latest, counter.seen = value, time
        totals[time] = value + counter.lift
    counter.time = max(counter.time, len(values))


@inline
def _count_reset(counter: Counter, time: int, periods: Floats) -> None:
    """The spell before the first is judged by how far the counter had got."""
    spell = time - counter.reset_at if counter.resets else int(min(counter.peak / counter.risen, 1e6) * time)
    scheduled = counter.resets > 1 and abs(spell - counter.spell) <= _SLACK * spell
    for period in periods:
        scheduled |= abs(spell - period) <= _SLACK * spell
    counter.spell, counter.scheduled = spell, counter.scheduled + scheduled
    counter.resets, counter.reset_at = counter.resets + 1, time


@noinline
def to_readings(counter: Counter, horizon: int, quantiles: Floats, spare: Floats) -> None:
    """Turn the `quantiles` of the total into those of the counter. A single reset may never recur."""
    for knot in range(len(KNOTS)):
        spare[knot] = max(quantiles[knot] - counter.lift, 0.0) if counter.lift else quantiles[knot]
    rate = max(counter.resets - 1, 0) / counter.time
    chance, pace = -math.expm1(-rate * horizon), max(spare[len(KNOTS) // 2] - counter.latest, 0.0) / horizon
    above = 0
    for knot in range(len(KNOTS)):
        if KNOTS[knot] <= chance:  # the time since the last reset is exponential
            quantile = -math.log1p(-KNOTS[knot]) / rate * pace
        elif chance:
            level = (KNOTS[knot] - chance) / (1 - chance)
            while above < len(KNOTS) - 2 and KNOTS[above + 1] < level:
                above += 1
            part = max(level - KNOTS[above], 0.0) / (KNOTS[above + 1] - KNOTS[above])
            quantile = spare[above] + (spare[above + 1] - spare[above]) * part
        else:
            quantile = spare[knot]
        quantiles[knot] = max(quantile, quantiles[knot - 1]) if knot and chance else quantile
