"""The batch solution of linear prediction, under either criterion.

    centre  y_t = a_0 + a_1 x_(t-1) + ... + a_k x_(t-k)
    width   d_t = b_0 + b_1 u_(t-1) + ... + b_k u_(t-k),  where u is x, or |x - y|
    hill    T(A_t|x) = exp(-(x - y_t)^2 / (2 d_t^2))

Squared error solves the k normal equations for a. Information maximises the mean of
log2 T(A_t|x_t) / T(A_t) over a and b together, which is to solve 2k equations, here by BFGS.
T(A_t) is the hill's logical probability: its mean under the prior.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike
from scipy import linalg, optimize

from streamcode.errors import DataError
from streamcode.forecast.checks import CRITERIA, as_series
from streamcode.inputs.arrays import Floats
from streamcode.inputs.options import one_of, whole_number

# From centres and widths to ln T(A), and its derivatives by the centre and by the width.
LogLogical = Callable[[Floats, Floats], tuple[Floats, Floats, Floats]]

_GROUPS = 64
_BLOCK = 512  # hills at a time, so that the work stays in the cache
WIDTHS = ("errors", "values", "constant")
MAX_ORDER = 256
_FLOOR = 1e-3  # the least width, over the root mean square error of least squares
_FLAT = 1e-3  # kinks of |x - y| keep the gradient from vanishing exactly
# On a short series the optimum lies in such kinks. They are then rounded off, less and less.
_ROUNDINGS = (0.1, 0.02, 0.004, 0.001)


@dataclass(frozen=True)
class Fit:
    """Coefficients, most recent lag first, and what they earn on the samples they were fitted to."""

    centre: Floats
    width: Floats
    centre_intercept: float
    width_intercept: float
    information: float  # bits a sample over the prior
    squared_error: float  # mean
    samples: int
    converged: bool  # false if the gradient did not vanish, as when the best hill is infinitely wide


def fit(
    values: ArrayLike,
    order: int = 8,
    criterion: str = "information",
    width: str = "errors",
    prior: str = "flat",
) -> Fit:
    """Fit a centre and a width, each linear in the last `order` samples, to a whole series.

    Args:
        values: One series, with NaN for a gap. A sample is fitted only if it and its lags are all there.
        order: The number of lags, from 0 to 256.
        criterion: "information" or "squared-error".
        width: Linear in recent absolute "errors", in recent "values", or "constant". Under squared error it
            is always constant.
        prior: "flat" over the range of the values, "gaussian" or "empirical".
    """
    one_of("criterion", criterion, CRITERIA)
    one_of("width", width, WIDTHS)
    one_of("prior", prior, tuple(PRIORS))
    order = whole_number("order", order, 0, MAX_ORDER)
    problem = _Problem(as_series(values), order, width if criterion == "information" else "constant", prior)
    if criterion == "squared-error":
        return problem.solution(problem.start, converged=True)
    found = optimize.minimize(problem.loss, problem.start, jac=True, method="BFGS", options={"gtol": 1e-7})
    if width == "errors" and np.abs(found.jac).max() >= _FLAT:
        for rounding in _ROUNDINGS:
            found = optimize.minimize(
                problem.loss, found.x, (rounding,), "BFGS", True, options={"gtol": 1e-5}
            )
    return problem.solution(found.x, converged=bool(np.abs(found.jac).max() < _FLAT))


class _Problem:
    """The criterion in coordinates where it is round: the units of the error, and uncorrelated lags.

    The parameters are a departure from the least-squares centre, then the width.
    """

    def __init__(self, values: Floats, order: int, width: str, prior: str) -> None:
        self.order, self.kind, self.length = order, width, len(values)
        windows = sliding_window_view(np.append(np.full(order + 1, np.nan), values), order + 1)[1:, ::-1]
        self.rows = np.flatnonzero(~np.isnan(windows).any(axis=1))
        if len(self.rows) < (needed := 4 * (order + 1)):
            raise DataError(
                f"order {order} needs {needed} samples whose lags have no gap, and there are {len(self.rows)}"
            )
        windows = windows[self.rows]
        if (extent := np.ptp(windows[:, 0])) == 0:
            raise DataError("the series is constant, so there is nothing to fit")
        self.origin = float(windows[:, 0].mean())
        windows = (windows - self.origin) / extent
        lags = _with_intercept(windows[:, 1:])
        self.to_centre = _whitener(lags)
        self.lags = lags @ self.to_centre
        self.least_squares = self.lags.T @ windows[:, 0] / len(lags)
        errors = windows[:, 0] - self.lags @ self.least_squares
        noise = max(float(np.sqrt(np.mean(errors**2))), 1e-12)
        self.extent, self.unit = float(extent), float(extent * noise)
        self.samples, self.errors = windows[:, 0] / noise, errors / noise
        self.log_logical = PRIORS[prior](self.samples)
        self.usual_error = float(np.abs(self.errors).mean())
        self.terms = lags if width == "values" else lags[:, :1]
        terms = self._width_terms(self.errors)
        self.to_width = _whitener(terms)
        constant = (terms @ self.to_width).mean(axis=0)
        self.start = np.append(np.zeros_like(self.least_squares), constant)

    def _width_terms(self, errors: Floats, rounding: float = 0) -> Floats:
        if self.kind != "errors":
            return self.terms
        sizes = np.full(self.order + self.length, self.usual_error)  # stands where no error is known
        sizes[self.order + self.rows] = np.hypot(errors, rounding)
        return _with_intercept(sliding_window_view(sizes, self.order)[self.rows, ::-1])

    def _split(self, parameters: Floats) -> tuple[Floats, Floats]:
        """The errors, and the width's coefficients."""
        a, b = np.split(parameters, [len(self.least_squares)])
        return self.errors - self.lags @ a, self.to_width @ b

    def loss(self, parameters: Floats, rounding: float = 0) -> tuple[float, Floats]:
        """Minus the mean information in nats, and its gradient."""
        errors, b = self._split(parameters)
        terms = self._width_terms(errors, rounding)
        widths, slope = _floored(terms @ b)
        z = errors / widths
        log_logical, by_centre, by_width = self.log_logical(self.samples - errors, widths)
        by_centre = by_centre - z / widths
        by_width = (by_width - z * z / widths) * slope
        if self.kind == "errors" and self.order:  # each error also widens the hills that follow it
            later = np.zeros(self.length + self.order)
            later[self.rows] = by_width
            signs = errors / np.hypot(errors, rounding) if rounding else np.sign(errors)
            by_centre -= signs * np.correlate(later[1:], b[1:])[self.rows]
        gradient = np.append(by_centre @ self.lags, by_width @ terms @ self.to_width) / len(z)
        return float(np.mean(z * z / 2 + log_logical)), gradient

    def solution(self, parameters: Floats, converged: bool) -> Fit:
        errors, b = self._split(parameters)
        noise = self.unit / self.extent
        a = self.to_centre @ (self.least_squares + noise * parameters[: len(self.least_squares)])
        width = np.zeros(self.order) if self.kind == "constant" else b[1:]
        width_intercept = b[0] * self.unit
        if self.kind == "values":
            width = width * noise
            width_intercept -= self.origin * width.sum()
        return Fit(
            centre=a[1:],
            width=width,
            centre_intercept=float(a[0] * self.extent + self.origin * (1 - a[1:].sum())),
            width_intercept=float(width_intercept),
            information=float(-self.loss(parameters)[0] / np.log(2)),
            squared_error=float(np.mean(errors**2)) * self.unit * self.unit,
            samples=len(errors),
            converged=converged,
        )


