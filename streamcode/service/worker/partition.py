"""The consume-transform-produce loop of one input partition.

Opening fences the former owner by its transactional id, and recovers the position from the frames topic.
Then each transaction holds the frames of what was fetched, or a note of what could not be, and the group's
offset past it.
"""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from aiokafka import errors

from streamcode.codec.records.batch import Record
from streamcode.service.events import Commit, Event, Observer, Status
from streamcode.service.frame_keys import Gap, Note
from streamcode.service.frame_tail import ORIGIN_HEADER, Origin, Tail
from streamcode.service.kafka.client import Client
from streamcode.service.kafka.failures import retrying
from streamcode.service.kafka.reader import UNPACKED_BYTES, PartitionReader
from streamcode.service.kafka.writer import Writer
from streamcode.service.pipeline import Pipeline
from streamcode.service.sizes import MARKER_BYTES
from streamcode.service.worker.checkpoint import Checkpoint
from streamcode.service.worker.input_log import InputLog, LossError
from streamcode.service.worker.lag import Arrivals
from streamcode.service.worker.recovery import recover
from streamcode.service.worker.settings import Settings
from streamcode.service.worker.topics import Limits, refuse_other_input
from streamcode.service.worker.turns import Turns

if TYPE_CHECKING:
    from streamcode.service.worker.live_topics import LiveTopics

log = logging.getLogger("streamcode")

LONGEST_WAIT = 0.5
CROWDED_BYTES = 5 << 18  # of a backlog in one turn, where memory is short: coding takes 20 times as much


@dataclass(frozen=True)
class Surroundings:
    """What a worker's partitions share. One holds one of the `turns` while it has much in memory."""

    settings: Settings
    client: Client
    turns: Turns
    observer: Observer
    status: Status


