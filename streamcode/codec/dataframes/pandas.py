"""pandas objects as Arrow tables, with a description that brings back their index, labels and dtypes."""

import contextlib
from typing import Any

import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa

from streamcode.codec.dataframes.buffers import whole
from streamcode.codec.dataframes.objects import pack, unpack, zone_name
from streamcode.errors import DataError


def to_arrow(data: Any) -> tuple[Any, Any, Any, list[int]]:
    """Return the table, its description, the range that indexes it, and the columns to keep exact."""
    series, index = isinstance(data, pd.Series), data.index
    ranged = isinstance(index, pd.RangeIndex)
    levels = [] if ranged else [index.get_level_values(level) for level in range(index.nlevels)]
    columns = [data] if series else [column for _, column in data.items()]
    names = ["index" if level.name is None else str(level.name) for level in levels]
    names += [str(column.name) for column in columns]
    arrays = [_to_array(name, values) for name, values in zip(names, levels + columns, strict=True)]
    description = {
        "dtypes": [_pack_dtype(values.dtype) for values in levels + columns],
        "index": _pack_shape(index),
        "labels": pack(data.name) if series else _pack_index(data.columns),
        "series": series,
    }
    with contextlib.suppress(DataError):  # attrs may hold anything
        description["attrs"] = pack(dict(data.attrs))
    table = pa.table(arrays, names) if arrays else pa.table([pa.nulls(len(data))], ["rows"])
    exact = [
        at for at, values in enumerate(levels + columns) if at < len(levels) or values.dtype.kind not in "iuf"
    ]
    return table, description, [index.start, index.step] if ranged else None, exact


def from_arrow(table: Any, description: Any, own: Any) -> Any:
    dtypes = map(_unpack_dtype, description["dtypes"])
    arrays = [_from_array(whole(column), dtype) for column, dtype in zip(table.columns, dtypes, strict=False)]
    if own:
        start, step = own
        name = unpack(description["index"]["names"][0])
        index = pd.RangeIndex(start, start + step * len(table), step, name=name)
    else:
        count = len(description["index"]["names"])
        index, arrays = _build_index(arrays[:count], description["index"]), arrays[count:]
    columns = [pd.Series(array, dtype=array.dtype, copy=False) for array in arrays]
    if description["series"]:
        (data,) = columns
        data.name = unpack(description["labels"])
    else:
        data = pd.DataFrame(dict(enumerate(columns)), pd.RangeIndex(len(index)))
        data.columns = _unpack_index(description["labels"])
    data.index, data.attrs = index, unpack(description.get("attrs")) or {}
    return data


def _to_array(name: str, values: Any) -> Any:
    try:
        if isinstance(values.dtype, pd.CategoricalDtype):
            return pa.array(values.array.codes)
        if values.dtype == object:
            encode = msgspec.msgpack.Encoder().encode
            return pa.array([encode(pack(value)) for value in values.tolist()], pa.large_binary())
        if isinstance(values.dtype, np.dtype):
            native = np.asarray(values, values.dtype.newbyteorder("="))
            return pa.array(native, from_pandas=values.dtype.kind in "Mm")
        array = whole(pa.array(values.array))
    except (pa.ArrowException, TypeError, ValueError) as error:
        reason = error if isinstance(error, DataError) else f"its type {values.dtype} cannot be compressed"
        raise DataError(f"column {name!r}: {reason}") from None
    return array.storage if isinstance(values.dtype, pd.PeriodDtype | pd.IntervalDtype) else array


def _from_array(array: Any, dtype: Any) -> Any:
    if dtype is None:
        return pd.arrays.ArrowExtensionArray(array)
    if isinstance(dtype, pd.CategoricalDtype):
        return pd.Categorical.from_codes(array.to_numpy(), dtype=dtype)
    if not isinstance(dtype, np.dtype):
        return dtype.__from_arrow__(array)
    if dtype.kind == "O":
        return np.fromiter(
            (unpack(msgspec.msgpack.decode(each)) for each in array.to_pylist()), object, len(array)
        )
    return array.to_numpy(zero_copy_only=False).astype(dtype)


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
    return {
        "names": list(map(pack, index.names)),
        "multi": isinstance(index, pd.MultiIndex),
        "freq": frequency,
    }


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
    return {
        "levels": [[_pack_dtype(each.dtype), pack(each.tolist())] for each in levels],
        **_pack_shape(index),
    }


def _unpack_index(packed: Any) -> Any:
    if "range" in packed:
        return pd.RangeIndex(*packed["range"], name=unpack(packed["names"][0]))
    levels = [
        pd.Index(unpack(values), dtype=_unpack_dtype(dtype), tupleize_cols=False)
        for dtype, values in packed["levels"]
    ]
    return _build_index(levels, packed)
