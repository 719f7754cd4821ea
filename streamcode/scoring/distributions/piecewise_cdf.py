"""Distributions with a piecewise linear CDF and Pareto tails: quantile forecasts and climatologies."""

import copy
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from streamcode.errors import DataError
from streamcode.inputs.arrays import Floats, Rows, floats, quietly, refuse, table
from streamcode.scoring.distributions.base import Distribution, PriorLike
from streamcode.scoring.sorted_rows import count_below


class PiecewiseCdf(Distribution):
    """Entry i's CDF joins the knots (values[rows[i]], levels[rows[i]]). Knots at one value make an atom.

    Beyond an outer knot, the share of its tail that lies further than d is (1 + d / reach)^-3, where
    `reach` has a column for each side. A reach of 0 puts the tail on the knot.
    """

    _per_entry = ("rows",)

    def __init__(self, values: Floats, levels: Floats, reach: Floats, rows: Rows) -> None:
        self.values, self.levels, self.reach, self.rows = np.ascontiguousarray(values), levels, reach, rows

    @property
    def mean(self) -> Floats:
        values, levels = self.values, self.levels
        body = ((values[:, 1:] + values[:, :-1]) / 2 * np.diff(levels)).sum(axis=1)
        lower = levels[:, 0] * (values[:, 0] - self.reach[:, 0] / 2)
        upper = (1 - levels[:, -1]) * (values[:, -1] + self.reach[:, 1] / 2)
        return np.asarray((body + lower + upper)[self.rows])

    def _take(self, rows: Rows) -> Self:
        taken = copy.copy(self)
        used, taken.rows = np.unique(self.rows[rows], return_inverse=True)
        taken.values, taken.levels, taken.reach = self.values[used], self.levels[used], self.reach[used]
        return taken

    def _segment(self, passed: Rows) -> tuple[Floats, Floats, Floats, Floats]:
        """The values and levels of the knots on either side, after so many. In a tail both are the outer."""
        rows, left = self.rows[:, None], np.maximum(passed - 1, 0)
        right = np.minimum(passed, self.values.shape[1] - 1)
        values, levels = self.values, self.levels
        return values[rows, left], values[rows, right], levels[rows, left], levels[rows, right]

    def _locate(self, ordered: Floats, x: Floats, or_equal: bool) -> tuple[Rows, Floats]:
        """How many knots each x has passed, by their values or levels, and its side's reach."""
        passed = count_below(ordered, self.rows, x, or_equal=or_equal)
        return passed, self.reach[self.rows[:, None], np.minimum(passed, 1)]

    def _level(self, x: Floats, or_equal: bool) -> Floats:
        passed, reach = self._locate(self.values, x, or_equal)
        a, b, p, q = self._segment(passed)
        further = np.where(reach == 0, 0 * x, (1 + np.abs(x - a) / reach) ** -3)
        tail = np.where(passed == 0, p * further, 1 - (1 - p) * further)
        return np.where(b > a, p + (q - p) * (x - a) / (b - a), tail)

    def _cdf(self, x: Floats) -> Floats:
        return self._level(x, True)

    def _mass(self, x: Floats) -> Floats:
        mass = self._level(x, True) - self._level(x, False)
        return np.where(mass > 1e-12, mass, 0)

    def _log_density(self, x: Floats) -> Floats:
        passed, reach = self._locate(self.values, x, or_equal=True)
        a, b, p, q = self._segment(passed)
        tail = np.log(3 * np.where(passed == 0, p, 1 - p) / reach) - 4 * np.log1p(np.abs(x - a) / reach)
        return np.where(b > a, np.log((q - p) / (b - a)), np.where(reach == 0, 0 * x - np.inf, tail))

    def _quantile(self, levels: Floats) -> Floats:
        wanted = np.broadcast_to(levels, (len(self), len(levels)))
        passed, reach = self._locate(np.ascontiguousarray(self.levels), wanted, or_equal=False)
        a, b, p, q = self._segment(passed)
        out = np.where(passed == 0, 1 - np.cbrt(p / wanted), np.cbrt((1 - p) / (1 - wanted)) - 1)
        tail = a + np.where((reach == 0) | (wanted == p), 0, reach * out)
        return np.where(wanted == q, b, np.where(q > p, a + (b - a) * (wanted - p) / (q - p), tail))

    def _crps(self, x: Floats) -> Floats:
        total = np.zeros(x.shape)
        for knot in range(1, self.values.shape[1]):
            a, b, p, q = self._segment(np.full((1, 1), knot))
            cut = np.clip(x, a, b)
            r = np.where(b > a, p + (q - p) * (cut - a) / (b - a), p)
            total += (cut - a) * (p * p + p * r + r * r) / 3
            total += (b - cut) * ((1 - r) ** 2 + (1 - r) * (1 - q) + (1 - q) ** 2) / 3
        for end, outward in ((0, -1), (-1, 1)):
            share = np.abs(self.levels[self.rows, end, None] + end)
            reach = self.reach[self.rows, end, None]
            beyond = np.maximum(outward * (x - self.values[self.rows, end, None]), 0)
            passed = np.where(reach == 0, 0, 1 - (1 + beyond / reach) ** -2)
            total += share * share * reach / 5 + beyond - share * reach * passed
        return total


