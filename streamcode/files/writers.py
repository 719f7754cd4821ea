"""Writes named columns as CSV, TSV, JSON lines, Parquet or npy."""

import csv
import io
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
import numpy as np

from streamcode.errors import OptionError
from streamcode.files.formats import format_of_name
from streamcode.files.output import open_output
from streamcode.files.table import Column

Columns = Mapping[str, Column]
_BATCH_ROWS = 1 << 14
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_table(columns: Mapping[str, Any], path: str | Path, force: bool = False) -> None:
    """Write columns in the format that the path's suffix names, or as CSV to standard output for "-"."""
    kind = format_of_name(path) or "csv"
    if kind in ("wav", "pcm"):
        raise OptionError(f"cannot write a table as {path}; use .csv, .tsv, .jsonl, .parquet or .npy")
    arrays = {name: np.asanyarray(column) for name, column in columns.items()}
    with open_output(path, force) as file:
        if kind == "parquet":
            import pyarrow as pa
            import pyarrow.parquet

            from streamcode.files.arrow import from_column

            pyarrow.parquet.write_table(
                pa.table({name: from_column(each) for name, each in arrays.items()}), file
            )
        elif kind == "npy":
            np.save(file, as_records(arrays), allow_pickle=False)
        else:
            write_text([arrays], file, kind)


def as_records(columns: Columns) -> Column:
    """Join columns into a structured array, in which missing text is empty."""
    plain = [
        np.array(["" if value is None else str(value) for value in each]) if each.dtype == object else each
        for each in columns.values()
    ]
    records = np.empty(len(plain[0]), [(name, each.dtype) for name, each in zip(columns, plain, strict=True)])
    for name, each in zip(columns, plain, strict=True):
        records[name] = each
    return records


def write_text(blocks: Iterable[Columns], file: BinaryIO, kind: str) -> None:
    """Write blocks of rows as "csv", "tsv" or "jsonl"."""
    for number, block in enumerate(blocks):
        if number == 0 and kind != "jsonl":
            file.write(_delimited([map(_defuse, block)], kind))
        units = {name: _time_unit(column) for name, column in block.items() if column.dtype.kind == "M"}
        for start in range(0, len(next(iter(block.values()), ())), _BATCH_ROWS):
            cells = [
                _cells(column[start : start + _BATCH_ROWS], units.get(name), kind)
                for name, column in block.items()
            ]
            rows = zip(*cells, strict=True)
            if kind == "jsonl":
                file.write(
                    msgspec.json.Encoder(enc_hook=str).encode_lines(
                        [dict(zip(block, row, strict=True)) for row in rows]
                    )
                )
            else:
                file.write(_delimited(rows, kind))
        file.flush()


def _delimited(rows: Iterable[Iterable[object]], kind: str) -> bytes:
    text = io.StringIO()
    csv.writer(text, delimiter="\t" if kind == "tsv" else ",", lineterminator="\n").writerows(rows)
    return text.getvalue().encode()


def _time_unit(times: Column) -> Any:
    """The coarsest unit that loses nothing."""
    known = times[~np.isnat(times)]
    return next(
        (unit for unit in ("D", "s", "ms", "us") if (known.astype(f"M8[{unit}]") == known).all()), None
    )


def _cells(column: Column, unit: Any, kind: str) -> list[Any]:
    match column.dtype.kind:
        case "M":
            column = np.where(np.isnat(column), None, np.datetime_as_string(column, unit))  # type: ignore[call-overload]
        case "m":
            return _cells(column / np.timedelta64(1, "s"), unit, kind)
        case "f":
            # Through text, a float32 keeps its short spelling.
            wide = column if column.dtype.itemsize == 8 else column.astype(str).astype(np.float64)
            column = np.where(np.isnan(wide), None, wide) if np.isnan(wide).any() else wide  # type: ignore[call-overload]
        case "O" | "U" | "T" if kind != "jsonl":
            return [_defuse(value) for value in column.tolist()]
    return list(column.tolist())


def _defuse(value: object) -> object:
    """Keep a spreadsheet from running text as a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value
