"""Reads frames from their topic."""

import asyncio
import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace

from streamcode.errors import KafkaError
from streamcode.service.archive.decoding import PartitionDecoder, Stored, stored_in
from streamcode.service.archive.record_filter import Selection
from streamcode.service.archive.seeking import find_gaps, seek
from streamcode.service.archive.sources import Delivery, Position, deliver
from streamcode.service.kafka.cluster import Cluster
from streamcode.service.kafka.reader import PartitionReader
from streamcode.service.kafka.topics import partition_count
from streamcode.service.running import unless_stopped

RETRY_SECONDS = 90
_WAIT_SECONDS = 0.5


@dataclass(frozen=True)
class TopicSource:
    """The topic `name`. Reading ends when `stopping` is set or, unless it is to `follow`, at the present end.

    With `all_gaps`, the gaps in frames that a reader does not need are reported too.
    """

    cluster: Cluster
    name: str
    stopping: asyncio.Event
    follow: bool = False
    all_gaps: bool = True

    async def partitions(self) -> int:
        async with self.cluster.connect() as client:
            return await partition_count(client, self.name)

    @asynccontextmanager
    async def reader(self, partition: int) -> AsyncIterator[PartitionReader]:
        async with self.cluster.connect() as client:
            yield PartitionReader(client, self.name, partition, math.inf if self.follow else RETRY_SECONDS)

    async def fetches(
        self, reader: PartitionReader, start: int, end: float
    ) -> AsyncIterator[tuple[list[Stored], int]]:
        """The frames from offset `start` up to `end`, a fetch at a time, each with the offset after it."""
        while start < end:
            if (fetched := await unless_stopped(reader.fetch(start, _WAIT_SECONDS), self.stopping)) is None:
                return
            start = int(min(fetched.next_offset, end))
            yield [frame for frame in stored_in(fetched.batch) if frame.offset < end], start

    async def deliveries(
        self, partition: int, selection: Selection, position: Position
    ) -> AsyncIterator[Delivery]:
        wanted, findings = selection.wanted, selection.findings
        async with self.reader(partition) as reader:
            if (bounds := await unless_stopped(reader.bounds(), self.stopping)) is None:
                return
            start, end = bounds
            if position.frame > end:
                raise KafkaError(
                    f"{reader} ends at offset {end}, but was read up to {position.frame}: it has lost frames"
                )
            emptied = start == end and not self.follow
            if position.frame < start and (position != Position() or emptied):
                findings.fault(partition, position.frame, f"the frames up to {start} expired unread")
                yield Delivery([], start, findings.told[-1])
            sought = replace(wanted, until=None, until_offset=None) if self.follow else wanted
            ranges = await seek(reader, start, end, sought, position.frame)
            if self.all_gaps and (position.frame > start or ranges != [(start, end)]):
                await find_gaps(reader, start, end, findings)
            for first, last in ranges:
                decoder = PartitionDecoder(partition, findings)
                stop = math.inf if self.follow and last == end else last
                async for frames, next_offset in self.fetches(reader, first, stop):
                    deliveries = deliver(decoder, frames, selection, position)
                    while frames and (delivery := await asyncio.to_thread(next, deliveries, None)):
                        # Past the markers that end a fetch too, so that a group that is done shows no lag.
                        ends = delivery.next_frame > frames[-1].offset
                        yield delivery._replace(next_frame=next_offset) if ends else delivery
