"""`offload`: copies a frames topic into an archive's segments.

Every frame is decoded on its way, which proves it and gives the index its true times. A segment ends before a
keyframe. Until one comes, the last segment is replaced by longer ones, so that each starts at a keyframe.
"""

import asyncio
import logging
import math
import time
from dataclasses import dataclass, field

from msgspec.structs import replace

from streamcode.codec.records.span import span_of
from streamcode.errors import KafkaError, OptionError
from streamcode.service.archive.decoding import PartitionDecoder, Stored, stored_in
from streamcode.service.archive.findings import Findings, IncompleteError
from streamcode.service.archive.offloaded.archive_source import runs_of
from streamcode.service.archive.offloaded.drafts import Draft, Recoder
from streamcode.service.archive.offloaded.layout import (
    ConflictError,
    Fault,
    NotedGap,
    NotedGeneration,
    Partition,
    digest,
    prepare_archive,
)
from streamcode.service.archive.offloaded.stores import open_store
from streamcode.service.archive.record_filter import RecordFilter
from streamcode.service.archive.seeking import seek
from streamcode.service.archive.sources import each_partition
from streamcode.service.archive.topic_source import TopicSource
from streamcode.service.frame_keys import NOTE_KEY, SenderKey
from streamcode.service.kafka.cluster import Cluster
from streamcode.service.kafka.reader import PartitionReader

log = logging.getLogger("streamcode")

# A segment ends at the first keyframe after it has so many bytes, or spans so much event time.
SEGMENT_BYTES = 2 << 20
SEGMENT_MILLISECONDS = 6 * 3600 * 1000


@dataclass
class Copied:
    """What one run added. `faults` counts the places where frames were damaged or gone."""

    records: int = 0
    segments: int = 0
    faults: int = 0


class Copier:
    """Adds one partition's frames to its archive, from where its index ends."""

    def __init__(self, files: Partition, topic: str, copied: Copied) -> None:
        self._files, self._copied, self._findings = files, copied, Findings(topic)
        self._decoder = PartitionDecoder(files.number, self._findings)
        self._index = files.index  # with all that has been read, but for the draft
        self._draft: Draft | None = None
        self._written = 0  # the draft's frames that are in the archive
        self._counted = 0  # and their records
        self._recoder: Recoder | None = None

    def reopen(self) -> bool:
        """Make the last segment the draft. Return False if it was rewritten: no frame builds on that."""
        segments = self._index.segments
        if segments and segments[-1].rewritten:
            return False
        for segment in runs_of(segments)[-1] if segments else ():
            frames = self._files.get(segment)
            for frame in frames:
                self._decoder.catch_up(frame)
            self._draft = Draft.of(segment, frames)
            self._written, self._counted = len(frames), segment.records
        return True

    def catch_up(self, frames: list[Stored], schemas: object) -> None:
        """Decode `frames` of the topic that were rewritten in the archive. Those that follow will be too."""
        self._draft, self._recoder = Draft(rewritten=True), Recoder(schemas)
        for frame in frames:
            self._decoder.catch_up(frame)

    def lose(self, offset: int, cause: str) -> None:
        """Note frames that will never be in the archive, for all its readers to report."""
        self._findings.fault(self._files.number, offset, cause)
        self._index = replace(self._index, faults=(*self._index.faults, Fault(offset, cause)))

    def add(self, frames: list[Stored], next_offset: int) -> None:
        for frame in frames:
            if self._decoder.begins(frame) and self._is_due():
                self.flush()
                self._draft, self._recoder, self._written, self._counted = Draft(), None, 0, 0
            self._add(frame)
            self._index = replace(self._index, end=frame.offset + 1, last=(frame.offset, digest(frame.value)))
        self._index = replace(self._index, end=next_offset)

    def _is_due(self) -> bool:
        draft = self._draft
        if draft is None or draft.rewritten or self._written:
            return True
        spans = draft.times[1] - draft.times[0] if draft.times else 0
        return draft.bytes >= SEGMENT_BYTES or spans >= SEGMENT_MILLISECONDS

    def _add(self, frame: Stored) -> None:
        found, draft = self._findings, self._draft
        before, told = (found.faults, found.skipped, found.foreign), len(found.told)
        parts = list(self._decoder.decode(frame))
        failed = (found.faults, found.skipped, found.foreign) != before
        if found.foreign and not (self._index.segments or draft):
            found.require_frames()
        if frame.key == NOTE_KEY and not failed:
            return
        if draft is None or (self._recoder and failed):
            if len(found.told) > told or span_of(frame.value or b"") is None:
                cause = "the frames from here to the next keyframe could not be decoded, and were not copied"
                self._index = replace(self._index, faults=(*self._index.faults, Fault(frame.offset, cause)))
        elif self._recoder:
            for part in parts:
                draft.add(*self._recoder.recode(part, []))
        else:
            draft.add([frame], parts)
            draft.unsure |= failed
            nested = any(not part.chosen.all() for part in parts)
            draft.senders |= nested or SenderKey.unpack(frame.key) is not None

    def flush(self) -> None:
        """Put all that has been read into the archive."""
        index, draft, found, number = self._index, self._draft, self._findings, self._files.number
        known = {noted.gap for noted in index.gaps}
        gaps = (NotedGap(offset, gap) for (_, gap), offset in found.gaps.items() if gap not in known)
        lost = max(index.lost, found.lost.get(number, (0, 0)), key=lambda each: each[1])
        met = (NotedGeneration(offset, note) for (_, note), offset in found.generations.items())
        generations = tuple(dict.fromkeys((*index.generations, *met)))
        index = replace(index, gaps=(*index.gaps, *gaps), generations=generations, lost=lost)
        if draft and len(draft.frames) > self._written:
            segment = draft.write(self._files)
            segments = (*index.segments[: -1 if self._written else None], segment)
            index = replace(index, segments=segments, series=draft.series_with(index.series))
        if index == self._files.index:
            return
        self._files.commit(index)
        self._index = index
        self._copied.faults += len(found.told) - len(found.gaps) - len(found.generations)
        found.told.clear()
        found.gaps.clear()
        found.generations.clear()
        if draft and len(draft.frames) > self._written:
            self._copied.segments += 1
            self._copied.records += draft.records - self._counted
            self._written, self._counted = len(draft.frames), draft.records


