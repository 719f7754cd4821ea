"""Parquet files as Arrow tables: whole, or a block at a time in bounded memory."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet

from streamcode.errors import DataError

_BLOCK_BYTES = 1 << 22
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
        return pyarrow.parquet.ParquetFile(pa.BufferReader(data)).read()


def read_blocks(file: BinaryIO, values: int) -> Iterator[tuple[Any, int]]:
    """Yield at least one table of at most so many `values`, each with its share of the file's bytes."""
    with _refusing_damage():
        parquet = _open(file)
        rows, size = parquet.metadata.num_rows, file.seek(0, io.SEEK_END)
        if rows == 0:
            yield parquet.read(), size
            return
        # The file states only its encoded sizes, so the first rows show how much room a row takes.
        first = next(parquet.iter_batches(256, use_threads=False))
        step = min(values // max(1, first.num_columns), _BLOCK_BYTES * len(first) // max(1, first.nbytes))
        for batch in parquet.iter_batches(max(1, step), use_threads=False):
            yield pa.Table.from_batches([batch], parquet.schema_arrow), size * len(batch) // rows


def _open(file: BinaryIO) -> Any:
    """Spark's INT96 times may lie outside the years that nanoseconds reach; they are then microseconds."""
    fine, coarse = (
        pyarrow.parquet.ParquetFile(
            file, buffer_size=1 << 16, pre_buffer=False, coerce_int96_timestamp_unit=unit
        )
        for unit in ("ns", "us")
    )
    names = [
        column.path for column in fine.schema if column.physical_type == "INT96" and "." not in column.path
    ]
    for batch in coarse.iter_batches(columns=names) if names else ():
        try:
            batch.cast(pa.schema([(name, pa.timestamp("ns")) for name in batch.schema.names]))
        except pa.ArrowInvalid:
            return coarse
    return fine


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
