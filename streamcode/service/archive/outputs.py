"""Writes restored records to a file or a pipe. Each of `restore`'s formats is a subclass of `Output`."""

import base64
import io
from collections.abc import Callable
from typing import Any, BinaryIO

import msgspec
import numpy as np

from streamcode.errors import DataError, OptionError, StreamError
from streamcode.files.formats import wav
from streamcode.files.formats.detection import format_to_write
from streamcode.files.output import can_rewrite, open_output
from streamcode.files.writers import write_blocks
from streamcode.inputs.pcm import Pcm
from streamcode.service.archive.decoding import Restored
from streamcode.service.kafka.writer import valid_text


class Output:
    """Writes each record's value, and a line ending."""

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


def _text(name: str, data: bytes | None) -> tuple[str, str | None]:
    try:
        return name, None if data is None else data.decode()
    except UnicodeDecodeError:
        return f"{name}_base64", base64.b64encode(data or b"").decode()


class JsonLines(Output):
    """An object for each record, with all that Kafka held of it."""

    def render(self, restored: Restored) -> bytes:
        lines = []
        for key, value, timestamp, offset, headers in restored.batch.records():
            (key_name, key_text), (value_name, value_text) = _text("key", key), _text("value", value)
            pairs = [dict([("key", valid_text(name)), _text("value", data)]) for name, data in headers]
            lines.append(
                {
                    key_name: key_text,
                    value_name: value_text,
                    "timestamp": timestamp,
                    "headers": pairs,
                    "partition": restored.partition,
                    "offset": offset,
                }
            )
        return msgspec.json.Encoder().encode_lines(lines)


class Csv(Output):
    """A row for each sample, since fields come and go."""

    def __init__(self, file: BinaryIO) -> None:
        super().__init__(file)
        file.write(b"time,series,field,value\n")

    def render(self, restored: Restored) -> bytes:
        report = restored.report
        kept = restored.chosen[report.samples.record]
        _, series, field, time, value = (column[kept] for column in report.samples)
        pairs, places = np.unique(np.stack([series, field]), axis=1, return_inverse=True)
        described = [(report.describe(number), index) for number, index in pairs.T.tolist()]
        columns: dict[str, Any] = {
            "time": np.datetime_as_string(time.view("M8[ns]"), "us", "UTC").astype(object),
            "series": np.array([valid_text(each.name) for each, _ in described], object)[places.ravel()],
            "field": np.array([valid_text(each.fields[n]) for each, n in described], object)[places.ravel()],
            "value": value,
        }
        text = io.BytesIO()
        if kept.any():
            write_blocks([columns], text, "csv")
        return text.getvalue().partition(b"\n")[2]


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


OUTPUTS = {"jsonl": JsonLines, "values": Output, "csv": Csv, "pcm": RawSound, "wav": Wav}


def write_file(
    path: str, kind: str | None, force: bool, atomic: bool, restore: Callable[[Output], None]
) -> int:
    """Write the records that `restore` gives, and return their count. After damage, the file is kept.

    `kind` is a key of `OUTPUTS`, or None for the suffix of `path`. `force` replaces a file that exists, and
    an `atomic` file appears only when it is complete.
    """
    kind = kind or format_to_write(path) or "jsonl"
    if kind not in OUTPUTS:
        raise OptionError(f"restore writes one of {', '.join(OUTPUTS)}, not {kind!r}")
    damage = None
    with open_output(path, force, atomic=atomic) as file:
        output = OUTPUTS[kind](file)
        try:
            restore(output)
        except StreamError as error:
            damage = error
        output.finish()
    if damage:
        raise damage
    return output.records
