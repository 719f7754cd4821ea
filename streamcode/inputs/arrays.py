"""The one adapter for users' arrays: lists, numpy, masked arrays, pandas, polars and Arrow.

Each has its own way to mark a gap: None, NaN, NaT, NA, a null or a mask. `np.asarray` fails on some and
drops a mask in silence, so whatever reads numbers from a caller goes through `floats` or `unmasked`.
"""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from streamcode.errors import DataError

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Rows = NDArray[np.intp]

LN2 = float(np.log(2))


def is_gap(value: object) -> bool:
    """Whether a value is None, NaN, NaT or pandas' NA."""
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def is_masked(values: Any) -> bool:
    """Whether a mask hides any value of an array, or of the rows or numbers in a list."""
    if "numpy.ma" not in sys.modules:  # then nobody has made one, and the import is spared
        return False
    items = values if isinstance(values, Sequence) else [values]
    masks = any(issubclass(kind, np.ma.MaskedArray) for kind in set(map(type, items)))
    return masks and any(map(np.ma.is_masked, items))


def unmasked(values: Any) -> Any:
    """Put a gap (NaN, NaT or None, by type) for each value that a mask hides. Other input is unchanged."""
    if not is_masked(values):
        return values
    if isinstance(values, Sequence):
        return [None if item is np.ma.masked else unmasked(item) for item in values]
    kind = values.dtype.kind
    array = np.array(values.data, np.float64 if kind in "iu" else None if kind in "fcmM" else object)
    array[values.mask] = None
    return array


def floats(values: ArrayLike, what: str) -> Floats:
    """Read real numbers of any shape as float64, with NaN for each gap.

    Args:
        values: The caller's numbers. An array of float64 is not copied.
        what: Their name in an error.
    """
    values = unmasked(values)
    if hasattr(values, "__array__") and (values := np.asarray(values)).dtype.kind in "cmM":
        raise DataError(f"{what} must be real numbers, not {values.dtype}")
    try:
        try:
            return np.asarray(values, np.float64)
        except TypeError:  # pandas' NA is no float
            array = np.asarray(values, object)
            return np.where(np.vectorize(is_gap, [bool])(array), np.nan, array).astype(np.float64)
    except (TypeError, ValueError, OverflowError) as error:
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
