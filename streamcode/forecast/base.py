"""The `Forecast` type: one predictive distribution an entry, in any form."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from streamcode.errors import DataError, OptionError
from streamcode.forecast.arrays import LN2, Floats, Rows, floats, quietly
from streamcode.forecast.grid import Grid

_CRPS_LEVELS = (1 - np.cos(np.pi * (np.arange(256) + 0.5) / 256)) / 2  # dense in the tails
_CRPS_WEIGHTS = np.pi / 256 * np.sqrt(_CRPS_LEVELS * (1 - _CRPS_LEVELS))
_ROUNDING = 1e-9  # a smaller difference of two CDF values has too few good digits


class Forecast(ABC):
    """A row of predictive distributions. An entry that is missing gives NaN throughout.

    Methods that take outcomes take one an entry, or one for all entries, or many for a single entry.
    """

    horizon: int = 1
    """Entry t was issued knowing the outcomes up to t - horizon."""
    history: Floats | None = None
    """The samples before the first entry, if all entries were issued at once."""

    # A form supplies these. Each x has the shape (entries, k), and so has the result.

    @abstractmethod
    def __len__(self) -> int: ...

    @property
    @abstractmethod
    def mean(self) -> Floats: ...

    @abstractmethod
    def _take(self, rows: Rows) -> Self: ...

    @abstractmethod
    def _quantile(self, levels: Floats) -> Floats: ...

    @abstractmethod
    def _cdf(self, x: Floats) -> Floats: ...

    @abstractmethod
    def _log_density(self, x: Floats) -> Floats:
        """The natural logarithm of the density, leaving out the atoms."""

    def _mass(self, x: Floats) -> Floats:
        """The probability of exactly x."""
        return np.zeros(x.shape)

    def _crps(self, x: Floats) -> Floats:
        total = np.zeros(x.shape)
        for part in np.split(np.arange(len(_CRPS_LEVELS)), 16):  # in parts, to bound the memory
            levels = _CRPS_LEVELS[part]
            total += pinball(x[..., None], self._quantile(levels)[:, None], levels) @ _CRPS_WEIGHTS[part]
        return 2 * total

    def _log_chance(self, x: Floats, grid: Grid) -> Floats:
        """The natural logarithm of the probability of x's cell, or of the density if cells have no width."""
        chance = self._log_density(x)
        if grid.step:
            cell = self._cdf(x + grid.step / 2) - self._cdf(x - grid.step / 2)
            chance = np.where(cell > _ROUNDING, np.log(cell), chance + np.log(grid.step))
        if grid.from_zero:
            dry = self._cdf(np.full((len(x), 1), grid.step / 2))
            chance = np.where(x <= grid.step / 2, np.log(dry), chance)
        return chance

    def quantile(self, levels: ArrayLike) -> Floats:
        """The quantiles, in the shape (entries, levels)."""
        levels = floats(levels, "levels").ravel()
        if not np.all((levels >= 0) & (levels <= 1)):
            raise OptionError("quantile levels must lie between 0 and 1")
        with quietly():
            return self._quantile(levels)

    def cdf(self, x: ArrayLike) -> Floats:
        """The probability of x or less."""
        with quietly():
            return self._cdf(self._beside(x)).ravel()

    def crps(self, x: ArrayLike) -> Floats:
        """The continuous ranked probability score: the integral of (F(y) - [x <= y])² over y."""
        with quietly():
            return self._crps(self._beside(x)).ravel()

    def log_score(self, x: ArrayLike) -> Floats:
        """-log2 of the density at x, or of its probability where x has one, as dry days do."""
        x = self._beside(x)
        with quietly():
            mass = self._mass(x)
            return -np.where(mass > 0, np.log(mass), self._log_density(x)).ravel() / LN2

    def __getitem__(self, rows: Any) -> Self:
        taken = self._take(np.atleast_1d(np.arange(len(self))[rows]))
        taken.horizon, taken.history = self.horizon, self.history
        return taken

    def __repr__(self) -> str:
        return f"<Forecast: {len(self):,} entries, {type(self).__name__}>"

    def _beside(self, x: ArrayLike) -> Floats:
        x = floats(x, "outcomes")
        if x.ndim > 1 or (x.size not in (1, len(self)) and len(self) != 1):
            raise DataError(f"there are {len(self):,} forecasts, but the outcomes have the shape {x.shape}")
        return x.reshape(1, -1) if len(self) == 1 else np.broadcast_to(x.reshape(-1, 1), (len(self), 1))


def pinball(x: Floats, quantiles: Floats, levels: Floats) -> Floats:
    """The quantile loss of each quantile."""
    miss = x - quantiles
    return np.maximum(levels * miss, (levels - 1) * miss)
