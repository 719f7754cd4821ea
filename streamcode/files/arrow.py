"""Arrow arrays as a table's columns, and tests on cells of text."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from streamcode.codec.dataframes.buffers import as_arrow, as_mask, as_numpy, numpy_dtype, whole
from streamcode.files.table import Column

Cells = Any  # an Arrow array of strings, with no nulls


def matching(cells: Cells, pattern: str) -> NDArray[np.bool_]:
    """Say which cells match a pattern whole, in any letter case."""
    return as_mask(pc.match_substring_regex(cells, f"^(?:{pattern})$", ignore_case=True))


def select(array: Any, mask: NDArray[np.bool_]) -> Any:
    return array if mask.all() else array.filter(as_arrow(mask, pa.bool_()))


def spread(values: Column, present: NDArray[np.bool_]) -> Column:
    """Put values where `present` holds, and NaN, NaT or None elsewhere."""
    if present.all():
        return values if values.flags.writeable else values.copy()
    column = np.full(len(present), None, values.dtype if values.dtype.kind in "fMmO" else np.float64)
    column[present] = values
    return column


def to_column(array: Any) -> Column:
    """Turn any Arrow array into a table's column."""
    array = whole(array)
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    present = as_mask(array.is_valid())
    return spread(_values(select(array, present)), present)


def _values(array: Any) -> Column:
    kind = array.type
    if pa.types.is_boolean(kind):
        return as_mask(array)
    if pa.types.is_decimal(kind):
        return _values(array.cast(pa.string()).cast(pa.float64()))  # the direct cast rounds twice
    if pa.types.is_date(kind):
        return _values(array.cast(pa.timestamp("us")))
    if (dtype := numpy_dtype(kind)) is not None and not pa.types.is_time(kind):
        return as_numpy(array, dtype)
    return np.array([str(value) for value in array.to_pylist()], object)


def from_column(column: Column) -> Any:
    """Turn a column into an Arrow array, in which NaT, None and masked values are null."""
    if column.dtype.kind in "iuf" and not np.ma.isMaskedArray(column):
        native = column.astype(column.dtype.newbyteorder("="), copy=False)
        return as_arrow(native, pa.from_numpy_dtype(native.dtype))
    return pa.array(column, from_pandas=column.dtype.kind in "MmO")
