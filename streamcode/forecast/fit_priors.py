"""The logical probability T(A) of Gaussian hills under each prior that `fit` offers."""

from collections.abc import Callable
from functools import partial

import numpy as np

from streamcode.inputs.arrays import Floats

# From centres and widths to ln T(A), and its derivatives by the centre and by the width.
LogLogical = Callable[[Floats, Floats], tuple[Floats, Floats, Floats]]

_GROUPS = 64
_BLOCK = 512  # hills at a time, so that the work stays in the cache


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
    return partial(
        _mixture, masses, means, np.bincount(groups, shares * (values - means[groups]) ** 2) / masses
    )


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


PRIORS: dict[str, Callable[[Floats], LogLogical]] = {
    "flat": _flat,
    "gaussian": _gaussian,
    "empirical": _empirical,
}