class Quantiles(PiecewiseCdf):
    """Each tail starts at the density of the outermost step between two different quantiles.

    `given` has the quantiles at the `stated` levels, with NaN where an entry leaves a level out, which
    none does if it is `complete`.
    """

    def __init__(self, quantiles: ArrayLike, levels: ArrayLike) -> None:
        values, levels = table(quantiles, "quantiles"), floats(levels, "levels").ravel()
        if len(levels) != values.shape[1]:
            raise DataError(f"there are {len(levels)} levels for {values.shape[1]} quantiles a row")
        if not np.all((levels >= 0) & (levels <= 1)) or len(set(levels)) < len(levels):
            raise DataError("quantile levels must differ from each other and lie between 0 and 1")
        values, levels = values[:, np.argsort(levels)], np.sort(levels)
        crossed = values < np.fmax.accumulate(values, axis=1)
        refuse(crossed, "the quantiles cross: a higher level has a lower value")
        self.given, self.stated = values, levels
        # A level that is left out repeats the knot before it, or else the first.
        rows, present = np.arange(len(values)), ~np.isnan(values)
        self.complete = bool((present == present[:, :1]).all())
        knots = np.where(present, np.arange(len(levels)), present.argmax(axis=1)[:, None])
        knots = np.maximum.accumulate(knots, axis=1)
        values, levels = np.take_along_axis(values, knots, axis=1), levels[knots]
        slopes = np.diff(values, prepend=values[:, :1]) / np.where(
            present, np.diff(levels, prepend=-1), 1
        ).clip(1e-300)
        lower = slopes[rows, (slopes > 0).argmax(axis=1)]
        upper = slopes[rows, -1 - (slopes[:, ::-1] > 0).argmax(axis=1)]
        dry = (values[:, 0] == 0) & ((self.given == 0).sum(axis=1) > 1)
        lower[dry] = 0  # as for rain, which is often 0 and never less
        reach = 3 * np.stack([levels[:, 0] * lower, (1 - levels[:, -1]) * upper], axis=1)
        super().__init__(values, levels, reach, rows)

    def _take(self, rows: Rows) -> Self:
        taken = super()._take(rows)
        taken.given = self.given[rows]
        taken.complete = self.complete or not np.isnan(taken.given).any()
        return taken

    def _log_chances(self, x: Floats, prior: PriorLike) -> tuple[Floats, Floats]:
        chance, expected = super()._log_chances(x, prior)
        # Quantiles that are all equal give the tails no scale, so there the prior has their share.
        flat = (self.values[self.rows, :1] == self.values[self.rows, -1:]) & ~np.isnan(expected)
        doubt = self.levels[self.rows, :1] + 1 - self.levels[self.rows, -1:]
        with quietly():
            mixed = np.logaddexp(np.log1p(-doubt) + chance, np.log(doubt) + expected)
        return np.where(flat, mixed, chance), expected
