"""When a growing series' direct model is learnt anew, and from which rows.

Each time the series has grown by about an eighth, and at its first 0 or negative sample, which its scales had
ruled out; from the rows that a `Forecaster` keeps. So forecasts do not depend on how samples were split among
calls or on what was asked before, nothing of the model need be saved, and a backtest is what would have been
said.
"""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np

from streamcode.forecast.direct.layout import KNOTS
from streamcode.forecast.direct.model import Job, Model, Options, forecast_jobs
from streamcode.forecast.periods import Periods, choose_periods
from streamcode.forecast.settings import Settings
from streamcode.inputs.arrays import Flags, Floats, Rows

_BATCH = 64  # fits at a time in a backtest, which bounds its memory
_NEVER = 1 << 62
_YEAR = 48  # a period that holds this many of the shortest is treated as a year


class Refits:
    """Keeps the latest fit. Each method takes the latest `rows`, a sample and its inputs each, of `count`."""

    def __init__(self) -> None:
        self._span, self._until = (0, 0), 0  # the rows fitted, and the count from which others would be
        self._sign = 1.0  # of the least sample fitted
        self._periods: Periods = ()
        self._models: dict[tuple[str, ...], Model] = {}

    def periods(self, settings: Settings, rows: Floats, count: int) -> Periods:
        """The periods that forecasts now use."""
        unfitted = rows[self._span[1] - count + len(rows) :, 0]
        if count >= self._until or _least_sign(unfitted) < self._sign:
            counts = np.arange(count, count + max(count // 4, 1))[: settings.kept // 8 + 1]
            firsts, stops = _spans(rows[:, 0], count, counts, settings.kept)
            same = int(np.count_nonzero((firsts == firsts[0]) & (stops == stops[0])))
            self._span, self._until = (
                (int(firsts[0]), int(stops[0])),
                count + (same if stops[0] > firsts[0] else 1),
            )
            first, stop = (each - count + len(rows) for each in self._span)
            self._periods, self._models = _periods(settings, rows[first:stop, 0]), {}
            self._sign = _least_sign(rows[first:stop, 0])
        return self._periods

    def forecast(
        self, settings: Settings, rows: Floats, count: int, horizons: Rows, future: dict[str, Floats]
    ) -> Floats:
        """Rows for `forms.Knots`. `future` has the next rows of the inputs that are known in advance."""
        periods, (first, stop) = self.periods(settings, rows, count), self._span
        if first == stop:
            return np.full((len(horizons), len(KNOTS) + 1), np.nan)
        rows, known = rows[first - count + len(rows) :], tuple(future)
        origins = np.full(len(horizons), len(rows) - 1)
        if future:
            coming = [future.get(name, np.full(horizons[-1], np.nan)) for name in ("", *settings.inputs)]
            rows = np.concatenate([rows, np.column_stack(coming)])
        job, options = (
            job_of(settings, rows, stop - first, origins, horizons, periods, known),
            options_of(settings, known),
        )
        if known not in self._models:
            self._models[known] = Model(job, options)
        return self._models[known].forecast(job)

    @staticmethod
    def backtest(settings: Settings, rows: Floats, count: int, counts: Rows, horizon: int) -> Floats:
        """Rows for `forms.Knots`: what was said when each of the rising `counts` of rows had come."""
        knots, offset = np.full((len(counts), len(KNOTS) + 1), np.nan), count - len(rows)
        firsts, stops = _spans(rows[:, 0], count, counts, settings.kept)
        changes = np.flatnonzero(
            np.diff(firsts, prepend=-1, append=-1) | np.diff(stops, prepend=-1, append=-1)
        )
        runs = [(low, high) for low, high in pairwise(changes.tolist()) if firsts[low] < stops[low]]
        for start in range(0, len(runs), _BATCH):
            batch, jobs = runs[start : start + _BATCH], []
            for low, high in batch:
                first, fitted = int(firsts[low]), int(stops[low] - firsts[low])
                own, origins = (
                    rows[first - offset : counts[high - 1] + horizon - offset],
                    counts[low:high] - 1 - first,
                )
                periods = _periods(settings, own[:fitted, 0])
                jobs.append(
                    job_of(
                        settings, own, fitted, origins, np.full(high - low, horizon), periods, settings.known
                    )
                )
            places = np.concatenate([np.arange(*run) for run in batch])
            knots[places] = forecast_jobs(jobs, options_of(settings, settings.known), pooled=False)
        return knots


def _spans(values: Floats, count: int, counts: Rows, kept: int) -> tuple[Rows, Rows]:
    """For each of `counts`, the first row to be fitted and the row after the last; equal if there is none."""
    block, offset = kept // 8, count - len(values)
    oldest = np.maximum((counts // block - 7) * block, offset)

    def next_of(flags: Flags, starts: Rows) -> Rows:
        places = np.append(np.flatnonzero(flags) + offset, _NEVER)
        return np.asarray(places[np.searchsorted(places, starts)])

    firsts = np.minimum(next_of(~np.isnan(values), oldest), counts)
    lengths = counts - firsts
    shifts = np.maximum(np.frexp(lengths)[1] - np.where(lengths < 1024, 4, 3), 0)
    stops = firsts + (lengths >> shifts << shifts)
    for news in (next_of(values <= 0, firsts), next_of(values < 0, firsts)):
        stops = np.where(news < counts, np.maximum(stops, news + 1), stops)
    return firsts, stops


def _least_sign(values: Floats) -> float:
    return float(np.sign(np.fmin.reduce(values, initial=1.0)))


def _periods(settings: Settings, values: Floats) -> Periods:
    return choose_periods(values, settings.seasons, settings.searches)


def _lagged(settings: Settings, known: Iterable[str]) -> list[tuple[str, int]]:
    return [(name, back) for name, back in settings.lags if name not in known]


def options_of(settings: Settings, known: tuple[str, ...]) -> Options:
    backs = tuple(back for _, back in _lagged(settings, known))
    return Options(settings.criterion == "information", settings.order, backs)


def job_of(
    settings: Settings,
    rows: Floats,
    fitted: int,
    origins: Rows,
    horizons: Rows,
    periods: Periods,
    known: tuple[str, ...],
) -> Job:
    """`rows` reach to the last target if any inputs are `known` in advance."""
    seen = rows[: origins[-1] + 1]
    job = Job(seen[:, 0], fitted, origins, horizons, periods)
    if lags := _lagged(settings, known):
        job = job._replace(lagged=seen[:, [1 + settings.inputs.index(name) for name, _ in lags]])
    if known:
        lags = [(name, 0) for name in known] + [
            lag for lag in settings.lags if lag[0] in known and lag[1] > 1
        ]
        columns = [_shifted(rows[:, 1 + settings.inputs.index(name)], back) for name, back in lags]
        year = periods[-1] if periods and periods[-1] >= _YEAR * periods[0] else 0
        job = job._replace(known=np.column_stack(columns), year=year)
    return job


def _shifted(column: Floats, back: int) -> Floats:
    """Each row's value `back` rows earlier."""
    return np.append(np.full(min(back, len(column)), np.nan), column)[: len(column)]
