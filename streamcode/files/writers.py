"""Writes blocks of rows in any format. A block is an array, a mapping of columns or an Arrow table.

Arrow is imported only for the formats that need it, as that takes longer than writing a short sound.
"""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from streamcode.errors import DataError, OptionError
from streamcode.files.formats import npy, pcm
from streamcode.files.formats.detection import SOUND_FORMATS, format_to_write
from streamcode.files.output import open_output, rewritable
from streamcode.files.tables.table import Column, table_of_array
from streamcode.inputs.zones import Times

Block = Any


def write_table(columns: Mapping[str, Any], path: str | Path, force: bool = False) -> None:
    """Write a table.

    Args:
        columns: Arrays, lists or `Times` of one length, by name.
        path: Its suffix names the format. "-" is CSV on standard output.
        force: Whether to replace a file.
    """
    kind = format_to_write(path) or "csv"
    if kind in ("wav", "pcm", *SOUND_FORMATS) or Path(path).suffix.lower() == ".json":
        raise OptionError(f"cannot write a table as {path}; use .csv, .tsv, .jsonl, .parquet or .npy")
    with open_output(path, force) as file:
        block = {
            name: each if isinstance(each, Times) else np.asarray(each) for name, each in columns.items()
        }
        write_blocks([block], file, kind)


def write_blocks(
    blocks: Iterable[Block],
    file: BinaryIO,
    kind: str,
    encoding: str | None = None,
    rate: int | None = None,
    tags: dict[str, str] | bytes = b"",
) -> None:
    """Write blocks of one layout as one file.

    Args:
        blocks: At least one.
        file: The output.
        kind: The format: "npy", "wav", "pcm", "flac", "aiff", "w64", "parquet", "csv", "tsv" or "jsonl".
        encoding: Of samples of sound, such as s16le.
        rate: Their rows a second.
        tags: For `sound.write`.
    """
    if kind == "npy":
        with rewritable(file) as sink:
            npy.write(map(_as_array, blocks), sink)
    elif kind in ("wav", "pcm"):
        pcm.write(map(_as_samples, blocks), file, kind == "wav", encoding, rate)
    elif kind in SOUND_FORMATS:
        from streamcode.files.formats import sound

        sound.write(map(_as_samples, blocks), file, kind, (encoding, rate), tags)
    elif kind == "parquet":
        from streamcode.files.formats import parquet

        parquet.write(map(_as_arrow, blocks), file)
    else:
        from streamcode.files.tables.text_writer import write_text

        write_text(map(_as_arrow, blocks), file, kind)


def _as_arrow(block: Block) -> Any:
    from streamcode.files.tables.arrow import from_columns

    block = table_of_array(block) if isinstance(block, np.ndarray) else block
    return from_columns(block) if isinstance(block, Mapping) else block


def _as_columns(block: Block) -> Mapping[str, Column]:
    if isinstance(block, Mapping | np.ndarray):
        columns = block if isinstance(block, Mapping) else table_of_array(block)
        return {name: each.instants if isinstance(each, Times) else each for name, each in columns.items()}
    from streamcode.files.tables.arrow import to_table

    return to_table(block)


def _as_array(block: Block) -> Column:
    if isinstance(block, np.ndarray):
        return block
    columns = {
        name: np.array([value or "" for value in each], str) if each.dtype == object else each
        for name, each in _as_columns(block).items()
    }
    return np.rec.fromarrays(list(columns.values()), [(name, each.dtype) for name, each in columns.items()])


def _as_samples(block: Block) -> Column:
    if isinstance(block, np.ndarray) and block.dtype.kind in "iuf" and block.ndim in (1, 2):
        return block if block.ndim == 2 else block[:, None]
    columns = _as_columns(block)
    if others := [name for name, each in columns.items() if each.dtype.kind not in "iuf"]:
        raise DataError(f"column {others[0]!r} holds no numbers, so it cannot be a channel of sound")
    samples = np.column_stack(list(columns.values()))
    for name, each in columns.items() if samples.dtype.kind == "f" else ():
        if each.dtype.kind in "iu" and (np.abs(each.astype(float)) >= 2**53).any():
            raise DataError(
                f"column {name!r} has whole numbers too long for the floats of the other channels"
            )
    return samples
