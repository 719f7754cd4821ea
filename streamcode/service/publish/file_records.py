"""Files and pipes as Kafka records, for `publish` and `demo`."""

import time
from codecs import BOM_UTF8
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from streamcode.codec.records.batch import Record
from streamcode.errors import DataError, OptionError
from streamcode.files.formats import wav
from streamcode.files.formats.detection import HEAD_BYTES, format_of_head, format_of_name
from streamcode.files.source import Source, open_source
from streamcode.files.tables.reader import Table, TableOptions, parse_table, read_table
from streamcode.inputs.pcm import CHUNK_TYPES, Pcm
from streamcode.inputs.times import MILLISECOND, parse_time
from streamcode.service.publish.messages import (
    CHUNK_ROWS,
    chunk_bytes,
    chunk_records,
    row_messages,
)

Blocks = Iterator[list[Record]]

_READ_BYTES = 1 << 20
_LATENCY_SECONDS = 0.1
_LINE_SUFFIXES = (".lp", ".line", ".log")


@dataclass(frozen=True)
class FileRecords:
    """A table's rows become JSON, and a sound becomes PCM chunks. Lines are sent as they are."""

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
            yield from self._rows(read_table(self.path, self.table))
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
                yield from self._rows(parse_table(data, self.table))
            else:
                yield from self._rows(read_table(self.path, self.table))

    @property
    def _key(self) -> bytes | None:
        name = self.key if self.key is not None or self.path == "-" else Path(self.path).stem
        return None if name is None else name.encode(errors="surrogateescape")

    def _rows(self, table: Table) -> Blocks:
        keys = [self._key] * table.rows
        if self.key_column:
            keys = [None if cell is None else str(cell).encode() for cell in table[self.key_column].tolist()]
        stamps = _timestamps(table, self.time_column) if self.time_column else [0] * table.rows
        start = 0
        for values in row_messages(dict(table), table.zoned):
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


def _timestamps(table: Table, name: str) -> list[int]:
    if name in table.numeric:
        stamps = list(map(_milliseconds, table[name].tolist()))
    else:
        stamps = np.asarray(table.times(name)).astype("M8[ms]").view(np.int64).tolist()
    if row := next((row for row, stamp in enumerate(stamps, 1) if stamp <= 0), None):
        raise DataError(f"row {row} of column {name!r} holds no time after 1970, as a date or an epoch")
    return stamps


def _milliseconds(number: float) -> int:
    try:
        return parse_time(number, small_epochs=False) // MILLISECOND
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
