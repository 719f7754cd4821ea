"""Chooses a direct forecast's periods: those given, those of the calendar, and those that the samples show.

A period that turns out to be of no use costs little, as its experts get no weight.
"""

import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from streamcode.forecast.direct.layout import MOST_PERIODS
from streamcode.forecast.seasons import find_seasons
from streamcode.inputs.arrays import Floats
from streamcode.inputs.calendar import Calendar
from streamcode.inputs.zones import DAY, HOUR, Ticks
from streamcode.kernels.jit import bare_kernel

Periods = tuple[float, ...]

_HOUR, _DAY = 3600, 86_400
_LONGEST = 100_000  # steps in a period of the calendar, which bounds the memory
CYCLES = 1.3  # that must have been seen
_SAME = 0.08  # a found period that is relatively this near a known one is that one
_SPECTRAL, _SHORT = 64, 256  # the spectrum is searched from this many samples, and phases compared up to this
_UNCOMMON = np.isin(np.arange(54), (4, 5, 7, 12, 24, 48, 52), invert=True).astype(np.float64)
_ENOUGH, _DOUBT = 3.0, 1.6  # standard deviations; and how many more a period needs that is not common


def calendar_periods(calendar: Calendar) -> Periods:
    """The steps in a day, a week and a year, and in an hour if they are short; the likeliest first."""
    periods = [calendar.per_day, calendar.per_week] if calendar.step <= _DAY else []
    if calendar.step <= 60:
        periods.insert(1, _HOUR / calendar.step)
    if calendar.step > _HOUR:
        periods.append(calendar.per_year)
    return tuple(period for period in dict.fromkeys(periods) if 2 <= period <= _LONGEST)


def clock_ticks(calendar: Calendar, places: Ticks) -> Ticks:
    """Count steps on the local clock, which skips an hour in spring and repeats one in autumn."""
    if not _on_clock(calendar):
        return places
    return calendar.local(places).view(np.int64) // round(calendar.step * 1e6)


def local_times(calendar: Calendar, ticks: Ticks) -> NDArray[np.datetime64]:
    """What the local clock shows at `clock_ticks`, to within a step."""
    return (
        (ticks * round(calendar.step * 1e6)).view("M8[us]") if _on_clock(calendar) else calendar.local(ticks)
    )


def _on_clock(calendar: Calendar) -> bool:
    step = round(calendar.step * 1e6)
    return HOUR % step == 0 and round(calendar.per_week * step) == 7 * DAY


def searches_too(calendar: Calendar | None, count: int) -> bool:
    """Whether to look for periods besides the calendar's. In a short series, those would mostly be chance."""
    return calendar is None or count > _SHORT


def choose_periods(values: Floats, known: Iterable[float], searches: bool) -> Periods:
    """The periods to use, shortest first: the `known` ones that fit, and any that a search finds."""
    periods = [period for period in known if CYCLES * period <= len(values)]
    if searches:
        for period in _search(values, tuple(int(period) for period in periods if period % 1 == 0)):
            if all(abs(period / other - 1) > _SAME for other in periods):
                periods.append(period)
    return tuple(sorted(periods[:MOST_PERIODS]))


def _search(values: Floats, favoured: tuple[int, ...]) -> Periods:
    values = np.array(values)  # kernels are compiled for arrays that are contiguous and writable
    found = find_seasons(values, favoured) if len(values) >= _SPECTRAL else ()
    if len(found) == 1 and found[0] > 49 and not found[0] % 7:  # a week holds the lines of its days
        return evident(values, (found[0] // 7,)) + found
    if found or len(values) > _SHORT:
        return found
    period = _compare_phases(values, 2, len(values) * 3 // 8, _DOUBT, np.empty((3, len(values))))
    return (period,) if period else ()


def evident(values: Floats, periods: Periods) -> Periods:
    """Those of the periods that the samples bear out. Each is judged by means over the period before it."""
    shown, known = [], np.flatnonzero(~np.isnan(values))
    for before, period in zip((1, *periods), periods, strict=False):
        parts = min(
            round(period / before) if period >= 2 * before else int(period), 24 if period % 1 == 0 else 12
        )
        entries = (known * parts // period).astype(np.intp)
        with np.errstate(invalid="ignore"):
            means = np.bincount(entries, values[known]) / np.bincount(entries)
        if len(means) > parts and _compare_phases(means, parts, parts, 0.0, np.empty((3, len(means)))):
            shown.append(period)
    return tuple(shown)


@bare_kernel
def _compare_phases(values: Floats, shortest: int, longest: int, doubt: float, spare: Floats) -> int:
    """The period whose phases differ most by an analysis of variance, or 0. Three cycles are enough for it.

    The straight line and the correlation with the sample before are taken out first.
    """
    rests, sums, counts = spare[0], spare[1], spare[2]
    seen, middle, mean, spread, slope, unit = 0, 0.0, 0.0, 1e-300, 0.0, 1e-300
    for value in values:
        unit = max(unit, abs(value)) if not np.isnan(value) else unit
    for time in range(len(values)):
        if not np.isnan(values[time]):
            seen, step = seen + 1, time - middle
            middle, mean = middle + step / seen, mean + (values[time] / unit - mean) / seen
            spread, slope = spread + step * (time - middle), slope + step * (values[time] / unit - mean)
    product, square = 0.0, 1e-300
    for time in range(len(values)):
        rests[time] = values[time] / unit - mean - slope / spread * (time - middle)
        if time and not np.isnan(rests[time] + rests[time - 1]):
            product, square = product + rests[time] * rests[time - 1], square + rests[time] ** 2
    for time in range(len(values) - 1):
        rests[time] = rests[time + 1] - min(max(product / square, 0.0), 1.0) * rests[time]
    best, clearest = 0, 0.0
    for period in range(shortest, longest + 1 if square > 1e-24 else 0):
        for phase in range(period):
            sums[phase] = counts[phase] = 0
        seen, total, square, between, phase = 0, 0.0, 0.0, 0.0, 0
        for time in range(len(values) - 1):
            if not np.isnan(rests[time]):
                sums[phase] += rests[time]
                counts[phase] += 1
                seen, total, square = seen + 1, total + rests[time], square + rests[time] ** 2
            phase = phase + 1 if phase + 1 < period else 0
        for phase in range(period):
            between += sums[phase] ** 2 / max(counts[phase], 1.0)
        if seen > 2 * period:
            within = max(square - between, square * 1e-9) / (seen - period)
            ratio = max(between - total**2 / seen, 0.0) / (period - 1) / within
            # Paulson's normal approximation to Fisher's distribution
            above, below, root = 2 / (9 * (period - 1)), 2 / (9 * (seen - period)), ratio ** (1 / 3)
            z = ((1 - below) * root - (1 - above)) / math.sqrt(below * root**2 + above)
            lead = z - _ENOUGH - doubt * _UNCOMMON[min(period, len(_UNCOMMON) - 1)]
            if lead > clearest:
                best, clearest = period, lead
    return best
