"""pandas objects as Arrow tables, with a description that brings back their index, labels and dtypes."""

import contextlib
from typing import Any

import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from streamcode.codec.dataframes.buffers import as_arrow, whole
from streamcode.codec.dataframes.objects import pack, unpack, zone_name
from streamcode.errors import DataError


def to_arrow(data: Any) -> tuple[Any, Any, list[Any]]:
    """Return the table, its description, and the label of each column that holds plain values."""
    series, index = isinstance(data, pd.Series), data.index
    levels = [index.get_level_values(level) for level in range(index.nlevels)]
    columns = [data] if series else [column for _, column in data.items()]
    names = ["(index)" if level.name is None else str(level.name) for level in levels]
    names += [str(0 if column.name is None else column.name) for column in columns]
    arrays = [_to_array(name, values) for name, values in zip(names, levels + columns, strict=True)]
    schema = [
        pa.field(name, array.type, nullable=not isinstance(values.dtype, np.dtype))
        for name, array, values in zip(names, arrays, levels + columns, strict=True)
    ]
    description = {
        "dtypes": [_pack_dtype(values.dtype) for values in levels + columns],
        "index": _pack_shape(index),
        "labels": pack(data.name) if series else _pack_index(data.columns),
        "series": series,
        "step": index.step if isinstance(index, pd.RangeIndex) else None,
    }
    with contextlib.suppress(DataError):  # attrs may hold anything
        description["attrs"] = pack(dict(data.attrs))
    labels = [None] * len(levels) + [_label(column) for column in columns]
    return pa.Table.from_arrays(arrays, schema=pa.schema(schema)), description, labels


def _label(column: Any) -> str | int | None:
    if isinstance(column.dtype, pd.PeriodDtype | pd.IntervalDtype):
        return None
    return int(column.name or 0) if isinstance(column.name, int | np.integer | None) else str(column.name)


def from_arrow(table: Any, description: Any) -> Any:
    """Undo `to_arrow`."""
    dtypes = map(_unpack_dtype, description["dtypes"])
    arrays = [_from_array(whole(column), dtype) for column, dtype in zip(table.columns, dtypes, strict=True)]
    levels = len(description["index"]["names"])
    index = _build_index(arrays[:levels], description["index"])
    if step := description["step"]:
        start = int(index[0]) if len(index) else 0
        ranged = pd.RangeIndex(start, start + step * len(index), step, name=index.name)
        index = ranged if ranged.equals(index) else index  # batches that each count from 0 make no range
    columns = [pd.Series(array, dtype=array.dtype, copy=False) for array in arrays[levels:]]
    if description["series"]:
        (data,) = columns
        data.name = unpack(description["labels"])
    else:
        data = pd.DataFrame(dict(enumerate(columns)), pd.RangeIndex(len(index)))
        data.columns = _unpack_index(description["labels"])
    data.index, data.attrs = index, unpack(description.get("attrs")) or {}
    return data


def _to_array(name: str, values: Any) -> Any:
    dtype = values.dtype
    try:
        if isinstance(dtype, pd.CategoricalDtype):
            # The labels travel, not the codes, since a later batch may have other categories.
            codes, labels = values.array.codes, pa.array(_encode(dtype.categories), pa.large_binary())
            return labels.take(pa.array(codes, mask=codes < 0))
        if dtype == np.dtype(object):
            return pa.array(_encode(values), pa.large_binary())
        if isinstance(dtype, np.dtype):
            return as_arrow(np.asarray(values, dtype.newbyteorder("=")), pa.from_numpy_dtype(dtype))
        array = whole(pa.array(values.array))
    except (pa.ArrowException, TypeError, ValueError) as error:
        reason = error if isinstance(error, DataError) else f"its values of type {dtype} cannot be compressed"
        raise DataError(f"column {name!r}: {reason}") from None
    return array.storage if isinstance(dtype, pd.PeriodDtype | pd.IntervalDtype) else array


