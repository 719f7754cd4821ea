"""Writes blocks of rows in any format. A block is an array, a mapping of columns or an Arrow table."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from streamcode.errors import DataError, OptionError
from streamcode.files.formats import npy, wav
from streamcode.files.formats.detection import format_to_write
from streamcode.files.output import can_rewrite, open_output, rewritable
from streamcode.files.tables.table import Column, table_of_array
from streamcode.inputs.pcm import Pcm

Block = Any
_ROW_GROUP_BYTES = 1 << 23


def write_table(columns: Mapping[str, Any], path: str | Path, force: bool = False) -> None:
    """Write columns in the format that the path's suffix names, or as CSV to standard output for "-"."""
    kind = format_to_write(path) or "csv"
    if kind in ("wav", "pcm") or Path(path).suffix.lower() == ".json":
        raise OptionError(f"cannot write a table as {path}; use .csv, .tsv, .jsonl, .parquet or .npy")
    with open_output(path, force) as file:
        write_blocks([{name: np.asarray(column) for name, column in columns.items()}], file, kind)


def write_blocks(
    blocks: Iterable[Block], file: BinaryIO, kind: str, encoding: str | None = None, rate: int | None = None
) -> None:
    """Write at least one block. `encoding` and `rate` are for WAV and PCM."""
    if kind == "npy":
        with rewritable(file) as sink:  # the header needs the number of rows
            _write_npy(map(_as_array, blocks), sink)
    elif kind in ("wav", "pcm"):
        _write_sound(map(_as_samples, blocks), file, kind == "wav", encoding, rate)
    elif kind == "parquet":
        _write_parquet(map(as_arrow_table, blocks), file)
    else:
        from streamcode.files.tables.text_writer import write_text

        write_text(map(as_arrow_table, blocks), file, kind)


def write_wav(
    file: BinaryIO, header: bytes, samples: Iterable[bytes], tags: Callable[[], bytes] = bytes
) -> None:
    """Write a WAV file of any length. On a pipe its header leaves the length unknown, and no tags follow."""
    start, size = file.tell() if can_rewrite(file) else None, 0
    file.write(wav.with_length(header, None))
    for data in samples:
        size += file.write(data)
        file.flush()
    if start is not None:
        after = file.write(b"\0" * (size % 2) + tags())
        file.seek(start)
        file.write(wav.with_length(header, size, after))


def as_arrow_table(block: Block) -> Any:
    from streamcode.files.tables.arrow import from_columns

    if isinstance(block, np.ndarray):
        block = table_of_array(block)
    return from_columns(block) if isinstance(block, Mapping) else block


def _as_columns(block: Block) -> Mapping[str, Column]:
    if isinstance(block, Mapping | np.ndarray):
        return block if isinstance(block, Mapping) else table_of_array(block)
    from streamcode.files.tables.arrow import to_table

    return to_table(block)


def _as_array(block: Block) -> Column:
    if isinstance(block, np.ndarray):
        return block
    columns = {
        name: np.array([value or "" for value in each], str) if each.dtype == object else each
        for name, each in _as_columns(block).items()
    }
    records = np.empty(
        len(next(iter(columns.values()))), [(name, each.dtype) for name, each in columns.items()]
    )
    for name, each in columns.items():
        records[name] = each
    return records


def _as_samples(block: Block) -> Column:
    if isinstance(block, np.ndarray) and block.dtype.kind in "iuf" and block.ndim in (1, 2):
        return block if block.ndim == 2 else block[:, None]
    columns = _as_columns(block)
    if others := [name for name, each in columns.items() if each.dtype.kind not in "iuf"]:
        raise DataError(f"column {others[0]!r} holds no numbers, so it cannot be a channel of sound")
    return np.column_stack(list(columns.values()))


def _write_npy(arrays: Iterator[Column], file: BinaryIO) -> None:
    first, start, rows = next(arrays), file.tell(), 0
    if first.dtype.hasobject:
        raise DataError("an npy file cannot hold text with gaps; write Parquet or CSV instead")
    file.write(npy.new_header(first.dtype, (0, *first.shape[1:])))
    for array in chain([first], arrays):
        if not np.can_cast(array.dtype, first.dtype):
            raise DataError(
                "later rows have gaps or longer text than the first; write Parquet or CSV instead"
            )
        file.write(array.astype(first.dtype, copy=False).tobytes())
        rows += len(array)
    file.seek(start)
    file.write(npy.new_header(first.dtype, (rows, *first.shape[1:])))


def _write_sound(
    blocks: Iterator[Column], file: BinaryIO, as_wav: bool, encoding: str | None, rate: int | None
) -> None:
    if as_wav and not rate:
        raise OptionError("the samples have no rate, which a WAV file needs; pass --rate")
    first = next(blocks)
    pcm = Pcm(encoding, first.shape[1], rate) if encoding else Pcm.holding(first, rate)
    pcm = pcm.for_wav() if as_wav else pcm
    samples = (pcm.pack(pcm.convert(block)) for block in chain([first], blocks))
    if as_wav:
        write_wav(file, wav.new_header(pcm), samples)
        return
    for data in samples:
        file.write(data)
        file.flush()


def _write_parquet(tables: Iterator[Any], file: BinaryIO) -> None:
    import pyarrow as pa
    import pyarrow.parquet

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
