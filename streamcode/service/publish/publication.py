"""Produces records to a topic at a given pace, as they are or as frames coded at the sender.

The producer is idempotent, with no transactions. A sender's frames form one stream in each partition, which
their keys tell apart from other senders' streams.
"""

import asyncio
import secrets
import threading
import time
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import Future
from dataclasses import dataclass, replace

from aiokafka.errors import MessageSizeTooLargeError

from streamcode.codec.records.batch import Batch, Record
from streamcode.codec.records.encoder import RecordEncoder
from streamcode.codec.records.options import RecordOptions
from streamcode.errors import DataError
from streamcode.service.frame_keys import SenderKey
from streamcode.service.kafka.cluster import Cluster
from streamcode.service.kafka.topics import (
    KEEP_FOR_EVER,
    create_if_missing,
    largest_value,
    refuse_compacted,
)
from streamcode.service.kafka.writer import open_writer
from streamcode.service.pipeline import timestamp_now, warn_of_unmatched
from streamcode.service.publish.timestamps import keeping_timestamps, prepare_for_timestamps
from streamcode.service.running import pause, unless_stopped

TICK_SECONDS = 0.05
KEYFRAME_SECONDS = 600  # a sender's topic may expire, and only what follows a keyframe can be read


@dataclass
class Sent:
    records: int = 0
    raw_bytes: int = 0
    sent_bytes: int = 0


class SenderEncoder:
    """Codes records before they cross the network. Their offsets count from 0."""

    def __init__(self, options: RecordOptions, topic: str, partition: int) -> None:
        self._encoder = RecordEncoder(options, topic, partition)
        self._partition = partition
        self._stream, self._count, self._keyframe_time = secrets.token_bytes(6), 0, time.monotonic()

    def encode(self, records: list[Record]) -> list[Record]:
        batch = Batch.of(records)
        batch.offsets[:] = range(self._count, self._count + len(batch))
        self._count += len(batch)
        report = self._encoder.encode(batch, time.monotonic() - self._keyframe_time > KEYFRAME_SECONDS)
        if self._count == len(batch):
            warn_of_unmatched(self._encoder, self._partition)
        if report.keyframes:
            self._keyframe_time = time.monotonic()
        samples = [0] * (len(report.frames) - 1) + [report.sample_count]
        keys = [SenderKey(self._stream, count).pack() for count in samples]
        return [Record(key, frame, timestamp_now()) for key, frame in zip(keys, report.frames, strict=True)]


@dataclass(frozen=True)
class Publication:
    cluster: Cluster
    topic: str
    partitions: int = 1  # of a topic that has to be created
    rate: float | None = None  # records a second
    compression: str | None = None
    encode: RecordOptions | None = None  # code the records here, and send frames
    dated: bool = False  # the records have timestamps of their own

    async def run(self, blocks: Iterator[list[Record]], stopping: asyncio.Event) -> Sent:
        """Records with a timestamp of 0 are stamped as they go."""
        async with self.cluster.connect() as client:
            if self.dated and not self.encode:  # the usual retention would delete old timestamps at once
                config = await prepare_for_timestamps(
                    client, self.topic, self.partitions, KEEP_FOR_EVER, grow=False
                )
            else:
                retention = KEEP_FOR_EVER if self.encode else None
                config = await create_if_missing(client, self.topic, self.partitions, retention)
        if self.encode:
            refuse_compacted(self.topic, config)
        limit = int(config["max.message.bytes"])
        sent, senders = Sent(), dict[int, SenderEncoder]()
        async with open_writer(self.cluster, compression=self.compression, batch_bytes=limit) as writer:
            async for records in self._paced(blocks, stopping):
                for partition, part in await writer.by_key(self.topic, records):
                    sent.raw_bytes += _bytes_of(part)
                    if self.encode:
                        if partition not in senders:
                            largest = min(self.encode.max_frame_bytes, largest_value(config))
                            options = replace(self.encode, max_frame_bytes=largest)
                            senders[partition] = SenderEncoder(options, self.topic, partition)
                        part = senders[partition].encode(part)
                    try:
                        with keeping_timestamps(self.topic):
                            await writer.write(self.topic, partition, part)
                    except MessageSizeTooLargeError:
                        raise DataError(
                            f"a record after the first {sent.records:,} is over the topic's limit of "
                            f"{limit:,} bytes; --encode can send it in pieces"
                        ) from None
                    sent.sent_bytes += _bytes_of(part)
                sent.records += len(records)
        return sent

    async def _paced(
        self, blocks: Iterator[list[Record]], stopping: asyncio.Event
    ) -> AsyncIterator[list[Record]]:
        due = time.monotonic()
        while (block := await unless_stopped(_next_block(blocks), stopping)) is not None:
            step = max(1, round(self.rate * TICK_SECONDS) if self.rate else len(block))
            for start in range(0, len(block), step):
                part = block[start : start + step]
                if self.rate:
                    await pause(due - time.monotonic(), stopping)
                    if stopping.is_set():
                        return
                    due = max(due, time.monotonic() - 1) + len(part) / self.rate
                now = timestamp_now()
                yield [Record(key, value, stamp or now, 0, headers) for key, value, stamp, _, headers in part]


def _next_block(blocks: Iterator[list[Record]]) -> "asyncio.Future[list[Record] | None]":
    """Read on a daemon thread: the program must be able to end while a pipe stays silent."""
    result: Future[list[Record] | None] = Future()
    result.set_running_or_notify_cancel()

    def read() -> None:
        try:
            result.set_result(next(blocks, None))
        except Exception as error:
            result.set_exception(error)

    threading.Thread(target=read, daemon=True).start()
    return asyncio.wrap_future(result)


def _bytes_of(records: list[Record]) -> int:
    return sum(len(record.key or b"") + len(record.value or b"") for record in records)
