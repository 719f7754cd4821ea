"""The `Forecast` type: one predictive distribution an entry, in any form."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from streamcode.errors import DataError, OptionError
from streamcode.inputs.arrays import LN2, Floats, Rows, floats, quietly
from streamcode.scoring.resolution import FUZZ, Grid

if TYPE_CHECKING:  # the forms import this module, so it imports them only when it makes one
    from streamcode.scoring.climatology import Prior
    from streamcode.scoring.vocabulary import Vocabulary

LEVELS = np.arange(1, 20) / 20
_CRPS_LEVELS = (1 - np.cos(np.pi * (np.arange(256) + 0.5) / 256)) / 2  # dense in the tails
_CRPS_WEIGHTS = np.pi / 256 * np.sqrt(_CRPS_LEVELS * (1 - _CRPS_LEVELS))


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

    def _pit(self, x: Floats, grid: Grid) -> tuple[Floats, Floats]:
        """The probabilities of less than x's cell, and of no more than it."""
        low, high = grid.cell(x)
        least = low == -np.inf
        low = np.where(least, high, low)
        return np.where(least, 0, self._cdf(low) - self._mass(low)), self._cdf(high)

    def _log_chance(self, x: Floats, grid: Grid) -> Floats:
        return grid.log_chance(x, self._cdf, self._log_density(x))

    def _against(self, x: Floats, prior: Prior) -> tuple[Floats, Floats]:
        """The natural logarithms of the chances that the forecast and the prior gave to x."""
        return self._log_chance(x, prior.grid), prior.log_chance(x)

    def _outcomes(self, x: ArrayLike) -> Floats:
        return floats(x, "outcomes")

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

    def information(self, x: ArrayLike, prior: ArrayLike | Forecast | None = None) -> Floats:
        """The bits saved on x against a prior: log2 P(x)/Q(x). See `score` for the kinds of prior."""
        from streamcode.scoring.scores import information

        return information(self, x, prior)

    def exceeds(self, threshold: float) -> Forecast:
        """The forecast of the event "more than `threshold`"."""
        event = Forecast.event(np.clip(1 - self.cdf(threshold + FUZZ * abs(threshold)), 0, 1), threshold)
        event.horizon, event.history = self.horizon, self.history
        return event

    @staticmethod
    def point(values: ArrayLike, width: ArrayLike | None = None) -> Forecast:
        """Single values or, with a width, the statements "about this value": Gaussian hills of truth."""
        from streamcode.scoring.distributions.parametric import Hill, Points

        return Points(values) if width is None else Hill(values, width)

    @staticmethod
    def normal(mean: ArrayLike, sd: ArrayLike) -> Forecast:
        from streamcode.scoring.distributions.parametric import Normal

        return Normal(mean, sd)

    @staticmethod
    def student_t(location: ArrayLike, scale: ArrayLike, degrees: ArrayLike) -> Forecast:
        from streamcode.scoring.distributions.parametric import StudentT

        return StudentT(location, scale, degrees)

    @staticmethod
    def from_quantiles(quantiles: ArrayLike, levels: ArrayLike) -> Forecast:
        """Quantiles in the shape (entries, levels), joined by straight lines, with power-law tails."""
        from streamcode.scoring.distributions.piecewise_cdf import Quantiles

        return Quantiles(quantiles, levels)

    @staticmethod
    def from_ensemble(members: ArrayLike) -> Forecast:
        """Equally likely values in the shape (entries, members). A missing member is left out."""
        from streamcode.scoring.distributions.ensemble import Ensemble

        return Ensemble(members)

    @staticmethod
    def event(probability: ArrayLike, above: float | None = None) -> Forecast:
        """The probability that the outcome is true (1), or that it is more than `above`."""
        from streamcode.scoring.distributions.categories import event

        return event(probability, above)

    @staticmethod
    def from_probabilities(
        probabilities: ArrayLike, edges: ArrayLike | None = None, names: Sequence[str] | None = None
    ) -> Forecast:
        """Probabilities in the shape (entries, categories).

        Outcomes are the categories' numbers from 0, or their `names`, or values that `edges` divide.
        A value on an edge belongs to the category below it.
        """
        from streamcode.scoring.distributions.categories import Categories

        return Categories(probabilities, edges, names)

    @staticmethod
    def from_statements(statements: Sequence[str | None], vocabulary: Vocabulary | str) -> Forecast:
        """Words from a vocabulary, such as "light rain" from "rainfall"."""
        from streamcode.scoring.statements import Statements

        return Statements(statements, vocabulary)

    def __getitem__(self, rows: Any) -> Self:
        taken = self._take(np.atleast_1d(np.arange(len(self))[rows]))
        taken.horizon, taken.history = self.horizon, self.history
        return taken

    def __repr__(self) -> str:
        return f"<Forecast: {len(self):,} entries, {type(self).__name__}>"

    def _beside(self, x: ArrayLike) -> Floats:
        x = self._outcomes(x)
        if x.ndim > 1 or (x.size not in (1, len(self)) and len(self) != 1):
            raise DataError(f"there are {len(self):,} forecasts, but the outcomes have the shape {x.shape}")
        return x.reshape(1, -1) if len(self) == 1 else np.broadcast_to(x.reshape(-1, 1), (len(self), 1))


def pinball(x: Floats, quantiles: Floats, levels: Floats) -> Floats:
    """The quantile loss of each quantile."""
    miss = x - quantiles
    return np.maximum(levels * miss, (levels - 1) * miss)
