"""Reads CSV, TSV and JSON lines as tables: whole, or a block at a time in bounded memory."""

import io
import re
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.json

from streamcode.codec.dataframes.buffers import as_arrow, bitmap
from streamcode.errors import DataError
from streamcode.files.formats.detection import HEAD_BYTES, format_of_head
from streamcode.files.tables.arrow import from_column, to_table
from streamcode.files.tables.delimited import read_delimited
from streamcode.files.tables.inference import infer_types
from streamcode.files.tables.options import TableOptions
from streamcode.files.tables.table import Table

_JSON_ARRAY = re.compile(rb'\s*\[\s*\{\s*"')
_TEXT_CHARACTERS, _OPENING_CHARACTERS = 1 << 22, 1 << 17


def parse_text(data: bytes, options: TableOptions) -> Table:
    """Read a whole file of delimited text or JSON lines."""
    if _JSON_ARRAY.match(data):
        raise DataError("this is one JSON array; save it as JSON lines, such as with jq -c '.[]'")
    try:
        text = data.decode(options.encoding).removeprefix("\ufeff")
    except UnicodeError:
        advice = "if it is a table, pass --encoding (cp1252 and utf-16 are common on Windows)"
        raise DataError(f"this is not {options.encoding} text, Parquet, npy or WAV; {advice}") from None
    return (_read_json_lines if format_of_head(data[:HEAD_BYTES]) == "jsonl" else read_delimited)(
        text, options
    )


def _read_json_lines(text: str, options: TableOptions) -> Table:
    """JSON has no times, and often carries numbers as strings: its text is typed as a CSV's is."""
    try:
        table = to_table(pyarrow.json.read_json(pa.BufferReader(text.encode())))
    except pa.ArrowException as error:
        raise DataError(f"cannot read it as JSON lines: {str(error).splitlines()[0]}") from None
    texts = {name: column for name, column in table.items() if column.dtype == object}
    fields = {name: pa.array(column, pa.large_string()).fill_null("") for name, column in texts.items()}
    typed = infer_types(fields, options, ".")
    typed.data = table.data | typed.data
    return typed


def text_blocks(file: BinaryIO, options: TableOptions) -> Iterator[tuple[Any, int]]:
    """Read a text file as Arrow tables of one schema, each with the bytes that it stands for.

    The blocks wait in a temporary file until all are read, since any may widen a column's type.
    """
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
            size = len(block) + len(opening) * (skip == 0)
            yield _to_arrow(parse_text(opening + block, plain)).slice(skip), size
            if not (block := _read_rows(text, _TEXT_CHARACTERS)):
                return
            skip = skip or parse_text(opening, plain).rows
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
