"""Reads every partition of a frames topic, and hands the records to a function or to another topic."""

import asyncio
import math
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from functools import partial

from streamcode.errors import OptionError
from streamcode.service.archive.decoding import Findings, PartitionDecoder, Restored
from streamcode.service.archive.record_filter import RecordFilter
from streamcode.service.archive.seeking import seek
from streamcode.service.archive.to_topic import copy_partition, group_of
from streamcode.service.kafka.cluster import KAFKA_ERRORS, Client, Cluster
from streamcode.service.kafka.reader import PartitionReader
from streamcode.service.kafka.topics import KEEP_FOR_EVER, ensure_topic, partition_count
from streamcode.service.running import pause, unless_stopped

RETRY_SECONDS = 90
NEW_PARTITION_SECONDS = 10
HELD_RECORDS = 100_000  # decoded and not yet handed on; 64 bytes count as one more


@dataclass(frozen=True)
class Restoration:
    """`destination` is a topic's name, or a function that takes the records.

    Without `follow`, it stops at the topic's present end. `force` adds to a topic that holds other records.
    """

    cluster: Cluster
    topic: str
    destination: str | Callable[[Restored], None]
    record_filter: RecordFilter = RecordFilter()  # noqa: RUF009 (it is frozen)
    follow: bool = False
    force: bool = False

    async def run(self, stopping: asyncio.Event) -> None:
        if self.destination == self.topic:
            raise OptionError(f"--to-topic cannot be {self.topic!r}, which holds the frames")
        findings, started = Findings(), 0
        try:
            async with asyncio.TaskGroup() as tasks, self.cluster.connect() as client:
                while not stopping.is_set():
                    for number in range(started, await self._partitions(client, started)):
                        work, started = (
                            tasks.create_task(self._restore(number, findings, stopping)),
                            number + 1,
                        )
                        if not self.follow:
                            await asyncio.wait([work])  # one at a time, so that the order is always the same
                    if not self.follow:
                        break
                    await pause(NEW_PARTITION_SECONDS, stopping)
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        findings.conclude(self.topic)
        if stopping.is_set() and not self.follow:
            raise OptionError("stopped before the end of the topic")

    async def _partitions(self, client: Client, known: int) -> int:
        try:
            count = await partition_count(client, self.topic)
            if isinstance(self.destination, str):
                # The records keep their timestamps, so the usual retention might delete them at once.
                await ensure_topic(client, self.destination, count, KEEP_FOR_EVER)
        except KAFKA_ERRORS:
            if not known:
                raise
            return known
        return count

    async def _restore(self, number: int, findings: Findings, stopping: asyncio.Event) -> None:
        async with self.cluster.connect() as client:
            reader = PartitionReader(client, self.topic, number, math.inf if self.follow else RETRY_SECONDS)
            decoded = partial(self._decoded, reader, findings, stopping)
            if isinstance(self.destination, str):
                group = group_of(self.topic, self.destination, self.record_filter)
                await copy_partition(self.cluster, reader, decoded, self.destination, group, self.force)
                return
            async for _, parts in decoded(0):
                for part in parts:
                    self.destination(part)

    async def _decoded(
        self, reader: PartitionReader, findings: Findings, stopping: asyncio.Event, resume: int
    ) -> AsyncIterator[tuple[int, list[Restored]]]:
        """The records of the frames from offset `resume` on, some at a time, each with the next offset."""
        decoder = PartitionDecoder(self.topic, reader.partition, self.record_filter, findings)
        until = None if self.follow else self.record_filter.until
        position, end = await seek(reader, *await reader.bounds(), self.record_filter.since, until, resume)
        stop = math.inf if self.follow else end
        while position < stop and (fetched := await unless_stopped(reader.fetch(position, 0.5), stopping)):
            position = fetched.next_offset
            frames = [frame for frame in fetched.batch.records() if frame.offset < stop]
            parts: list[Restored] = []
            held = 0
            for frame in frames:
                decoded = [part for part in decoder.decode(frame) if part.chosen.any()]
                if frame.offset >= resume:
                    parts += decoded
                    held += sum(part.report.records + part.report.raw_bytes // 64 for part in decoded)
                if parts and (held >= HELD_RECORDS or frame is frames[-1]):
                    yield frame.offset + 1, parts
                    parts, held = [], 0
