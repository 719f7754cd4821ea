"""Decodes one partition of a frames topic, a Kafka record at a time.

A partition holds one stream of frames from a worker, or interleaved streams from senders, which a worker
may in turn have passed on inside its own. Each stream has a decoder, which starts at a keyframe.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from streamcode.codec.records.batch import Batch, Record
from streamcode.codec.records.decoder import RecordDecoder
from streamcode.codec.records.report import Report
from streamcode.codec.records.span import Span, span_of
from streamcode.errors import StreamError
from streamcode.service.archive.findings import Findings
from streamcode.service.archive.readings import Mask, Readings, readings_of
from streamcode.service.frame_keys import Gap, SenderKey, Watermark, is_keyframe_key, note_of, senders_in

MAX_SENDERS = 1024  # with a decoder, in each partition; the one heard longest ago makes room
_REMEMBERED = 4096  # the latest keyframes and pieces, to know them if they come again


class Stored(NamedTuple):
    """A record of the frames topic, from there or from a segment file.

    One that an erasure rewrote lists the input offsets that were `erased`, and has no value if none are left.
    """

    offset: int
    key: bytes | None
    value: bytes | None
    erased: Sequence[int] | None = None


def stored_in(batch: Batch) -> list[Stored]:
    return list(map(Stored, batch.offsets.tolist(), batch.keys.strings(), batch.values.strings()))


@dataclass
class Restored:
    """The `chosen` records of the frame at the offset `frame`, in that `generation` of the input."""

    partition: int
    frame: int
    generation: int
    report: Report
    chosen: Mask
    wanted: Mask | None = None  # the readings that a filter lets through, of whatever record
    _readings: Readings | None = None

    @property
    def batch(self) -> Batch:
        return self.report.batch if self.chosen.all() else self.report.batch.take(self.chosen)

    @property
    def readings(self) -> Readings:
        """Those of the whole frame."""
        if self._readings is None:
            self._readings = readings_of(self.report)
        return self._readings

    @property
    def chosen_readings(self) -> Mask:
        chosen: Mask = self.chosen[self.readings.record]
        return chosen if self.wanted is None else chosen & self.wanted


@dataclass
class _Stream:
    decoder: RecordDecoder = field(default_factory=RecordDecoder)
    last_offset: int | None = None  # of the last record that was decoded


class PartitionDecoder:
    """Decodes a partition from its first keyframe on, and tells `findings` of all that it cannot give.

    It passes over frames that come again, as mirrors make them. After damage it waits for a keyframe.
    """

    def __init__(self, partition: int, findings: Findings) -> None:
        self._partition, self._found = partition, findings
        self._streams: dict[bytes | None, _Stream] = {}
        self._evicted: set[bytes | None] = set()
        self._waiting: set[bytes | None] = set()  # for a keyframe, and `findings` has been told
        self._marks: deque[int] = deque(maxlen=_REMEMBERED)
        self._watermark = Watermark()

    def catch_up(self, record: Stored) -> None:
        """Decode a `record` that was dealt with before, only because later ones build on it."""
        found, self._found = self._found, Findings(self._found.source, quiet=True)
        try:
            deque(self.decode(record), 0)
        finally:
            self._found = found
            self._waiting.clear()

    def begins(self, record: Stored | Record) -> bool:
        """Whether the next `record` is a keyframe that has not come before."""
        span = span_of(record.value or b"")
        return span is not None and span.keyframe and not self._repeats(record, span)

    def decode(self, record: Stored | Record) -> Iterator[Restored]:
        """Give the original records that the partition's next `record` holds. The last part is its own."""
        if isinstance(record, Stored) and record.erased is not None and record.value is None:
            return
        try:
            note = note_of(record.key, record.value)
        except StreamError as error:
            self._found.fault(self._partition, record.offset, error)
            return
        if isinstance(note, Gap):
            self._found.gap(self._partition, record.offset, note)
        elif note:
            self._found.generation(self._partition, record.offset, note)
        else:
            yield from self._unwrap(record, record.offset)

    def _unwrap(self, record: Stored | Record, frame: int) -> Iterator[Restored]:
        """A worker's frame may hold senders' frames, and each is replaced by its records."""
        sender = SenderKey.unpack(record.key)
        if (report := self._decode(sender.stream if sender else None, record, frame)) is None:
            return
        generation, start = 0 if sender else self._watermark.generation, 0

        def part(start: int, end: int) -> Restored:
            chosen = np.zeros(report.records, bool)
            chosen[start:end] = True
            return Restored(self._partition, frame, generation, report, chosen)

        nested = {} if sender else senders_in(report.batch)
        records = report.batch.records() if nested else []
        for place in nested:
            if span_of(records[place].value or b"") is not None:
                if place > start:
                    yield part(start, place)
                yield from self._unwrap(records[place], frame)
                start = place + 1
        yield part(start, report.records)

    def _repeats(self, record: Stored | Record, span: Span) -> bool:
        """Whether a keyframe is one that was met, or lies before them all: watermarks only grow."""
        if hash((record.key, record.value)) in self._marks:
            return True
        watermark, last = _watermark_of(record), self._watermark
        if watermark is None or not _is_behind(self._streams.get(None), span):
            return False
        return (watermark.generation, watermark.latest) < (last.generation, last.latest)

    def _decode(self, name: bytes | None, record: Stored | Record, frame: int) -> Report | None:
        span, stream = span_of(record.value or b""), self._streams.get(name)
        if span and span.keyframe:
            if self._repeats(record, span):
                self._found.repeats += 1
                return None
            if watermark := _watermark_of(record):
                stream = stream if watermark.generation == self._watermark.generation else None
                self._watermark = watermark
                self._found.lost_before(self._partition, frame, watermark.lost)
            stream = stream or _Stream()
        elif stream is None:
            self._found.foreign += span is None
            if span:
                self._pass_over(name, frame, span)
            return None
        reported = stream.decoder.sequence.reported
        try:
            report = stream.decoder.decode(record.value or b"")
        except StreamError as error:
            if not isinstance(error.rows, Report):
                again = hash((record.key, record.value)) in self._marks
                if span and not span.keyframe and (again or _is_behind(stream, span)):
                    stream.decoder.sequence.reported = reported
                    self._found.repeats += 1
                elif span and name in self._waiting:
                    self._found.skipped += span.records
                else:
                    self._found.fault(self._partition, frame, error)
                    self._waiting.add(name)
                return None
            self._found.fault(self._partition, frame, error)
            report = error.rows
        if span and (span.keyframe or not span.complete):
            self._marks.append(hash((record.key, record.value)))
        if report.records:
            stream.last_offset = int(report.batch.offsets[-1])
        self._keep(name, stream)
        return report

    def _pass_over(self, name: bytes | None, frame: int, span: Span) -> None:
        if name in self._evicted:
            self._evicted.remove(name)
            cause = f"over {MAX_SENDERS:,} senders at once; this one waits for a keyframe"
            self._found.fault(self._partition, frame, cause)
        elif name not in self._waiting:
            cause = f"the records from offset {span.first_offset} on have lost their keyframe"
            self._found.tell(self._partition, frame, cause)
        self._waiting.add(name)
        self._found.skipped += span.records

    def _keep(self, name: bytes | None, stream: _Stream) -> None:
        self._streams.pop(name, None)
        self._streams[name] = stream
        self._waiting.discard(name)
        self._found.frames += 1
        if len(self._streams) > MAX_SENDERS:
            self._evicted.add(oldest := next(filter(None, self._streams)))
            del self._streams[oldest]


def _is_behind(stream: _Stream | None, span: Span) -> bool:
    return stream is not None and stream.last_offset is not None and span.last_offset <= stream.last_offset


def _watermark_of(record: Stored | Record) -> Watermark | None:
    """None also for a key that is no watermark, as when a program writes frames of its own."""
    try:
        return Watermark.unpack(record.key or b"") if is_keyframe_key(record.key) else None
    except StreamError:
        return None
