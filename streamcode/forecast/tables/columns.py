"""Forecasts of a file's series, as the command makes them: with the calendar's seasons, in local time.

Rows at a series' end whose value is blank give the inputs that are known in advance.
"""

from typing import NamedTuple

import numpy as np

from streamcode.errors import DataError, OptionError
from streamcode.forecast.checks import fractional
from streamcode.forecast.direct.model import forecast_jobs, on_all_cores
from streamcode.forecast.fleet import MAX_HORIZON
from streamcode.forecast.forecaster import Forecaster
from streamcode.forecast.forms import Knots
from streamcode.forecast.periods import (
    CYCLES,
    Periods,
    calendar_periods,
    choose_periods,
    clock_ticks,
    evident,
    local_times,
)
from streamcode.forecast.refits import job_of, options_of
from streamcode.forecast.series import Note, Series
from streamcode.forecast.settings import COUNTS_FROM, MAX_PERIOD, Settings
from streamcode.forecast.tables.public_holidays import is_holiday
from streamcode.forecast.words import commonest, indicator
from streamcode.inputs.arrays import Floats, Rows
from streamcode.inputs.options import whole_number
from streamcode.scoring.forecasts import Forecast, Spliced, Whole

_Words = dict[str, list[float]]  # for each input of text, the codes that get an indicator


class Request(NamedTuple):
    horizon: int
    criterion: str
    seasons: list[float] | None  # None for the calendar's, and any that the samples show
    holidays: str | None


class Result(NamedTuple):
    series: Series
    forecast: Forecast
    seasons: Periods  # those given, or else those that the samples bear out


class _Laid(NamedTuple):
    """A series and the steps after it, on the local clock."""

    settings: Settings
    rows: Floats  # by the value and the inputs
    places: Rows  # of each row of the series among those, and then of each step ahead

    def forecaster(self) -> Forecaster:
        settings = self.settings
        seasons = [*settings.seasons, *["auto"] * settings.searches]
        return Forecaster(settings.criterion, order=settings.order, seasons=seasons, lags=settings.lags)  # type: ignore[arg-type]

    def inputs(self, rows: slice) -> dict[str, Floats]:
        return dict(zip(self.settings.inputs, self.rows[rows, 1:].T, strict=True))

    def words(self, texts: tuple[str, ...], count: int) -> _Words:
        """Those that the first `count` rows call for."""
        inputs = self.inputs(slice(count))
        return {name: commonest(inputs[name]) for name in texts}

    def encoded(self, words: _Words) -> "_Laid":
        """The same with indicators in place of each input of text."""
        if not words:
            return self
        parts = {
            name: {f"{name}={place}": indicator(column, code) for place, code in enumerate(words[name])}
            if name in words
            else {name: column}
            for name, column in self.inputs(slice(None)).items()
        }
        columns = {name: column for each in parts.values() for name, column in each.items()}
        lags = [(each, back) for name, back in self.settings.lags for each in parts[name]]
        settings = self.settings.with_lags(lags)
        rows = np.column_stack([self.rows[:, 0], *(columns[name] for name in settings.inputs)])
        return _Laid(settings, rows, self.places)


def known_ahead(series: Series) -> list[str]:
    """The names of a series' inputs that are known in advance."""
    return [str(lag[0]) for lag in series.lags if isinstance(lag, tuple) and not lag[1]]


def blank_rows(series: Series) -> int:
    """How many rows at the end have no value, if the last has an input that is known in advance."""
    if all(np.isnan(series.inputs[name][-1]) for name in known_ahead(series)):
        return 0
    return int(np.argmax(~np.isnan(series.values[::-1])))


def forecast_each(each: list[Series], request: Request, note: Note) -> list[Result]:
    """Forecast the steps after each series. Several learn from each other."""
    horizon, pasts, laid = whole_number("horizon", request.horizon, 1, MAX_HORIZON), [], []
    if (names := known_ahead(each[0])) and not any(map(blank_rows, each)):
        raise DataError(
            f"{names[0]}@0 is known in advance, so {each[0].name!r} must end with rows that have it "
            "and no value"
        )
    for series in each:
        pasts.append(_cut(series, len(series.values) - blank_rows(series)))
        own = _lay_out(series, len(pasts[-1].values), horizon, request)
        laid.append(own.encoded(own.words(series.texts, own.places[-horizon - 1] + 1)))
    if any(known_ahead(series) and blank_rows(series) < horizon for series in each):
        note("The inputs end before the forecast does, and keep their last values from there on.")
    forecasts = _together(laid, horizon) if len(each) > 1 else [_alone(laid[0], horizon)]
    return [
        Result(past, forecast, _shown(own, request, len(past.values)))
        for past, own, forecast in zip(pasts, laid, forecasts, strict=True)
    ]


def backtest_each(each: list[Series], request: Request) -> list[Result]:
    """Forecast every row of each series from its own earlier rows."""
    horizon = whole_number("horizon", request.horizon, 1, MAX_HORIZON)

    def one(index: int) -> Result:
        series = each[index]
        laid = _lay_out(series, len(series.values), 0, request)
        forecast = _backtest(laid, series.texts, horizon)
        moved = (np.diff(laid.places) != 1).any()
        return Result(
            series, forecast[laid.places] if moved else forecast, _shown(laid, request, len(series.values))
        )

    return on_all_cores(one, len(each))


