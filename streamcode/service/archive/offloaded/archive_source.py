"""Reads frames from an offloaded archive: only the segments that a query needs, several at once."""

import asyncio
import os
from collections import deque
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple, Self

from streamcode.errors import DamagedError
from streamcode.service.archive.decoding import PartitionDecoder, Stored
from streamcode.service.archive.findings import Findings
from streamcode.service.archive.offloaded.layout import Manifest, Partition, SegmentFile, read_manifest
from streamcode.service.archive.offloaded.stores import Store, open_store
from streamcode.service.archive.record_filter import Selection
from streamcode.service.archive.sources import Delivery, Position, deliver

THREADS = min(os.cpu_count() or 1, 4)  # the kernels release the interpreter's lock
_AHEAD = 2  # deliveries that a segment may decode before its turn


def runs_of(segments: Sequence[SegmentFile]) -> list[Sequence[SegmentFile]]:
    """Group segments into runs that decode by themselves. A sender's frames may build on any earlier ones."""
    first = next((place for place, each in enumerate(segments) if each.senders), len(segments))
    return [*([each] for each in segments[:first]), *([segments[first:]] if first < len(segments) else [])]


class Run(NamedTuple):
    """Some `segments` of a partition that decode by themselves."""

    files: Partition
    segments: Sequence[SegmentFile]

    def deliveries(self, selection: Selection, position: Position) -> Iterator[Delivery]:
        decoder = PartitionDecoder(self.files.number, selection.findings)
        for segment in self.segments:
            yield from deliver(
                decoder, frames_of(self.files, segment, selection.findings), selection, position
            )


@dataclass(frozen=True)
class ArchiveSource:
    """The archive at `name`, a folder or a URL. Reading ends early if `stopping` is set."""

    name: str
    store: Store
    manifest: Manifest
    stopping: asyncio.Event
    follow: bool = False

    @classmethod
    def open(cls, location: str, stopping: asyncio.Event) -> Self:
        store = open_store(location)
        return cls(location, store, read_manifest(store, location), stopping)

    async def partitions(self) -> int:
        return self.manifest.partitions

    def partition(self, number: int, findings: Findings) -> Partition:
        """Read a partition's index, and tell `findings` what that says is missing."""
        partition = Partition(self.store, number)
        try:
            index = partition.load().index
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

    def runs(self, partition: int, selection: Selection, position: Position) -> list[Run]:
        """Those of a partition that may hold wanted records after `position`."""
        files, wanted = self.partition(partition, selection.findings), selection.wanted
        if files.index.series and not any(map(wanted.matches, files.index.series)):
            selection.findings.unwanted = files.index.series[0]
            return []
        return [
            Run(files, run)
            for run in runs_of(files.index.segments)
            if any(each.end > position.frame and wanted.may_hold(each.times, each.offsets) for each in run)
        ]

    async def deliveries(
        self, partition: int, selection: Selection, position: Position
    ) -> AsyncIterator[Delivery]:
        runs = await asyncio.to_thread(self.runs, partition, selection, position)
        decoded = decode_runs(runs, selection, position)
        while not self.stopping.is_set() and (delivery := await asyncio.to_thread(next, decoded, None)):
            yield delivery


def frames_of(partition: Partition, segment: SegmentFile, findings: Findings) -> list[Stored]:
    """A segment's frames, or none and a fault."""
    try:
        return partition.get(segment)
    except DamagedError as error:
        findings.fault(partition.number, segment.start, f"{error}; it held {segment.records:,} records")
        return []


def decode_runs(runs: Iterable[Run], selection: Selection, position: Position) -> Iterator[Delivery]:
    """Decode on other threads, a little ahead. No thread waits for the reader, who may never come back."""
    pool = ThreadPoolExecutor(THREADS, "streamcode")
    waiting = (run.deliveries(selection, position) for run in runs)
    running = deque((run, pool.submit(list, islice(run, _AHEAD))) for run in islice(waiting, THREADS))
    try:
        while running:
            run, drawing = running.popleft()
            found: list[Delivery] = drawing.result()
            if len(found) == _AHEAD:
                running.appendleft((run, pool.submit(list, islice(run, _AHEAD))))
            elif later := next(waiting, None):
                running.append((later, pool.submit(list, islice(later, _AHEAD))))
            while found:
                yield found.pop(0)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
