"""Turns what callers pass into float arrays, and refuses bad rows by number."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from streamcode.errors import DataError

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Rows = NDArray[np.intp]

LN2 = float(np.log(2))


def floats(values: ArrayLike, what: str) -> Floats:
    try:
        return np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise DataError(f"{what} must be numbers: {error}") from None


def refuse(bad: Flags, problem: str) -> None:
    """Raise for the first row that is `bad` anywhere. Rows count from 1, as in a table."""
    rows = np.flatnonzero(bad if bad.ndim == 1 else bad.any(axis=1))
    if len(rows):
        more = f" (and {len(rows) - 1:,} more)" if len(rows) > 1 else ""
        raise DataError(f"row {rows[0] + 1}{more}: {problem}")


def columns(**named: ArrayLike) -> list[Floats]:
    """One finite number or NaN a row for each argument; a single number stands for every row."""
    arrays = [np.atleast_1d(floats(values, what)) for what, values in named.items()]
    for what, array in zip(named, arrays, strict=True):
        if array.ndim != 1:
            raise DataError(f"{what} must have one number a row, not the shape {array.shape}")
        refuse(np.isinf(array), f"{what} is infinite")
    if len({len(array) for array in arrays} - {1}) > 1:
        lengths = ", ".join(f"{what} has {len(array)}" for what, array in zip(named, arrays, strict=True))
        raise DataError(f"the numbers of rows differ: {lengths}")
    return list(np.broadcast_arrays(*arrays))


def table(values: ArrayLike, what: str) -> Floats:
    """Several finite numbers or NaN a row; a flat list is one row."""
    array = np.atleast_2d(floats(values, what))
    if array.ndim != 2 or not array.shape[1]:
        raise DataError(f"{what} must have the shape (rows, columns), not {array.shape}")
    refuse(np.isinf(array), f"one of the {what} is infinite")
    return array


def quietly() -> Any:
    """Missing rows and zero widths make NaN and infinities on purpose."""
    return np.errstate(all="ignore")
