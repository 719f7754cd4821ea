"""The tables that callers pass, as named 1-D arrays of numbers, truth values or categories."""

from collections.abc import Collection, Iterable, Mapping
from difflib import get_close_matches
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamcode.errors import DataError

Array = NDArray[Any]
Features = Any  # a mapping of names to columns, a pandas or polars frame, or a 2-D array (rows x columns)
Categorical = bool | Collection[Any]  # which numeric columns hold codes: all, none, or those named

_BLOCK = 1 << 16  # values that stay in the cache while they are transposed


def is_gap(value: object) -> bool:
    """Whether a value is None, NaN, NaT or pandas' NA."""
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def as_column(values: Any, what: str) -> Array:
    """Read a column. Numbers with gaps become floats with NaN, and times become seconds since 1970."""
    if isinstance(values, np.ma.MaskedArray):
        values = values.tolist()
    # Left to itself, numpy would turn the NaN or the 1 in a list of text into text.
    array = np.asarray(values) if hasattr(values, "__array__") else np.array(values, dtype=object)
    if array.ndim != 1:
        raise DataError(f"{what} must be one column of values, not a {array.ndim}-D array")
    if len(array) == 0:
        raise DataError(f"{what} has no rows")
    if array.dtype.kind in "Mm":
        zero = np.datetime64(0, "s") if array.dtype.kind == "M" else np.timedelta64(0, "s")
        return np.asarray((array - zero) / np.timedelta64(1, "s"))
    if array.dtype.kind == "O" and not isinstance(array[0], str):
        return _narrowed(array, what)
    return array


def _narrowed(array: Array, what: str) -> Array:
    kinds = set(map(type, array))
    if any(kind.__hash__ is None for kind in kinds):
        raise DataError(f"{what} must be one column of values, but holds lists or other containers")
    if all(issubclass(kind, Real) for kind in kinds) or kinds <= {bool, np.bool_}:
        return np.array(array.tolist())
    if not kinds & {bool, np.bool_} and all(isinstance(value, Real) or is_gap(value) for value in array):
        return np.array([np.nan if is_gap(value) else value for value in array], np.float64)
    return array


def raw_columns(features: Features) -> dict[Any, Any]:
    """A table's columns by name, as they are. A 2-D array's are named 0, 1, ..."""
    if hasattr(features, "tocsr"):
        raise DataError("the features are a sparse matrix: rank those with rank_terms, or make them dense")
    if isinstance(features, Mapping) or hasattr(features, "columns"):
        names = list(features if isinstance(features, Mapping) else features.columns)
        columns = {name: features[name] for name in names}
    else:
        matrix = np.asanyarray(features) if hasattr(features, "__array__") else np.array(features, object)
        if matrix.ndim != 2:
            raise DataError("the features must be a mapping of names to columns, a frame or a 2-D array")
        columns = dict(enumerate(_transposed(matrix)))
    if not columns:
        raise DataError("there are no feature columns")
    return columns


def as_table(features: Features, rows: int | None = None, whose: str = "the target") -> dict[Any, Array]:
    """Read a table, whose columns must have one length."""
    table = {name: as_column(values, f"column {name!r}") for name, values in raw_columns(features).items()}
    other = whose if rows else f"column {next(iter(table))!r}"
    rows = rows or len(next(iter(table.values())))
    for name, values in table.items():
        if len(values) != rows:
            raise DataError(f"column {name!r} has {len(values):,} rows, but {other} has {rows:,}")
    return table


def _transposed(matrix: Array) -> Array:
    """Read a matrix of small whole numbers once, rather than once for each column."""
    if type(matrix) is not np.ndarray or matrix.dtype.kind not in "iu" or matrix.flags.f_contiguous:
        return matrix.T
    columns = np.empty(matrix.shape[::-1], np.uint8)
    step = max(64, _BLOCK // matrix.shape[1])
    for at in range(0, len(matrix), step):
        block = matrix[at : at + step]
        if not 0 <= np.bitwise_or.reduce(block, axis=None) <= 255:
            return matrix.T
        columns[:, at : at + step] = block.astype(np.uint8).T
    return columns


def require_columns(names: Iterable[Any], table: Collection[Any]) -> None:
    """Refuse a name that is not in the table, and suggest the nearest."""
    for name in names:
        if name not in table:
            known = [str(column) for column in table]
            folded = {column.casefold(): column for column in known}
            near = [folded[match] for match in get_close_matches(str(name).casefold(), folded, n=1)]
            listed = ", ".join(map(repr, list(table)[:12])) + (", ..." if len(known) > 12 else "")
            hint = f"did you mean {near[0]!r}?" if near and near != [str(name)] else f"there are {listed}"
            raise DataError(f"there is no column {name!r}; {hint}")


def categorical_names(categorical: Categorical, table: Collection[Any]) -> set[Any]:
    """The names of the columns whose numbers are codes, and so have no order."""
    if isinstance(categorical, bool):
        return set(table if categorical else ())
    names = [categorical] if isinstance(categorical, str) else categorical
    require_columns(names, table)
    return set(names)


def take_rows(table: Mapping[Any, Array], rows: Array | slice) -> dict[Any, Array]:
    """The same columns, with only some of their rows."""
    return {name: values[rows] for name, values in table.items()}


def spell(value: object) -> str:
    """Write a value as a person would: 3 for 3.0, true for True."""
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    return str(value).removesuffix(".0") if isinstance(value, float | np.floating) else str(value)
