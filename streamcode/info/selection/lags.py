"""The past of every column, as candidates to explain the present of one."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from streamcode.errors import DataError, OptionError
from streamcode.info.columns import require_count
from streamcode.info.tables import Array, take_rows

MAX_CANDIDATES = 5000  # the search for pairs grows with the square of this


def lag_name(column: Any, lag: int) -> str:
    """How `streamcode forecast --lag` spells a column's value some rows back."""
    return f"{column}@{lag}"


def in_time_order(table: Mapping[Any, Array], times: Array) -> dict[Any, Array]:
    """Sort rows by their times. A row without one stays behind the row before it."""
    if np.isnan(times).all():
        return dict(table)
    rows = np.arange(len(times))
    dated = np.maximum.accumulate(np.where(np.isnan(times), np.isfinite(times).argmax(), rows))
    steps = np.diff(times[dated])
    newest_first = (steps < 0).sum() > (steps > 0).sum()
    return take_rows(table, np.lexsort((-rows if newest_first else rows, times[dated])))


def lagged(table: Mapping[Any, Array], lags: int) -> dict[str, Array]:
    """Each column from 1 to `lags` rows back, lined up with the rows from `lags` on. Nothing is copied.

    Args:
        table: Columns by name, oldest row first.
        lags: The most rows back.

    >>> lagged({"x": [1, 2, 3, 4]}, 2)
    {'x@1': [2, 3], 'x@2': [1, 2]}
    """
    require_count(lags, "lags", 1)
    if (count := lags * len(table)) > MAX_CANDIDATES:
        raise OptionError(
            f"{lags:,} lags of every column make {count:,} candidates; the limit is {MAX_CANDIDATES:,}"
        )
    if any(len(values) <= lags for values in table.values()):
        raise DataError(f"{lags:,} lags need more rows than that")
    # Recent lags come first, and so win ties.
    return {
        lag_name(name, lag): values[lags - lag : -lag]
        for lag in range(1, lags + 1)
        for name, values in table.items()
    }
