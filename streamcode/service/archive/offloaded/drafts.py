"""Segments in the making: frames that are copied as they are, or coded anew without some records."""

from collections import deque
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from streamcode.codec.records.decoder import RecordDecoder
from streamcode.codec.records.encoder import RecordEncoder
from streamcode.codec.records.options import PCM_HEADER, RecordOptions
from streamcode.codec.versions import FormatVersion
from streamcode.errors import DataError
from streamcode.inputs.pcm import Pcm
from streamcode.inputs.times import MILLISECOND
from streamcode.service.archive.decoding import Restored, Stored
from streamcode.service.archive.offloaded.layout import MAX_COLUMNS, MAX_NAMES, Partition, SegmentFile
from streamcode.service.archive.readings import NO_SERIES, NO_TIME, Readings, options_of
from streamcode.service.archive.table import Batcher
from streamcode.service.frame_keys import Watermark

Range = tuple[int, int]


def _spanning(known: Range | None, numbers: np.ndarray) -> Range:
    low, high = int(numbers.min()), int(numbers.max())
    return (min(low, known[0]), max(high, known[1])) if known else (low, high)


@dataclass
class Draft:
    """A segment's frames so far, and what the index will say of them."""

    rewritten: bool = False
    frames: list[Stored] = field(default_factory=list)
    bytes: int = 0
    records: int = 0
    offsets: Range | None = None
    times: Range | None = None
    series: set[str] | None = field(default_factory=set)  # None if they are too many to list, or not known
    table: Batcher | None = field(default_factory=Batcher)  # None if its columns are not to be listed
    senders: bool = False
    unsure: bool = False  # some records could not be decoded or dated, so every query must look

    @classmethod
    def of(cls, segment: SegmentFile, frames: list[Stored]) -> Self:
        """Take up a `segment` that was written, with its `frames`."""
        draft = cls(False, frames, segment.bytes, segment.records, segment.offsets, segment.times)
        draft.senders, draft.unsure = segment.senders, segment.times is None
        if draft.table and isinstance(segment.columns, tuple):
            draft.table.expect(segment.columns)
        else:
            draft.table = None
        return draft

    def add(self, frames: list[Stored], parts: list[Restored]) -> None:
        """Take `frames`, which hold the chosen records of `parts`."""
        self.frames += frames
        self.bytes += sum(len(frame.value or b"") for frame in frames)
        for part in parts:
            if part.chosen.any():
                readings, chosen = part.readings, part.chosen_readings
                self.records += int(part.chosen.sum())
                self.offsets = _spanning(self.offsets, part.report.batch.offsets[part.chosen])
                self.times = _spanning(self.times, readings.time[chosen] // MILLISECOND)
                if self.series is not None:
                    self.series.update(
                        readings.names[each] for each in np.unique(readings.series[chosen]).tolist()
                    )
                    if len(self.series) > MAX_NAMES or (readings.doubts[chosen] & NO_SERIES).any():
                        self.series = None
                if self.table and part.report.parts[0].segment.version.chains_slots:
                    deque(self.table.add(part), 0)
                else:  # the fields of version 1 are read afresh, perhaps better by a later release
                    self.table = None
                self.unsure |= bool((readings.doubts[chosen] & NO_TIME).any())

    def series_with(self, others: tuple[str, ...] | None) -> tuple[str, ...] | None:
        """What an index that lists these `others` lists with this segment."""
        if others is None or self.series is None or self.unsure:
            return None
        names = self.series.union(others)
        return tuple(sorted(names)) if len(names) <= MAX_NAMES else None

    def write(self, partition: Partition) -> SegmentFile:
        name, size = partition.put(self.frames)
        start, end = self.frames[0].offset, self.frames[-1].offset + 1
        offsets, times = (None, None) if self.unsure else (self.offsets, self.times)
        columns = self.table.columns() if self.table else None
        if self.unsure or len(columns or ()) > MAX_COLUMNS:
            self.table = columns = None
        return SegmentFile(
            name, start, end, size, self.records, offsets, times, self.senders, self.rewritten, columns
        )


class Recoder:
    """Codes the chosen records of frames anew, with models that have seen no others, and checks them.

    Frames do not hold the Avro or Protobuf `schemas` that they were coded with, so those must be given again.
    """

    def __init__(self, schemas: Any = None) -> None:
        self._schemas = schemas
        self._pcm: Pcm | None = None  # what the option was, if chunks came without a header
        self._encoder: RecordEncoder | None = None
        self._decoder, self._generation = RecordDecoder(), 0
        self._options: tuple[object, RecordOptions] = None, RecordOptions()

    def recode(self, part: Restored, erased: list[int]) -> tuple[list[Stored], list[Restored]]:
        """Return frames in the place of `part`, which has lost the `erased` offsets, and their records."""
        batch = part.batch
        if not len(batch):
            return [Stored(part.frame, None, None, erased)] if erased else [], []
        segment = part.report.parts[0].segment
        if self._options[0] != (known := (segment, int(segment.state["template_count"]))):
            self._options = known, options_of(segment)
        if (
            chunks := part.report.parts[0].chunks
        ) and PCM_HEADER.encode() not in part.report.batch.headers.data:
            self._pcm = chunks[0][1]
        options = replace(self._options[1], keyframe_samples=0, pcm=self._pcm)
        if not self._encoder or (self._encoder.options, self._generation) != (options, part.generation):
            self._encoder = RecordEncoder(
                options, segment.settings.topic, part.partition, schemas=self._schemas
            )
            self._decoder, self._generation = RecordDecoder(), part.generation
        key = Watermark(generation=part.generation).pack()
        frames, parts = [], []
        for frame in self._encoder.encode(batch).frames:
            report = self._decoder.decode(frame)
            frames.append(Stored(part.frame, key if report.keyframes else None, frame))
            if report.records:
                parts.append(
                    Restored(
                        part.partition, part.frame, part.generation, report, np.ones(report.records, bool)
                    )
                )
        # Version 1 read fewer syntaxes and had no schemas, so its records can only gain.
        before, after = (
            part.readings.take(part.chosen_readings),
            Readings.join([each.readings for each in parts]),
        )
        if segment.version > FormatVersion.V1 and _labels(before) != _labels(after):
            raise DataError(
                f"the records from offset {batch.offsets[0]} of partition {part.partition} would lose their "
                "series, times or fields if they were coded anew; give the schemas that `serve` had"
            )
        return [*frames[:-1], frames[-1]._replace(erased=erased or None)], parts


def _labels(readings: Readings) -> tuple[list[str], list[int], set[str]]:
    fields = {readings.entries.names[column] for column in np.unique(readings.entries.column).tolist()}
    return [readings.names[each] for each in readings.series.tolist()], readings.time.tolist(), fields
