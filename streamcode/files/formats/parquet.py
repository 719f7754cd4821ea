"""Parquet files as Arrow tables: whole, or a block at a time in bounded memory."""

import io
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet
from numpy.typing import NDArray

from streamcode.errors import DataError

_BLOCK_BYTES, _LONG_BLOCK_BYTES = 1 << 22, 1 << 25
_ROW_GROUP_BYTES = 1 << 23


@contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        raise DataError(f"cannot read it as Parquet: {str(error).splitlines()[0]}") from None


def load(data: bytes) -> Any:
    """Read a whole file."""
    with _refusing_damage():
        return _open(pa.BufferReader(data)).read()


def read_blocks(file: BinaryIO, values: int, is_long: Callable[[Any], bool]) -> Iterator[tuple[Any, int]]:
    """Yield at least one table of at most so many `values`, each with its share of the file's bytes.

    They take more bytes if the first `is_long`, so that each of its series has enough rows.
    """
    with _refusing_damage():
        parquet = _open(file)
        _refuse_changed_types(parquet)
        rows, size = parquet.metadata.num_rows, file.seek(0, io.SEEK_END)
        if rows == 0:
            yield parquet.read(), size
            return
        # The file states only its encoded sizes, so the first rows show how much room a row takes.
        first = next(parquet.iter_batches(256, use_threads=False))
        step, long_step = (
            max(1, min(values // max(1, first.num_columns), most * len(first) // max(1, first.nbytes)))
            for most in (_BLOCK_BYTES, _LONG_BLOCK_BYTES)
        )
        if step < min(rows, long_step) and is_long(next(parquet.iter_batches(step, use_threads=False))):
            step = long_step
        for batch in parquet.iter_batches(step, use_threads=False):
            yield pa.Table.from_batches([batch], parquet.schema_arrow), size * len(batch) // rows


def _open(file: BinaryIO) -> Any:
    """Spark's INT96 times may lie outside the years that nanoseconds reach; they are then microseconds."""
    fine, coarse = (
        pyarrow.parquet.ParquetFile(
            file, buffer_size=1 << 16, pre_buffer=False, coerce_int96_timestamp_unit=unit
        )
        for unit in ("ns", "us")
    )
    names = [column.path for column in fine.schema if column.physical_type == "INT96"]
    if not names:
        return fine
    # Far times wrap around as nanoseconds, so the two readings differ by more than a microsecond.
    tops = [
        name for name in fine.schema_arrow.names if any(f"{path}.".startswith(f"{name}.") for path in names)
    ]
    far, finer = None, None
    for batches in zip(*(each.iter_batches(columns=tops) for each in (fine, coarse)), strict=True):
        for name in batches[0].schema.names:
            for nanos, micros in zip(*(_times_in(batch[name]) for batch in batches), strict=True):
                beyond = np.abs(micros) > np.iinfo(np.int64).max // 1000
                far, finer = (
                    far or (beyond.any() and name),
                    finer or ((nanos != 1000 * micros).any() and name),
                )
    if far and finer:
        raise DataError(
            f"column {far!r} has INT96 times beyond the years 1677 to 2262, and column {finer!r} has"
            " nanoseconds; no one type holds both, so cast them to microseconds first"
        )
    return coarse if far else fine


def _times_in(array: Any) -> Iterator[NDArray[Any]]:
    """The counts of every leaf of timestamps in an array."""
    kind = array.type
    if pa.types.is_timestamp(kind):
        yield np.from_dlpack(array.drop_null().cast(pa.int64()))
    elif pa.types.is_struct(kind):
        for child in array.flatten():
            yield from _times_in(child)
    elif pa.types.is_nested(kind):
        yield from _times_in(array.values)


def _refuse_changed_types(parquet: Any) -> None:
    """Refuse the logical types that Arrow reads as plainer ones, and so would not write back."""
    from_arrow = b"ARROW:schema" in (parquet.metadata.metadata or {})
    for column in parquet.schema:
        kind = str(column.logical_type)
        zoned = kind.startswith("Time(isAdjustedToUTC=true") and not from_arrow
        if zoned or (kind := kind.partition("(")[0].upper()) in ("INTERVAL", "GEOMETRY", "GEOGRAPHY", "BSON"):
            _refuse_type(column.path, "TIMETZ" if zoned else kind)
    if group := re.search(r"group field_id=\S+ (.*) \(Variant", str(parquet.schema)):
        _refuse_type(group[1], "VARIANT")


def _refuse_type(name: str, kind: str) -> None:
    raise DataError(f"column {name!r} has the type {kind}, which would not come back; cast it to text first")


def write(tables: Iterator[Any], file: BinaryIO) -> None:
    """Write at least one table, joining small ones into row groups."""
    waiting = [next(tables)]
    size = waiting[0].nbytes
    with pyarrow.parquet.ParquetWriter(file, waiting[0].schema, compression="zstd") as writer:
        for table in tables:
            if size >= _ROW_GROUP_BYTES:
                writer.write_table(pa.concat_tables(waiting))
                waiting, size = [], 0
            waiting.append(table)
            size += table.nbytes
        writer.write_table(pa.concat_tables(waiting))
