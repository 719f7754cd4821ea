"""Writes restored records to a file or a pipe. Each of `restore`'s formats is a subclass of `Output`."""

import base64
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import repeat
from pathlib import Path
from typing import BinaryIO

import msgspec
import numpy as np

from streamcode.codec.records.batch import Column, unpack_headers
from streamcode.errors import DataError, OptionError
from streamcode.files.formats import wav
from streamcode.files.formats.detection import format_to_write
from streamcode.files.output import can_rewrite, check_output, open_output
from streamcode.inputs.pcm import Pcm
from streamcode.service.archive.decoding import Restored
from streamcode.service.kafka.writer import valid_text

log = logging.getLogger("streamcode")

_ROW_GROUP_BYTES = 32 << 20


class Output:
    """Writes each record's value, and a line ending.

    A `tabular` format shows series and times. One that `streams` is whole after every call.
    """

    tabular, streams = False, True

    def __init__(self, file: BinaryIO) -> None:
        self.file, self.records = file, 0

    def __call__(self, restored: Restored) -> None:
        self.file.write(self.render(restored))
        self.file.flush()
        self.records += int(restored.chosen.sum())

    def render(self, restored: Restored) -> bytes:
        return b"".join([(value or b"") + b"\n" for value in restored.batch.values.strings()])

    def finish(self) -> None:
        """Called once, after the last record."""

    def shortfall(self) -> str | None:
        """What the format could not hold, if that makes the file a wrong answer."""
        return None


class _Line(msgspec.Struct, gc=False):
    key: str | None
    value: str | None
    timestamp: int
    headers: list[dict[str, str | None]]
    partition: int
    offset: int


def _text(name: str, data: bytes | None) -> tuple[str, str | None]:
    try:
        return name, None if data is None else data.decode()
    except UnicodeDecodeError:
        return f"{name}_base64", base64.b64encode(data or b"").decode()


def _texts(column: Column) -> list[str | None]:
    """Raises UnicodeDecodeError."""
    if (column.lengths >= 0).all():
        return list(map(bytes.decode, column.each()))  # type: ignore[arg-type]
    return [each if each is None else each.decode() for each in column.each()]


def _headers(packed: bytes | None) -> list[dict[str, str | None]]:
    headers = unpack_headers(packed) if packed else ()
    return [dict([("key", valid_text(name)), _text("value", data)]) for name, data in headers]


class JsonLines(Output):
    """An object for each record, with all that Kafka held of it."""

    def render(self, restored: Restored) -> bytes:
        batch, encode = restored.batch, msgspec.json.Encoder().encode_lines
        headers = map(_headers, batch.headers.each()) if batch.headers.data else repeat([])
        rest = batch.timestamps.tolist(), headers, repeat(restored.partition), batch.offsets.tolist()
        if not restored.generation:
            with suppress(UnicodeDecodeError):
                return encode(map(_Line, _texts(batch.keys), _texts(batch.values), *rest))
        lines, generation = [], [("generation", restored.generation)] * bool(restored.generation)
        for key, value, *others in zip(batch.keys.each(), batch.values.each(), *rest, strict=False):
            named = zip(_Line.__struct_fields__[2:], others, strict=True)
            lines.append(dict([_text("key", key), _text("value", value), *named, *generation]))
        return encode(lines)


class Csv(Output):
    """A row for each number, since fields come and go."""

    tabular = True

    def __init__(self, file: BinaryIO) -> None:
        super().__init__(file)
        self.rows = self.opaque = self.numberless = 0
        file.write(b"time,series,field,value\n")

    def render(self, restored: Restored) -> bytes:
        from streamcode.service.archive.long_csv import csv_rows

        rows = csv_rows(restored)
        self.rows, self.opaque = self.rows + bool(rows.text), self.opaque + rows.opaque
        self.numberless += int(restored.chosen.sum()) - rows.records
        return rows.text

    def shortfall(self) -> str | None:
        words = f"{self.numberless:,} record(s) have no number that CSV can show; Parquet holds them"
        if self.opaque or (self.numberless and not self.rows):
            return words
        if self.numberless:
            log.warning("%s.", words)
        return None