def _backtest(laid: _Laid, texts: tuple[str, ...], horizon: int) -> Forecast:
    """The words are chosen anew each time the rows have grown by an eighth, from the rows until then.

    Whenever they change, a new forecaster learns those rows, and takes over.
    """
    turns, count = [(0, laid.words(texts, 0))], 1
    while texts and count <= len(laid.rows) - horizon:
        if (words := laid.words(texts, count)) != turns[-1][1]:
            turns.append((count, words))
        count += count // 8 + 1
    parts, stops = [], [start + horizon - 1 for start, _ in turns[1:]] + [len(laid.rows)]
    for (start, words), stop in zip(turns, stops, strict=True):
        own = laid.encoded(words)
        forecaster = own.forecaster()
        if start:
            forecaster.update(own.rows[:start, 0], own.inputs(slice(start)))
        part = forecaster.backtest(own.rows[start:stop, 0], horizon, own.inputs(slice(start, stop)))
        parts.append(part[horizon - 1 :] if start else part)
    if len(parts) == 1:
        return parts[0]
    forecast = Spliced(parts, np.repeat(np.arange(len(parts)), list(map(len, parts))))
    forecast.horizon = horizon
    return forecast


def _cut(series: Series, count: int) -> Series:
    times, places = (None if each is None else each[:count] for each in (series.times, series.places))
    return series._replace(values=series.values[:count], rows=series.rows[:count], times=times, places=places)  # type: ignore[arg-type]


def _lay_out(series: Series, count: int, ahead: int, request: Request) -> _Laid:
    """Lay out the first `count` rows as history, and `ahead` steps after them."""
    places, calendar, lags, inputs = np.arange(count + ahead), series.calendar, series.lags, series.inputs
    inputs = {
        name: np.append(column, np.full(ahead, np.nan))[: len(places)] for name, column in inputs.items()
    }
    periods: list[float] = []
    if calendar and series.places is not None:
        due = np.append(series.places[:count], series.places[count - 1] + np.arange(1, ahead + 1))
        ticks = clock_ticks(calendar, due)
        places += ticks - due - (ticks[0] - due[0])
        places[count:] = np.maximum(places[count:], places[count - 1] + 1)
        periods = list(calendar_periods(calendar))
        if request.holidays is not None:
            name = f"holiday in {request.holidays}"
            inputs[name], lags = (
                is_holiday(request.holidays, local_times(calendar, ticks)),
                [*lags, (name, 0)],
            )
        periods += [calendar.per_year] * (
            calendar.per_year > 2 and bool(known_ahead(series) or request.holidays)
        )
    elif request.holidays is not None and count > 2:
        raise OptionError("--holidays needs a column of times that keep a steady pace")
    fitting = [period for period in periods if CYCLES * period <= count and period <= MAX_PERIOD]
    seasons = [*fitting, "auto"] if request.seasons is None else request.seasons
    settings = Settings.checked(request.criterion, 12, seasons, lags)
    columns = np.column_stack(
        [
            np.append(series.values[:count], np.full(ahead, np.nan)),
            *(inputs[name] for name in settings.inputs),
        ]
    )
    places = np.maximum(places, 0)
    rows = np.full((places.max() + 1, columns.shape[1]), np.nan)
    rows[places[::-1]] = columns[::-1]  # of an hour that the clock repeats, the first counts
    return _Laid(settings, rows, places)


def _alone(laid: _Laid, horizon: int) -> Forecast:
    forecaster, stop = laid.forecaster(), laid.places[-horizon - 1] + 1
    forecaster.update(laid.rows[:stop, 0], laid.inputs(slice(stop)))
    steps = laid.places[-horizon:] - stop
    future = laid.inputs(slice(stop, stop + steps.max() + 1))
    return forecaster.forecast(steps.max() + 1, {name: future[name] for name in laid.settings.known})[steps]


def _together(laid: list[_Laid], horizon: int) -> list[Forecast]:
    """Series whose lags differ, as words can make them, are forecast apart."""
    forecasts: dict[int, Forecast] = {}
    options = [options_of(each.settings, each.settings.known) for each in laid]
    for shared in dict.fromkeys(options):
        indices, jobs = [index for index, own in enumerate(options) if own == shared], []
        for settings, rows, places in (laid[index] for index in indices):
            last = int(places[-horizon - 1])
            known = np.flatnonzero(~np.isnan(rows[: last + 1, 0]))
            first = int(known[min(int(np.searchsorted(known, last + 1 - settings.kept)), len(known) - 1)])
            periods = choose_periods(rows[first : last + 1, 0], settings.seasons, settings.searches)
            origins, horizons = np.full(horizon, last - first), places[-horizon:] - last
            jobs.append(
                job_of(settings, rows[first:], last + 1 - first, origins, horizons, periods, settings.known)
            )
        knots = forecast_jobs(jobs, shared, pooled=True).reshape(len(jobs), horizon, -1)
        for index, job, own in zip(indices, jobs, map(Knots, knots), strict=True):
            counts = len(job.values) >= COUNTS_FROM and not fractional(job.values).any()
            forecasts[index] = Whole(own, own.hurdle) if counts else own
    return [forecasts[index] for index in range(len(laid))]


def _shown(laid: _Laid, request: Request, count: int) -> Periods:
    settings = laid.settings
    if request.seasons is not None:
        return settings.seasons
    values = laid.rows[: laid.places[count - 1] + 1, 0][-settings.kept :]
    periods = choose_periods(values, settings.seasons, True)
    shown = evident(values, periods)
    return tuple(period for period in periods if period in shown or period not in settings.seasons)
