"""Turns readings into a wide Arrow table, with the narrowest type for each field that loses nothing.

A field's values may be of several sorts. The set of them decides its type, so that tables which were made
apart can be brought to one schema.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from enum import IntFlag, auto
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from streamcode.codec.dataframes.buffers import as_arrow, as_mask, bitmap
from streamcode.codec.records import entry_kinds as kinds
from streamcode.codec.records.batch import Column, Integers
from streamcode.codec.records.entries import Entries
from streamcode.service.archive.decoding import Restored
from streamcode.service.archive.readings import Readings
from streamcode.service.archive.strings import Strings

TIME = pa.timestamp("ns", "UTC")
MAX_VALUES = 1 << 22  # in a table, nulls included

_INTEGER = re.compile(rb"-?(0|[1-9][0-9]{0,%d})" % (kinds.WIDEST_INTEGER - 1))
_FLOAT = re.compile(
    rb"[-+]?([0-9]*\.[0-9]+(e[-+]?[0-9]+)?|[0-9]+e[-+]?[0-9]+|nan|inf|infinity)", re.IGNORECASE
)
_WORDS = {b"true": True, b"false": False, b"null": None, b"none": None, b"": None}


class Sort(IntFlag):
    """What a field has held. A LONG integer is past 2^53, where floats round, and a HUGE one past 2^63.

    An archive's index stores these bits.
    """

    BOOLEAN = auto()
    INTEGER = auto()
    LONG = auto()
    HUGE = auto()
    FLOAT = auto()
    TEXT = auto()
    BYTES = auto()
    LIST = auto()

    @property
    def type(self) -> Any:
        if self & Sort.LIST:
            return pa.large_list((self & ~Sort.LIST).type)
        return next(kind for sorts, kind in _TYPES if not self & ~sorts)


_TYPES = [
    (Sort(0), pa.null()),
    (Sort.BOOLEAN, pa.bool_()),
    (Sort.INTEGER | Sort.LONG, pa.int64()),
    (Sort.INTEGER | Sort.FLOAT, pa.float64()),
    (Sort.INTEGER | Sort.LONG | Sort.HUGE, pa.decimal128(kinds.WIDEST_INTEGER)),
    (~(Sort.BYTES | Sort.LIST), pa.large_string()),
    (~Sort.LIST, pa.large_binary()),
]


def chosen_readings(part: Restored) -> Readings:
    """The readings that are wanted, with a PCM chunk as one for each row of its samples."""
    readings = part.readings.take(part.chosen_readings)
    if not part.report.parts[0].chunks:
        return readings
    chunks = readings.entries.reading[readings.entries.kind & kinds.KIND == kinds.CHUNK]
    pieces = [readings.take(~np.isin(np.arange(len(readings)), chunks))]
    values = part.report.batch.values.take(readings.record[chunks]).strings()
    for place, value in zip(chunks.tolist(), values, strict=True):
        pcm = part.report.describe(part.report.series[readings.record[place]]).pcm
        assert pcm
        rows = pcm.unpack(value or b"")
        reading, column = np.indices(rows.shape, np.int32).reshape(2, -1)
        floating = rows.dtype.kind == "f"
        kind = np.full(rows.size, (kinds.FLOAT if floating else kinds.INTEGER) | kinds.VALUE, np.uint8)
        with np.errstate(invalid="ignore"):  # a signalling NaN
            numbers = rows.ravel().astype(np.float64 if floating else np.int64).view(np.int64)
        entries = Entries(
            reading, column, kind, numbers, list(map(str, range(pcm.channels))), Column.absent(0)
        )
        same = np.full(len(rows), place)
        times = readings.time[same] + (np.arange(len(rows)) * 10**9 // pcm.rate if pcm.rate else 0)
        series, name = np.zeros_like(same), readings.names[readings.series[place]]
        pieces.append(Readings(readings.record[same], series, times, readings.doubts[same], [name], entries))
    return Readings.join(pieces)


def wide_tables(readings: Readings, fields: Collection[str] | None) -> Iterator[tuple[Any, dict[str, Sort]]]:
    """Yield record batches of series, time and these `fields` or all, each with the sorts of its fields."""
    if len(readings) > 1 and len(readings) * len(readings.entries.names) > MAX_VALUES:
        used, column = np.unique(readings.entries.column, return_inverse=True)
        entries = readings.entries._replace(
            column=column.astype(np.int32), names=[readings.entries.names[at] for at in used]
        )
        readings = replace(readings, entries=entries)
        if len(readings) * len(used) > MAX_VALUES:
            for half in np.array_split(np.arange(len(readings)), 2):
                yield from wide_tables(readings.take(half), fields)
            return
    entries, texts = readings.entries, Strings(readings.entries.texts)
    columns = {"series": _series_column(readings), "time": as_arrow(readings.time, TIME)}
    sorts = {}
    for name, (reading, kind, value) in zip(entries.names, _by_column(entries), strict=True):
        flags = int(np.bitwise_or.reduce(kind))
        if flags & kinds.SPELT or name == "time":
            plain = (kind < kinds.SPELT) & ((kind & kinds.ROLE != kinds.CLOCK) | (name != "time"))
            reading, kind, value = reading[plain], kind[plain], value[plain]
            flags = int(np.bitwise_or.reduce(kind))
        name = f"{name}#field" if name in ("series", "time") else name
        if len(kind) and (fields is None or name in fields):
            values, sort = _typed(kind & np.uint8(kinds.KIND), value, texts)
            # Two fields of one record may have one name, as in {"a.b": 1, "a": {"b": 2}}.
            listed = bool(flags & kinds.IN_ARRAY or not (_rises(reading) or np.bincount(reading).max() == 1))
            if listed:  # a null in place of an array is no list of one null
                valid = as_mask(values.is_valid())
                kept = np.flatnonzero((kind & kinds.IN_ARRAY > 0) | valid)
                values, reading = values.take(as_arrow(kept, pa.int64())), reading[kept]
            columns[name] = _place(values, reading, len(readings), listed)
            sorts[name] = sort | Sort.LIST * listed
    yield pa.record_batch(columns), sorts


def _by_column(entries: Entries) -> Iterator[tuple[NDArray[np.int32], NDArray[np.uint8], Integers]]:
    """Yield the readings, kinds and values of each column. Entries that take turns need no sorting."""
    column, width = entries.column, len(entries.names)
    places: list[slice] | list[Integers]
    if np.array_equal(column[:width], np.arange(width)) and np.array_equal(column[width:], column[:-width]):
        places = [slice(start, None, width) for start in range(width)]
    else:
        order = np.argsort(column.astype(np.uint16 if width < 1 << 16 else int), kind="stable")
        places = np.split(order, np.bincount(column, minlength=width).cumsum())[:-1]
    for at in places:
        yield (
            np.ascontiguousarray(entries.reading[at]),
            np.ascontiguousarray(entries.kind[at]),
            np.ascontiguousarray(entries.value[at]),
        )


def _rises(readings: NDArray[np.int32]) -> bool:
    return bool((readings[1:] > readings[:-1]).all())


def _series_column(readings: Readings) -> Any:
    names = Column.of([name.encode(errors="replace") for name in readings.names])
    return Strings(names).take(readings.series).view(pa.large_string())


def widen(column: Any, sort: Sort) -> Any:
    """Bring a `column` to the type of a `sort` that includes its own."""
    if sort & Sort.LIST and not pa.types.is_large_list(column.type):
        ends = as_arrow(np.arange(len(column) + 1), pa.int64())
        column = pa.LargeListArray.from_arrays(ends, column, mask=column.is_null())
    if column.type == sort.type:
        return column
    if sort & Sort.BYTES and pa.large_binary() not in (column.type, getattr(column.type, "value_type", None)):
        column = column.cast((sort & Sort.LIST | Sort.TEXT).type)
    return column.cast(sort.type)


def _typed(kind: NDArray[np.uint8], value: Integers, texts: Strings) -> tuple[Any, Sort]:
    """Return the values of some entries as one array, and their sorts."""
    present = [int(kind[0])] if (kind == kind[0]).all() else np.unique(kind).tolist()
    if len(present) == 1:
        return _of_kind(present[0], value, texts)
    places = [np.flatnonzero(kind == each) for each in present]
    return _merge([(*_of_kind(each, value[at], texts), at) for each, at in zip(present, places, strict=True)])


def _merge(groups: list[tuple[Any, Sort, Integers]]) -> tuple[Any, Sort]:
    """Put arrays, each with its sorts and the places of its values, into one."""
    sorts = Sort(int(np.bitwise_or.reduce([sort for _, sort, _ in groups])))
    order = np.argsort(np.concatenate([places for *_, places in groups]), kind="stable")
    return pa.concat_arrays([widen(array, sorts) for array, *_ in groups]).take(
        as_arrow(order, pa.int64())
    ), sorts


def _of_kind(kind: int, value: Integers, texts: Strings) -> tuple[Any, Sort]:
    if kind == kinds.FLOAT:
        return as_arrow(value, pa.float64()), Sort.FLOAT
    if kind == kinds.INTEGER:
        return as_arrow(value, pa.int64()), _sort_of(max(int(value.max()), -int(value.min())))
    strings = texts.take(value)
    if kind == kinds.OPAQUE:
        return strings, Sort.BYTES
    if kind == kinds.STRING:
        try:
            return strings.cast(pa.large_string()), Sort.TEXT
        except pa.ArrowInvalid:
            return strings, Sort.BYTES
    coded = strings.dictionary_encode()
    values = [_read(kind, text) for text in coded.dictionary.to_pylist()]
    sorts = np.array(list(map(_sort_of, values)))
    groups = []
    for sort in map(Sort, np.unique(sorts).tolist()):
        places = np.flatnonzero(sorts == sort)
        groups.append((pa.array([values[at] for at in places], sort.type, from_pandas=False), sort, places))
    distinct, sort = _merge(groups)
    return distinct.take(coded.indices), sort


def _read(kind: int, text: bytes) -> object:
    """What a word means, or what a string holds without its escapes."""
    if kind == kinds.WORD:
        if text.lower() in _WORDS:
            return _WORDS[text.lower()]
        if _INTEGER.fullmatch(text) or _FLOAT.fullmatch(text):
            return int(text) if _INTEGER.fullmatch(text) else float(text)
    try:
        for _ in range({kinds.ESCAPED: 1, kinds.QUOTED_TWICE: 2}.get(kind, 0)):
            text = msgspec.json.decode(b'"%s"' % text, type=str).encode()
    except (msgspec.DecodeError, UnicodeDecodeError):
        text = text.replace(b'""', b'"')  # no JSON, so a quoted field of CSV
    try:
        return text.decode()
    except UnicodeDecodeError:
        return text


def _sort_of(value: object) -> Sort:
    if type(value) is int:
        return Sort.INTEGER if abs(value) <= 2**53 else Sort.LONG if -(2**63) <= value < 2**63 else Sort.HUGE
    return {bool: Sort.BOOLEAN, float: Sort.FLOAT, str: Sort.TEXT, bytes: Sort.BYTES}.get(
        type(value), Sort(0)
    )


def _place(values: Any, readings: NDArray[np.int32], count: int, listed: bool) -> Any:
    """Give each of `count` rows its value or its list of values, or null."""
    if listed:
        sizes = np.bincount(readings, minlength=count)
        ends = as_arrow(np.concatenate([[0], sizes.cumsum()]), pa.int64())
        values = values.take(as_arrow(np.argsort(readings, kind="stable"), pa.int64()))
        return pa.LargeListArray.from_arrays(ends, values, mask=as_arrow(sizes == 0, pa.bool_()))
    if len(readings) == count and _rises(readings):
        return values
    places = np.full(count, -1)
    places[readings] = np.arange(len(readings))
    return values.take(as_arrow(places, pa.int64(), bitmap(places >= 0)))
