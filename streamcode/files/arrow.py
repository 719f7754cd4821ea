"""Arrow arrays to numpy columns and back.

Arrow's own `to_numpy` imports pandas where it is installed, which takes longer than reading most files.
"""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from streamcode.files.table import Column

Cells = Any  # an Arrow array of strings, with no nulls


def as_numpy(array: Any, dtype: Any) -> Column:
    """View the values of a fixed-width array. What stands in the place of a null is arbitrary."""
    if len(array) == 0:
        return np.empty(0, dtype)
    size = np.dtype(dtype).itemsize
    return np.frombuffer(array.buffers()[1], dtype, len(array), array.offset * size)


def as_mask(flags: Any) -> NDArray[np.bool_]:
    return as_numpy(flags.cast(pa.uint8()), np.bool_)


def as_bitmap(mask: NDArray[np.bool_]) -> Any:
    return pa.py_buffer(np.packbits(mask, bitorder="little"))


def as_flags(mask: NDArray[np.bool_]) -> Any:
    return pa.Array.from_buffers(pa.bool_(), len(mask), [None, as_bitmap(mask)])


def matching(cells: Cells, pattern: str) -> NDArray[np.bool_]:
    """Say which cells match a pattern whole, in any letter case."""
    return as_mask(pc.match_substring_regex(cells, f"^(?:{pattern})$", ignore_case=True))


def select(array: Any, mask: NDArray[np.bool_]) -> Any:
    return array if mask.all() else array.filter(as_flags(mask))


def spread(values: Column, present: NDArray[np.bool_]) -> Column:
    """Put values where `present` holds, and NaN, NaT or None elsewhere."""
    if present.all():
        return values if values.flags.writeable else values.copy()
    column = np.full(len(present), None, values.dtype if values.dtype.kind in "fMmO" else np.float64)
    column[present] = values
    return column


def to_column(array: Any) -> Column:
    """Turn any Arrow array into a table's column."""
    if isinstance(array, pa.ChunkedArray):
        array = array.combine_chunks()
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    present = as_mask(array.is_valid())
    return spread(_values(select(array, present)), present)


def _values(array: Any) -> Column:
    kind = array.type
    if pa.types.is_boolean(kind):
        return as_mask(array)
    if pa.types.is_integer(kind) or pa.types.is_floating(kind):
        letter = "f" if pa.types.is_floating(kind) else "i" if pa.types.is_signed_integer(kind) else "u"
        return as_numpy(array, f"{letter}{kind.byte_width}")
    if pa.types.is_decimal(kind):
        return _values(array.cast(pa.string()).cast(pa.float64()))  # the direct cast rounds twice
    if pa.types.is_date(kind):
        return _values(array.cast(pa.timestamp("us")))
    if pa.types.is_timestamp(kind) or pa.types.is_duration(kind):
        return as_numpy(array, f"{'M' if pa.types.is_timestamp(kind) else 'm'}8[{kind.unit}]")
    return np.array([str(value) for value in array.to_pylist()], object)


def from_column(column: Column) -> Any:
    """Turn a column into an Arrow array, in which NaT, None and masked values are null."""
    if column.dtype.kind in "iuf" and not np.ma.isMaskedArray(column):
        column = np.ascontiguousarray(column, column.dtype.newbyteorder("="))
        return pa.Array.from_buffers(
            pa.from_numpy_dtype(column.dtype), len(column), [None, pa.py_buffer(column)]
        )
    return pa.array(column, from_pandas=column.dtype.kind in "MmO")
