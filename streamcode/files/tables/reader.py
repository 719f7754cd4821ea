"""The one table reader: any supported file to named numpy columns."""

import gzip
import io
import re
import sys
import zlib
from pathlib import Path
from typing import Literal

import numpy as np

from streamcode.errors import DataError
from streamcode.files.formats import npy, wav
from streamcode.files.formats.detection import HEAD_BYTES, format_of_head
from streamcode.files.tables.options import TableOptions
from streamcode.files.tables.table import Table, table_of_array

__all__ = ["Table", "TableOptions", "read_table"]

_JSON_ARRAY = re.compile(rb'\s*\[\s*\{\s*"')


def read_table(source: str | Path, options: TableOptions | None = None) -> Table:
    """Read CSV, TSV, JSON lines (any of them gzipped), Parquet, npy or WAV. "-" is standard input."""
    name = "standard input" if str(source) == "-" else source
    data = sys.stdin.buffer.read() if str(source) == "-" else Path(source).read_bytes()
    try:
        table = parse_table(data, options or TableOptions())
        if table.rows == 0:
            raise DataError("the table has no rows")
    except DataError as error:
        raise DataError(f"{name}: {error}") from None
    for column, each in table.data.items():
        if each.dtype.kind == "M":
            table.data[column] = each.astype("M8[us]", copy=not each.flags.writeable)
    return table


def parse_table(data: bytes, options: TableOptions) -> Table:
    match format_of_head(data[:HEAD_BYTES]):
        case "gzip":
            try:
                return parse_table(gzip.decompress(data), options)
            except (OSError, EOFError, zlib.error) as error:
                raise DataError(f"the gzip file is damaged: {error}") from None
        case "zip":
            raise DataError("this is a zip archive or a workbook; unpack it, or save the sheet as CSV")
        case "streamcode":
            return parse_table(_decompress(data), options)
        case "wav":
            return _read_wav(data)
        case "npy":
            return _read_npy(data)
        case "parquet":
            return _read_arrow("Parquet", data)
        case "jsonl":
            return _read_json_lines(_decode(data, options), options)
    if _JSON_ARRAY.match(data):
        raise DataError("this is one JSON array; save it as JSON lines, such as with jq -c '.[]'")
    from streamcode.files.tables.delimited import read_delimited

    return read_delimited(_decode(data, options), options)


def _decompress(data: bytes) -> bytes:
    from streamcode.files.archive.restoring import Target, own_format, restore
    from streamcode.files.archive.unpacking import Reader
    from streamcode.files.source import Source

    reader, restored = Reader(Source(io.BytesIO(data), "")), io.BytesIO()
    is_sound = own_format(reader) == "wav" or (own_format(reader) == "pcm" and reader.notes.rate)
    restore(reader, restored, Target(None if not reader.layout else "wav" if is_sound else "parquet"))
    return restored.getvalue()


def _decode(data: bytes, options: TableOptions) -> str:
    try:
        return data.decode(options.encoding).removeprefix("\ufeff")
    except UnicodeError:
        advice = "if it is a table, pass --encoding (cp1252 and utf-16 are common on Windows)"
        raise DataError(f"this is not {options.encoding} text, Parquet, npy or WAV; {advice}") from None


def _read_wav(data: bytes) -> Table:
    header = wav.read_header(io.BytesIO(data).read)
    if not header.linear:
        raise DataError("the WAV file holds neither integer nor float samples; convert it to PCM first")
    body = memoryview(data)[len(header.raw) :][: header.data_bytes]
    samples = header.pcm.unpack(body[: len(body) - len(body) % header.pcm.row_bytes])
    return table_of_array(samples, header.pcm.rate)


def _read_npy(data: bytes) -> Table:
    header = npy.read_header(io.BytesIO(data).read)
    if len(data) < len(header.raw) + header.data_bytes:
        raise DataError("the npy file is shorter than its header says")
    order: Literal["C", "F"] = "F" if header.fortran else "C"
    return table_of_array(np.ndarray(header.shape, header.dtype, data, len(header.raw), order=order))


def _read_arrow(label: str, data: bytes) -> Table:
    import pyarrow as pa
    import pyarrow.json
    import pyarrow.parquet

    from streamcode.files.tables.arrow import to_table

    try:
        reader = pa.BufferReader(data)
        found = (
            pyarrow.parquet.ParquetFile(reader).read()
            if label == "Parquet"
            else pyarrow.json.read_json(reader)
        )
    except (pa.ArrowException, OSError) as error:
        raise DataError(f"cannot read it as {label}: {str(error).splitlines()[0]}") from None
    return to_table(found)


def _read_json_lines(text: str, options: TableOptions) -> Table:
    """JSON has no times, and often carries numbers as strings: its text is typed as a CSV's is."""
    import pyarrow as pa

    from streamcode.files.tables.cells import type_columns

    table = _read_arrow("JSON lines", text.encode())
    texts = {name: column for name, column in table.items() if column.dtype == object}
    cells = {name: pa.array(column, pa.large_string()).fill_null("") for name, column in texts.items()}
    typed = type_columns(cells, options, ".")
    table.data |= typed.data
    table.doubts, table.zoned = typed.doubts, typed.zoned
    return table
