"""Puts samples on the calendar of their event times as they come: one row a step, and a gap for each skipped.

Steps are counted from one sample to the next, so a clock that drifts or is set anew keeps its calendar.
"""

from functools import lru_cache

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamcode.forecast.periods import calendar_periods
from streamcode.inputs import zones
from streamcode.inputs.arrays import Rows
from streamcode.inputs.calendar import WEEK, Calendar, find_calendar
from streamcode.inputs.times import SECOND
from streamcode.kernels.jit import bare_kernel

Times = NDArray[np.int64]

GAP_SAMPLES = 32  # whose median gap is the usual one
_LONGEST_PERIOD = 4096  # steps
_DISTINCT = 0.9  # the share of samples that must have a time of their own, for there to be a calendar
_SAME_STEP = 0.05
_LATE, _RESET = 16, 3  # steps back, and samples in a row so far back, that show a clock was set anew
_LONG_GAP = 64  # steps. Past this, whole cycles of a silence are left out
_MICROSECOND = 1000

# The columns of a cursor, which follows one channel through its samples.
UNIT, CYCLE, DUE, LAST, PROGRESS, BEHIND = range(6)


class Pace(msgspec.Struct, frozen=True):
    """A channel's calendar. Without a `step`, each sample is one step."""

    step: int = 0  # ns
    periods: tuple[float, ...] = ()
    uneven: bytes = b""  # for months, working days and the like: the times, in µs, that show the calendar

    @property
    def unit(self) -> int:
        """The `ticks` in a step."""
        return 1 if self.uneven else self.step

    def ticks(self, times: Times) -> Times:
        """The `times` on a scale on which steps are equal."""
        if not self.uneven:
            return times
        distinct, which = np.unique(times // _MICROSECOND, return_inverse=True)
        return _calendar(self.uneven).locate(zones.Times(distinct.view("M8[us]")))[which]

    def after(self, time: int, steps: int, gap: int) -> int:
        """When the sample so many `steps` after that at `time` is due, given their usual `gap`."""
        if not self.uneven:
            return time + steps * gap
        due = _calendar(self.uneven).times(self.ticks(np.array([time])) + steps)
        return int(due.instants.view(np.int64)[0]) * _MICROSECOND

    def steps(self, start: int, end: int, gap: int) -> int:
        """The steps from one time to a later one, and at least 1."""
        if self.uneven:
            start, end = self.ticks(np.array([start, end])).tolist()
        return max(round((end - start) / (self.unit or gap or np.inf)), 1)

    def resembles(self, other: "Pace") -> bool:
        if self.uneven or other.uneven:
            return (self.periods, bool(self.uneven)) == (other.periods, bool(other.uneven))
        return abs(self.step - other.step) <= _SAME_STEP * self.step


def pace_of(times: Times) -> Pace:
    """The calendar that some `times` keep, in ns and in any order."""
    return _pace_of(times.tobytes())


@lru_cache(maxsize=64)  # the fields of a series share their times
def _pace_of(packed: bytes) -> Pace:
    times = np.frombuffer(packed, np.int64) // _MICROSECOND
    gaps = times[1:] - times[:-1]
    if len(gaps) and 0 < gaps[0] <= zones.DAY and (gaps == gaps[0]).all():
        return _even_pace(int(gaps[0]))
    distinct = np.unique(times)
    return _found_pace(distinct) if len(distinct) >= max(_DISTINCT * len(times), 2) else Pace()


@lru_cache(maxsize=64)
def _even_pace(step: int) -> Pace:
    return _found_pace(step * np.arange(3))


def _found_pace(times: Times) -> Pace:
    calendar = find_calendar(zones.Times(times.view("M8[us]")))
    if calendar is None or calendar.step * SECOND >= 2**62:
        return Pace()
    periods = tuple(float(each) for each in calendar_periods(calendar) if each <= _LONGEST_PERIOD)
    even = calendar.step < 13 * 86_400 or calendar.step % 86_400 == 0
    even = even and abs(calendar.per_week * calendar.step * 1e6 / WEEK - 1) < 1e-9
    return Pace(round(calendar.step * SECOND), periods, b"" if even else times.astype("<i8").tobytes())


@lru_cache(maxsize=1024)
def _calendar(packed: bytes) -> Calendar:
    times = np.frombuffer(packed, "<i8").view("M8[us]")
    calendar = find_calendar(zones.Times(times)) or find_calendar(zones.Times(times[-2:]))
    assert calendar is not None  # two different times always keep one
    return calendar


@bare_kernel
def count_moves(cursors: Times, starts: Rows, stops: Rows, ticks: Times, moves: Rows) -> None:
    """Write how many rows each sample adds: 0 if its step has had a sample, and more than 1 after a gap.

    Channel i has the samples from `starts[i]`, and goes on to `stops[i]` or until its progress is due, where
    it leaves `stops[i]`. Progress counts the rows, and the samples that add none.
    """
    for index in range(len(cursors)):
        cursor = cursors[index]
        for at in range(starts[index], stops[index]):
            move = 1
            if cursor[UNIT] and cursor[PROGRESS]:
                apart = float(ticks[at] // 2 - cursor[LAST] // 2) * 2 + (ticks[at] % 2 - cursor[LAST] % 2)
                steps = np.floor(apart / cursor[UNIT] + 0.5)
                cursor[BEHIND] = cursor[BEHIND] + 1 if steps < -_LATE else 0
                if steps > _LONG_GAP:
                    move = _LONG_GAP + int((steps - _LONG_GAP) % cursor[CYCLE])
                elif cursor[BEHIND] >= _RESET:
                    move, cursor[BEHIND] = 1 + int((steps - 1) % cursor[CYCLE]), 0
                else:
                    move = int(max(steps, 0.0))
            moves[at] = move
            cursor[PROGRESS] += max(move, 1)
            if move:
                cursor[LAST] = ticks[at]
            if cursor[PROGRESS] >= cursor[DUE]:
                stops[index] = at + 1
                break


def usual_gaps(times: list[Times]) -> list[int]:
    """For each of some arrays of `times`, the median gap between the last different ones, or else 0."""
    tails = [each[-GAP_SAMPLES:] for each in times]
    medians = np.fromiter(map(len, tails), np.int64, len(tails))
    _median_gaps(np.concatenate(tails), medians, np.empty(GAP_SAMPLES, np.int64))
    return list(medians.tolist())


@bare_kernel
def _median_gaps(times: Times, lengths: Times, gaps: Times) -> None:
    """Replace each of the `lengths` by the median of its stretch's gaps, which an insertion sort finds."""
    start = 0
    for index in range(len(lengths)):
        count, stop = 0, start + lengths[index]
        for at in range(start + 1, stop):
            if times[at] > times[at - 1]:
                gap, place = times[at] - times[at - 1], count
                gap = gap if 0 < gap < 2**62 else 2**62
                while place and gaps[place - 1] > gap:
                    gaps[place] = gaps[place - 1]
                    place -= 1
                gaps[place], count = gap, count + 1
        lengths[index], start = gaps[(count - 1) // 2] if count else 0, stop
