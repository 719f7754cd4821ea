"""The prior against which information is measured: a given forecast, or else a climatology.

A climatology is the empirical distribution of the outcomes known at issue, as a piecewise linear CDF.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from streamcode.errors import DataError
from streamcode.inputs.arrays import Floats, Rows
from streamcode.scoring.distributions.base import Distribution
from streamcode.scoring.distributions.piecewise_cdf import PiecewiseCdf
from streamcode.scoring.resolution import Grid
from streamcode.scoring.sorted_rows import count_below, sorted_windows
from streamcode.scoring.timeline import Known, Timeline

FEWEST = 4  # known outcomes, not all equal, that make a climatology
_MOST_SEGMENTS = 32


@dataclass(frozen=True)
class Prior:
    """One prior an entry: a forecast that was given as such, or else the climatology of known outcomes."""

    source: Distribution | Known
    grid: Grid
    timeline: Timeline | None = None
    running: bool = False  # the outcomes come one by one, and the first entries know few or none
    point_errors: Floats | None = None  # the mean errors of point forecasts, where there is no timeline
    naive_errors: Floats | None = None  # the scale of MASE: the mean step between the outcomes known

    def take(self, rows: Rows) -> "Prior":
        source = self.source.take(rows) if isinstance(self.source, Known) else self.source[rows]
        errors, naive = (
            None if each is None else each[rows] for each in (self.point_errors, self.naive_errors)
        )
        timeline = self.timeline and self.timeline.take(rows)
        return Prior(source, self.grid.take(rows), timeline, self.running, errors, naive)

    @cached_property
    def distribution(self) -> Distribution:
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
        """The natural logarithm of the chance of each x."""
        return self.distribution._log_chance(x, self.grid)

    def shares(self, bounds: Floats) -> Floats:
        """The probabilities of the categories that `bounds` divide."""
        if not isinstance(self.source, Known):
            below = self.source._cdf(np.broadcast_to(bounds, (len(self.source), len(bounds))))
            return np.diff(below, prepend=0, append=1)
        category = np.searchsorted(bounds, self.source.values)
        counts = np.stack([self.source.total(category == each) for each in range(len(bounds) + 1)], axis=1)
        counts += 0.5 * (self.running | (counts == 0))  # the Krichevsky-Trofimov estimate
        return np.asarray(counts / counts.sum(axis=1, keepdims=True))

    def mean_error(self, errors: Floats) -> Floats:
        """The mean of a forecaster's errors that were known at each issue."""
        if self.timeline is None:
            assert self.point_errors is not None
            return self.point_errors
        known = self.timeline.known(errors)
        count = known.stop - known.start
        return known.total(known.values) / np.where(count >= FEWEST, count, np.nan)


class Climatology(PiecewiseCdf):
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
    """A CDF through up to 33 order statistics of what each entry has `known`, at Weibull's plotting
    positions. They are spaced as Chebyshev points, so closer in the tails. A repeated one is an atom.
    """
    start, stop, which = known.distinct()
    values = np.full((len(start), _MOST_SEGMENTS + 1, 2), np.nan)
    levels, reach = values.copy(), np.full((len(start), 2), np.nan)
    for group, ordered in sorted_windows(known.values, start, stop):
        rows, count = np.arange(len(group)), (stop - start)[group, None]
        segments = np.clip(np.sqrt(count).astype(int), 1, _MOST_SEGMENTS)
        turn = np.pi * np.minimum(np.arange(_MOST_SEGMENTS + 1) / segments, 1)
        knots = ordered[rows[:, None], np.rint((1 - np.cos(turn)) / 2 * (count - 1)).astype(np.intp)]
        first = count_below(ordered, rows, knots, or_equal=False) + 1
        last = count_below(ordered, rows, knots, or_equal=True)
        repeated = np.diff(knots, prepend=np.nan) == 0
        usable = (count >= FEWEST) & (knots[:, -1:] > knots[:, :1])
        values[group] = np.where(usable, knots, np.nan)[..., None]
        levels[group] = np.stack([np.where(repeated, last, first), last], axis=-1) / (count[..., None] + 1)
        reach[group] = np.where(usable, knots[:, -1:] - knots[:, :1], np.nan) / 2
    width = 2 * (_MOST_SEGMENTS + 1)
    return Climatology(values.reshape(-1, width), levels.reshape(-1, width), reach, which)
