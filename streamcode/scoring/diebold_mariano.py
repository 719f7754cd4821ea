"""The Diebold-Mariano (1995) test that two forecasters' mean scores on the same outcomes are equal.

The variance is Newey and West's (1987), with the Bartlett kernel. Its bandwidth, with the constants 1.1447
and 0.97, is the AR(1) plug-in rule of Andrews (1991) and of Andrews and Monahan (1992).
"""

from __future__ import annotations

import msgspec
import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from streamcode.inputs.arrays import Floats, columns

_MOST_BLOCKS = 512
_FEWEST_BLOCKS = 8


class LossDifferential(msgspec.Struct, frozen=True):
    """The loss differential, summed in blocks of time so that series that move together count once.

    Each time is a block until there are too many; then neighbours merge, which bounds the memory.
    """

    times: Floats
    sums: Floats
    counts: Floats
    first_loss: float = 0.0  # the sum of the first forecaster's losses; `sums` are what the second's add

    @classmethod
    def of(cls, times: Floats, sums: Floats, counts: Floats, first_loss: float = 0.0) -> LossDifferential:
        times, block = np.unique(times, return_inverse=True)
        sums, counts = np.bincount(block, sums).astype(float), np.bincount(block, counts).astype(float)
        if len(times) <= _MOST_BLOCKS:
            return cls(times, sums, counts, first_loss)
        part = (np.cumsum(counts) - counts / 2) * (_MOST_BLOCKS // 2) // counts.sum()
        first = np.flatnonzero(np.diff(part, prepend=-1))
        return cls(times[first], np.add.reduceat(sums, first), np.add.reduceat(counts, first), first_loss)

    def __add__(self, other: LossDifferential) -> LossDifferential:
        times, sums = np.append(self.times, other.times), np.append(self.sums, other.sums)
        return self.of(times, sums, np.append(self.counts, other.counts), self.first_loss + other.first_loss)

    @property
    def log_ratio(self) -> float:
        """log2 of the second forecaster's loss over the first's. It stays finite if one is perfect."""
        first, second = max(self.first_loss, 0), max(self.first_loss + self.sums.sum(), 0)
        least = 1e-12 * (first + second) + 1e-300
        return float(np.log2(max(second, least) / max(first, least)))

    @property
    def mean(self) -> float:
        return float(self.sums.sum() / self.counts.sum())

    def test(self) -> tuple[float, float]:
        """The statistic and its two-sided p-value, both NaN if there are too few times to tell."""
        count, spread = len(self.sums), self.sums - self.counts * self.mean
        if count < _FEWEST_BLOCKS:
            return np.nan, np.nan
        if not spread @ spread:
            return (float(np.copysign(np.inf, self.mean)), 0.0) if self.mean else (0.0, 1.0)
        # Forecasts that overlap have correlated errors.
        rho = np.clip(spread[1:] @ spread[:-1] / (spread @ spread), 0, 0.97)
        bandwidth = np.clip(1.1447 * np.cbrt(count * (2 * rho / (1 - rho**2)) ** 2), 1, count / 2)
        lags = range(1, int(np.ceil(bandwidth)))
        covariances = sum((1 - lag / bandwidth) * spread[lag:] @ spread[:-lag] for lag in lags)
        variance = spread @ spread + 2 * covariances
        statistic = float(self.sums.sum() / np.sqrt(variance * count / (count - bandwidth)))
        return statistic, float(2 * special.stdtr(count / bandwidth - 1, -abs(statistic)))


def diebold_mariano(first: ArrayLike, second: ArrayLike) -> tuple[float, float]:
    """Test whether `first` and `second`, scores of the same outcomes in order of time, have the same mean.

    Gives the statistic, which is positive if the first is higher, and its two-sided p-value.
    """
    difference = np.subtract(*columns(first=first, second=second))
    difference = difference[~np.isnan(difference)]
    if not len(difference):
        return np.nan, np.nan
    count = len(difference)
    return LossDifferential(np.arange(count, dtype=float), difference, np.ones(count)).test()
