"""Reads frames from an offloaded archive: only the segments that a query needs, several at once."""

import asyncio
import os
from collections import deque
from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Self

from streamcode.errors import DamagedError
from streamcode.service.archive.decoding import PartitionDecoder, Stored
from streamcode.service.archive.findings import Findings
from streamcode.service.archive.offloaded.layout import Manifest, Partition, SegmentFile, read_manifest
from streamcode.service.archive.offloaded.stores import Store, open_store
from streamcode.service.archive.record_filter import Selection
from streamcode.service.archive.sources import Delivery, Position, deliver

THREADS = min(os.cpu_count() or 1, 4)  # the kernels release the interpreter's lock
_AHEAD = 3  # deliveries that a segment may decode before its turn


def runs_of(segments: Sequence[SegmentFile]) -> list[Sequence[SegmentFile]]:
    """Group segments into runs that decode by themselves. A sender's frames may build on any earlier ones."""
    first = next((place for place, each in enumerate(segments) if each.senders), len(segments))
    return [*([each] for each in segments[:first]), *([segments[first:]] if first < len(segments) else [])]


@dataclass(frozen=True)
class ArchiveSource:
    """The archive at `name`, a folder or a URL. Reading ends early if `stopping` is set."""

    name: str
    store: Store
    manifest: Manifest
    stopping: asyncio.Event
    follow: bool = False

    @classmethod
    async def open(cls, location: str, stopping: asyncio.Event) -> Self:
        store = open_store(location)
        return cls(location, store, await asyncio.to_thread(read_manifest, store, location), stopping)

    async def partitions(self) -> int:
        return self.manifest.partitions

    async def partition(self, number: int, findings: Findings) -> Partition:
        """Read a partition's index, and tell `findings` what that says is missing."""
        partition = Partition(self.store, number)
        try:
            index = (await asyncio.to_thread(partition.load)).index
        except DamagedError as error:
            findings.fault(number, 0, error)
            return partition
        for noted in index.gaps:
            findings.gap(number, noted.offset, noted.gap)
        for each in index.generations:
            findings.generation(number, each.offset, each.note)
        for fault in index.faults:
            findings.fault(number, fault.offset, fault.cause)
        findings.lost_before(number, *index.lost)
        findings.erased += sum(erasure.records for erasure in index.erasures)
        return partition

    async def deliveries(
        self, partition: int, selection: Selection, position: Position
    ) -> AsyncIterator[Delivery]:
        files, wanted = await self.partition(partition, selection.findings), selection.wanted

        index = files.index
        if index.series and not any(map(wanted.matches, index.series)):
            selection.findings.unwanted = index.series[0]
            return

        def needed(run: Sequence[SegmentFile]) -> bool:
            return any(
                each.end > position.frame and wanted.may_hold(each.times, each.offsets) for each in run
            )

        def decoded(run: Sequence[SegmentFile]) -> Iterator[Delivery]:
            decoder = PartitionDecoder(partition, selection.findings)
            for segment in run:
                yield from deliver(
                    decoder, frames_of(files, segment, selection.findings), selection, position
                )

        waiting = map(_Prefetch, map(decoded, filter(needed, runs_of(files.index.segments))))
        running = deque(islice(waiting, THREADS))
        try:
            while running and not self.stopping.is_set():
                if delivery := await running[0].next():
                    yield delivery
                else:
                    running.popleft()
                    running.extend(islice(waiting, 1))
        finally:
            for each in running:
                each.task.cancel()


def frames_of(partition: Partition, segment: SegmentFile, findings: Findings) -> list[Stored]:
    """A segment's frames, or none and a fault."""
    try:
        return partition.get(segment)
    except DamagedError as error:
        findings.fault(partition.number, segment.start, f"{error}; it held {segment.records:,} records")
        return []


class _Prefetch:
    """Draws `deliveries` on other threads, a few ahead of the reader."""

    def __init__(self, deliveries: Iterator[Delivery]) -> None:
        self._ready: asyncio.Queue[Delivery | Exception | None] = asyncio.Queue(_AHEAD)
        self.task = asyncio.create_task(self._draw(deliveries))

    async def next(self) -> Delivery | None:
        if isinstance(found := await self._ready.get(), Exception):
            raise found
        return found

    async def _draw(self, deliveries: Iterator[Delivery]) -> None:
        try:
            while delivery := await asyncio.to_thread(next, deliveries, None):
                await self._ready.put(delivery)
        except Exception as error:
            await self._ready.put(error)
        else:
            await self._ready.put(None)
