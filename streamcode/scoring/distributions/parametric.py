"""Location-scale forecasts: normal, Student-t, single values, and the statement "about this value".

The CRPS of the normal and of the Student-t are the closed forms (Jordan, Krüger and Lerch, 2019).
"""

from abc import abstractmethod
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from streamcode.inputs.arrays import Floats, Rows, columns, refuse
from streamcode.scoring.distributions.base import Distribution, PriorLike

POINT_DEGREES = 4  # this Student-t's mean absolute value is 1, so its scale is the mean absolute error
_NODES, _WEIGHTS = special.roots_legendre(64)
_REACH = 4 * (_NODES + 1)  # Gauss-Legendre nodes, from 0 to 8 widths


class LocationScale(Distribution):
    """A standard shape, moved to `centre` and stretched by `width`. A width of 0 is a certain value."""

    _per_entry = ("centre", "width")

    def __init__(self, centre: ArrayLike, width: ArrayLike) -> None:
        self.centre, self.width = columns(centre=centre, width=width)
        refuse(self.width < 0, "the width is negative")

    @abstractmethod
    def _shape_quantile(self, levels: Floats) -> Floats: ...

    @abstractmethod
    def _shape_cdf(self, z: Floats) -> Floats: ...

    @abstractmethod
    def _shape_log_density(self, z: Floats) -> Floats: ...

    @abstractmethod
    def _shape_crps(self, z: Floats) -> Floats: ...

    @property
    def mean(self) -> Floats:
        return self.centre + 0 * self.width

    def _either(self, certain: Floats | float, spread: Floats) -> Floats:
        return np.where(self.width[:, None] == 0, certain, spread)

    def _standard(self, x: Floats) -> Floats:
        return (x - self.centre[:, None]) / self.width[:, None]

    def _quantile(self, levels: Floats) -> Floats:
        return self.centre[:, None] + self._either(0, self.width[:, None] * self._shape_quantile(levels))

    def _cdf(self, x: Floats) -> Floats:
        return self._either(np.heaviside(x - self.centre[:, None], 1), self._shape_cdf(self._standard(x)))

    def _mass(self, x: Floats) -> Floats:
        return self._either(1.0 * (x == self.centre[:, None]), np.zeros(x.shape))

    def _log_density(self, x: Floats) -> Floats:
        spread = self._shape_log_density(self._standard(x)) - np.log(self.width[:, None])
        return self._either(0 * (x - self.centre[:, None]) - np.inf, spread)

    def _crps(self, x: Floats) -> Floats:
        spread = self.width[:, None] * self._shape_crps(self._standard(x))
        return self._either(np.abs(x - self.centre[:, None]), spread)


class Normal(LocationScale):
    def _shape_quantile(self, levels: Floats) -> Floats:
        return np.asarray(special.ndtri(levels))

    def _shape_cdf(self, z: Floats) -> Floats:
        return np.asarray(special.ndtr(z))

    def _shape_log_density(self, z: Floats) -> Floats:
        return np.asarray(-(z * z + np.log(2 * np.pi)) / 2)

    def _shape_crps(self, z: Floats) -> Floats:
        density = np.exp(self._shape_log_density(z))
        return np.asarray(z * (2 * self._shape_cdf(z) - 1) + 2 * density - 1 / np.sqrt(np.pi))


class StudentT(LocationScale):
    def __init__(self, centre: ArrayLike, width: ArrayLike, degrees: ArrayLike) -> None:
        centre, width, degrees = columns(centre=centre, width=width, degrees=degrees)
        refuse(degrees <= 1, "the degrees of freedom must be above 1, or there is no mean")
        super().__init__(centre + 0 * degrees, width)
        alike = len(degrees) and (degrees == degrees[0]).all()  # then one row of slow quantiles serves all
        self.degrees = degrees[:1, None] if alike else degrees[:, None]

    def _take(self, rows: Rows) -> Self:
        degrees = np.broadcast_to(self.degrees[:, 0], len(self))
        return type(self)(self.centre[rows], self.width[rows], degrees[rows])

    def _shape_quantile(self, levels: Floats) -> Floats:
        return np.where(levels == 0, -np.inf, special.stdtrit(self.degrees, levels))

    def _shape_cdf(self, z: Floats) -> Floats:
        return np.asarray(special.stdtr(self.degrees, z))

    def _shape_log_density(self, z: Floats) -> Floats:
        n = self.degrees
        return np.asarray(-(n + 1) / 2 * np.log1p(z * z / n) - np.log(n) / 2 - special.betaln(0.5, n / 2))

    def _shape_crps(self, z: Floats) -> Floats:
        n, density = self.degrees, np.exp(self._shape_log_density(z))
        spread = np.sqrt(n) * np.exp(special.betaln(0.5, n - 0.5) - 2 * special.betaln(0.5, n / 2))
        return np.asarray(z * (2 * self._shape_cdf(z) - 1) + 2 * (density * (n + z * z) - spread) / (n - 1))


class About(Normal):
    """The statement "about `centre`", whose truth is exp(-z²/2). Its other scores are a normal's."""

    def _log_chances(self, x: Floats, prior: PriorLike) -> tuple[Floats, Floats]:
        # The truth is above exp(-z²/2) within z widths of the centre. Summing the prior over those
        # nested intervals gives the logical probability from its CDF alone, atoms included.
        logical, cdf = np.zeros(x.shape), prior.distribution._cdf
        for z, weight in zip(_REACH, 4 * _WEIGHTS * _REACH * np.exp(-(_REACH**2) / 2), strict=True):
            low, high = (self.centre - z * self.width)[:, None], (self.centre + z * self.width)[:, None]
            logical += weight * (cdf(high) - cdf(np.nextafter(low, -np.inf)))
        log_truth = np.where(x == self.centre[:, None], 0, -(self._standard(x) ** 2) / 2)
        expected = prior.log_chance(x)
        return expected + log_truth - np.log(np.maximum(logical, np.finfo(float).eps)), expected


class Points(Normal):
    """Single values. Bits need a spread, so for those they take one from their own errors known at issue."""

    def __init__(self, centre: ArrayLike, width: ArrayLike = 0.0) -> None:
        super().__init__(centre, width)

    def _log_chances(self, x: Floats, prior: PriorLike) -> tuple[Floats, Floats]:
        error = prior.mean_error(np.abs(x[:, 0] - self.centre))
        chance = as_student_t(self.centre, error, prior.grid.step)._log_chance(x, prior.grid)
        return chance, prior.log_chance(x)


def as_student_t(centre: Floats, mean_error: Floats, step: Floats) -> StudentT:
    """Points as distributions. No run of exact hits makes one narrower than the outcomes can show."""
    least = np.maximum(step / 8, 1e-9 * np.abs(centre) + 1e-100)
    return StudentT(centre, np.maximum(mean_error, least), POINT_DEGREES)
