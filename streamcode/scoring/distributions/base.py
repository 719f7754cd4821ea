"""What every form of predictive distribution supplies, and the proper scores that follow from it.

A form gives its CDF, density and quantiles. The CRPS then defaults to twice the integral of the pinball loss
over all levels, and the PIT to the CDF at each end of the outcome's cell.
"""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike

from streamcode.errors import DataError, OptionError
from streamcode.inputs.arrays import LN2, Floats, Rows, floats, quietly
from streamcode.scoring.resolution import FUZZ, Grid

LEVELS = np.arange(1, 20) / 20
_CRPS_LEVELS = (1 - np.cos(np.pi * (np.arange(256) + 0.5) / 256)) / 2  # Gauss-Chebyshev nodes
_CRPS_WEIGHTS = np.pi / 256 * np.sqrt(_CRPS_LEVELS * (1 - _CRPS_LEVELS))


class PriorLike(Protocol):
    """What forms ask of a prior. `climatology.Prior`, which is itself made of them, documents each."""

    @property
    def grid(self) -> Grid: ...
    @property
    def distribution(self) -> Distribution: ...
    def log_chance(self, x: Floats) -> Floats: ...
    def shares(self, bounds: Floats) -> Floats: ...
    def mean_error(self, errors: Floats) -> Floats: ...


class Distribution(ABC):
    """A row of predictive distributions. An entry that is missing gives NaN throughout.

    Methods that take outcomes take one an entry, or one for all entries, or many for a single entry.
    """

    horizon: int = 1
    """Entry t was issued knowing the outcomes up to t - horizon."""
    history: Floats | None = None
    """The samples before the first entry, if all entries were issued at once."""

    _per_entry: tuple[str, ...]
    """The names of the arrays that have a row for each entry."""

    # A form supplies these. Each x has the shape (entries, k), and so has the result.

    @property
    @abstractmethod
    def mean(self) -> Floats: ...

    @abstractmethod
    def _quantile(self, levels: Floats) -> Floats: ...

    @abstractmethod
    def _cdf(self, x: Floats) -> Floats: ...

    @abstractmethod
    def _log_density(self, x: Floats) -> Floats:
        """The natural logarithm of the density, leaving out the atoms."""

    def _take(self, rows: Rows) -> Self:
        taken = copy.copy(self)
        vars(taken).update({name: getattr(self, name)[rows] for name in self._per_entry})
        return taken

    def _mass(self, x: Floats) -> Floats:
        """The probability of exactly x."""
        return np.zeros(x.shape)

    def _crps(self, x: Floats) -> Floats:
        total = np.zeros(x.shape)
        for part in np.split(np.arange(len(_CRPS_LEVELS)), 16):  # in parts, to bound the memory
            levels = _CRPS_LEVELS[part]
            total += pinball(x[..., None], self._quantile(levels)[:, None], levels) @ _CRPS_WEIGHTS[part]
        return 2 * total

    def _pit(self, x: Floats, grid: Grid) -> tuple[Floats, Floats]:
        """The range of the probability integral transform (PIT): the chances of less than x's cell,
        and of no more than it.
        """
        low, high = grid.cell(x)
        least = low == -np.inf
        low = np.where(least, high, low)
        return np.where(least, 0, self._cdf(low) - self._mass(low)), self._cdf(high)

    def _log_chance(self, x: Floats, grid: Grid) -> Floats:
        return grid.log_chance(x, self._cdf, self._log_density(x))

    def _log_chances(self, x: Floats, prior: PriorLike) -> tuple[Floats, Floats]:
        """The natural logarithms of the chances that the forecast and the prior gave to x."""
        return self._log_chance(x, prior.grid), prior.log_chance(x)

    def _chance_above(self, threshold: float) -> Floats:
        return np.clip(1 - self.cdf(threshold + FUZZ * abs(threshold)), 0, 1)

    def _outcomes(self, x: ArrayLike) -> Floats:
        return floats(x, "outcomes")

    def quantile(self, levels: ArrayLike) -> Floats:
        """The quantiles at `levels`, which lie from 0 to 1, in the shape (entries, levels)."""
        levels = floats(levels, "levels").ravel()
        if not np.all((levels >= 0) & (levels <= 1)):
            raise OptionError("quantile levels must lie between 0 and 1")
        with quietly():
            return self._quantile(levels)

    def cdf(self, x: ArrayLike) -> Floats:
        """The probability of x or less."""
        with quietly():
            return self._cdf(self._aligned(x)).ravel()

    def crps(self, x: ArrayLike) -> Floats:
        """The continuous ranked probability score: the integral of (F(y) - [x <= y])² over y."""
        with quietly():
            return self._crps(self._aligned(x)).ravel()

    def log_score(self, x: ArrayLike) -> Floats:
        """-log2 of the density at x, or of its probability where x has one, as dry days do."""
        x = self._aligned(x)
        with quietly():
            mass = self._mass(x)
            return -np.where(mass > 0, np.log(mass), self._log_density(x)).ravel() / LN2

    def __len__(self) -> int:
        return len(getattr(self, self._per_entry[0]))

    def __getitem__(self, rows: Any) -> Self:
        taken = self._take(np.atleast_1d(np.arange(len(self))[rows]))
        taken.horizon, taken.history = self.horizon, self.history
        return taken

    def __repr__(self) -> str:
        return f"<Forecast: {len(self):,} entries, {type(self).__name__}>"

    def _aligned(self, x: ArrayLike) -> Floats:
        x = self._outcomes(x)
        if x.ndim > 1 or (x.size not in (1, len(self)) and len(self) != 1):
            raise DataError(f"there are {len(self):,} forecasts, but the outcomes have the shape {x.shape}")
        return x.reshape(1, -1) if len(self) == 1 else np.broadcast_to(x.reshape(-1, 1), (len(self), 1))


def pinball(x: Floats, quantiles: Floats, levels: Floats) -> Floats:
    """The pinball loss against the outcomes `x` of each of the `quantiles`, which are at `levels`."""
    miss = x - quantiles
    return np.maximum(levels * miss, (levels - 1) * miss)
