"""Writes Arrow tables as CSV, TSV or JSON lines."""

import contextlib
import math
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, BinaryIO

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamcode.codec.dataframes.buffers import as_binary, whole
from streamcode.errors import DataError
from streamcode.files.tables.arrow import to_python
from streamcode.files.tables.arrow_times import require_finite, with_plain_periods

_BATCH_VALUES, _LEAST_BATCH_ROWS = 1 << 18, 256  # a batch costs some time a column
_TIME_TYPES = (pa.date32(), *map(pa.timestamp, ("s", "ms", "us", "ns")))


def write_text(tables: Iterable[Any], file: BinaryIO, kind: str) -> None:
    """Write tables of one schema as "csv", "tsv" or "jsonl"."""
    delimiter = "\t" if kind == "tsv" else ","
    units: dict[int, int] = {}
    for number, table in enumerate(tables):
        if number == 0 and kind != "jsonl":
            file.write(_header(table.column_names, delimiter))
        table, names = with_plain_periods(table, spelt=True), table.column_names
        for name, column in zip(names, table.columns, strict=True):
            require_finite(name, column)
        columns = [_spell_times(whole(column), units, at) for at, column in enumerate(table.columns)]
        step = max(_LEAST_BATCH_ROWS, _BATCH_VALUES // len(columns))
        for start in range(0, len(table), step):
            batch = [column[start : start + step] for column in columns]
            if kind == "jsonl":
                rows = zip(*map(_json_values, batch), strict=True)
                records = [dict(zip(names, row, strict=True)) for row in rows]
                file.write(msgspec.json.Encoder(enc_hook=str).encode_lines(records))
            else:
                file.write(_lines([_fields(column, delimiter) for column in batch], delimiter))
        file.flush()


def _header(names: list[str], delimiter: str) -> bytes:
    fields = _fields(as_binary([name.encode() for name in names]), delimiter).to_pylist()
    return ((delimiter.join(fields) or '""') + "\n").encode()


def _spell_times(column: Any, units: dict[int, int], at: int) -> Any:
    """Spell times in ISO 8601, in the coarsest unit that has served the column so far."""
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if not pa.types.is_timestamp(column.type):
        return column
    zone = column.type.tz
    naive = column.view(pa.timestamp(column.type.unit))
    marks = _strings("Z" if zone else "")[0]
    if zone not in (None, "UTC", "+00:00", "Etc/UTC"):
        naive = pc.local_timestamp(column)
        marks = pc.utf8_replace_slice(pc.strftime(column, "%z"), 3, 3, ":").cast(pa.large_string())
    for units[at] in range(units.get(at, 1 if zone else 0), len(_TIME_TYPES)):  # noqa: B020
        with contextlib.suppress(pa.ArrowInvalid):
            if (coarse := naive.cast(_TIME_TYPES[units[at]], safe=False)).cast(naive.type).equals(naive):
                break
    spelt = pc.replace_substring(coarse.cast(pa.large_string()), " ", "T")
    return pc.binary_join_element_wise(spelt, marks, _strings("")[0])


def _json_values(column: Any) -> list[Any]:
    if pa.types.is_floating(column.type) and column.type.byte_width < 8:  # keeps the short spelling
        column = column.cast(pa.float32()).cast(pa.string()).cast(pa.float64())
    values, kind = to_python(column), getattr(column.type, "storage_type", column.type)
    infinite = pc.any(pc.is_inf(column)).as_py() if pa.types.is_floating(kind) else pa.types.is_nested(kind)
    return list(map(_spell_infinities, values)) if infinite else values


def _spell_infinities(value: Any) -> Any:
    """JSON has no such number, and msgspec would write null."""
    if isinstance(value, dict):
        return {name: _spell_infinities(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_spell_infinities, value))
    return str(value) if isinstance(value, float) and math.isinf(value) else value


def _fields(column: Any, delimiter: str) -> Any:
    kind = column.type
    if pa.types.is_nested(kind) or isinstance(kind, pa.BaseExtensionType):
        values = (
            None if value is None else msgspec.json.encode(value, enc_hook=str)
            for value in _json_values(column)
        )
        column = as_binary([(value or b"").strip(b'"') for value in values])
    try:
        fields = (column.cast(pa.float32()) if pa.types.is_float16(kind) else column).cast(pa.large_string())
    except pa.ArrowInvalid:
        raise DataError(
            "a column holds bytes that are not text; write Parquet or JSON lines instead"
        ) from None
    if pa.types.is_floating(kind):
        return pc.if_else(pc.is_nan(column), _strings("")[0], fields)
    if pa.types.is_primitive(kind) or pa.types.is_decimal(kind):
        return fields
    fields = pc.replace_substring_regex(fields, r"^([-=+@\t\r])", r"'\1")  # a spreadsheet would run a formula
    return pc.replace_substring_regex(
        pc.replace_substring(fields, '"', '""'), rf'(?s)^(.*["\r\n{delimiter}].*)$', r'"\1"'
    )


def _lines(columns: list[Any], delimiter: str) -> Any:
    rows = pc.binary_join_element_wise(*columns, _strings(delimiter)[0], null_handling="replace")
    if len(columns) == 1:
        rows = pc.replace_substring_regex(rows, "^$", '""')  # readers pass over blank lines
    lines = pc.binary_join_element_wise(rows, _strings("")[0], _strings("\n")[0])
    return lines.buffers()[2][: np.frombuffer(lines.buffers()[1], np.int64)[len(lines)]]


@lru_cache(16)
def _strings(text: str) -> Any:
    return as_binary([text.encode()]).cast(pa.large_string())
