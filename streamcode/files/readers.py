"""The one way in for a table: any supported file to named numpy columns.

A file is known by its first bytes, not by its name. Arrow, DuckDB and the codec are each imported only for
the formats that need them, as that takes longer than reading most files.
"""

import gzip
import io
import sys
import zlib
from dataclasses import replace
from pathlib import Path

from streamcode.errors import DataError
from streamcode.files.formats import npy, wav
from streamcode.files.formats.detection import (
    FOREIGN_HEAD_BYTES,
    HEAD_BYTES,
    SOUND_FORMATS,
    format_of_head,
    refuse_foreign,
)
from streamcode.files.source import Source
from streamcode.files.tables.options import TableOptions
from streamcode.files.tables.table import Table, table_of_array

__all__ = ["Table", "TableOptions", "parse_table", "read_table"]


def read_table(source: str | Path, options: TableOptions | None = None, nanoseconds: bool = False) -> Table:
    """Read a table of at least one row. Its times are in microseconds.

    Args:
        source: CSV, TSV, JSON lines, a workbook, Parquet, npy or sound; plain,
            gzipped or compressed by streamcode. "-" is
            standard input.
        options: What settles an ambiguous text file.
        nanoseconds: Leave as they are the columns of times that count those.
    """
    name = "standard input" if str(source) == "-" else source
    data = sys.stdin.buffer.read() if str(source) == "-" else Path(source).read_bytes()
    try:
        table = parse_table(data, options or TableOptions())
        if table.rows == 0:
            raise DataError("the table has no rows")
    except DataError as error:
        raise DataError(f"{name}: {error}") from None
    table.mark_gaps(options.missing if options else ())
    for column, each in table.data.items():
        if each.dtype.kind == "M" and not (nanoseconds and each.dtype == "M8[ns]"):
            table.data[column] = each.astype("M8[us]", copy=not each.flags.writeable)
    return table


def parse_table(data: bytes, options: TableOptions) -> Table:
    """Read the bytes of any file that `read_table` takes."""
    match format_of_head(data[:HEAD_BYTES]):
        case "gzip":
            try:
                return parse_table(gzip.decompress(data), options)
            except (OSError, EOFError, zlib.error) as error:
                raise DataError(f"the gzip file is damaged: {error}") from None
        case "workbook":
            from streamcode.files.formats import workbook

            text = workbook.as_csv(data, options.sheet)
            return parse_table(text, replace(options, delimiter=",", encoding="utf-8"))
        case kind if kind in SOUND_FORMATS:
            from streamcode.files.formats import sound

            return table_of_array(*sound.load(data))
        case "streamcode":
            return parse_table(_decompress(data), options)
        case "wav":
            return table_of_array(*wav.load(data))
        case "npy":
            return table_of_array(npy.load(data))
        case "parquet":
            from streamcode.files.formats import parquet
            from streamcode.files.tables.arrow import to_table

            return to_table(parquet.load(data))
    refuse_foreign(data[:FOREIGN_HEAD_BYTES])
    from streamcode.files.tables.text_reader import parse_text

    return parse_text(data, options)


def _decompress(data: bytes) -> bytes:
    from streamcode.files.archive.export import Target, export
    from streamcode.files.archive.unpack import Unpacker

    unpacker, file = Unpacker(Source(io.BytesIO(data), "")), io.BytesIO()
    is_sound = unpacker.format in ("wav", *SOUND_FORMATS) or (
        unpacker.format == "pcm" and unpacker.notes.rate
    )
    export(
        unpacker, file, Target(unpacker.format if not unpacker.layout else "wav" if is_sound else "parquet")
    )
    return file.getvalue()
