"""Frames back to records: one partition's decoders, and the choice of series and times."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamcode.codec.records.batch import Batch, Record
from streamcode.codec.records.decoder import RecordDecoder
from streamcode.codec.records.report import Report
from streamcode.codec.records.span import span_of
from streamcode.errors import OptionError, StreamError
from streamcode.service.frame_keys import Sender, senders_in

log = logging.getLogger("streamcode")

MAX_SENDERS = 1024  # with a decoder, in each partition; the one heard longest ago makes room
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Choice:
    """Series by name or shell pattern, and event times in ms from `since` up to, but without, `until`."""

    series: tuple[str, ...] = ()
    since: int | None = None
    until: int | None = None

    def __post_init__(self) -> None:
        if self.since is not None and self.until is not None and self.since >= self.until:
            raise OptionError("--since must come before --until")

    def of(self, report: Report) -> Mask:
        chosen = np.ones(report.records, bool)
        if self.since is not None:
            chosen &= report.times // 1_000_000 >= self.since
        if self.until is not None:
            chosen &= report.times // 1_000_000 < self.until
        if self.series:
            present = np.unique(report.series).tolist()
            chosen &= np.isin(report.series, [n for n in present if self._wants(report.describe(n).name)])
        return chosen

    def _wants(self, name: str) -> bool:
        return any(name == pattern or fnmatchcase(name, pattern) for pattern in self.series)


class Restored(NamedTuple):
    """The chosen records of one frame."""

    partition: int
    report: Report
    chosen: Mask

    @property
    def batch(self) -> Batch:
        return self.report.batch if self.chosen.all() else self.report.batch.take(self.chosen)


class Receiver:
    """Decodes a partition from its first keyframe on. After damage it counts a fault and finds the next."""

    def __init__(self, topic: str, partition: int, choice: Choice) -> None:
        self._topic, self._partition, self._choice = topic, partition, choice
        self._decoders: dict[bytes | None, RecordDecoder] = {}
        self._evicted: set[bytes] = set()
        self.matched = False
        self.example: tuple[str, int] | None = None  # a record's series and time, while none has matched
        self.frames = self.skipped = self.faults = self.strangers = 0

    def receive(self, record: Record) -> Iterator[Restored]:
        if sender := Sender.unpack(record.key):
            yield from self._from_sender(sender, record)
        elif (report := self._decode(None, record)) is not None:
            yield from self._unnest(report)

    def _choose(self, report: Report) -> Mask:
        chosen = self._choice.of(report)
        self.matched |= bool(chosen.any())
        if report.records and not self.matched:
            self.example = report.describe(report.series[-1]).name, int(report.times[-1])
        return chosen

    def _from_sender(self, sender: Sender, record: Record) -> Iterator[Restored]:
        if (report := self._decode(sender.stream, record)) is not None:
            yield Restored(self._partition, report, self._choose(report))

    def _unnest(self, report: Report) -> Iterator[Restored]:
        """Give a report's records in order, with each of a sender's frames replaced by what it holds."""
        chosen, start = self._choose(report), 0
        senders = senders_in(report.batch)
        records = report.batch.records() if senders else []
        for place, sender in senders.items():
            if span_of(records[place].value or b"") is not None:
                if place > start:
                    yield Restored(self._partition, report, _between(chosen, start, place))
                yield from self._from_sender(sender, records[place])
                start = place + 1
        yield Restored(self._partition, report, _between(chosen, start, len(chosen)))

    def _decode(self, stream: bytes | None, record: Record) -> Report | None:
        span = span_of(record.value or b"")
        decoder = self._decoders.pop(stream, None)
        if decoder is None and not (span and span.keyframe):
            if stream in self._evicted:
                self._evicted.remove(stream)
                self._fault(record, f"over {MAX_SENDERS:,} senders at once; this one waits for a keyframe")
            self.skipped += span is not None
            self.strangers += span is None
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
        self.frames += 1
        return report

    def _fault(self, record: Record, cause: object) -> None:
        log.error("%s/%d, offset %d: %s.", self._topic, self._partition, record.offset, cause)
        self.faults += 1


def _between(chosen: Mask, start: int, end: int) -> Mask:
    part = np.zeros_like(chosen)
    part[start:end] = chosen[start:end]
    return part
