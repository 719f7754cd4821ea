"""Forward selection of lags by backtest. A lag may tell of a series, yet add nothing to its own past."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamcode.forecast.series import series_of
from streamcode.forecast.tables.columns import Request, backtest_each
from streamcode.inputs.arrays import Floats
from streamcode.inputs.zones import Times
from streamcode.scoring.distributions.base import LEVELS, pinball

_WORTH = 0.003  # of the loss
_SURE = 2.0  # standard errors
_MOST_LAGS = 12


def helpful_lags(
    columns: Mapping[str, NDArray[Any]], name: str, times: Times | None, lags: list[str]
) -> list[str]:
    """Try the lags in turn, and keep each that clearly lowers the pinball loss one step ahead.

    Args:
        columns, name, times: As for `series_of`.
        lags: Such as "wind@2", the likeliest first.
    """

    def losses(chosen: list[str]) -> Floats:
        series = series_of(columns, name, times, chosen, lambda _: None)
        forecast = backtest_each([series], Request(1, "information", None, None))[0].forecast
        each = pinball(series.values[:, None], forecast.quantile(LEVELS), LEVELS).mean(axis=1)
        each = each[~np.isnan(each)]
        return np.asarray(each[len(each) // 4 :])  # the first rows pay for learning

    kept: list[str] = []
    best = losses(kept)
    for lag in lags[:_MOST_LAGS]:
        tried = losses([*kept, lag])
        gains = best - tried
        if gains.mean() > max(_WORTH * best.mean(), _SURE * gains.std() / np.sqrt(len(gains))):
            kept, best = [*kept, lag], tried
    return kept