class Parquet(Output):
    """The table that `sc.scan` gives."""

    tabular, streams = True, False

    def __init__(self, file: BinaryIO) -> None:
        from streamcode.service.archive.table import Table

        super().__init__(file)
        self._table = Table()

    def __call__(self, restored: Restored) -> None:
        self._table(restored)
        self.records += int(restored.chosen.sum())

    def finish(self) -> None:
        import pyarrow as pa
        import pyarrow.parquet as pq

        reader, group, size = self._table.reader(), [], 0
        with pq.ParquetWriter(self.file, reader.schema, compression="zstd") as writer:
            for batch in reader:
                group.append(batch)
                if (size := size + batch.nbytes) >= _ROW_GROUP_BYTES:
                    writer.write_table(pa.Table.from_batches(group))
                    group, size = [], 0
            if group:
                writer.write_table(pa.Table.from_batches(group))


class RawSound(Output):
    """The chunks of one series, end to end."""

    sound: tuple[str, Pcm] | None = None

    def render(self, restored: Restored) -> bytes:
        report = restored.report
        for series in map(report.describe, np.unique(report.series[restored.chosen]).tolist()):
            if series.pcm is None:
                raise DataError(f"series {series.name!r} is not PCM; pick a sound with --series")
            self.sound = self.sound or (series.name, series.pcm)
            if self.sound != (series.name, series.pcm):
                both = f"{self.sound[0]!r} ({self.sound[1]}) and {series.name!r} ({series.pcm})"
                raise DataError(f"one file cannot hold both {both}; pick one with --series")
        return restored.batch.values.data


class Wav(RawSound):
    header, size = b"", 0

    def render(self, restored: Restored) -> bytes:
        data = super().render(restored)
        self.size += len(data)
        if self.header or self.sound is None:
            return data
        layout = self.sound[1]
        if layout.rate is None:
            raise DataError("these samples came with no rate, which WAV needs; use --format pcm")
        self.header = wav.new_header(layout)
        return self.header + data

    def finish(self) -> None:
        if not self.header:
            raise DataError("no PCM records were found, so there is no WAV file to write")
        if can_rewrite(self.file):
            self.file.write(bytes(self.size % 2))  # RIFF pads chunks to even lengths
            self.file.seek(0)
            self.file.write(wav.with_length(self.header, self.size))


OUTPUTS = {"jsonl": JsonLines, "values": Output, "csv": Csv, "parquet": Parquet, "pcm": RawSound, "wav": Wav}


@dataclass
class OutputFile:
    """The file at `path`, in the format `kind`. `force` replaces one that exists.

    An `atomic` file appears only when it is complete. `output` is its writer, once it has been opened.
    """

    path: str
    kind: type[Output]
    force: bool
    atomic: bool
    output: Output | None = None

    @classmethod
    def named(cls, path: str, kind: str | None, force: bool, atomic: bool) -> "OutputFile":
        """`kind` is a key of `OUTPUTS`, or None for the suffix of `path`."""
        suffix = Path(path).suffix
        kind = kind or format_to_write(path) or ("jsonl" if suffix.lower() in ("", ".json") else suffix)
        if kind not in OUTPUTS:
            raise OptionError(f"restore writes one of {', '.join(OUTPUTS)}, not {kind!r}; --format chooses")
        check_output(path, force)
        return cls(path, OUTPUTS[kind], force, atomic or not OUTPUTS[kind].streams)

    @property
    def streams(self) -> bool:
        """Whether what has been written stays, if the run then fails."""
        return self.kind.streams and (self.path == "-" or not self.atomic)

    @contextmanager
    def open(self) -> Iterator[Output]:
        with open_output(self.path, self.force, atomic=self.atomic) as file:
            self.output = self.kind(file)
            yield self.output
            self.output.finish()
