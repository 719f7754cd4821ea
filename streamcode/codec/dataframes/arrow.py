"""An Arrow table as columns of numbers and text. Its nulls become bits in columns of their own."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec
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

Column = NDArray[Any]
Mask = NDArray[np.bool_]
_TEXT = (pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.large_binary(), pa.binary_view())
_DICTIONARY_BYTES = 1 << 16


class Leaf(NamedTuple):
    """One plain column of a table whose nested fields have been flattened."""

    name: str
    values: Column
    plain: bool  # whether the values are the user's own, not a way to write them


class Splitter:
    """Walks a table's fields. Joiner walks them in the same order."""

    def __init__(self, keeps_dictionaries: bool) -> None:
        self.leaves: list[Leaf] = []
        self.dictionaries: list[bytes | None] = []
        self._nulls: list[Mask] = []
        self._keeps_dictionaries = keeps_dictionaries

    def add(self, name: str, column: Any, nullable: bool) -> None:
        array = whole(column)
        kind = array.type
        if isinstance(kind, pa.BaseExtensionType):
            self.add(name, array.storage, nullable)
        elif pa.types.is_dictionary(kind):
            keep = kind.ordered or (self._keeps_dictionaries and array.dictionary.nbytes <= _DICTIONARY_BYTES)
            self.dictionaries.append(_serialize(array.dictionary) if keep else None)
            values = (
                array.dictionary.cast(pa.large_binary()) if kind.value_type in _TEXT else array.dictionary
            )
            self.add(name, values.take(array.indices), nullable)
        elif kind in _TEXT:
            coded = array.cast(pa.large_binary()).dictionary_encode(null_encoding="encode")
            labels = np.array(coded.dictionary.to_pylist(), object)
            self.leaves.append(Leaf(name, labels[as_numpy(coded.indices, np.int32)], True))
        elif pa.types.is_struct(kind):
            self._nulls.append(as_mask(array.is_null()))
            for position, field in enumerate(kind):
                self.add(f"{name}.{field.name}", array.field(position), True)
        elif _is_number(kind):
            plain = pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_timestamp(kind)
            self.leaves.append(Leaf(name, self._numbers(name, array, nullable), plain))
        else:
            try:
                rows = map(msgspec.msgpack.Encoder().encode, array.view(_physical(kind)).to_pylist())
                self.leaves.append(Leaf(name, np.fromiter(rows, object, len(array)), False))
            except (pa.ArrowException, TypeError):
                raise DataError(f"column {name!r} has the unsupported type {kind}") from None

    def null_bits(self) -> list[Column]:
        return list(np.packbits(self._nulls, axis=0, bitorder="little")) if self._nulls else []

    def _numbers(self, name: str, array: Any, nullable: bool) -> Column:
        if pa.types.is_boolean(array.type):
            values = as_mask(array)
        elif pa.types.is_decimal(array.type):
            words = max(1, array.type.byte_width // 8)
            values = as_numpy(array, (f"i{array.type.byte_width // words}", (words,)))[:, 0]
        else:
            values = as_numpy(array, numpy_dtype(array.type))
        if array.null_count == 0:
            self._nulls += [np.zeros(len(array), bool)] * nullable
            return values
        if not nullable:
            raise DataError(f"column {name!r} has nulls, which its schema forbids")
        self._nulls.append(null := as_mask(array.is_null()))
        if values.dtype.kind == "f" and _takes_turns(values[~null][:512]):
            return np.where(null, values.dtype.type(np.nan), values)  # the value before is another series'
        # A null repeats the value before it, which costs next to nothing and leaves the model undisturbed.
        latest = np.maximum.accumulate(np.where(null, null.argmin(), np.arange(len(array))))
        return np.zeros_like(values) if null.all() else values[latest]


class Joiner:
    """Rebuilds a table's fields from the leaves, null bits and dictionaries that a Splitter made."""

    def __init__(
        self, leaves: list[Column], null_bits: list[Column], dictionaries: list[bytes | None]
    ) -> None:
        self._leaves, self._dictionaries = iter(leaves), iter(dictionaries)
        self._nulls: Iterator[Mask] = (bits & 1 << bit != 0 for bits in null_bits for bit in range(8))

    def take(self, kind: Any, nullable: bool) -> Any:
        if isinstance(kind, pa.BaseExtensionType):
            return kind.wrap_array(self.take(kind.storage_type, nullable))
        if pa.types.is_dictionary(kind):
            known = next(self._dictionaries)
            return _encode_dictionary(self.take(kind.value_type, nullable), known, kind)
        if pa.types.is_struct(kind):
            null = as_arrow(next(self._nulls), pa.bool_())
            children = [self.take(field.type, True) for field in kind]
            return pa.StructArray.from_arrays(children, fields=list(kind), mask=null)
        values = next(self._leaves)
        if kind in _TEXT:
            return as_binary(values.tolist()).cast(kind)
        if not _is_number(kind):
            return pa.array(list(map(msgspec.msgpack.decode, values)), _physical(kind)).view(kind)
        if pa.types.is_decimal(kind):
            values = np.column_stack([values, *[values >> 63] * (kind.byte_width // 8 - 1)])
        null = next(self._nulls) if nullable else None
        return as_arrow(values, kind, bitmap(~null) if null is not None and null.any() else None)


def _takes_turns(values: Column) -> bool:
    """Whether values seem to be of several series: at some lag they lie far nearer than at the first,
    or the first is no nearer than most."""
    if len(values) < 256:
        return False
    with np.errstate(all="ignore"):
        windows = np.lib.stride_tricks.sliding_window_view(values.astype(np.float64), 65)[::4]
        distances = np.sort(np.abs(windows[:, :-1] - windows[:, -1:]), axis=0)[len(windows) // 2]
        return bool(8 * distances.min() < distances[-1] or distances[-1] > 0.8 * np.median(distances))


def _is_number(kind: Any) -> bool:
    short_decimal = pa.types.is_decimal(kind) and kind.precision <= 18
    return bool(short_decimal or pa.types.is_boolean(kind) or numpy_dtype(kind) is not None)


def _physical(kind: Any) -> Any:
    """The type with the same bytes whose values are plain integers, bytes, lists and mappings in Python."""
    if isinstance(kind, pa.BaseExtensionType):
        return _physical(kind.storage_type)
    if pa.types.is_struct(kind):
        return pa.struct([(str(position), _physical(field.type)) for position, field in enumerate(kind)])
    if pa.types.is_list(kind) or pa.types.is_map(kind) or pa.types.is_fixed_size_list(kind):
        return pa.list_(_physical(kind.field(0).type), getattr(kind, "list_size", -1))
    if pa.types.is_large_list(kind):
        return pa.large_list(_physical(kind.value_type))
    if pa.types.is_union(kind):
        raise TypeError
    if (dtype := numpy_dtype(kind)) is not None:
        return pa.from_numpy_dtype(f"i{dtype.itemsize}")
    return pa.binary(kind.byte_width) if pa.types.is_decimal(kind) or pa.types.is_interval(kind) else kind


def _encode_dictionary(values: Any, known: bytes | None, kind: Any) -> Any:
    """Known labels keep their places, and any others follow."""
    if kind.value_type in _TEXT:
        values = values.cast(pa.large_binary())
    labels = [pa.ipc.open_stream(known).read_next_batch()[0].cast(values.type)] if known else []
    dictionary = pa.concat_arrays([*labels, values.unique().drop_null()]).unique()
    codes = pc.index_in(values, dictionary, skip_nulls=True).cast(kind.index_type)
    return pa.DictionaryArray.from_arrays(codes, dictionary.cast(kind.value_type), ordered=kind.ordered)


def _serialize(array: Any) -> bytes:
    sink = pa.BufferOutputStream()
    batch = pa.RecordBatch.from_arrays([array], [""])
    with pa.ipc.new_stream(sink, batch.schema) as writer:
        writer.write_batch(batch)
    return bytes(sink.getvalue())
