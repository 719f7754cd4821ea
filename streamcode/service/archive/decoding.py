"""Decodes one partition of a frames topic, a Kafka record at a time.

A partition holds one stream of frames from a worker, or interleaved streams from senders, which a worker
may in turn have passed on inside its own. Each stream has a decoder, which starts at a keyframe.
"""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from streamcode.codec.records.batch import Batch, Record
from streamcode.codec.records.decoder import RecordDecoder
from streamcode.codec.records.report import Report
from streamcode.codec.records.span import span_of
from streamcode.errors import KafkaError, StreamError
from streamcode.service.archive.record_filter import Mask, RecordFilter
from streamcode.service.frame_keys import SenderKey, senders_in

log = logging.getLogger("streamcode")

MAX_SENDERS = 1024  # with a decoder, in each partition; the one heard longest ago makes room


class Restored(NamedTuple):
    """The chosen records of one frame."""

    partition: int
    report: Report
    chosen: Mask

    @property
    def batch(self) -> Batch:
        return self.report.batch if self.chosen.all() else self.report.batch.take(self.chosen)


@dataclass
class Findings:
    """What the decoders of a topic's partitions have met."""

    frames: int = 0
    skipped: int = 0  # frames whose keyframe is gone
    faults: int = 0
    foreign: int = 0  # records that are not frames
    matched: bool = False
    example: tuple[str, int] | None = None  # a record's series and time, while none has matched

    def conclude(self, topic: str) -> None:
        """Warn of what was passed over, and raise if anything could not be decoded."""
        if self.foreign and not self.frames:
            raise KafkaError(f"topic {topic!r} holds no frames; name the --output of `streamcode serve`")
        if self.example and not self.matched:
            name, time = self.example
            when = np.datetime_as_string(np.datetime64(time, "ns"), "s", "UTC")
            log.warning("No record matches. One that does not has the series %r and the time %s.", name, when)
        if self.skipped:
            log.warning("Passed over %d frame(s) whose keyframe is gone.", self.skipped)
        if places := self.faults + self.foreign:
            raise StreamError(f"{places} place(s) in {topic!r} could not be decoded")


class PartitionDecoder:
    """Decodes a partition from its first keyframe on. After damage it counts a fault and finds the next."""

    def __init__(self, topic: str, partition: int, record_filter: RecordFilter, findings: Findings) -> None:
        self._topic, self._partition, self._filter, self._found = topic, partition, record_filter, findings
        self._decoders: dict[bytes | None, RecordDecoder] = {}
        self._evicted: set[bytes] = set()

    def decode(self, record: Record) -> Iterator[Restored]:
        """Give the original records that the partition's next `record` holds."""
        sender = SenderKey.unpack(record.key)
        if (report := self._decode(sender.stream if sender else None, record)) is None:
            return
        chosen, start = self._choose(report), 0
        # A worker's frame may hold senders' frames, and each is replaced by its records.
        nested = {} if sender else senders_in(report.batch)
        records = report.batch.records() if nested else []
        for place in nested:
            if span_of(records[place].value or b"") is not None:
                if place > start:
                    yield Restored(self._partition, report, _between(chosen, start, place))
                yield from self.decode(records[place])
                start = place + 1
        yield Restored(self._partition, report, _between(chosen, start, len(chosen)))

    def _choose(self, report: Report) -> Mask:
        chosen = self._filter.mask(report)
        self._found.matched |= bool(chosen.any())
        if report.records and not self._found.matched:
            self._found.example = report.describe(report.series[-1]).name, int(report.times[-1])
        return chosen

    def _decode(self, stream: bytes | None, record: Record) -> Report | None:
        span = span_of(record.value or b"")
        decoder = self._decoders.pop(stream, None)
        if decoder is None and not (span and span.keyframe):
            if stream in self._evicted:
                self._evicted.remove(stream)
                self._fault(record, f"over {MAX_SENDERS:,} senders at once; this one waits for a keyframe")
            self._found.skipped += span is not None
            self._found.foreign += span is None
            return None
        decoder = decoder or RecordDecoder()
        try:
            report: Report | None = decoder.decode(record.value or b"")
        except StreamError as error:
            self._fault(record, error)
            if (report := getattr(error, "rows", None)) is None and span is not None:
                return None
        self._decoders[stream] = decoder
        if len(self._decoders) > MAX_SENDERS:
            self._evicted.add(oldest := next(filter(None, self._decoders)))
            del self._decoders[oldest]
        self._found.frames += 1
        return report

    def _fault(self, record: Record, cause: object) -> None:
        log.error("%s/%d, offset %d: %s.", self._topic, self._partition, record.offset, cause)
        self._found.faults += 1


def _between(chosen: Mask, start: int, end: int) -> Mask:
    part = np.zeros_like(chosen)
    part[start:end] = chosen[start:end]
    return part
