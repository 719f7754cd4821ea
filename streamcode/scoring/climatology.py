"""The prior: what one would expect of each outcome without the forecast."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from streamcode.errors import DataError
from streamcode.inputs.arrays import Floats, Rows, count_below, sorted_stretches
from streamcode.scoring.distributions.base import Forecast
from streamcode.scoring.distributions.piecewise_cdf import Knots
from streamcode.scoring.resolution import Grid

FEWEST = 4  # known outcomes, not all equal, that make a climatology
_MOST_CELLS = 32


@dataclass(frozen=True)
class Known:
    """When entry i was issued, values[start[i]:stop[i]] were known."""

    values: Floats
    start: Rows
    stop: Rows

    @classmethod
    def always(cls, values: Floats, entries: int) -> Self:
        values = values[np.isfinite(values)]
        return cls(values, np.zeros(entries, np.intp), np.full(entries, len(values)))

    @classmethod
    def of(cls, histories: Sequence[Floats]) -> Self:
        """One entry for each history."""
        lengths = np.array([len(each) for each in histories], np.intp)
        stop = np.cumsum(lengths)
        return cls(np.concatenate(histories), stop - lengths, stop)

    def coarse(self) -> "Known":
        """Leave out up to a sixteenth of the latest values, so that many entries share one climatology."""
        count = self.stop - self.start
        return Known(
            self.values, self.start, self.stop - count % (1 << np.maximum(np.frexp(count)[1] - 5, 0))
        )

    def take(self, rows: Rows) -> "Known":
        return Known(self.values, self.start[rows], self.stop[rows])

    def total(self, each: Floats) -> Floats:
        """For each entry, the sum of `each`, which runs beside the values, over those that were known."""
        sums = np.append(0.0, np.cumsum(each))
        return np.asarray(sums[self.stop] - sums[self.start])

    def latest(self) -> Floats:
        return np.where(self.stop > self.start, np.append(np.nan, self.values)[self.stop], np.nan)

    def distinct(self) -> tuple[Rows, Rows, Rows]:
        """The different stretches as (start, stop), and which of them each entry has."""
        size = len(self.values) + 1
        stretches, which = np.unique(self.start * size + self.stop, return_inverse=True)
        return stretches // size, stretches % size, which

    def grid(self) -> Grid:
        start, stop, which = self.distinct()
        return Grid.of(self.values, start, stop).take(which)


@dataclass(frozen=True)
class Timeline:
    """When each entry was issued, when its outcome became known, and the number of its series."""

    issued: Rows
    valid: Rows
    series: Rows

    def take(self, rows: Rows) -> "Timeline":
        return Timeline(self.issued[rows], self.valid[rows], self.series[rows])

    def known(self, values: Floats) -> Known:
        """A value that several entries share, at one time in one series, counts once."""
        size = max(self.issued.max(initial=0), self.valid.max(initial=0)) + 1
        moments = self.series * size + self.valid
        order = np.lexsort((values, moments))
        order = order[np.isfinite(values[order])]
        order = order[(np.diff(moments[order], prepend=-1) != 0) | (np.diff(values[order], prepend=0) != 0)]
        start = np.searchsorted(moments[order], self.series * size)
        return Known(
            values[order], start, np.searchsorted(moments[order], self.series * size + self.issued, "right")
        )


@dataclass(frozen=True)
class Prior:
    """One prior an entry: a forecast that was given as such, or else the climatology of known outcomes."""

    source: Forecast | Known
    grid: Grid
    timeline: Timeline | None = None
    running: bool = False  # the outcomes come one by one, and the first entries know few or none
    point_errors: Floats | None = None  # the usual errors of point forecasts, where there is no timeline

    def take(self, rows: Rows) -> "Prior":
        source = self.source.take(rows) if isinstance(self.source, Known) else self.source[rows]
        errors = None if self.point_errors is None else self.point_errors[rows]
        return Prior(
            source, self.grid.take(rows), self.timeline and self.timeline.take(rows), self.running, errors
        )

    @cached_property
    def distribution(self) -> Forecast:
        """Its entries are missing where too little was known."""
        if not isinstance(self.source, Known):
            return self.source
        if not self.running:
            given = climatology(self.source)
            if len(given) and np.isnan(given.values).all():
                raise DataError(f"a prior needs {FEWEST} or more past outcomes that are not all equal")
            return given
        return climatology(self.source.coarse())

    def log_chance(self, x: Floats) -> Floats:
        return self.distribution._log_chance(x, self.grid)

    def between(self, low: Floats, high: Floats) -> Floats:
        """The probability from low to high, both included."""
        return self.distribution._cdf(high) - self.distribution._cdf(np.nextafter(low, -np.inf))

    def shares(self, bounds: Floats) -> Floats:
        """The probabilities of the categories that `bounds` divide."""
        if not isinstance(self.source, Known):
            below = self.source._cdf(np.broadcast_to(bounds, (len(self.source), len(bounds))))
            return np.diff(below, prepend=0, append=1)
        category = np.searchsorted(bounds, self.source.values)
        counts = np.stack([self.source.total(category == each) for each in range(len(bounds) + 1)], axis=1)
        counts += 0.5 * (self.running | (counts == 0))  # what has not happened yet still can
        return np.asarray(counts / counts.sum(axis=1, keepdims=True))

    def usual_error(self, errors: Floats) -> Floats:
        """The mean of a forecaster's errors that were known at each issue."""
        if self.timeline is None:
            assert self.point_errors is not None
            return self.point_errors
        known = self.timeline.known(errors)
        count = known.stop - known.start
        return known.total(known.values) / np.where(count >= FEWEST, count, np.nan)