@dataclass
class Offload:
    """Copies `topic` to the archive at `location`, to its present end or else for as long as it runs.

    While it follows the topic, no frame waits longer than `flush_interval` seconds. `schemas` are as for
    `RecordEncoder`, and serve only for the frames between an erasure and the next keyframe.
    """

    cluster: Cluster
    topic: str
    location: str
    follow: bool = False
    flush_interval: float = 60.0
    schemas: object = None
    copied: Copied = field(default_factory=Copied)

    async def run(self, stopping: asyncio.Event) -> None:
        if not 0 < self.flush_interval < math.inf:
            raise OptionError("--flush-interval is a number of seconds above 0")
        source, store = (
            TopicSource(self.cluster, self.topic, stopping, self.follow),
            open_store(self.location),
        )
        prepared, preparing = 0, asyncio.Lock()

        async def copy(number: int) -> None:
            nonlocal prepared
            async with preparing:
                if number >= prepared:
                    prepared = await source.partitions()
                    await asyncio.to_thread(prepare_archive, store, self.location, self.topic, prepared)
            while not stopping.is_set():
                files = await asyncio.to_thread(Partition(store, number).load)
                await asyncio.to_thread(files.sweep)
                try:
                    async with source.reader(number) as reader:
                        await self._copy(source, reader, files)
                    return
                except ConflictError:
                    log.info("Another writer has changed partition %d; going on from its work.", number)

        async with self.cluster.connect():  # for all partitions to share
            await each_partition(source, copy, stopping)
        if self.copied.faults:
            raise IncompleteError(
                f"{self.copied.faults:,} place(s) in {self.topic!r} were damaged or had expired"
            )
        if stopping.is_set() and not self.follow:
            raise OptionError(f"stopped before the end of {self.topic!r}; the same command goes on")

    async def _copy(self, source: TopicSource, reader: PartitionReader, files: Partition) -> None:
        start, end = await reader.bounds()
        resume, copier = files.index.end, Copier(files, self.topic, self.copied)
        await self._require_same_log(reader, files, start, end)
        if resume == end and not self.follow:
            return
        if files.index.last and resume < start:
            copier.lose(resume, f"the frames up to offset {start} expired before they were offloaded")
        elif not await asyncio.to_thread(copier.reopen):
            ((first, _),) = await seek(reader, start, resume, RecordFilter(), resume)
            async for frames, _ in source.fetches(reader, first, resume):
                await asyncio.to_thread(copier.catch_up, frames, self.schemas)
        due = math.inf  # what was there at the start is written as soon as it has been read
        async for frames, offset in source.fetches(
            reader, max(start, resume), math.inf if self.follow else end
        ):
            await asyncio.to_thread(copier.add, frames, offset)
            if time.monotonic() >= due or (due == math.inf and offset >= end):
                await asyncio.to_thread(copier.flush)
                due = time.monotonic() + self.flush_interval
        await asyncio.to_thread(copier.flush)

    async def _require_same_log(
        self, reader: PartitionReader, files: Partition, start: int, end: int
    ) -> None:
        """Offsets alone would take a topic that was made anew for the one that has been copied."""
        same = files.index.end <= end
        if same and files.index.last and files.index.last[0] >= start:
            offset, expected = files.index.last
            frames = [each async for batch in reader.read(offset, offset + 1, 1) for each in stored_in(batch)]
            same = [digest(frame.value) for frame in frames] == [expected]
        if not same:
            raise KafkaError(
                f"{reader} is not the log that {self.location} holds: it was made anew, or has lost frames. "
                "Keep that archive, and name another place for this one"
            )
