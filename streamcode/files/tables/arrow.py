"""Arrow arrays as a table's columns, and tests on fields of text."""

import contextlib
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from streamcode.codec.dataframes.buffers import (
    as_arrow,
    as_binary,
    as_mask,
    as_numpy,
    bitmap,
    numpy_dtype,
    whole,
)
from streamcode.errors import DataError
from streamcode.files.tables.arrow_times import require_finite, with_plain_periods
from streamcode.files.tables.table import Column, Table, distinct_names
from streamcode.inputs.zones import Times, Zone

Fields = Any  # an Arrow array of strings, with no nulls
TOO_LONG = "has gaps among whole numbers too long for a float"


def matching(fields: Fields, pattern: str) -> NDArray[np.bool_]:
    """Say which fields match a pattern whole, in any letter case."""
    return as_mask(pc.match_substring_regex(fields, f"^(?:{pattern})$", ignore_case=True))


def lengths(fields: Fields) -> NDArray[np.int64]:
    """Each field's bytes."""
    return as_numpy(pc.binary_length(fields).cast(pa.int64()), np.int64)


def cast_to_first(fields: Fields, kinds: Iterable[Any]) -> Column | None:
    """Parse text as the first of some Arrow types that takes all of it, or return None."""
    for kind in kinds:
        with contextlib.suppress(pa.ArrowInvalid):
            fields[:256].cast(kind)  # a cast goes on past its first failure, and failures are slow
            return _values(fields.cast(kind)).copy()
    return None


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
    return np.array([str(value) for value in to_python(array)], object)


def to_python(array: Any) -> list[Any]:
    try:
        return list(array.to_pylist())
    except (ValueError, OverflowError):
        raise DataError(f"a column of type {array.type} holds times that fit only in Parquet") from None


def from_column(column: Column | Times) -> Any:
    """Turn a column into an Arrow array, in which NaT and None are null."""
    if isinstance(column, Times):
        name = column.zone.name if column.zone else None
        if column.zone and not name:  # no type holds several offsets
            return from_column(np.array([text.replace(" ", "T") or None for text in column.text()], object))
        return from_column(column.instants).view(pa.timestamp("us", name))
    if column.dtype.kind in "OUST":
        values = column.tolist()
        if not all(value is None or isinstance(value, str | bytes) for value in values):
            return pa.array(values, from_pandas=True)
        array = as_binary([value.encode() if isinstance(value, str) else value for value in values])
        return array if column.dtype.kind == "S" else array.cast(pa.string())
    if column.dtype.kind not in "biufMm" or column.dtype.itemsize > 8:
        raise DataError(f"values of type {column.dtype} fit only in an npy file")
    native = column.astype(column.dtype.newbyteorder("="), copy=False)
    if native.dtype.kind not in "Mm":
        return as_arrow(native, pa.from_numpy_dtype(native.dtype))
    unit, step = np.datetime_data(native.dtype)
    if unit not in ("s", "ms", "us", "ns") or step != 1:
        native = native.astype(f"{native.dtype.kind}8[{unit if unit in ('ms', 'us', 'ns') else 's'}]")
    return as_arrow(native, pa.from_numpy_dtype(native.dtype), bitmap(~np.isnat(native)))


def from_columns(columns: Mapping[str, Column | Times]) -> Any:
    return pa.Table.from_arrays([from_column(column) for column in columns.values()], list(map(str, columns)))


def flattened(table: Any) -> dict[str, Any]:
    """The columns of an Arrow table by distinct names, with one for each leaf of a struct."""
    while any(pa.types.is_struct(field.type) for field in table.schema):
        table = table.flatten()
    return dict(zip(distinct_names(table.column_names), table.columns, strict=True))


def to_table(table: Any) -> Table:
    """Turn an Arrow table into ours. A column that would change gets a doubt."""
    ours = Table()
    for name, array in flattened(with_plain_periods(table, spelt=False)).items():
        try:
            require_finite(name, array)
        except DataError as error:
            ours[name], ours.doubts[name] = np.full(len(array), np.datetime64("NaT"), "M8[us]"), str(error)
            continue
        ours[name] = to_column(array)
        if getattr(array.type, "tz", None):
            ours.zones[name] = Zone(pa.lib.string_to_tzinfo(array.type.tz))
        if pa.types.is_integer(array.type) and array.null_count and (np.abs(ours[name]) >= 2**53).any():
            ours.doubts[name] = f"column {name!r} {TOO_LONG}; Parquet, CSV and JSON lines hold them"
    return ours