class Climatology(Knots):
    def _log_chance(self, x: Floats, grid: Grid) -> Floats:
        step, unseen = grid.step[:, None], self.levels[self.rows, :1]

        def cdf(edge: Floats) -> Floats:
            """A knot has its own cell's outcomes, so those between two knots go in the cells between."""
            a, b, p, q = self._segment(count_below(self.values, self.rows, edge, or_equal=True))
            inner = np.clip((edge - a - step / 2) / (b - a - step), 0, 1)
            shift = (q - p - unseen) * (inner - (edge - a) / (b - a))
            return self._cdf(edge) + np.where((b - a > 1.5 * step) & (step > 0), shift, 0)

        return grid.log_chance(x, cdf, self._log_density(x))


def climatology(known: Known) -> Climatology:
    """Join up to 33 of the known values by lines, closer together in the tails. A repeated one is an atom."""
    start, stop, which = known.distinct()
    values = np.full((len(start), _MOST_CELLS + 1, 2), np.nan)
    levels, reach = values.copy(), np.full((len(start), 2), np.nan)
    for group, ordered in sorted_stretches(known.values, start, stop):
        rows, count = np.arange(len(group)), (stop - start)[group, None]
        cells = np.clip(np.sqrt(count).astype(int), 1, _MOST_CELLS)
        turn = np.pi * np.minimum(np.arange(_MOST_CELLS + 1) / cells, 1)
        knots = ordered[rows[:, None], np.rint((1 - np.cos(turn)) / 2 * (count - 1)).astype(np.intp)]
        first = count_below(ordered, rows, knots, or_equal=False) + 1
        last = count_below(ordered, rows, knots, or_equal=True)
        repeated = np.diff(knots, prepend=np.nan) == 0
        usable = (count >= FEWEST) & (knots[:, -1:] > knots[:, :1])
        values[group] = np.where(usable, knots, np.nan)[..., None]
        levels[group] = np.stack([np.where(repeated, last, first), last], axis=-1) / (count[..., None] + 1)
        reach[group] = np.where(usable, knots[:, -1:] - knots[:, :1], np.nan) / 2
    width = 2 * (_MOST_CELLS + 1)
    return Climatology(values.reshape(-1, width), levels.reshape(-1, width), reach, which)