def _from_array(array: Any, dtype: Any) -> Any:
    if dtype is None:
        return pd.arrays.ArrowExtensionArray(array)
    if isinstance(dtype, pd.CategoricalDtype):
        known = pa.array(_encode(dtype.categories), pa.large_binary())
        labels = pa.concat_arrays([known, array.drop_null()]).unique()
        if len(labels) > len(known):
            dtype = pd.CategoricalDtype(
                pd.Index(_decode(labels).tolist(), tupleize_cols=False), dtype.ordered
            )
        return pd.Categorical.from_codes(pc.index_in(array, labels).fill_null(-1).to_numpy(), dtype=dtype)
    if not isinstance(dtype, np.dtype):
        return dtype.__from_arrow__(array)
    return _decode(array) if dtype.kind == "O" else array.to_numpy(zero_copy_only=False).astype(dtype)


def _encode(values: Any) -> list[bytes]:
    return list(map(msgspec.msgpack.Encoder().encode, map(pack, values.tolist())))


def _decode(array: Any) -> Any:
    return np.fromiter(map(unpack, map(msgspec.msgpack.decode, array.to_pylist())), object, len(array))


def _pack_dtype(dtype: Any) -> list[Any]:
    if isinstance(dtype, pd.CategoricalDtype):
        return ["category", _pack_index(dtype.categories), bool(dtype.ordered)]
    if isinstance(dtype, pd.StringDtype):
        return ["string", dtype.storage, pack(dtype.na_value)]
    if isinstance(dtype, pd.DatetimeTZDtype):
        return ["zoned", dtype.unit, zone_name(dtype.tz)]
    return ["arrow"] if isinstance(dtype, pd.ArrowDtype) else ["named", str(dtype)]


def _unpack_dtype(packed: list[Any]) -> Any:
    """Return the dtype, or None for one that Arrow's own type gives."""
    match packed:
        case ["category", categories, ordered]:
            return pd.CategoricalDtype(_unpack_index(categories), ordered)
        case ["string", storage, missing]:
            return pd.StringDtype(storage, unpack(missing))
        case ["zoned", unit, zone]:
            return pd.DatetimeTZDtype(unit, zone)
        case ["named", name]:
            return pd.api.types.pandas_dtype(name)
    return None


def _pack_shape(index: Any) -> dict[str, Any]:
    frequency = getattr(index, "freqstr", None) if not isinstance(index, pd.PeriodIndex) else None
    return {"names": [*map(pack, index.names)], "multi": isinstance(index, pd.MultiIndex), "freq": frequency}


def _build_index(arrays: list[Any], shape: dict[str, Any]) -> Any:
    names = list(map(unpack, shape["names"]))
    levels = [pd.Index(array, dtype=array.dtype, tupleize_cols=False) for array in arrays]
    if shape["multi"]:
        return pd.MultiIndex.from_arrays(levels, names=names)
    index = levels[0].set_names([names[0]])
    if shape["freq"]:
        with contextlib.suppress(ValueError):  # a custom calendar's name does not say its holidays
            index.freq = shape["freq"]
    return index


def _pack_index(index: Any) -> Any:
    """Pack a short index whole: the labels of columns, or categories."""
    if isinstance(index, pd.RangeIndex):
        return {"range": [index.start, index.stop, index.step], **_pack_shape(index)}
    levels = [index.get_level_values(level) for level in range(index.nlevels)]
    packed = [[_pack_dtype(each.dtype), pack(each.tolist())] for each in levels]
    return {"levels": packed, **_pack_shape(index)}


def _unpack_index(packed: Any) -> Any:
    if "range" in packed:
        return pd.RangeIndex(*packed["range"], name=unpack(packed["names"][0]))
    levels = [
        pd.Index(unpack(values), dtype=_unpack_dtype(dtype), tupleize_cols=False)
        for dtype, values in packed["levels"]
    ]
    return _build_index(levels, packed)
