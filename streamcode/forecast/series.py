"""Turns columns into a regular series: oldest first, one row a step, with a gap for each skipped time.

`inputs.calendar` finds the steps.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamcode.errors import DataError
from streamcode.forecast.checks import as_series
from streamcode.forecast.settings import Lag, parse_lag
from streamcode.forecast.words import word_codes
from streamcode.inputs.arrays import Floats, Rows
from streamcode.inputs.calendar import Calendar, find_calendar
from streamcode.inputs.zones import Ticks, Times

Note = Callable[[str], None]
_SHARED = 0.8  # with this share of times on several rows, the rows are of several series
_GAPS_A_ROW, _FREE_GAPS = 4, 10_000  # the most gaps that are added


class Series(NamedTuple):
    name: str
    values: Floats
    rows: Rows  # each value's row in the file, or -1 where the file skips a time
    times: Times | None
    calendar: Calendar | None
    places: Ticks | None  # each value's, on the calendar
    lags: list[Lag]
    inputs: dict[str, Floats]
    texts: tuple[str, ...]  # the inputs that hold `word_codes`

    def next_times(self, count: int) -> Times | None:
        if self.calendar is None or self.places is None:
            return None
        return self.calendar.times(self.places[-1] + np.arange(1, count + 1))


def series_of(
    columns: Mapping[str, NDArray[Any]],
    name: str,
    times: Times | NDArray[Any] | None,
    lags: list[str],
    note: Note,
) -> Series:
    """Arrange one column, and the inputs that its lags name, by time.

    Args:
        columns: Arrays of one length, of numbers or of text.
        name: The column to forecast.
        times: Each row's time, or None to go by the order of rows.
        lags: Such as "wind@2".
        note: Is told when rows are reordered or gaps are added.
    """
    values = as_series(columns[name], f"column {name!r}")
    if np.isnan(values).all():
        raise DataError(f"column {name!r} has no values")
    rows, calendar, places = np.arange(len(values)), None, None
    if times is not None:
        times = times if isinstance(times, Times) else Times(times)
        rows = _in_order(times.instants, values, note)
        times = times[rows]
        if calendar := find_calendar(times):
            rows, times, places = _with_gaps(rows, times, calendar, note)
        elif len(rows) > 2:
            note("The times keep no steady pace, so a step is a row.")
    given, inputs = _lags(columns, name, lags)
    inputs = {key: np.where(rows >= 0, each[rows], np.nan) for key, each in inputs.items()}
    values = np.where(rows >= 0, values[rows], np.nan)
    texts = tuple(key for key in inputs if columns[key].dtype == object)
    return Series(name, values, rows, times, calendar, places, given, inputs, texts)


def _in_order(times: NDArray[Any], values: Floats, note: Note) -> Rows:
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
    repeats = np.unique(times[rows], return_counts=True)[1]
    if len(repeats) > 2 and np.mean(repeats > 1) > _SHARED:
        raise DataError(
            "nearly every time has several rows, as if the file held several series; pass --series with the"
            " column that names them, or --time none to go by the order of rows"
        )
    return rows


def _with_gaps(rows: Rows, times: Times, calendar: Calendar, note: Note) -> tuple[Rows, Times, Ticks]:
    """Add a row of -1 for each place on the calendar that has none."""
    places = calendar.places
    steps = np.diff(places, append=places[-1] + 1)
    if shared := np.count_nonzero(steps == 0):
        note(f"{shared:,} of the rows share their time with the row before; each counts as a step.")
    lengths = np.maximum(steps, 1)
    if not (skipped := int(lengths.sum()) - len(rows)):
        return rows, times, places
    if skipped > _GAPS_A_ROW * len(rows) + _FREE_GAPS:
        note(f"The file skips {skipped:,} of its times, too many to count as gaps, so a step is a row.")
        return rows, times, places
    note(f"The file skips {skipped:,} of its times, which count as gaps.")
    starts = np.cumsum(lengths) - lengths
    places = np.repeat(places - starts, lengths) + np.arange(len(rows) + skipped)
    filled, instants = np.full(len(places), -1), calendar.times(places).instants.copy()
    filled[starts], instants[starts] = rows, times.instants
    return filled, Times(instants, times.zone), places


def _lags(table: Mapping[str, Any], own: str, texts: list[str]) -> tuple[list[Lag], dict[str, Floats]]:
    lags: list[Lag] = []
    inputs: dict[str, Floats] = {}
    for text in texts:
        name, back = parse_lag(text)
        if name == own:
            lags.append(back)
            continue
        column = table[name]
        inputs[name] = word_codes(column) if column.dtype == object else as_series(column, f"column {name!r}")
        lags.append((name, back))
    return lags, inputs
