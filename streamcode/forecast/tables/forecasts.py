"""`forecast_table` and `backtest_table`: long tables in and out, with the seasons that their times imply."""

import warnings
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from streamcode.errors import DataError, OptionError
from streamcode.forecast.checks import fractional
from streamcode.forecast.direct.layout import KNOTS
from streamcode.forecast.direct.model import Job, Options, forecast_jobs
from streamcode.forecast.fleet import MAX_HORIZON
from streamcode.forecast.forms import Knots, counted
from streamcode.forecast.periods import calendar_periods, choose_periods, local_times, searches_too
from streamcode.forecast.settings import COUNTS_FROM, MAX_LAGS, Seasons, Settings, rows_needed
from streamcode.forecast.tables.frames import Frame, is_index, time_column
from streamcode.forecast.tables.panels import Grid, Group, group_by_calendar, lay_out
from streamcode.forecast.tables.public_holidays import is_holiday
from streamcode.forecast.words import commonest, indicator, word_codes
from streamcode.inputs.arrays import Flags, Floats, Rows, floats
from streamcode.inputs.options import whole_number
from streamcode.inputs.zones import Times

_NAMED = 5  # series in a message


def forecast_table(
    table: Any,
    horizon: int = 24,
    quantiles: Sequence[float] = (0.1, 0.5, 0.9),
    future: Any = None,
    *,
    series: str | None = "unique_id",
    time: str | None = "ds",
    value: str = "y",
    holidays: str | None = None,
    seasons: Seasons = "auto",
) -> Any:
    """Forecast every series of a long table. Series with the same seasons learn from each other.

    Args:
        table: A pandas, polars or Arrow table with a row for each series and time, in any order. Its other
            columns of numbers and text are inputs.
        horizon: How many steps after each series' last row to go.
        quantiles: The levels to give.
        future: The inputs that are known in advance, for those steps, with the time and the series. Without
            the latter, its rows hold for every series.
        series: The column that names the series, or None if there is one.
        time: The column of times, dates or step numbers, or None to go by the order of rows.
        value: The column to forecast.
        holidays: A code such as "DE" or "AU-VIC", whose public holidays become an input.
        seasons: Periods in steps. "auto" stands for those of the calendar and any that the samples show.

    Returns:
        A frame of the same kind: for each series in order of first appearance, `horizon` rows with the
        series, the time, `mean`, `q0.1` and so on. A series with no value gets blanks, and a warning.

    >>> import pyarrow as pa
    >>> table = pa.table({"unique_id": ["a"] * 20, "ds": range(20), "y": range(100, 300, 10)})
    >>> forecast_table(table, horizon=2, quantiles=[0.5])["q0.5"].to_pylist()
    [300.0, 310.0]
    """
    ahead = None if future is None else Frame(future, "`future`")
    known = [name for name in ahead.names if name not in (series, time, value)] if ahead else []
    known = [name for name in known if not is_index(name)]
    long = _LongTable(Frame(table, "the table"), ahead, known, series, time, value, holidays, seasons)
    columns = long.forecast(whole_number("horizon", horizon, 1, MAX_HORIZON), _levels(quantiles), 0)
    return long.frame.like(columns)


def backtest_table(
    table: Any,
    horizon: int = 24,
    quantiles: Sequence[float] = (0.1, 0.5, 0.9),
    windows: int = 1,
    *,
    known: Iterable[str] = (),
    series: str | None = "unique_id",
    time: str | None = "ds",
    value: str = "y",
    holidays: str | None = None,
    seasons: Seasons = "auto",
) -> Any:
    """Forecast the last steps of each series as `forecast_table` would have, from the rows before them.

    Args:
        table, horizon, quantiles, series, time, value, holidays, seasons: As for `forecast_table`.
        windows: How many stretches of `horizon` steps to forecast, one after another.
        known: The inputs that would have been known in advance.

    Returns:
        The rows of `forecast_table` for each window, oldest first, with `step`, counted from the window's
        start, and the outcome under the name of `value`.
    """
    horizon, levels = whole_number("horizon", horizon, 1, MAX_HORIZON), _levels(quantiles)
    names = [known] if isinstance(known, str) else list(known)
    long = _LongTable(Frame(table, "the table"), None, names, series, time, value, holidays, seasons)
    cuts = range(whole_number("windows", windows, 1, MAX_HORIZON) * horizon, 0, -horizon)
    joined = pa.concat_tables([pa.table(long.forecast(horizon, levels, held)) for held in cuts])
    return long.frame.like(dict(zip(joined.column_names, joined.columns, strict=True)))


def _levels(quantiles: Sequence[float]) -> list[float]:
    levels = floats(quantiles, "quantiles").ravel().tolist()
    if not all(0 < level < 1 for level in levels):
        raise OptionError(
            f"quantiles must be levels between 0 and 1, such as 0.1, 0.5 and 0.9, not {quantiles!r}"
        )
    return list(dict.fromkeys(levels))


