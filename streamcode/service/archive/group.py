"""Shares a frames topic's partitions among the members of a consumer group, and keeps their positions.

aiokafka's consumer only heartbeats, takes assignments and commits: its partitions are paused. A frame holds
many records, so a commit names the frame by its offset, and counts the records of it in its metadata.
"""

import asyncio
import logging
import re
import time
from collections.abc import Iterable, Mapping
from typing import Any, Self

from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, TopicPartition, errors
from aiokafka.coordinator.assignors.range import RangePartitionAssignor
from aiokafka.structs import OffsetAndMetadata

from streamcode.service.archive.sources import NEW_PARTITION_SECONDS, Position, Work
from streamcode.service.archive.topic_source import RETRY_SECONDS, TopicSource
from streamcode.service.kafka.cluster import ACL_ERRORS, KAFKA_ERRORS, in_words

log = logging.getLogger("streamcode")

SESSION_SECONDS = 10
_HEARTBEAT_SECONDS = 0.5
_LEAVE_SECONDS = 2
_FATAL = (*ACL_ERRORS, errors.InvalidSessionTimeoutError, errors.InconsistentGroupProtocolError)


class Group(ConsumerRebalanceListener):  # type: ignore[misc]
    """A member of the group `name` on the topic of `source`. It leaves when its context ends."""

    def __init__(self, source: TopicSource, name: str) -> None:
        self._source, self._name = source, name
        self._assigned: set[int] = set()
        self._settled = asyncio.Event()  # clear during a rebalance
        self._changed = asyncio.Event()
        self._consumer = AIOKafkaConsumer(
            **source.cluster.client_options(),
            group_id=name,
            enable_auto_commit=False,
            auto_offset_reset="earliest",
            partition_assignment_strategy=[RangePartitionAssignor],
            session_timeout_ms=SESSION_SECONDS * 1000,
            heartbeat_interval_ms=round(_HEARTBEAT_SECONDS * 1000),
            metadata_max_age_ms=NEW_PARTITION_SECONDS * 1000,
        )

    async def __aenter__(self) -> Self:
        self._polling = asyncio.create_task(self._poll())
        self._polling.add_done_callback(lambda _: self._changed.set())
        return self

    async def __aexit__(self, *_: object) -> None:
        self._polling.cancel()
        await asyncio.wait([self._polling], timeout=_LEAVE_SECONDS)
        await asyncio.wait([asyncio.create_task(self._consumer.stop())], timeout=_LEAVE_SECONDS)

    def on_partitions_revoked(self, revoked: Iterable[TopicPartition]) -> None:
        self._settled.clear()

    def on_partitions_assigned(self, assigned: Iterable[TopicPartition]) -> None:
        self._consumer.pause(*assigned)
        self._assigned = {partition.partition for partition in assigned}
        self._settled.set()
        self._changed.set()

    async def each_partition(self, work: Work) -> None:
        """Run `work` on each partition while it is assigned here, and cancel it if it goes to another member.

        Return when the source is stopped or, if it is not followed, when all of them are done.
        """
        tasks: dict[int, asyncio.Task[Any]] = {}
        stopping, turn = self._source.stopping, asyncio.Lock()
        stopped: asyncio.Task[Any] = asyncio.create_task(stopping.wait())
        stopped.add_done_callback(lambda _: self._changed.set())

        async def in_turn(number: int) -> None:
            async with turn:
                await work(number)

        try:
            while True:
                await self._changed.wait()
                self._changed.clear()
                for task in (self._polling, *tasks.values()):
                    if task.done():
                        task.result()
                for number in tasks.keys() - self._assigned:
                    tasks.pop(number).cancel()
                for number in sorted(self._assigned - tasks.keys()):
                    tasks[number] = asyncio.create_task((work if self._source.follow else in_turn)(number))
                    tasks[number].add_done_callback(lambda _: self._changed.set())
                ends = stopping.is_set() or (self._settled.is_set() and not self._source.follow)
                if ends and all(task.done() for task in tasks.values()):
                    return
        finally:
            for task in (stopped, *tasks.values()):
                task.cancel()
            await asyncio.wait([stopped, *tasks.values()])

    async def position(self, number: int) -> Position:
        """Where the group goes on in a partition."""
        partition, deadline = TopicPartition(self._source.name, number), time.monotonic() + RETRY_SECONDS
        while True:
            try:
                async with self._source.cluster.connect() as client:
                    found = await client.list_consumer_group_offsets(self._name, partitions=[partition])
                if partition not in found:  # all that aiokafka shows of an error of the whole group
                    raise errors.GroupCoordinatorNotAvailableError(self._name)
            except KAFKA_ERRORS as error:
                await _back_off(error, deadline)
                continue
            records = re.fullmatch(r"records=([0-9]+)", found[partition].metadata or "")
            return Position(max(found[partition].offset, 0), int(records[1]) if records else 0)

    async def commit(self, positions: Mapping[int, Position]) -> None:
        """Store `positions`, but for partitions that have gone to another member, which reads them again."""
        deadline = time.monotonic() + RETRY_SECONDS
        while True:
            try:
                async with asyncio.timeout(SESSION_SECONDS):
                    await self._settled.wait()
                    offsets = {
                        TopicPartition(self._source.name, number): OffsetAndMetadata(
                            position.frame, f"records={position.records}"
                        )
                        for number, position in positions.items()
                        if number in self._assigned
                    }
                    if offsets:
                        await self._consumer.commit(offsets)
                return
            except KAFKA_ERRORS as error:
                await _back_off(error, deadline)

    async def _poll(self) -> None:
        """Errors of the group surface here. A member that stopped polling would be expelled."""
        await self._source.partitions()  # subscribing would create a missing topic
        self._consumer.subscribe([self._source.name], listener=self)
        await self._consumer.start()
        while True:
            try:
                await self._consumer.getmany(timeout_ms=10_000)
            except _FATAL:
                raise
            except KAFKA_ERRORS as error:
                log.warning("Consumer group: %s.", in_words(error))
                await asyncio.sleep(1)


async def _back_off(error: Exception, deadline: float) -> None:
    if isinstance(error, _FATAL) or time.monotonic() > deadline:
        raise error
    await asyncio.sleep(0.2)
