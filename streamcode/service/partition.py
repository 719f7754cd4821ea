"""The work on one input partition: fence, recover, then read, code and commit until told to stop."""

import asyncio
import logging
import time
from contextlib import AsyncExitStack
from dataclasses import replace
from typing import TYPE_CHECKING

from aiokafka.errors import OffsetOutOfRangeError

from streamcode.service import frames_topic
from streamcode.service.events import Event, Observer, Status
from streamcode.service.kafka.reader import FETCH_BYTES, PartitionReader, open_reader
from streamcode.service.kafka.topics import partition_count
from streamcode.service.kafka.writer import Writer, open_writer
from streamcode.service.pipeline import Pipeline
from streamcode.service.recovery import recover
from streamcode.service.settings import Settings

if TYPE_CHECKING:
    from streamcode.service.live_topics import LiveTopics

log = logging.getLogger("streamcode")

LONGEST_WAIT = 0.5
ENOUGH_BYTES = 512 * 1024  # a fetch waits for this much, since each one costs as much as 500 records
MOST_BYTES = 8 << 20  # of records in a fetch: a worker that is behind catches up with fewer round trips


class Partition:
    """Lives for as long as every commit succeeds. After any error it is dropped, never mended."""

    _source: PartitionReader
    _writer: Writer
    _pipeline: Pipeline
    _live: "LiveTopics | None" = None

    def __init__(self, settings: Settings, number: int, observer: Observer, status: Status) -> None:
        self._settings, self._number, self._observer, self._status = settings, number, observer, status
        self._committed = self._position = self._end = 0
        self._commit_seconds = 0.0
        self._fetch_bytes = FETCH_BYTES

    async def open(self, stack: AsyncExitStack) -> None:
        settings, number, cluster = self._settings, self._number, self._settings.cluster
        self._source = await stack.enter_async_context(open_reader(cluster, settings.input, number))
        client = self._source.client
        partitions = await partition_count(client, settings.input)
        largest = await frames_topic.prepare(client, settings.output, partitions, settings.allow_expiry)
        # Offsets in a transaction carry no group generation, so only this id keeps a former owner out.
        writer = open_writer(cluster, settings.transactional_id(number), batch_bytes=largest)
        self._writer = await stack.enter_async_context(writer)
        frames = PartitionReader(client, settings.output, number)
        self._committed, horizon = await recover(self._source, frames, settings.group)
        self._position = self._committed
        records = settings.pipeline.records
        records = replace(records, max_frame_bytes=min(records.max_frame_bytes, largest))
        self._pipeline = Pipeline(
            replace(settings.pipeline, records=records), settings.input, number, horizon
        )
        if settings.live.enabled:
            from streamcode.service.live_topics import LiveTopics

            self._live = await LiveTopics.open(client, settings, number, partitions, largest)
        self._observer.happened(Event.RECOVERY)
        log.info("Coding %s/%d from offset %d.", settings.input, number, self._position)

    async def run(self, stopping: asyncio.Event) -> None:
        interval = self._settings.pipeline.flush_interval
        # A record that a fetch returns may have arrived at any time since the fetch before it returned.
        oldest = time.monotonic()
        while not stopping.is_set():
            due = oldest + max(interval - self._commit_seconds, interval / 2)
            await self._read(min(LONGEST_WAIT, due - time.monotonic()))
            now = time.monotonic()
            if self._position == self._committed and not (self._live and await self._live.has_news()):
                oldest = now
            elif self._pipeline.full or now >= due:
                await self._commit(oldest)
                oldest, self._commit_seconds = now, time.monotonic() - now
            self._status.lag[self._number] = max(0, self._end - self._committed)
        if self._position != self._committed:
            await self._commit(oldest)

    async def _read(self, wait: float) -> None:
        try:
            fetched = await self._source.fetch(self._position, wait, ENOUGH_BYTES, self._fetch_bytes)
        except OffsetOutOfRangeError:
            start, _ = await self._source.bounds()
            if start <= self._position:
                raise
            where = f"{self._source.topic}/{self._number}"
            log.error(
                "GAP: %s lost offsets %d to %d before they were read.", where, self._position, start - 1
            )
            self._observer.happened(Event.GAP, start - self._position)
            self._position = start
        else:
            self._pipeline.add(fetched.batch)
            self._position, self._end = fetched.next_offset, fetched.end
            if fetched.batch.nbytes:  # compressed input grows as it is unpacked
                shrinkage = min(1.0, fetched.stored_bytes / fetched.batch.nbytes)
                self._fetch_bytes = max(FETCH_BYTES, round(MOST_BYTES * shrinkage))

    async def _commit(self, oldest: float) -> None:
        settings, number = self._settings, self._number
        frames, commit = await asyncio.to_thread(self._pipeline.flush)  # heartbeats share the event loop
        if self._live:
            await self._live.step(commit, behind=self._position < self._end)
        try:
            async with self._writer.transaction(settings.group, settings.input, number, self._position):
                for frame in frames:  # a batch each, as `Commit.frame_bytes` counts them
                    await self._writer.write(settings.output, number, [frame])
                if self._live:
                    await self._live.write(self._writer, commit)
        except Exception:
            self._observer.happened(Event.ABORT)
            raise
        self._committed = self._position
        commit.latency = time.monotonic() - oldest
        self._observer.committed(commit)
