"""Parquet and text files as blocks: Arrow tables of one schema, with the bytes that each stands for."""

import io
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from streamcode.codec.blocks import BLOCK_VALUES
from streamcode.codec.dataframes.buffers import as_arrow, bitmap
from streamcode.errors import DataError
from streamcode.files.tables.arrow import from_column
from streamcode.files.tables.options import TableOptions
from streamcode.files.tables.reader import parse_table
from streamcode.files.tables.table import Table

_BLOCK_BYTES = 1 << 22
_TEXT_CHARACTERS, _OPENING_CHARACTERS = 1 << 22, 1 << 17


def parquet_blocks(file: BinaryIO) -> Iterator[tuple[Any, int]]:
    try:
        parquet = _open_parquet(file)
        rows, size = parquet.metadata.num_rows, file.seek(0, io.SEEK_END)
        if rows == 0:
            yield parquet.read(), size
            return
        # The file states only its encoded sizes, so the first rows show how much room a row takes.
        first = next(parquet.iter_batches(256, use_threads=False))
        step = min(
            BLOCK_VALUES // max(1, first.num_columns), _BLOCK_BYTES * len(first) // max(1, first.nbytes)
        )
        for batch in parquet.iter_batches(max(1, step), use_threads=False):
            yield pa.Table.from_batches([batch], parquet.schema_arrow), size * len(batch) // rows
    except (pa.ArrowException, OSError) as error:
        raise DataError(f"cannot read it as Parquet: {str(error).splitlines()[0]}") from None


def _open_parquet(file: BinaryIO) -> Any:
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


def text_blocks(file: BinaryIO, options: TableOptions) -> Iterator[tuple[Any, int]]:
    """The blocks wait in a temporary file until all are read, since any may widen a column's type."""
    with tempfile.TemporaryFile() as spool:
        schemas, sizes = [], []
        for table, size in _parsed_blocks(file, options):
            schemas.append(table.schema)
            sizes.append(size)
            with pa.ipc.new_stream(spool, table.schema) as writer:
                writer.write_table(table)
        try:
            schema = pa.unify_schemas(schemas, promote_options="permissive")
            schema = pa.schema(
                [(each.name, pa.float64() if each.type == pa.null() else each.type) for each in schema]
            )
            spool.seek(0)
            for size in sizes:
                table = pa.ipc.open_stream(spool).read_all()
                columns = [
                    table[name] if name in table.column_names else pa.nulls(len(table))
                    for name in schema.names
                ]
                yield pa.Table.from_arrays(columns, schema.names).cast(schema), size
        except pa.ArrowException as error:
            raise DataError(
                f"a column changes its kind part-way ({error}); pass --text with its name"
            ) from None


def _parsed_blocks(file: BinaryIO, options: TableOptions) -> Iterator[tuple[Any, int]]:
    """Each block is read behind the file's opening rows, so that all get the same header and dialect."""
    text = io.TextIOWrapper(file, options.encoding, newline="")
    plain = replace(options, encoding="utf-8", converting=True)
    try:
        opening = _read_rows(text, _OPENING_CHARACTERS)
        block, skip = _read_rows(text, _TEXT_CHARACTERS), 0
        while True:
            yield (
                _to_arrow(parse_table(opening + block, plain)).slice(skip),
                len(block) + len(opening) * (skip == 0),
            )
            if not (block := _read_rows(text, _TEXT_CHARACTERS)):
                return
            skip = skip or parse_table(opening, plain).rows
    except UnicodeError:
        raise DataError(f"it is not {options.encoding} text; pass --encoding, such as cp1252") from None
    finally:
        text.detach()


def _read_rows(text: io.TextIOWrapper, characters: int) -> bytes:
    """Read on to the end of a line that is outside quotes."""
    parts = [text.read(characters), text.readline()]
    quotes = sum(part.count('"') for part in parts)
    while quotes % 2 and len(parts) < 10_000 and (line := text.readline()):
        parts.append(line)
        quotes += line.count('"')
    return "".join(parts).encode()


def _to_arrow(table: Table) -> Any:
    arrays = []
    for name, column in table.items():
        if column.dtype.kind == "f" and (missing := np.isnan(column)).any():
            arrays.append(
                pa.nulls(len(column)) if missing.all() else as_arrow(column, pa.float64(), bitmap(~missing))
            )
        else:
            array = from_column(column)
            arrays.append(array.view(pa.timestamp(array.type.unit, "UTC")) if name in table.zoned else array)
    return pa.Table.from_arrays(arrays, list(table))
