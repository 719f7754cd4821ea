"""Arrow's buffers as numpy arrays.

Arrow's own `array` and `to_numpy` import pandas where it is installed, which takes longer than most jobs.
"""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray


def numpy_dtype(kind: Any) -> np.dtype[Any] | None:
    """The numpy type that has the same bytes as an Arrow type, if there is one."""
    if pa.types.is_timestamp(kind) or pa.types.is_duration(kind):
        return np.dtype(f"{'M' if pa.types.is_timestamp(kind) else 'm'}8[{kind.unit}]")
    if pa.types.is_floating(kind):
        return np.dtype(f"f{kind.byte_width}")
    if pa.types.is_integer(kind) or pa.types.is_date(kind) or pa.types.is_time(kind):
        return np.dtype(f"{'u' if pa.types.is_unsigned_integer(kind) else 'i'}{kind.byte_width}")
    return None


def as_numpy(array: Any, dtype: Any) -> NDArray[Any]:
    """View the values of a fixed-width array. What stands in the place of a null is arbitrary."""
    if len(array) == 0:
        return np.empty(0, np.dtype(dtype))
    return np.frombuffer(array.buffers()[1], dtype, len(array), array.offset * np.dtype(dtype).itemsize)


def as_mask(flags: Any) -> NDArray[np.bool_]:
    """Arrow's booleans as numpy's."""
    return as_numpy(flags.cast(pa.uint8()), np.bool_)


def as_arrow(values: NDArray[Any], kind: Any, validity: bytes | None = None) -> Any:
    """View native values as an Arrow array. `validity` has a bit a row, which is 0 for a null."""
    data = bitmap(values) if pa.types.is_boolean(kind) else np.ascontiguousarray(values).view(np.uint8)
    buffers = [None if validity is None else pa.py_buffer(validity), pa.py_buffer(data)]
    return pa.Array.from_buffers(kind, len(values), buffers)


def as_binary(values: list[bytes | None]) -> Any:
    """Byte strings as an Arrow array, in which None is a null."""
    places = {value: place for place, value in enumerate(dict.fromkeys(values))}
    labels = [label or b"" for label in places]
    ends = np.cumsum([0, *map(len, labels)], dtype=np.int64)
    validity = bitmap(np.arange(len(labels)) != places.get(None, -1))
    buffers = [pa.py_buffer(each) for each in (validity, ends, b"".join(labels))]
    codes = np.fromiter(map(places.__getitem__, values), np.int32, len(values))
    return pa.Array.from_buffers(pa.large_binary(), len(labels), buffers).take(as_arrow(codes, pa.int32()))


def bitmap(mask: NDArray[np.bool_]) -> bytes:
    """Pack flags as Arrow does, the lowest bit first."""
    return np.packbits(mask, bitorder="little").tobytes()


def whole(column: Any) -> Any:
    """Join the chunks of a column, copying only if there are several."""
    if not isinstance(column, pa.ChunkedArray):
        return column
    if column.num_chunks == 0:
        return pa.nulls(0, column.type)
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
