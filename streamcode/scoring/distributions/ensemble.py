"""Forecasts given as equally likely members: the empirical CDF, the sample CRPS and its fair form (Ferro,
2014), the rank histogram as PIT, and a kernel density estimate for the log score.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from streamcode.inputs.arrays import Floats, quietly, table
from streamcode.scoring.distributions.base import Distribution, PriorLike
from streamcode.scoring.resolution import Grid
from streamcode.scoring.sorted_rows import count_below

_SILVERMAN = 1.06 * np.sqrt(3) / np.pi  # Silverman's rule of thumb, as the scale of a logistic kernel


class Ensemble(Distribution):
    """The CDF, quantiles and CRPS are the members' own. Bits need a density, which `_log_chance` smooths."""

    _per_entry = ("members", "size")

    def __init__(self, members: ArrayLike) -> None:
        self.members = np.ascontiguousarray(np.sort(table(members, "members"), axis=1))
        present = (~np.isnan(self.members)).sum(axis=1, keepdims=True)
        self.size = np.where(present > 0, present, np.nan)

    @property
    def mean(self) -> Floats:
        return np.asarray(np.nansum(self.members, axis=1) / self.size[:, 0])

    def _average(self, each: Floats, x: Floats) -> Floats:
        return np.asarray(np.nansum(each, axis=-1) / self.size + 0 * x)

    def _rank(self, x: Floats, or_equal: bool) -> Floats:
        count = count_below(self.members, np.arange(len(self)), x, or_equal=or_equal)
        return np.where(np.isnan(x), np.nan, count)

    def _quantile(self, levels: Floats) -> Floats:
        place = np.nan_to_num(levels * (self.size - 1))
        low = np.take_along_axis(self.members, np.floor(place).astype(np.intp), axis=1)
        high = np.take_along_axis(self.members, np.ceil(place).astype(np.intp), axis=1)
        return np.asarray(low + (high - low) * (place % 1))

    def _cdf(self, x: Floats) -> Floats:
        return self._rank(x, True) / self.size

    def _pit(self, x: Floats, grid: Grid) -> tuple[Floats, Floats]:
        # The outcome of a calibrated ensemble is as likely to take any of the size + 1 ranks.
        low, high = grid.cell(x)
        return self._rank(low, False) / (self.size + 1), (self._rank(high, True) + 1) / (self.size + 1)

    def _crps(self, x: Floats, fair: bool = False) -> Floats:
        weights = 2 * np.arange(self.members.shape[1]) + 1 - self.size
        pairs = np.nansum(weights * (self.members - self.members[:, :1]), axis=1, keepdims=True)
        distance = self._average(np.abs(x[..., None] - self.members[:, None]), x)
        return np.asarray(distance - pairs / (self.size * np.maximum(self.size - fair, 1)))

    def _bandwidth(self) -> Floats:
        shifted = self.members - self.members[:, :1]  # so that equal members have a variance of exactly 0
        deviations = shifted - np.nansum(shifted, axis=1, keepdims=True) / self.size
        variance = np.nansum(deviations**2, axis=1, keepdims=True) / np.maximum(self.size - 1, 1)
        return np.asarray(_SILVERMAN * np.sqrt(variance) * self.size**-0.2)

    def _mass(self, x: Floats) -> Floats:
        return np.where((self._bandwidth() == 0) & (x == self.members[:, :1]), 1.0, 0.0)

    def _log_density(self, x: Floats, sharp: ArrayLike = False) -> Floats:
        width = self._bandwidth()
        z = np.abs(x[..., None] - self.members[:, None]) / width[..., None]
        each = np.where(np.isnan(z) | sharp, -np.inf, -z - 2 * np.log1p(np.exp(-z)))
        density = special.logsumexp(each, axis=-1) - np.log(width * self.size)
        return np.where(width == 0, -np.inf, density) + 0 * x

    def _log_chance(self, x: Floats, grid: Grid) -> Floats:
        """Spread each member by a logistic kernel, but leave a dry member dry."""
        members, width = self.members[:, None], self._bandwidth()[..., None]
        sharp = (width == 0) | (grid.from_zero[:, None, None] & (members <= 0))

        def cdf(edge: Floats) -> Floats:
            gap = edge[..., None] - members
            return self._average(np.where(sharp, np.heaviside(gap, 1), special.expit(gap / width)), edge)

        return grid.log_chance(x, cdf, self._log_density(x, sharp))

    def _log_chances(self, x: Floats, prior: PriorLike) -> tuple[Floats, Floats]:
        """The prior counts as one more member, so no outcome costs more than log2(size + 1) bits."""
        chance, expected = super()._log_chances(x, prior)
        with quietly():
            mixed = np.logaddexp(np.log(self.size) + chance, expected) - np.log1p(self.size)
        return np.where(np.isnan(expected), chance, mixed), expected
