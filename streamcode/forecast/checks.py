"""What `Forecaster`, `backtest` and `fit` accept as a series and as a criterion."""

import numpy as np
from numpy.typing import ArrayLike

from streamcode.errors import DataError
from streamcode.inputs.arrays import Flags, Floats, floats, refuse

CRITERIA = ("information", "squared-error")
LARGEST = 1e290  # leaves room for differences and outer quantiles


def as_series(values: ArrayLike, what: str = "values") -> Floats:
    """One series as floats, with NaN for each gap."""
    series = floats(values, what)
    if series.ndim > 2 or (series.ndim == 2 and series.shape[1] != 1):
        raise DataError(f"{what} must be one series, not an array of the shape {series.shape}")
    series = series.ravel()
    refuse(np.abs(series) > LARGEST, f"{what} must be finite and within ±{LARGEST:g}; NaN scores a gap")
    return series


def fractional(values: Floats) -> Flags:
    """Which samples show that a series is not one of counts. Gaps do not."""
    return (np.floor(values) < values) | (np.abs(values) > 2**50)
