"""The tables that callers pass, as named 1-D arrays of numbers, truth values or categories.

Categories are dictionary-encoded, so that their text is looked up only once.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from streamcode.errors import DataError, describe_unknown
from streamcode.inputs.arrays import is_gap, unmasked
from streamcode.inputs.times import is_time, to_seconds

Array = NDArray[Any]
Values = Any  # a column as read: an Array of numbers or truth values, or Categories
Features = Any  # a mapping of names to columns, a pandas or polars frame, or a 2-D array (rows x columns)
Categorical = bool | Collection[Any]  # which numeric columns hold codes: all, none, or those named

_BLOCK = 1 << 16  # values that stay in the cache while they are transposed


@dataclass(frozen=True)
class Categories:
    """Row i holds `values[codes[i]]`, or a gap if its code is `len(values)`. Some values may have no row."""

    codes: Array
    values: Array
    dtype = np.dtype(object)

    @classmethod
    def of(cls, column: Array) -> Self:
        items = column.tolist()
        places = {item: place for place, item in enumerate(dict.fromkeys(items))}
        codes = np.fromiter(map(places.__getitem__, items), np.min_scalar_type(len(places)), len(items))
        return cls.coded(codes, list(places))

    @classmethod
    def coded(cls, codes: Array, values: list[Any]) -> Self:
        """Sort the values, so that results do not depend on the order of rows. A code of -1 is a gap."""
        known = [place for place, value in enumerate(values) if not is_gap(value)]
        numeric = all(isinstance(values[place], Real) for place in known)
        known.sort(key=lambda place: values[place] if numeric else str(values[place]))
        lookup = np.full(len(values) + 1, len(known), np.min_scalar_type(len(known)))
        lookup[known] = np.arange(len(known))
        ordered = [values[place] for place in known]
        return cls(lookup.take(codes), np.array(ordered) if numeric else np.fromiter(ordered, object))

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Array | slice) -> Self:
        return type(self)(self.codes[rows], self.values)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(np.fromiter([*self.values.tolist(), None], object)[self.codes], dtype)


def from_frame(series: Any) -> Categories | None:
    """The text or categories of a pandas, polars or Arrow column, coded by its own library; else None."""
    if hasattr(series, "factorize"):
        if series.dtype.name == "category":
            return Categories.coded(getattr(series, "array", series).codes, series.dtype.categories.tolist())
        if series.dtype.name.startswith(("str", "large_string")):
            codes, values = series.factorize()
            return Categories.coded(codes, values.tolist())
    elif hasattr(series, "__arrow_c_stream__") or hasattr(series, "__arrow_c_array__"):
        import pyarrow as pa  # slow to import

        column = pa.chunked_array(series if hasattr(series, "__arrow_c_stream__") else [series])
        if str(column.type).startswith(("string", "large_string", "dictionary")):
            coded = column.dictionary_encode().combine_chunks()
            codes = coded.indices.cast(pa.int32()).fill_null(-1).to_numpy()
            return Categories.coded(codes, coded.dictionary.to_pylist())
    return None


def as_column(values: Any, what: str) -> Values:
    """Read a column. Numbers with gaps become floats with NaN, and times become seconds since 1970."""
    if isinstance(values, Categories):
        return values
    values = unmasked(values)
    if len(getattr(values, "shape", (0,))) == 1 and (coded := from_frame(values)):
        return coded
    # Left to itself, numpy would turn the NaN or the 1 in a list of text into text.
    array = np.asarray(values) if hasattr(values, "__array__") else np.array(values, dtype=object)
    if array.ndim != 1:
        given = repr(values) if isinstance(values, str) else f"a {array.ndim}-D array"
        raise DataError(f"{what} must be one column of values, not {given}")
    if len(array) == 0:
        raise DataError(f"{what} has no rows")
    if array.dtype.kind in "Mm":
        return to_seconds(array)
    if array.dtype.kind == "O" and not isinstance(array[0], str):
        array = _narrowed(array)
    try:
        return array if array.dtype.kind in "biuf" else Categories.of(array)
    except TypeError:
        raise DataError(f"{what} must be one column of values, but holds lists or other containers") from None


def _narrowed(array: Array) -> Array:
    kinds = set(map(type, array))
    if any(kind.__hash__ is None for kind in kinds):
        return array
    if all(issubclass(kind, Real) for kind in kinds) or kinds <= {bool, np.bool_}:
        return np.array(array.tolist())
    if not kinds & {bool, np.bool_} and all(isinstance(x, Real | Decimal) or is_gap(x) for x in array):
        return np.array([np.nan if is_gap(value) else value for value in array], np.float64)
    if all(is_time(value) or is_gap(value) for value in array):
        return to_seconds(array)
    return array


def raw_columns(features: Features) -> dict[Any, Any]:
    """A table's columns by name, as they are. A 2-D array's are named 0, 1, ..."""
    if hasattr(features, "tocsr"):
        raise DataError("the features are a sparse matrix: rank those with rank_terms, or make them dense")
    if isinstance(features, Mapping):
        columns = dict(features)
    elif hasattr(features, "columns"):
        names = list(getattr(features, "column_names", features.columns))
        if repeated := [name for name, count in Counter(names).items() if count > 1]:
            raise DataError(f"several columns are named {repeated[0]!r}")
        columns = {name: features[name] for name in names}
    else:
        matrix = np.asanyarray(features) if hasattr(features, "__array__") else np.array(features, object)
        if matrix.ndim != 2:
            raise DataError("the features must be a mapping of names to columns, a frame or a 2-D array")
        columns = dict(enumerate(_transposed(matrix)))
    if not columns:
        raise DataError("there are no feature columns")
    return columns


def as_table(features: Features, rows: int | None = None, whose: str = "the target") -> dict[Any, Values]:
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
            raise DataError(describe_unknown(name, list(table)))


def categorical_names(categorical: Categorical, table: Collection[Any]) -> set[Any]:
    """The names of the columns whose numbers are codes, and so have no order."""
    if isinstance(categorical, bool):
        return set(table if categorical else ())
    names = [categorical] if isinstance(categorical, str) else categorical
    require_columns(names, table)
    return set(names)


def take_rows(table: Mapping[Any, Values], rows: Array | slice) -> dict[Any, Values]:
    """The same columns, with only some of their rows."""
    return {name: values[rows] for name, values in table.items()}


def spell(value: object) -> str:
    """Write a value as a person would: 3 for 3.0, true for True."""
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    return str(value).removesuffix(".0") if isinstance(value, float | np.floating) else str(value)
