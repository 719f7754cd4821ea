"""Frequency inference: finds the calendar that a column of times keeps, and each row's place on it.

A few schedules are proposed from the usual step: even steps of elapsed or of local time, some slots of each
week (working days, opening hours), or a rule for the day of the month. The one that the times fit best wins.
Forecasts take their future times and their seasons from it.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from streamcode.inputs.zones import DAY, HOUR, MINUTE, Ticks, Times, Zone

WEEK, MONTH = 7 * DAY, 2_629_746 * 10**6  # the mean Gregorian month
_THURSDAY = 3  # 1 January 1970, counting from Monday
# The steps that people set, to which a jittered one is rounded.
_ROUND_STEPS = np.array(
    [count * 10**power for power in range(6) for count in (1, 2, 4, 5)]
    + [count * unit for unit in (10**6, MINUTE) for count in (1, 2, 3, 4, 5, 6, 10, 12, 15, 20, 30)]
    + [count * HOUR for count in (1, 2, 3, 4, 6, 8, 12)]
    + [count * DAY for count in (1, 2, 3, 4, 5, 7, 10, 14)]
)


class _Even(NamedTuple):
    """Equal steps, of the local clock or of elapsed time."""

    origin: int
    step: int
    local: bool

    def at(self, places: Ticks) -> Ticks:
        return self.origin + places * self.step

    def nearest(self, ticks: Ticks) -> Ticks:
        return (ticks - self.origin + self.step // 2) // self.step


class _Weekly(NamedTuple):
    """The same slots of every week, which are `step` apart where none is left out."""

    slots: Ticks
    step: int
    local: bool = True

    def at(self, places: Ticks) -> Ticks:
        weeks, slots = np.divmod(places, len(self.slots))
        return np.asarray(weeks * WEEK + self.slots[slots])

    def nearest(self, ticks: Ticks) -> Ticks:
        weeks, within = np.divmod(ticks - self.slots[0], WEEK)
        slots = np.append(self.slots - self.slots[0], WEEK)
        return np.asarray(weeks * len(self.slots) + _nearest(slots, within))


class _Day(NamedTuple):
    """A day of the month, or its last if it is shorter, rolled to one of the weekdays if it is not one."""

    number: int
    roll: Any = "forward"
    weekdays: str = "1111111"

    def of(self, months: Ticks) -> Ticks:
        first, after = ((months + more).view("M8[M]").astype("M8[D]") for more in (0, 1))
        days = np.minimum(first + (self.number - 1), after - 1)
        if "0" in self.weekdays:
            days = np.busday_offset(days, 0, self.roll, self.weekdays)
        return np.asarray(days.view(np.int64) * DAY)


class _Monthly(NamedTuple):
    """Certain days of every `months`-th month from `first`, at the time of day `clock`."""

    first: int
    months: int
    days: tuple[_Day, ...]
    clock: int
    local: bool = True

    @property
    def step(self) -> int:
        return self.months * MONTH // len(self.days)

    def at(self, places: Ticks) -> Ticks:
        cycles, which = np.divmod(places, len(self.days))
        months = self.first + cycles * self.months
        return np.asarray(np.choose(which, [day.of(months) for day in self.days]) + self.clock)

    def nearest(self, ticks: Ticks) -> Ticks:
        low, high = (ticks[[0, -1]] - self.first * MONTH) // self.step
        return np.asarray(low - 2 + _nearest(self.at(np.arange(low - 2, high + 4)), ticks))


_Schedule = _Even | _Weekly | _Monthly


@dataclass(frozen=True, eq=False)
class Calendar:
    """The times at which a series is due. Place 0 is its first row's, and each step adds 1.

    Every method takes an array of places, past or future.

    Attributes:
        places: Each row's place. A missing row skips one, and rows that are due at one time share one.
    """

    places: Ticks
    _schedule: _Schedule
    _first: int
    _zone: Zone | None

    @property
    def step(self) -> float:
        """The usual seconds from one place to the next. A month counts as 30.44 days."""
        return self._schedule.step / 1e6

    @property
    def months(self) -> int:
        """The months in a step, or 0 if steps are not whole months."""
        return self._schedule.step // MONTH if isinstance(self._schedule, _Monthly) else 0

    @property
    def per_week(self) -> float:
        """The places in a week: 168 for hours, 5 for working days."""
        schedule = self._schedule
        return len(schedule.slots) if isinstance(schedule, _Weekly) else WEEK / schedule.step

    @property
    def per_day(self) -> float:
        """The places in a day that has any: 24 for hours, 1 for working days, 1/7 for weeks."""
        schedule = self._schedule
        if isinstance(schedule, _Weekly):
            return len(np.unique(schedule.slots % DAY))
        return DAY / schedule.step

    @property
    def per_year(self) -> float:
        """The places in a mean year: 12 for months, 365.24 for days."""
        if isinstance(self._schedule, _Monthly):
            return 12 * len(self._schedule.days) / self._schedule.months
        return self.per_week * 12 * MONTH / WEEK

    def future(self, count: int) -> Ticks:
        """The places that follow the last row's."""
        return np.asarray(self.places[-1] + np.arange(1, count + 1))

    def times(self, places: ArrayLike) -> Times:
        """When places are due, in the rows' zone."""
        ticks = self._ticks(places)
        if self._zone is not None and self._schedule.local:
            ticks = self._zone.instants_of(ticks)
        return Times(ticks.view("M8[us]"), self._zone)

    def locate(self, times: Times) -> Ticks:
        """The nearest place to each of some times, which are in order and none missing."""
        if self._zone is not None and times.zone is not None:
            times = Times(times.instants, self._zone)
        ticks = (times.local if self._schedule.local else times.instants).view(np.int64)
        return self._schedule.nearest(ticks) - self._first if len(ticks) else ticks

    def local(self, places: ArrayLike) -> NDArray[np.datetime64]:
        """What the local clock shows when places are due."""
        return self._ticks(places).view("M8[us]") if self._schedule.local else self.times(places).local

    def hour(self, places: ArrayLike) -> NDArray[np.float64]:
        """The local time of day, in hours with their fraction."""
        return self.local(places).view(np.int64) % DAY / HOUR

    def weekday(self, places: ArrayLike) -> Ticks:
        """The local day of the week, from 0 for Monday."""
        return _weekdays(self.local(places).view(np.int64))

    def day_of_year(self, places: ArrayLike) -> Ticks:
        """The local day of the year, from 0 for 1 January."""
        days = self.local(places).astype("M8[D]")
        return np.asarray((days - days.astype("M8[Y]")).astype(np.int64))

    def month(self, places: ArrayLike) -> Ticks:
        """The local month, from 0 for January."""
        return self.local(places).astype("M8[M]").astype(np.int64) % 12

    def _ticks(self, places: ArrayLike) -> Ticks:
        return self._schedule.at(np.asarray(places, np.int64) + self._first)


