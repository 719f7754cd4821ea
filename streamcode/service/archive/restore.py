"""Reads a topic of frames, and hands the records to a function or writes them to another topic."""

import asyncio
import hashlib
import logging
import math
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass

import numpy as np
from aiokafka import AIOKafkaClient
from aiokafka.errors import MessageSizeTooLargeError

from streamcode.errors import KafkaError, OptionError, StreamError
from streamcode.service.archive.decoding import Choice, Receiver, Restored
from streamcode.service.frames_topic import KEEP_FOR_EVER, seek
from streamcode.service.kafka.cluster import TROUBLE, Cluster
from streamcode.service.kafka.reader import PartitionReader, open_reader
from streamcode.service.kafka.topics import ensure_topic, partition_count, topic_config
from streamcode.service.kafka.writer import open_writer
from streamcode.service.running import pause, unless_stopped

log = logging.getLogger("streamcode")

PATIENCE_SECONDS = 90
NEW_PARTITION_SECONDS = 10
LOT_RECORDS = 100_000


@dataclass(frozen=True)
class Restoration:
    """`destination` is a topic's name, or a function that takes the records."""

    cluster: Cluster
    topic: str
    destination: str | Callable[[Restored], None]
    choice: Choice
    follow: bool
    stopping: asyncio.Event
    force: bool = False  # add to a topic that holds other records

    async def run(self) -> None:
        if self.destination == self.topic:
            raise OptionError(f"--to-topic cannot be {self.topic!r}, which holds the frames")
        receivers: list[Receiver] = []
        try:
            async with asyncio.TaskGroup() as tasks, self.cluster.connect() as client:
                while not self.stopping.is_set():
                    count = await self._partitions(client, len(receivers))
                    for number in range(len(receivers), count):
                        receivers.append(Receiver(self.topic, number, self.choice))
                        work = tasks.create_task(self._restore(number, receivers[-1]))
                        if not self.follow:
                            await asyncio.wait([work])  # one at a time, so that the order is always the same
                    if not self.follow:
                        break
                    await pause(NEW_PARTITION_SECONDS, self.stopping)
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        self._account_for(receivers)

    async def _partitions(self, client: AIOKafkaClient, known: int) -> int:
        try:
            count = await partition_count(client, self.topic)
            if isinstance(self.destination, str):
                # The records keep their timestamps, so the usual retention might delete them at once.
                await ensure_topic(client, self.destination, count, KEEP_FOR_EVER)
        except TROUBLE:
            if not known:
                raise
            return known
        return count

    def _account_for(self, receivers: list[Receiver]) -> None:
        frames, skipped, faults, strangers = (
            sum(getattr(receiver, name) for receiver in receivers)
            for name in ("frames", "skipped", "faults", "strangers")
        )
        if strangers and not frames:
            raise KafkaError(f"topic {self.topic!r} holds no frames; name the --output of `streamcode serve`")
        examples = [receiver.example for receiver in receivers if receiver.example]
        if examples and not any(receiver.matched for receiver in receivers):
            name, time = examples[0]
            when = np.datetime_as_string(np.datetime64(time, "ns"), "s", "UTC")
            log.warning("No record matches. One that does not has the series %r and the time %s.", name, when)
        if skipped:
            log.warning("Passed over %d frame(s) whose keyframe is gone.", skipped)
        if faults + strangers:
            raise StreamError(f"{faults + strangers} place(s) in {self.topic!r} could not be decoded")

    async def _restore(self, number: int, receiver: Receiver) -> None:
        patience = math.inf if self.follow else PATIENCE_SECONDS
        async with open_reader(self.cluster, self.topic, number, patience) as reader:
            if isinstance(self.destination, str):
                await self._into_topic(reader, receiver, self.destination)
                return
            async for _, parts in self._decoded(reader, receiver, 0):
                for part in parts:
                    self.destination(part)

    async def _into_topic(self, reader: PartitionReader, receiver: Receiver, topic: str) -> None:
        """Each transaction notes how far the frames were read, so that another run goes on from there."""
        number = reader.partition
        digest = hashlib.sha256(repr(self.choice).encode()).hexdigest()[:8]
        group = f"streamcode-restore.{self.topic}.{topic}.{digest}"
        limit = int((await topic_config(reader.client, topic))["max.message.bytes"])
        async with open_writer(self.cluster, f"{group}.{number}", batch_bytes=limit) as writer:
            resume = await self._resume(reader, PartitionReader(reader.client, topic, number), group)
            async for offset, parts in self._decoded(reader, receiver, resume):
                async with writer.transaction(group, self.topic, number, offset):
                    for part in parts:
                        try:
                            await writer.write(topic, number, part.batch.records())
                        except MessageSizeTooLargeError:
                            raise KafkaError(
                                f"a record is over the limit of {limit:,} bytes in topic {topic!r}; "
                                "raise its max.message.bytes, and the same command goes on"
                            ) from None

    async def _resume(self, frames: PartitionReader, copy: PartitionReader, group: str) -> int:
        start, end = await copy.bounds()
        holds_records = await copy.holds_records(start, end)
        # In a topic that never held a record, the note is left from a deleted one of the same name.
        if (holds_records or start) and (committed := await frames.committed(group)) is not None:
            return committed
        if holds_records and not self.force:
            raise OptionError(
                f"topic {copy.topic!r} holds records, and no note of a restore to go on with; "
                "name another, or pass --force to add to it"
            )
        return 0

    async def _decoded(
        self, reader: PartitionReader, receiver: Receiver, resume: int
    ) -> AsyncIterator[tuple[int, list[Restored]]]:
        """The records of the frames from offset `resume` on, in lots, each with the next offset."""
        until = None if self.follow else self.choice.until
        position, end = await seek(reader, *await reader.bounds(), self.choice.since, until, resume)
        stop = math.inf if self.follow else end
        while position < stop and (
            fetched := await unless_stopped(reader.fetch(position, 0.5), self.stopping)
        ):
            position = fetched.next_offset
            frames = [frame for frame in fetched.batch.records() if frame.offset < stop]
            parts: list[Restored] = []
            waiting = 0
            for frame in frames:
                decoded = [part for part in receiver.receive(frame) if part.chosen.any()]
                if frame.offset >= resume:
                    parts += decoded
                    waiting += sum(part.report.records + part.report.raw_bytes // 64 for part in decoded)
                if parts and (waiting >= LOT_RECORDS or frame is frames[-1]):
                    yield frame.offset + 1, parts
                    parts, waiting = [], 0