class Partition:
    """Lives for as long as every commit succeeds. After any error it is dropped, never mended."""

    _input: InputLog
    _writer: Writer
    _pipeline: Pipeline
    _committed: Checkpoint
    _live: "LiveTopics | None" = None

    def __init__(self, around: Surroundings, number: int) -> None:
        self._around, self._settings, self._number = around, around.settings, number
        self._frames = PartitionReader(around.client, around.settings.output, number)
        self._stored_origin: Origin | None = None
        self._commit_seconds, self._has_turn = 0.0, False
        self._oldest = time.monotonic()  # the earliest that a waiting record may have arrived
        self._arrivals = Arrivals()

    async def open(self, limits: Limits) -> None:
        settings, number, client = self._settings, self._number, self._around.client
        source = PartitionReader(client, settings.input, number)
        await source.bounds()  # an input that is out of reach must not take up a turn
        # Offsets in a transaction carry no group generation, so only this id keeps a former owner out.
        self._writer = Writer(client, settings.transactional_id(number), batch_bytes=limits.value_bytes)
        await self._writer.start()
        start, end = await retrying(self._settled_bounds)
        self._writer.expect(settings.output, number, end)  # in case a deposed leader gave those bounds
        async with self._turn():
            tail = await Tail.read(self._frames, start, end)
            refuse_other_input(settings, tail.topic)
            self._committed, note = await recover(
                source, tail, start > 0, settings.group, self._around.observer
            )
        position, _, _, origin, watermark = self._committed
        self._input = InputLog(source, position, origin, (await source.bounds())[1])
        options = settings.pipeline.within(limits.frame_bytes, limits.keyframe_seconds, limits.keyframe_bytes)
        self._pipeline = Pipeline(options, settings.input, number, watermark)
        self._around.turns.residence.admit((settings.input, number), self._pipeline)
        if note:
            await self._commit_note(note)
        else:  # from now on the group's offset shows that the input is owed from here
            async with self._transaction(position, self._committed.covered):
                pass
        if settings.live.enabled:
            from streamcode.service.worker.live_topics import LiveTopics  # slow to import

            self._live = await LiveTopics.open(
                client, settings, number, limits.partitions, limits.value_bytes
            )
        self._around.observer.happened(Event.RECOVERY)
        log.info("Coding %s from offset %d.", source, position)

    async def run(self, stopping: asyncio.Event) -> None:
        self._oldest = time.monotonic()
        while not stopping.is_set():
            if self._around.client.last_described(self._settings.output).id != self._frames.topic_id:
                raise errors.KafkaError(f"topic {self._settings.output!r} has been deleted")
            try:
                await (self._catch_up() if self._input.behind else self._keep_up())
            except LossError as loss:
                await self._give_up(loss)
            self._show_lag()
        await self._commit_waiting()

    def _show_lag(self) -> None:
        status, position = self._around.status, self._committed.position
        status.lag[self._number] = max(0, self._input.end - position)
        if position < self._input.end:
            status.waiting_since[self._number] = self._arrivals.of(position, time.time())
        else:
            status.waiting_since.pop(self._number, None)

    async def _settled_bounds(self) -> tuple[int, int]:
        start, end = await self._frames.bounds()
        if end != await self._frames.high_watermark():  # frames may lie beyond it, where they cannot be read
            raise errors.ConcurrentTransactions(f"another producer has a transaction open in {self._frames}")
        return start, end

    @asynccontextmanager
    async def _turn(self) -> AsyncIterator[None]:
        if self._has_turn:
            yield
            return
        async with self._around.turns.take(self._settings.input):
            self._has_turn = True
            try:
                yield
            finally:
                self._has_turn = False

    async def _catch_up(self) -> None:
        """Read a backlog as far as the next commit, and to the end of a large batch, in one turn."""
        async with self._turn():
            committed, stalled, source = self._committed, False, self._input.reader
            while self._input.behind and (self._committed is committed or source.midway) and not stalled:
                position = self._input.position
                crowded = self._around.turns.residence.crowded
                await self._read(0, CROWDED_BYTES if crowded else UNPACKED_BYTES)
                stalled = position == self._input.position  # as a slow read from tiered storage may be
                await (self._commit_waiting() if crowded else self._commit_if_due())
            # Many may be behind, and must not each hold on to a remainder.
            if self._around.turns.wanted(self._settings.input):
                await self._commit_waiting()
        if stalled:
            await self._keep_up()

    async def _keep_up(self) -> None:
        await self._read(min(LONGEST_WAIT, self._due() - time.monotonic()))
        await self._commit_if_due()

    async def _read(self, wait: float, size: int = UNPACKED_BYTES) -> None:
        batch = await self._input.read(wait, size)
        self._arrivals.saw_end(self._input.end, time.time())
        for piece in self._pipeline.pieces(batch):
            self._pipeline.add(piece)
            self._arrivals.read(int(piece.timestamps[0]) / 1000)
            self._show_lag()  # even if its commit should fail every time
            if self._pipeline.full:
                last = piece.offsets[-1] == batch.offsets[-1]
                await self._commit(self._input.position if last else int(piece.offsets[-1]) + 1)

    def _due(self) -> float:
        interval = self._pipeline.patience(
            time.monotonic() - self._oldest + LONGEST_WAIT + self._commit_seconds
        )
        return self._oldest + max(interval - self._commit_seconds, interval / 2)

    async def _commit_if_due(self) -> None:
        now = time.monotonic()
        if self._input.position == self._committed.position and not (
            self._live and await self._live.has_news()
        ):
            self._oldest = now
        elif now >= self._due():
            async with self._turn():
                before = self._committed
                if (
                    time.monotonic() - now > LONGEST_WAIT
                ):  # or what came meanwhile is held until the next turn
                    await self._read(0, CROWDED_BYTES)
                if self._committed is before or self._committed.position != self._input.position:
                    await self._commit(self._input.position)
            self._commit_seconds = time.monotonic() - now

    async def _commit_waiting(self) -> None:
        if self._input.position != self._committed.position:
            await self._commit(self._input.position)

    async def _give_up(self, loss: LossError) -> None:
        """Save what was read, and note what was not."""
        await self._commit_waiting()
        if loss.end > self._input.position:
            generation = self._pipeline.watermark.generation
            gap = Gap(self._settings.input, generation, self._input.position, loss.end - 1, loss.cause)
            self._input.skip(loss)
            await self._commit_note(gap)
        self._show_lag()
        if loss.broken:
            raise errors.KafkaError(f"{self._input.reader}: {loss.cause}")

    async def _commit_note(self, note: Note) -> None:
        record = self._pipeline.note(note)
        async with self._transaction(self._input.position, self._input.position):
            size = await self._write([record])
        self._around.observer.committed(Commit(self._number, frame_bytes=size))
        if isinstance(note, Gap):
            log.error(
                "GAP: %s lost offsets %d to %d: %s.", self._input.reader, note.first, note.last, note.cause
            )
            self._around.observer.happened(Event.GAP, note.size)
        else:
            log.warning("In partition %d, %s.", self._number, note)
            self._around.observer.happened(Event.GENERATION)

    async def _commit(self, position: int) -> None:
        began = time.monotonic()
        async with self._turn():
            await self._code_and_commit(position)
        self._arrivals.committed()
        self._oldest, self._commit_seconds = began, time.monotonic() - began

    async def _code_and_commit(self, position: int) -> None:
        async with self._around.turns.coding:
            frames, commit = await asyncio.to_thread(self._pipeline.flush)  # heartbeats share the event loop
        if self._live:
            await self._live.step(commit, behind=position < self._input.end)
        covered = int(commit.coded.batch.offsets[-1]) + 1 if frames else self._committed.covered
        async with self._transaction(position, covered):
            commit.frame_bytes = await self._write(frames)
            if self._live:
                await self._live.write(self._writer, commit)
        commit.latency = time.monotonic() - self._oldest
        self._around.observer.committed(commit)
        if frames:
            del commit, frames
            await self._around.turns.residence.settle((self._settings.input, self._number))

    async def _write(self, records: list[Record]) -> int:
        """Write a batch for each, and return their size. Keyframes and notes say which log they are of."""
        size = MARKER_BYTES if records else 0
        for record in records:
            headers = []
            if record.key or self._stored_origin != self._input.origin:
                self._stored_origin = self._input.origin
                headers.append((ORIGIN_HEADER, self._stored_origin.pack()))
            size += await self._writer.write(
                self._frames.topic, self._number, [record._replace(headers=headers)]
            )
        return size

    @asynccontextmanager
    async def _transaction(self, position: int, covered: int) -> AsyncIterator[None]:
        group, topic = self._settings.group, self._settings.input
        reached = Checkpoint(
            position, covered, self._committed.first, self._input.origin, self._pipeline.watermark
        )
        try:
            async with self._writer.transaction(group, topic, self._number, position, reached.metadata()):
                yield
        except Exception:
            self._around.observer.happened(Event.ABORT)
            raise
        self._committed = reached
