"""Files and pipes as Kafka records, the way a producer of such data would send them.

A table's rows become JSON objects, a sound becomes chunks of PCM with a header that gives their layout, and
lines go as they are. `publish` and `demo` play them.
"""

import time
from codecs import BOM_UTF8
from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamcode.codec.records.batch import Record
from streamcode.codec.records.options import PCM_HEADER
from streamcode.errors import DataError, OptionError
from streamcode.files.formats import wav
from streamcode.files.formats.detection import HEAD_BYTES, format_of_head, format_of_name
from streamcode.files.readers import Table, TableOptions, parse_table, read_table
from streamcode.files.source import Source, open_source
from streamcode.inputs.pcm import CHUNK_TYPES, Pcm
from streamcode.inputs.times import MILLISECOND, parse_time

Array = NDArray[Any]
Blocks = Iterator[list[Record]]

CHUNK_ROWS = 4096
CHUNK_BYTES = 256 * 1024
BLOCK_ROWS = 8192
_READ_BYTES = 1 << 20
_LATENCY_SECONDS = 0.1
_LINE_SUFFIXES = (".lp", ".line", ".log")


@dataclass(frozen=True)
class FileRecords:
    """The records of the file at `path`, or of standard input for "-". The rest are `publish`'s options."""

    path: str
    table: TableOptions = field(default_factory=TableOptions)
    key: str | None = None
    key_column: str | None = None
    time_column: str | None = None
    lines: bool = False
    pcm: Pcm | None = None
    chunk_rows: int = CHUNK_ROWS

    def blocks(self) -> Blocks:
        """Reads the input as it goes, but for a table. A timestamp of 0 is left for the sender to fill."""
        if self.key_column or self.time_column:
            if self.lines or self.pcm:
                raise OptionError("--key-column and --time-column are for tables, not --lines or --pcm")
            yield from self._rows(read_table(self.path, self._exact, nanoseconds=True))
            return
        with open_source(self.path) as source:
            kind = "pcm" if self.pcm else "lines" if self.lines else _format_of(source)
            piped_text = kind == "csv" and self.path == "-" and self.table == TableOptions()
            if self.pcm:
                yield from self._chunks(source, self.pcm, None)
            elif kind == "wav":
                header = wav.read_header(source.read)
                yield from self._chunks(source, _layout(header), header.data_bytes)
            elif kind in ("lines", "jsonl") or piped_text or self.path.lower().endswith(_LINE_SUFFIXES):
                yield from self._lines(source)
            elif format_of_name(self.path) == "pcm":
                raise OptionError(f"{self.path} holds raw samples; describe them with --pcm, such as int16,2")
            elif self.path == "-":
                data = b"".join(iter(lambda: source.read(_READ_BYTES), b""))
                table = parse_table(data, self._exact)
                table.mark_gaps(self.table.missing)
                yield from self._rows(table)
            else:
                yield from self._rows(read_table(self.path, self._exact, nanoseconds=True))

    def opened(self, loop: bool = False) -> Blocks:
        """The blocks, again and again if `loop`. A file that is unreadable or empty is refused at once."""
        blocks = self.blocks()
        if (first := next(filter(None, blocks), None)) is None:
            raise DataError(f"{self.path} holds nothing to send")
        return chain([first], blocks, chain.from_iterable(iter(self.blocks, None)) if loop else ())

    @property
    def _exact(self) -> TableOptions:
        return replace(self.table, exact=True)

    @property
    def _key(self) -> bytes | None:
        name = self.key if self.key is not None or self.path == "-" else Path(self.path).stem
        return None if name is None else name.encode(errors="surrogateescape")

    def _rows(self, table: Table) -> Blocks:
        keys = [self._key] * table.rows
        if self.key_column:
            keys = [None if key is None else str(key).encode() for key in table[self.key_column].tolist()]
        stamps = _timestamps(table, self.time_column) if self.time_column else [0] * table.rows
        start = 0
        for values in json_rows(dict(table), table.zoned):
            end = start + len(values)
            yield list(map(Record, keys[start:end], values, stamps[start:end]))
            start = end

    def _lines(self, source: Source) -> Blocks:
        key, rest = self._key, b""
        if source.peek(1) == BOM_UTF8[:1] and source.peek(3) == BOM_UTF8:
            source.read(3)
        while data := source.read_soon(_READ_BYTES, _LATENCY_SECONDS):
            *lines, rest = (rest + data).split(b"\n")
            yield [Record(key, text) for line in lines if (text := line.removesuffix(b"\r"))]
        if rest:
            yield [Record(key, rest)]

    def _chunks(self, source: Source, pcm: Pcm, remaining: int | None) -> Blocks:
        size, rest = chunk_bytes(pcm, self.chunk_rows), b""
        while remaining != 0 and (
            data := source.read_soon(min(_READ_BYTES, remaining or _READ_BYTES), _LATENCY_SECONDS)
        ):
            remaining = remaining and remaining - len(data)
            rest += data
            whole = len(rest) - len(rest) % size
            yield chunk_records(self._key, rest[:whole], pcm, size)
            rest = rest[whole:]
        yield chunk_records(self._key, rest, pcm, size)