def _with_intercept(terms: Floats) -> Floats:
    return np.column_stack([np.ones(len(terms)), terms])


def _whitener(terms: Floats) -> Floats:
    """The matrix that turns columns into uncorrelated ones of mean square 1, less the redundant ones."""
    _, sizes, directions = linalg.svd(np.linalg.qr(terms, mode="r"))
    kept = sizes > sizes[0] * 1e-11
    return np.asarray(directions[kept].T * (np.sqrt(len(terms)) / sizes[kept]))


def _floored(widths: Floats) -> tuple[Floats, Floats]:
    """Widths bent smoothly, below twice the floor, so that they stay above it; and the slope of the bend."""
    slope = np.exp(np.minimum(widths / _FLOOR - 2, 0))
    return np.where(slope < 1, _FLOOR * (1 + slope), widths), slope


def _flat(samples: Floats) -> LogLogical:
    height = np.sqrt(2 * np.pi) / np.ptp(samples)
    return lambda centres, widths: (np.log(height * widths), np.zeros_like(centres), 1 / widths)


def _gaussian(samples: Floats) -> LogLogical:
    return partial(_mixture, np.ones(1), samples.mean(keepdims=True), samples.var(keepdims=True))


def _empirical(samples: Floats) -> LogLogical:
    """The values seen, with their frequencies.

    If there are many, each run of rare neighbours becomes one Gaussian with their mean and variance.
    """
    values, counts = np.unique(samples, return_counts=True)
    shares = counts / len(samples)
    groups = np.arange(len(values))
    if len(values) > _GROUPS:
        capped = np.minimum(shares, 1 / _GROUPS)
        common = shares >= 1 / _GROUPS
        starts = np.diff(np.floor(np.cumsum(capped) / capped.sum() * (_GROUPS - 0.5)), prepend=-1) > 0
        groups = np.cumsum(starts | common | np.roll(common, 1)) - 1
    masses = np.bincount(groups, shares).astype(np.float64)
    means = np.bincount(groups, shares * values) / masses
    variances = np.bincount(groups, shares * (values - means[groups]) ** 2) / masses
    return partial(_mixture, masses, means, variances)


def _mixture(
    masses: Floats, means: Floats, variances: Floats, centres: Floats, widths: Floats
) -> tuple[Floats, Floats, Floats]:
    """Under N(m, s^2), a hill has T(A) = d / sqrt(d^2 + s^2) * exp(-(y - m)^2 / (2 (d^2 + s^2)))."""
    result = np.empty((3, len(centres)))
    rows = _BLOCK * _GROUPS // len(masses)
    for start in range(0, len(centres), rows):
        part = slice(start, start + rows)
        width, distance = widths[part], means[:, None] - centres[part]
        precision = 1 / (variances[:, None] + width * width)
        pull = distance * precision
        exponent = distance * pull / 2
        nearest = exponent.min(axis=0)
        shares = masses[:, None] * np.sqrt(precision) * np.exp(nearest - exponent)
        total = shares.sum(axis=0)
        result[0, part] = np.log(width * total) - nearest
        result[1, part] = (shares * pull).sum(axis=0) / total
        result[2, part] = 1 / width + width * (shares * (pull * pull - precision)).sum(axis=0) / total
    return result[0], result[1], result[2]


PRIORS = {"flat": _flat, "gaussian": _gaussian, "empirical": _empirical}