def _as_numbers(column: Any, seen: Flags) -> list[Floats]:
    if column.dtype != object:
        return [column]
    codes = word_codes(column)
    return [indicator(codes, code) for code in commonest(codes[seen])]


class _LongTable:
    """A table's rows and then the future's, as numbers: the value, the known inputs and the others."""

    def __init__(
        self,
        frame: Frame,
        future: Frame | None,
        known: list[str],
        series: str | None,
        time: str | None,
        value: str,
        holidays: str | None,
        seasons: Seasons,
    ) -> None:
        self.frame, self.series, self.time, self.value, self.holidays = frame, series, time, value, holidays
        self.settings = Settings.checked("information", 12, seasons, ())
        values = frame.numbers(value)
        codes, self.labels = (
            frame.labels(series)
            if series
            else (np.zeros(len(values), np.intp), pa.array([value][: len(values)]))
        )
        later, later_codes = self._future_rows(future)
        codes, self.past = np.append(codes, later_codes), np.arange(len(values) + len(later)) < len(values)
        times = self._times(codes, future, later)
        self.dated = time is not None and not pa.types.is_integer(self.time_type)
        if holidays is not None and not self.dated:
            raise OptionError("holidays need a column of dates or times")
        others = [
            name for name in frame.names if name not in (series, time, value, *known) and frame.is_input(name)
        ]
        self.inputs = [[frame.inputs(name, future, later) for name in names] for names in (known, others)]
        self.values = np.append(values, np.full(len(later), np.nan))
        self.groups = group_by_calendar(codes, times) if len(values) else []

    def _choose_inputs(self, held: int) -> None:
        """Make the columns. Only rows before the last `held` steps have a say in which there are."""
        seen = self.past.copy()
        for group in self.groups if held and any(self.inputs) else ():
            lasts = group.places[np.cumsum(np.bincount(group.owners)) - 1]
            seen[group.rows] = group.places <= lasts[group.owners] - held
        ahead, behind = (
            [each for column in columns for each in _as_numbers(column, seen)] for columns in self.inputs
        )
        behind = [column for column in behind if self._varies(np.where(seen, column, np.nan))]
        if max(len(ahead), len(behind)) > MAX_LAGS:
            raise DataError(f"the table has more than {MAX_LAGS} inputs; keep the columns that matter")
        self.columns = np.column_stack([self.values, *ahead, *behind])
        self.known, self.options = len(ahead), Options(backs=(1,) * len(behind))

    def forecast(self, horizon: int, levels: list[float], held: int) -> dict[str, Any]:
        """The result's columns, for forecasts made `held` steps before each series' end."""
        self._choose_inputs(held)
        count, jobs = len(self.labels), dict[int, Job]()
        instants, outcomes = np.full((count, horizon), "NaT", "M8[us]"), np.full((count, horizon), np.nan)
        counts, shared, uncovered = np.zeros((3, count), bool)
        for group in self.groups:
            periods, year = self._calendar_of(group)
            longest = max([*self.settings.seasons, *(each for each in periods if each != year)], default=0)
            kept = rows_needed(max(longest, min(year, 10_000)) if self.known or self.holidays else longest)
            grid = lay_out(group, self.columns, self.past, horizon, held, kept)
            ahead = grid.columns[(grid.starts + grid.origins)[:, None] + grid.horizons]
            outcomes[group.series], shared[group.series] = ahead[..., 0], grid.shared
            if self.known and not held:
                blank = np.all(np.isnan(ahead[..., 1 : 1 + self.known]), axis=2)
                uncovered[group.series] = np.any(blank, axis=1)
            if group.calendar:
                instants[group.series] = group.calendar.times(grid.places.ravel()).instants.reshape(
                    -1, horizon
                )
            jobs |= self._jobs(group, grid, periods, year, rows_needed(longest))
            fractions = np.append(0, np.cumsum(fractional(grid.columns[:, 0])))
            stops = grid.starts + grid.origins + 1
            counts[group.series] = (fractions[stops] == fractions[grid.starts]) & (
                grid.origins + 1 >= COUNTS_FROM
            )
        served = np.zeros(count, bool)
        served[list(jobs)] = True
        if (uncovered & served).all() and count:
            raise DataError(
                f"`future` must have the inputs of the {horizon:,} steps after each series' last row"
            )
        self._warn(~served, "no value to forecast from, and so a blank forecast")
        self._warn(
            uncovered & served, "steps that `future` lacks, for which the inputs before them were kept"
        )
        self._warn(shared, "several rows in one step, which were averaged")
        knots, entries = np.full((count * horizon, len(KNOTS) + 1), np.nan), np.repeat(served, horizon)
        knots[entries] = forecast_jobs([jobs[index] for index in sorted(jobs)], self.options, pooled=True)
        smooth = Knots(knots)
        forecast = counted(smooth, np.repeat(counts, horizon), smooth.hurdle)
        columns = {self.series: self.labels.take(np.repeat(np.arange(count), horizon))} if self.series else {}
        if self.time:
            columns[self.time] = time_column(instants.ravel(), self.time_type)
        if held or not self.time:
            columns["step"] = np.tile(np.arange(1, horizon + 1), count)
        numbers = {self.value: outcomes.ravel()} if held else {}
        numbers["mean"] = forecast.mean
        numbers |= {
            f"q{level}": each for level, each in zip(levels, forecast.quantile(levels).T, strict=True)
        }
        return columns | {name: pa.array(each, from_pandas=True) for name, each in numbers.items()}

    def _jobs(
        self, group: Group, grid: Grid, periods: tuple[float, ...], year: float, kept: int
    ) -> dict[int, Job]:
        """A job for each series that has a value, from its first one on."""
        known = np.append(np.flatnonzero(~np.isnan(grid.columns[:, 0])), len(grid.columns))
        firsts, stops = known[np.searchsorted(known, grid.starts)], grid.starts + grid.origins + 1
        origins = np.repeat((stops - firsts - 1)[:, None], grid.horizons.shape[1], axis=1)
        values, ends = np.ascontiguousarray(grid.columns[:, 0]), stops + grid.horizons.max(axis=1)
        given, jobs = (*self.settings.seasons, *periods), {}
        for index, (series, first, stop) in enumerate(
            zip(group.series.tolist(), firsts.tolist(), stops.tolist(), strict=True)
        ):
            if first >= stop:
                continue
            own = values[first:stop]
            searches = self.settings.searches and searches_too(
                group.calendar if self.dated else None, len(own)
            )
            job = Job(
                own,
                len(own),
                origins[index],
                grid.horizons[index],
                choose_periods(own[-kept:], given, searches),
            )
            if self.options.backs:
                job = job._replace(lagged=grid.columns[first:stop, 1 + self.known :])
            inputs = [grid.columns[first : ends[index], 1 : 1 + self.known]] if self.known else []
            if self.holidays is not None and group.calendar:
                ticks = grid.first_ticks[index] + np.arange(first, ends[index]) - grid.starts[index]
                inputs.append(is_holiday(self.holidays, local_times(group.calendar, ticks))[:, None])
            jobs[series] = job._replace(known=np.hstack(inputs), year=year) if inputs else job
        return jobs

    def _calendar_of(self, group: Group) -> tuple[tuple[float, ...], float]:
        if not (self.dated and group.calendar):
            return (), 0
        return calendar_periods(group.calendar) if self.settings.searches else (), group.calendar.per_year

    def _future_rows(self, future: Frame | None) -> tuple[Rows, Rows]:
        """The rows of `future` that are of the table's series, and which those are."""
        if future is None:
            return np.empty(0, np.intp), np.empty(0, np.intp)
        rows, count = np.arange(future.table.num_rows), len(self.labels)
        if self.series is None or self.series not in future.names:
            return np.tile(rows, count), np.repeat(np.arange(count), len(rows))
        codes = future.codes(self.series, self.labels)
        return rows[codes >= 0], codes[codes >= 0]

    def _times(self, codes: Rows, future: Frame | None, later: Rows) -> Times:
        if self.time is None:
            order, counts = np.argsort(codes, kind="stable"), np.bincount(codes)
            ticks = np.empty(len(codes), np.int64)
            ticks[order] = np.arange(len(codes)) - np.repeat(np.cumsum(counts) - counts, counts)
            return Times(ticks.view("M8[us]"))
        times, self.time_type = self.frame.times(self.time)
        if future is None or not len(later):
            return times
        coming, kind = future.times(self.time)
        if (coming.zone is None) != (times.zone is None) or pa.types.is_integer(kind) != pa.types.is_integer(
            self.time_type
        ):
            raise DataError(
                f"column {self.time!r} holds {self.time_type} in the table, but {kind} in `future`"
            )
        return Times(np.append(times.instants, coming.instants[later]), times.zone)

    def _varies(self, column: Floats) -> bool:
        """Whether an input changes within any series, as a shop's region does not."""
        for group in self.groups:
            own = column[group.rows]
            known = ~np.isnan(own)
            if ((np.diff(own[known]) != 0) & (np.diff(group.owners[known]) == 0)).any():
                return True
        return False

    def _warn(self, which: Any, what: str) -> None:
        if count := int(np.count_nonzero(which)):
            names = ", ".join(map(repr, self.labels.take(np.flatnonzero(which)[:_NAMED]).to_pylist()))
            more = f" and {count - _NAMED:,} more" * (count > _NAMED)
            warnings.warn(f"series {names}{more}: {what}", stacklevel=4)