def json_rows(columns: Mapping[str, Array], zoned: Container[str] = ()) -> Iterator[list[bytes]]:
    """Each row as a JSON object, in blocks. Gaps are null; times are ISO 8601, with a Z if `zoned`."""
    encode, names = msgspec.json.Encoder(enc_hook=str).encode, list(columns)
    units = {name: _coarsest_unit(column) for name, column in columns.items() if column.dtype.kind == "M"}
    for start in range(0, len(columns[names[0]]), BLOCK_ROWS):
        rows = slice(start, start + BLOCK_ROWS)
        values = [_json_values(columns[name][rows], units.get(name), name in zoned) for name in names]
        yield [encode(dict(zip(names, row, strict=True))) for row in zip(*values, strict=True)]


def _coarsest_unit(times: Array) -> str:
    known = times[~np.isnat(times)]
    return next(
        (unit for unit in ("D", "s", "ms", "us") if (known.astype(f"M8[{unit}]") == known).all()), "ns"
    )


def _json_values(column: Array, unit: Any, in_utc: bool) -> list[Any]:
    if unit:
        unit = "s" if in_utc and unit == "D" else unit
        texts = np.datetime_as_string(column, unit, "UTC" if in_utc else "naive")
        return [None if text == "NaT" else text for text in texts.tolist()]
    if column.dtype.kind != "f":
        return list(column.tolist())
    # Through text, a float32 keeps its short spelling.
    values = list((column.astype(str).astype(float) if column.itemsize < 8 else column).tolist())
    for place in np.flatnonzero(np.isinf(column)).tolist():  # JSON has none, and would write null
        values[place] = str(values[place])
    return values


def chunk_bytes(pcm: Pcm, rows: int = CHUNK_ROWS) -> int:
    return max(1, min(rows, CHUNK_BYTES // pcm.row_bytes)) * pcm.row_bytes


def chunk_records(key: bytes | None, data: bytes, pcm: Pcm, size: int) -> list[Record]:
    headers = ((PCM_HEADER, str(pcm).encode()),)
    return [Record(key, data[start : start + size], 0, 0, headers) for start in range(0, len(data), size)]


def _timestamps(table: Table, name: str) -> list[int]:
    if table[name].dtype.kind != "M":
        stamps = list(map(_milliseconds, table[name].tolist()))
    else:
        stamps = np.asarray(table.times(name)).astype("M8[ms]").view(np.int64).tolist()
    if row := next((row for row, stamp in enumerate(stamps, 1) if stamp <= 0), None):
        raise DataError(f"row {row} of column {name!r} holds no time after 1970, as a date or an epoch")
    return stamps


def _milliseconds(time: float | str | None) -> int:
    try:
        return parse_time(time or 0, small_epochs=False) // MILLISECOND
    except DataError:
        return 0


def _format_of(source: Source) -> str:
    """A slow pipe's first line may be shorter than any signature, and must not wait for the second."""
    if source.peek(1) and not source.has(HEAD_BYTES):
        time.sleep(_LATENCY_SECONDS)
    return format_of_head(source.peek(HEAD_BYTES if source.has(HEAD_BYTES) else 1))


def _layout(header: wav.Header) -> Pcm:
    if not header.linear or header.pcm.encoding not in CHUNK_TYPES.values():
        raise DataError("only WAV files of little-endian PCM, of up to 32 bits or floats, can be sent")
    return Pcm.parse(str(header.pcm))
