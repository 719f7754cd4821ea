"""Shares a frames topic's partitions among the members of a consumer group, and keeps their positions.

A frame holds many records, so a commit names the frame by its offset, and counts the records of it that are
done in its metadata.
"""

import asyncio
import re
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any

from streamcode.errors import OptionError
from streamcode.service.archive.sources import Position, Work
from streamcode.service.archive.topic_source import RETRY_SECONDS, TopicSource
from streamcode.service.kafka.client import Client
from streamcode.service.kafka.group import Member, committed_offset

SESSION_SECONDS = 10
_LEAVE_SECONDS = 2


@asynccontextmanager
async def joined(source: TopicSource, name: str) -> AsyncIterator["Group"]:
    """Be a member of the group `name`, on the topic of `source`."""
    if not name:
        raise OptionError("a group's name cannot be empty")
    async with source.cluster.connect() as client:
        await source.partitions()  # a missing topic is an error
        group = Group(client, source, name)
        try:
            yield group
        finally:
            await group.leave()


class Group:
    def __init__(self, client: Client, source: TopicSource, name: str) -> None:
        self._client, self._source, self._name = client, source, name
        self._assigned: set[int] | None = None
        self._changed = asyncio.Event()
        self._member = Member(client, name, source.name, SESSION_SECONDS, self._assign)
        self._membership = asyncio.create_task(self._member.run())
        self._membership.add_done_callback(lambda _: self._changed.set())

    def _assign(self, partitions: set[int]) -> None:
        self._assigned = partitions
        self._changed.set()

    async def leave(self) -> None:
        self._membership.cancel()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._member.leave(), _LEAVE_SECONDS)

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
                for task in (self._membership, *tasks.values()):
                    if task.done():
                        task.result()
                for number in tasks.keys() - (self._assigned or set()):
                    tasks.pop(number).cancel()
                for number in sorted((self._assigned or set()) - tasks.keys()):
                    tasks[number] = asyncio.create_task((work if self._source.follow else in_turn)(number))
                    tasks[number].add_done_callback(lambda _: self._changed.set())
                ends = stopping.is_set() or (self._assigned is not None and not self._source.follow)
                if ends and all(task.done() for task in tasks.values()):
                    return
        finally:
            for task in (stopped, *tasks.values()):
                task.cancel()
            await asyncio.wait([stopped, *tasks.values()])

    async def position(self, number: int) -> Position:
        """Where the group goes on in a partition."""
        offset, metadata = await committed_offset(
            self._client, self._name, self._source.name, number, RETRY_SECONDS
        )
        records = re.fullmatch(r"records=([0-9]+)", metadata)
        return Position(offset or 0, int(records[1]) if records else 0)

    async def commit(self, positions: Mapping[int, Position]) -> None:
        """Store `positions`, but for partitions that have gone to another member, which reads them again."""
        await self._member.commit(
            {number: (at.frame, f"records={at.records}") for number, at in positions.items()}
        )
