"""Tables and sounds as Kafka records, the way a producer of such data would send them."""

from collections.abc import Container, Iterator, Mapping
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamcode.codec.records.batch import Record
from streamcode.codec.records.options import PCM_HEADER
from streamcode.inputs.pcm import Pcm

CHUNK_ROWS = 4096
CHUNK_BYTES = 256 * 1024
BLOCK_ROWS = 8192

Array = NDArray[Any]


def row_messages(columns: Mapping[str, Array], zoned: Container[str] = ()) -> Iterator[list[bytes]]:
    """Each row as a JSON object, in blocks. Gaps are null; times are ISO 8601, with a Z if `zoned`."""
    encode, names = msgspec.json.Encoder(enc_hook=str).encode, list(columns)
    units = {name: _coarsest_unit(column) for name, column in columns.items() if column.dtype.kind == "M"}
    for start in range(0, len(columns[names[0]]), BLOCK_ROWS):
        cells = [
            _cells(columns[name][start : start + BLOCK_ROWS], units.get(name), name in zoned)
            for name in names
        ]
        yield [encode(dict(zip(names, row, strict=True))) for row in zip(*cells, strict=True)]


def _coarsest_unit(times: Array) -> str:
    known = times[~np.isnat(times)]
    return next((unit for unit in ("D", "s", "ms") if (known.astype(f"M8[{unit}]") == known).all()), "us")


def _cells(column: Array, unit: Any, in_utc: bool) -> list[Any]:
    if unit:
        texts = np.datetime_as_string(
            column, "s" if in_utc and unit == "D" else unit, "UTC" if in_utc else "naive"
        )
        return [None if text == "NaT" else text for text in texts.tolist()]
    if column.dtype.kind != "f":
        return list(column.tolist())
    # Through text, a float32 keeps its short spelling.
    cells = list((column.astype(str).astype(float) if column.itemsize < 8 else column).tolist())
    for place in np.flatnonzero(np.isinf(column)).tolist():  # JSON has none, and would write null
        cells[place] = str(cells[place])
    return cells


def chunk_bytes(pcm: Pcm, rows: int = CHUNK_ROWS) -> int:
    return max(1, min(rows, CHUNK_BYTES // pcm.row_bytes)) * pcm.row_bytes


def chunk_records(key: bytes | None, data: bytes, pcm: Pcm, size: int) -> list[Record]:
    headers = ((PCM_HEADER, str(pcm).encode()),)
    return [Record(key, data[start : start + size], 0, 0, headers) for start in range(0, len(data), size)]
