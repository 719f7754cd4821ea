"""Estimates the grid to which outcomes are rounded, from the gaps between their sorted values.

A forecast and a prior are then asked for the probability of the same cell, so an atom and a density compare.
"""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from streamcode.inputs.arrays import Flags, Floats, Rows
from streamcode.scoring.sorted_rows import sorted_windows

FUZZ = 1e-9  # relative differences below this are left by arithmetic, as in 4.8999999999999995
_REPEATS = 0.05  # repeats for each distinct value that show outcomes to be rounded
_ROUNDING = 1e-9  # a smaller difference of two CDF values has too few good digits


def differ(first: Floats, second: Floats) -> Flags:
    """Where two outcomes are both known, and are further apart than arithmetic leaves them."""
    return np.abs(first - second) > 1e-12 * np.abs(first)


class Grid(NamedTuple):
    """An outcome stands for the cell of width `step` around it; with a step of 0, densities are compared.

    With `from_zero`, nothing below 0 happens, so the cell of 0 takes in all that a forecast puts there.
    Both have one element an entry.
    """

    step: Floats
    from_zero: Flags

    @classmethod
    def of(cls, values: Floats, start: Rows, stop: Rows) -> Self:
        """The grid of each values[start:stop]."""
        step, from_zero = np.zeros(len(start)), np.zeros(len(start), bool)
        for group, ordered in sorted_windows(values, start, stop):
            from_zero[group] = (ordered[:, 0] == 0) & (ordered[:, 1] == 0)
            gaps, upper = np.diff(ordered), ordered[:, 1:]
            spread = np.fmax.reduce(ordered, axis=1, keepdims=True) - ordered[:, :1]
            fuzz = FUZZ * np.minimum(np.abs(upper), spread)
            repeats = ((gaps <= fuzz) & ((upper != 0) | ~from_zero[group, None])).sum(axis=1)
            distinct = (gaps > fuzz).sum(axis=1)
            gaps[gaps <= fuzz] = np.nan
            gaps.sort(axis=1)
            narrow = gaps[np.arange(len(group)), distinct // 10]  # a few values may lie off the grid
            step[group] = np.where((distinct > 0) & (repeats > _REPEATS * distinct), narrow, 0)
        return cls(step, from_zero)

    def take(self, rows: Rows) -> "Grid":
        return Grid(self.step[rows], self.from_zero[rows])

    def cell(self, x: Floats) -> tuple[Floats, Floats]:
        """The bounds of each outcome's cell."""
        half = self.step[:, None] / 2
        least = self.from_zero[:, None] & (x <= half)
        return np.where(least, -np.inf, x - half), np.where(least, half, x + half)

    def log_chance(self, x: Floats, cdf: Callable[[Floats], Floats], log_density: Floats) -> Floats:
        """The natural logarithm of the probability of x's cell, or of the density where it has no width."""
        if not (self.step.any() or self.from_zero.any()):
            return log_density
        low, high = self.cell(x)
        least = low == -np.inf
        chance = cdf(high) - np.where(least, 0, cdf(np.where(least, high, low)))
        thin = log_density + np.log(np.where(self.step > 0, self.step, 1))[:, None]
        return np.where((chance > _ROUNDING) | (least & (chance > 0)), np.log(chance), thin)
