"""Checks on the series and the options that `Forecaster`, `backtest` and `fit` are given."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from streamcode.errors import DataError, OptionError
from streamcode.inputs.arrays import Floats, floats, refuse

CRITERIA = ("information", "squared-error")
LARGEST = 1e290  # leaves room for differences and outer quantiles


def as_series(values: ArrayLike, what: str = "values") -> Floats:
    """One series as floats, with NaN for each gap."""
    series = floats(values, what)
    if series.ndim > 2 or (series.ndim == 2 and series.shape[1] != 1):
        raise DataError(f"{what} must be one series, not an array of the shape {series.shape}")
    series = series.ravel()
    refuse(np.abs(series) > LARGEST, f"{what} must be finite and within ±{LARGEST:g}; NaN marks a gap")
    return series


def one_of(option: str, value: str, choices: Sequence[str]) -> None:
    if value not in choices:
        raise OptionError(f"{option} must be one of {', '.join(choices)}, not {value!r}")


def whole_number(option: str, value: object, least: int, most: int) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or not least <= int(value) <= most:
        raise OptionError(f"{option} must be a whole number from {least:,} to {most:,}, not {value!r}")
    return int(value)
