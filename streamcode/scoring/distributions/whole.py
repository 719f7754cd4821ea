"""Distributions on whole numbers, for counts: another distribution, rounded."""

from typing import Self

import numpy as np

from streamcode.inputs.arrays import Flags, Floats, Rows, quietly
from streamcode.scoring.distributions.base import Distribution
from streamcode.scoring.resolution import Grid

_SMALL = 24  # for counts that stay below this, rounding moves the mean, which is then summed


class Whole(Distribution):
    """Each whole number has the chance of all that rounds to it.

    In an entry with a `hurdle`, 0 keeps just the chance of exactly 0, and whatever is more is at least 1.
    An outcome that this rules out is scored as the `smooth` distribution would score it.
    """

    _per_entry = ("hurdle",)

    def __init__(self, smooth: Distribution, hurdle: Flags) -> None:
        self.smooth, self.hurdle = smooth, hurdle

    @property
    def mean(self) -> Floats:
        mean = self.smooth.mean
        if not (mean < _SMALL).any():
            return mean
        low, high = self.smooth.quantile([0.001, 0.995]).T
        if len(small := np.flatnonzero((low >= 0) & (high < _SMALL) & (mean < _SMALL))):
            counts = np.arange(2.0 * np.ceil(high[small].max()) + 4)
            with quietly():
                below = self._take(small)._cdf(np.tile(counts, (len(small), 1)))
            below[counts >= 2 * np.ceil(high[small, None]) + 4] = 1  # so that no entry depends on another
            mean[small] = np.cumsum(1 - below, axis=1)[:, -1]
        return mean

    def _take(self, rows: Rows) -> Self:
        return type(self)(self.smooth._take(rows), self.hurdle[rows])

    def _quantile(self, levels: Floats) -> Floats:
        smooth = self.smooth._quantile(levels)
        return np.where(self.hurdle[:, None] & (smooth > 0) & (smooth < 1), 1, np.ceil(smooth - 0.5)) + 0.0

    def _cdf(self, x: Floats) -> Floats:
        whole = np.floor(x)
        return self.smooth._cdf(whole + 0.5 * ~(self.hurdle[:, None] & (whole == 0)))

    def _mass(self, x: Floats) -> Floats:
        return np.asarray((self._cdf(x) - self._cdf(x - 1)) * (x == np.floor(x)))

    def _log_density(self, x: Floats) -> Floats:
        return self.smooth._log_density(x)

    def _log_chance(self, x: Floats, grid: Grid) -> Floats:
        low, high = grid.cell(x)
        chance = np.where(
            grid.step[:, None] > 1,
            self._cdf(high) - self._cdf(np.maximum(low, x - grid.step[:, None])),
            self._mass(x),
        )
        counted = (chance > 1e-9) & (x == np.floor(x)) & (grid.step[:, None] % 1 == 0)
        return np.where(counted, np.log(chance), self.smooth._log_chance(x, grid))