def find_calendar(times: Times) -> Calendar | None:
    """Find the calendar that times keep.

    Args:
        times: Oldest first, with none missing. They may repeat, skip steps and jitter.

    Returns:
        None if they keep no steady pace, or are fewer than two.
    """
    instants = times.instants.view(np.int64)
    local = instants if times.zone is None else times.local.view(np.int64)
    steps = np.diff(instants)
    steps = np.sort(steps[steps > 0])
    if not len(steps):
        return None
    usual = int(steps[(len(steps) - 1) // 2])
    best: tuple[float, _Schedule, Ticks] | None = None
    for schedule in _schedules(instants, local, steps, usual):
        ticks = local if schedule.local else instants
        places = np.maximum.accumulate(schedule.nearest(ticks))
        errors = np.abs(ticks - schedule.at(places))
        moves = np.diff(places)
        taken = np.count_nonzero(moves) + 1
        near = np.mean(errors <= schedule.step / 4)
        # Times at random fall near their places half of the time, and often share one.
        if near < 0.6 or taken < 0.9 * (len(steps) + 1) or np.mean(moves[moves > 0] == 1) < 0.2:
            continue
        if errors.any() and np.mean(errors == 0) < 0.5 and np.mean(moves == 1) < 0.5:
            continue
        fit = (near + np.mean(errors == 0)) / 2 * taken / (len(steps) + 1) * (taken / (np.ptp(places) + 1))
        if best is None or fit > best[0]:
            best = fit, schedule, places
        if fit == 1:
            break
    if best is None:
        return _drifting(times, steps, usual)
    return Calendar(best[2] - best[2][0], best[1], int(best[2][0]), times.zone)


def _schedules(instants: Ticks, local: Ticks, steps: Ticks, usual: int) -> Iterator[_Schedule]:
    """Propose schedules, the likelier first: it wins a tie."""
    if usual >= 13 * DAY:
        yield from _monthly(local, usual)
    rounded = int(_ROUND_STEPS[np.argmin(np.abs(np.log(_ROUND_STEPS / usual)))])
    # Where most rows are missing, the step is among the shortest. Where most are late, it is a round one.
    for step in dict.fromkeys([usual, int(steps[len(steps) // 5]), rounded]):
        if step != rounded and np.count_nonzero(steps == step) < min(len(steps), max(2, len(steps) / 5)):
            continue
        on_clock = _Even(_phase(local, step), step, True)
        evens = [on_clock] if local is instants else [on_clock, _Even(_phase(instants, step), step, False)]
        yield from evens if step > HOUR else evens[::-1]
        if DAY % step == 0 and step >= 10**6:
            yield from _weekly(on_clock, local)
    if HOUR < usual <= 4 * DAY:
        yield from _weekly(_Even(_phase(local, DAY), DAY, True), local)


def _phase(ticks: Ticks, step: int) -> int:
    """Where within a step the times fall: where most do, or else the roundest time near their mean."""
    phases = ticks[-1000:] % step
    commonest = _commonest(phases)
    if 2 * np.count_nonzero(phases == commonest) > len(phases):
        return commonest
    mean = np.angle(np.exp(2j * np.pi / step * phases).mean()) / (2 * np.pi) * step
    doubt = 3 * np.std((phases - mean + step / 2) % step) / np.sqrt(len(phases))
    units = _ROUND_STEPS[: np.searchsorted(_ROUND_STEPS, step, "right")]
    rounded = np.rint(mean / units) * units
    return int(rounded[np.abs(rounded - mean) <= max(doubt, 0.5)][-1]) % step


def _weekly(even: _Even, local: Ticks) -> Iterator[_Weekly]:
    """Leave out the weekdays and the times of day that have next to no rows, if they explain the gaps."""
    due = even.at(np.unique(even.nearest(local)))
    days, span = np.unique(due // DAY), int(due[-1] - due[0])
    seen = np.bincount(_weekdays(days * DAY), minlength=7)
    passed = np.bincount(_weekdays(np.arange(days[0], days[-1] + 1) * DAY), minlength=7)
    closed = (seen <= passed / 8) & (passed >= [2, 2, 2, 2, 2, 1, 1])  # one free weekend is evidence enough
    clocks, counts = np.unique(due % DAY, return_counts=True)
    clocks = clocks[counts > len(days) / 8] if span > 2 * DAY else np.arange(even.origin, DAY, even.step)
    slots = (np.sort((np.flatnonzero(~closed) - _THURSDAY) % 7)[:, None] * DAY + clocks).ravel()
    if len(slots):
        weekly = _Weekly(slots, even.step)
        missing = np.ptp(weekly.nearest(due[[0, -1]])) + 1 - len(due)
        if 3 * missing < 2 * (span // even.step + 1 - len(due)):
            yield weekly


def _monthly(local: Ticks, usual: int) -> Iterator[_Monthly]:
    clock = _phase(local, DAY)
    days = ((local - clock + DAY // 2) // DAY).view("M8[D]")
    starts = days.astype("M8[M]")
    months, numbers = starts.view(np.int64), (days - starts).astype(np.int64) + 1
    if usual <= 17 * DAY:
        for pair in (1, 15), (1, 16), (15, 31):
            yield _Monthly(int(months[0]), 1, tuple(map(_Day, pair)), clock)
    if usual < 26 * DAY:
        return
    number, weekday = _commonest(numbers), _commonest(_weekdays(days.view(np.int64) * DAY))
    one = "".join("01"[weekday == each] for each in range(7))
    rules = [_Day(31)] if number >= 28 else []
    rules += [_Day(number), _Day(31, "backward", "1111100"), _Day(1, "forward", "1111100")]
    rules += [_Day(number, roll, "1111100") for roll in ("forward", "backward")]
    rules += [_Day((number - 1) // 7 * 7 + 1, "forward", one), _Day(31, "backward", one)]
    apart = np.diff(months)
    if apart.any():
        # Four weeks may pass for a month's first Monday, and so on, until two fall in one month.
        even_weeks = usual % WEEK == 0 and np.ptp(np.diff(days)) == np.timedelta64(0)
        step = _commonest(apart[apart > 0])
        for rule in rules[:2] if even_weeks else rules:
            yield _Monthly(_commonest(months % step), step, (rule,), clock)


def _drifting(times: Times, steps: Ticks, usual: int) -> Calendar | None:
    """The calendar of a free-running clock, whose steps are alike but keep no phase. It ends on the last."""
    alike = steps[np.abs(steps - usual) <= usual / 10]
    if 2 * len(alike) < len(steps) or (len(alike) < 2 < len(times)):
        return None
    instants = times.instants.view(np.int64)
    step = usual if 2 * np.count_nonzero(alike == usual) > len(alike) else round(alike.mean())
    places = np.append(0, np.cumsum(np.rint(np.diff(instants) / step).astype(np.int64)))
    return Calendar(places, _Even(int(instants[-1] - places[-1] * step), step, False), 0, times.zone)


def _nearest(marks: Ticks, ticks: Ticks) -> Ticks:
    return np.searchsorted(marks[:-1] + np.diff(marks) // 2, ticks).astype(np.int64)


def _weekdays(local: Ticks) -> Ticks:
    return (local // DAY + _THURSDAY) % 7


def _commonest(values: Ticks) -> int:
    if (values == values[0]).all():
        return int(values[0])
    kinds, counts = np.unique(values, return_counts=True)
    return int(kinds[np.argmax(counts)])
