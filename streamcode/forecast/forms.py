"""The form of `Forecast` that the direct model gives: quantiles joined by lines, rounded for counts."""

import numpy as np

from streamcode.forecast.direct.layout import KNOTS
from streamcode.inputs.arrays import Flags, Floats
from streamcode.scoring.distributions.piecewise_cdf import PiecewiseCdf
from streamcode.scoring.forecasts import Forecast, Spliced, Whole

_LEVELS = np.append(KNOTS[0], KNOTS)
_TAIL = 3 * KNOTS[0] / (KNOTS[1] - KNOTS[0])  # a tail starts at the density of the step before it


class Knots(PiecewiseCdf, Forecast):
    """Made of rows from `direct.kernels`: the chance of a hurdle's 0, and the quantiles of the rest.

    An entry whose quantiles are none of them negative has nothing below 0.
    """

    def __init__(self, knots: Floats) -> None:
        zero, values = knots[:, :1], knots.copy()
        hurdle = zero[:, 0] > 0
        values[:, 0] = np.where(hurdle, 0, knots[:, 1])
        levels = zero + (1 - zero) * _LEVELS
        levels[hurdle, 0] = zero[hurdle, 0]
        reach = _TAIL * (values[:, [2, -1]] - values[:, [1, -2]])
        reach[:, 0] = np.where(values[:, 0] >= 0, np.minimum(reach[:, 0], values[:, 0] / 8), reach[:, 0])
        super().__init__(values, levels, reach, np.arange(len(values)))

    @property
    def hurdle(self) -> Flags:
        """Which entries keep 0 apart from small amounts."""
        return np.asarray(self.levels[self.rows, 1] > KNOTS[0])

    def _quantile(self, levels: Floats) -> Floats:
        least = self.values[self.rows, :1]
        return np.maximum(super()._quantile(levels), np.where(least >= 0, least * 1e-3, -np.inf))

    def _level(self, x: Floats, or_equal: bool) -> Floats:
        least = self.values[self.rows, :1]
        return np.where((least >= 0) & (x < least * 1e-3), 0, super()._level(x, or_equal))

    def _log_density(self, x: Floats) -> Floats:
        """What was ruled out, such as a first negative sample, gets the density of a faint Cauchy tail."""
        density = super()._log_density(x)
        low, high = self.values[self.rows, :1], self.values[self.rows, -1:]
        spread = np.maximum(high - low, np.maximum(np.abs(high) * 1e-15, 1e-300))
        faint = np.log(KNOTS[0] / np.pi) + np.log(spread) - 2 * np.log(np.hypot(x - low, spread))
        return np.where(np.isfinite(density), density, faint)


def counted(smooth: Forecast, counts: Flags, hurdle: Flags) -> Forecast:
    """Round the entries that are forecasts of `counts`."""
    if not counts.any():
        return smooth
    if counts.all():
        return Whole(smooth, hurdle)
    return Spliced([smooth[~counts], Whole(smooth[counts], hurdle[counts])], counts.astype(np.intp))
