"""Turns columns into a regular series: oldest first, one row a step, with a gap for each skipped time.

The step is the median one, counted in months, working days or microseconds, so that times can be continued.
"""

from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamcode.errors import DataError
from streamcode.forecast.checks import as_series
from streamcode.forecast.settings import Lag, parse_lag
from streamcode.inputs.arrays import Floats, Rows

Times = NDArray[Any]
Note = Callable[[str], None]
_EPOCH = np.datetime64(0, "D")
_WORDS = 4  # the commonest values of a column of text, each of which becomes an input of 0 and 1
_REGULAR = 0.8  # the share of steps that must be the usual one, for the others to count as missing rows


class Series(NamedTuple):
    name: str
    values: Floats
    rows: Rows  # each value's row in the file, or -1 where the file skips a time
    times: Times | None
    clock: "Clock | None"
    lags: list[Lag]
    inputs: dict[str, Floats]

    def next_times(self, count: int) -> Times | None:
        clock = self.clock
        return clock and clock.times(clock.ticks[-1] + clock.step * np.arange(1, count + 1))


class Clock(NamedTuple):
    """Times as whole ticks of the calendar that they keep: months, working days or microseconds."""

    ticks: NDArray[np.int64]
    step: int
    kind: str
    offset: Any  # from a tick to its time

    @classmethod
    def of(cls, times: Times) -> "Clock | None":
        """The clock of times in order, or None if they keep no steady pace."""
        days, months = times.astype("M8[D]"), times.astype("M8[M]")
        weekdays = np.is_busday(days)
        candidates = [
            ("M", months.astype(np.int64), times - months),
            ("M", months.astype(np.int64) + 1, times - (months + 1)),  # the ends of months
        ]
        if weekdays.all() and (np.diff(days) == np.timedelta64(3, "D")).any():
            candidates.append(("B", np.busday_count(_EPOCH, days), times - days))
        candidates.append(("us", times.astype(np.int64), np.zeros(1, "m8[us]")))
        kind, ticks, offsets = next(each for each in candidates if (each[2] == each[2][0]).all())
        steps = np.sort(np.diff(ticks))
        step = int(steps[(len(steps) - 1) // 2]) if len(steps) else 0
        steady = step and np.mean(np.abs(steps - step) <= step / 10) >= 0.5
        return cls(ticks, step, kind, offsets[0]) if steady else None

    def times(self, ticks: NDArray[np.int64]) -> Times:
        starts = np.busday_offset(_EPOCH, ticks) if self.kind == "B" else ticks.astype(f"M8[{self.kind}]")
        return np.asarray(starts + self.offset, "M8[us]")

    def places(self) -> Rows | None:
        """Each time's number of steps from the first, if a few steps are missing. Holidays are not."""
        steps = np.diff(self.ticks)
        if self.kind == "B" or not steps.all() or (steps % self.step).any():
            return None
        places = (self.ticks - self.ticks[0]) // self.step
        few = len(places) <= places[-1] < 2 * len(places) and np.mean(steps == self.step) >= _REGULAR
        return places if few else None


def series_of(
    columns: Mapping[str, NDArray[Any]], name: str, times: Times | None, lags: list[str], note: Note
) -> Series:
    """Arrange one column, and the inputs that its lags name, by time.

    Args:
        columns: Arrays of one length, of numbers or of text.
        name: The column to forecast.
        times: Each row's time, or None to go by the order of rows.
        lags: Such as "wind@2". A column of text becomes indicators of its commonest values.
        note: Is told when rows are reordered or gaps are added.
    """
    values = as_series(columns[name], f"column {name!r}")
    if np.isnan(values).all():
        raise DataError(f"column {name!r} has no values")
    rows, clock = np.arange(len(values)), None
    if times is not None:
        rows, times, clock = _in_order(times.astype("M8[us]"), values, note)
    given, inputs = _lags(columns, name, lags)
    inputs = {key: np.where(rows >= 0, each[rows], np.nan) for key, each in inputs.items()}
    return Series(name, np.where(rows >= 0, values[rows], np.nan), rows, times, clock, given, inputs)


def _in_order(times: Times, values: Floats, note: Note) -> tuple[Rows, Times, Clock | None]:
    timeless = np.isnat(times)
    if (lost := np.flatnonzero(timeless & ~np.isnan(values))).size:
        raise DataError(
            f"row {lost[0] + 1} has a value but no time; pass --time none to go by the order of rows"
        )
    rows = np.flatnonzero(~timeless)
    if (np.diff(times[rows]) < np.timedelta64(0)).any():
        rows = rows[::-1] if times[rows[-1]] < times[rows[0]] else rows
        rows = rows[np.argsort(times[rows], kind="stable")]
        note("The rows were put in order of time.")
    times = times[rows]
    repeats = np.unique(times, return_counts=True)[1]
    if len(repeats) > 2 and np.mean(repeats > 1) > _REGULAR:
        raise DataError(
            "nearly every time has several rows, as if the file held several series; keep the rows of one,"
            " or pass --time none to go by the order of rows"
        )
    clock = Clock.of(times)
    if clock is None or (places := clock.places()) is None:
        return rows, times, clock
    filled = np.full(places[-1] + 1, -1)
    filled[places] = rows
    note(f"The file skips {len(filled) - len(rows):,} of its times, which count as gaps.")
    return filled, clock.times(clock.ticks[0] + clock.step * np.arange(len(filled))), clock


def _lags(table: Mapping[str, Any], own: str, texts: list[str]) -> tuple[list[Lag], dict[str, Floats]]:
    lags: list[Lag] = []
    inputs: dict[str, Floats] = {}
    for text in texts:
        name, back = parse_lag(text)
        if name == own:
            lags.append(back)
            continue
        column = table[name]
        if column.dtype == object:
            missing = np.array([word is None for word in column])
            common = [word for word, _ in Counter(column[~missing]).most_common(_WORDS)]
            added = {f"{name}={word}": np.where(missing, np.nan, column == word) for word in common}
        else:
            added = {name: as_series(column, f"column {name!r}")}
        inputs |= added
        lags += [(each, back) for each in added]
    return lags, inputs
