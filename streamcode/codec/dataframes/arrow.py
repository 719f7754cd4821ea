"""An Arrow table as one numeric column a field, and an extra for what numbers cannot hold."""

from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from streamcode.codec.dataframes.buffers import as_arrow, as_mask, as_numpy, bitmap, numpy_dtype, whole

Column = NDArray[Any]
Extra = tuple[bytes | None, Any]  # which rows are not null, and the labels or whatever else the numbers omit

_TEXT = (pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.large_binary(), pa.binary_view())


def split_table(table: Any) -> tuple[dict[str, Column], list[Extra | None], list[str]]:
    """Return the columns, their extras, and the names of the columns that hold no plain numbers."""
    columns, extras, exact = {}, [], []
    seen: Counter[str] = Counter()
    for field, array in zip(table.schema, table.columns, strict=True):
        name = field.name
        while name in columns:
            seen[field.name] += 1
            name = f"{field.name}_{seen[field.name] + 1}"
        columns[name], extra = _split(whole(array))
        extras.append(None if extra == (None, None) else extra)
        if not (pa.types.is_integer(field.type) or pa.types.is_floating(field.type)):
            exact.append(name)
    return columns or {"rows": np.zeros(table.num_rows, np.uint8)}, extras, exact


def join_table(schema: Any, columns: dict[str, Column], extras: list[Extra | None] | None) -> Any:
    if not schema.types:
        return pa.table([pa.nulls(len(columns["rows"]))], ["rows"]).select([])
    parts = zip(schema.types, columns.values(), extras or [None] * len(schema), strict=True)
    table = pa.Table.from_arrays(
        [_join(kind, values, *extra or (None, None)) for kind, values, extra in parts], schema=schema
    )
    table.validate(full=True)
    return table


def _split(array: Any) -> tuple[Column, Extra]:
    kind = array.type
    if isinstance(kind, pa.BaseExtensionType):
        return _split(array.storage)
    if pa.types.is_dictionary(kind):
        values, (validity, _) = _split(array.indices)
        return values, (validity, _serialize(array.dictionary))
    if kind in _TEXT:
        coded = array.cast(pa.large_binary()).dictionary_encode()
        values, (validity, _) = _split(coded.indices)
        return values, (validity, coded.dictionary.to_pylist())
    if pa.types.is_boolean(kind):
        values = as_mask(array)
    elif (dtype := numpy_dtype(kind)) is not None:
        values = as_numpy(array, dtype)
    elif _is_short_decimal(kind):
        values = as_numpy(array, (_decimal_word(kind), (max(1, kind.byte_width // 8),)))[:, 0]
    else:
        return np.zeros(len(array), np.uint8), (None, _serialize(array))
    if array.null_count == 0:
        return values, (None, None)
    present = as_mask(array.is_valid())
    if not present.any():
        return np.zeros_like(values), (bitmap(present), None)
    # A null repeats the value before it, which costs next to nothing and leaves the model undisturbed.
    latest = np.maximum.accumulate(np.where(present, np.arange(len(array)), present.argmax()))
    return values[latest], (bitmap(present), None)


def _join(kind: Any, values: Column, validity: bytes | None, other: Any) -> Any:
    if isinstance(kind, pa.BaseExtensionType):
        return kind.wrap_array(_join(kind.storage_type, values, validity, other))
    if pa.types.is_dictionary(kind):
        codes = as_arrow(values, kind.index_type, validity)
        return pa.DictionaryArray.from_arrays(codes, _deserialize(other), ordered=kind.ordered)
    if kind in _TEXT:
        ends = np.cumsum([0, *map(len, other)], dtype=np.int64)
        buffers = [None, pa.py_buffer(ends), pa.py_buffer(b"".join(other))]
        labels = pa.Array.from_buffers(pa.large_binary(), len(other), buffers)
        return labels.take(as_arrow(values, pa.int32(), validity)).cast(kind)
    if other is not None:
        return _deserialize(other)
    if _is_short_decimal(kind):
        values = np.column_stack([values, *[values >> 63] * (kind.byte_width // 8 - 1)])
    return as_arrow(values, kind, validity)


def _is_short_decimal(kind: Any) -> bool:
    return bool(pa.types.is_decimal(kind) and kind.precision <= 18)


def _decimal_word(kind: Any) -> str:
    return f"<i{min(8, kind.byte_width)}"


def _serialize(array: Any) -> bytes:
    sink = pa.BufferOutputStream()
    batch = pa.RecordBatch.from_arrays([array], [""])
    with pa.ipc.new_stream(sink, batch.schema) as writer:
        writer.write_batch(batch)
    return bytes(sink.getvalue())


def _deserialize(stream: bytes) -> Any:
    return pa.ipc.open_stream(stream).read_next_batch().column(0)
