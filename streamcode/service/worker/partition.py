"""The consume-transform-produce loop of one input partition.

Opening fences the former owner by its transactional id, and recovers the position from the frames topic.
Then each transaction holds the frames of what was fetched, and the group's offset past it.
"""

import asyncio
import logging
import time
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING

from aiokafka.errors import OffsetOutOfRangeError, UnknownTopicOrPartitionError

from streamcode.service.events import Event, Observer, Status
from streamcode.service.kafka.reader import FETCH_BYTES, PartitionReader
from streamcode.service.kafka.topics import leaders
from streamcode.service.kafka.writer import Writer, open_writer
from streamcode.service.pipeline import Pipeline
from streamcode.service.worker.recovery import recover
from streamcode.service.worker.settings import Settings
from streamcode.service.worker.topics import prepare_topics

if TYPE_CHECKING:
    from streamcode.service.worker.live_topics import LiveTopics

log = logging.getLogger("streamcode")

LONGEST_WAIT = 0.5
MIN_FETCH_BYTES = 512 * 1024  # worth waiting for, since a fetch costs as much as 500 records
MAX_FETCH_BYTES = 8 << 20  # unpacked; a worker that is behind catches up with fewer round trips


class Partition:
    """Lives for as long as every commit succeeds. After any error it is dropped, never mended."""

    _input: PartitionReader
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
        client = await stack.enter_async_context(cluster.connect())
        # A fetch is never tried again: the topic may be another by then, and only recovery can tell.
        self._input = PartitionReader(client, settings.input, number, retry_seconds=0)
        partitions = len(await leaders(client, settings.input))
        if partitions <= number:
            raise UnknownTopicOrPartitionError(settings.input)
        limits = await prepare_topics(client, settings, partitions)
        # Offsets in a transaction carry no group generation, so only this id keeps a former owner out.
        writer = open_writer(cluster, settings.transactional_id(number), batch_bytes=limits.value_bytes)
        self._writer = await stack.enter_async_context(writer)
        source, frames = (PartitionReader(client, each, number) for each in (settings.input, settings.output))
        self._committed, watermark = await recover(source, frames, settings.group)
        self._position = self._committed
        options = settings.pipeline.within(limits.frame_bytes, limits.keyframe_seconds)
        self._pipeline = Pipeline(options, settings.input, number, watermark)
        if settings.live.enabled:
            from streamcode.service.worker.live_topics import LiveTopics  # slow to import

            self._live = await LiveTopics.open(client, settings, number, partitions, limits.value_bytes)
        self._observer.happened(Event.RECOVERY)
        log.info("Coding %s from offset %d.", self._input, self._position)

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
            fetched = await self._input.fetch(self._position, wait, MIN_FETCH_BYTES, self._fetch_bytes)
        except OffsetOutOfRangeError:
            start, _ = await self._input.bounds()
            if start <= self._position:
                raise
            lost = self._input, self._position, start - 1
            log.error("GAP: %s lost offsets %d to %d before they were read.", *lost)
            self._observer.happened(Event.GAP, start - self._position)
            self._position = start
        else:
            self._pipeline.add(fetched.batch)
            self._position, self._end = fetched.next_offset, fetched.end
            if fetched.batch.nbytes:  # compressed input grows as it is unpacked
                shrinkage = min(1.0, fetched.stored_bytes / fetched.batch.nbytes)
                self._fetch_bytes = max(FETCH_BYTES, round(MAX_FETCH_BYTES * shrinkage))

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
