"""Reads one partition with `read_committed` isolation, a Fetch request at a time, as columns.

The requests go straight to the partition's leader, and a kernel unpacks the responses. They name the topic by
its id, so a reader never runs on into another topic of the same name.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from aiokafka import errors
from aiokafka.protocol.offset import OffsetRequest

from streamcode.codec.records.batch import Batch
from streamcode.service.kafka import fetching
from streamcode.service.kafka.client import Client
from streamcode.service.kafka.failures import RETRY_SECONDS, TopicGoneError, raise_for_code, retrying
from streamcode.service.kafka.group import committed_offset
from streamcode.service.kafka.log_format import Epochs, Unpacked, unpack
from streamcode.service.kafka.protocol import (
    NO_EPOCH,
    NO_ID,
    READ_COMMITTED,
    READ_UNCOMMITTED,
    EpochEnd,
    Leader,
    NotOfferedError,
    Place,
)

Result = TypeVar("Result")

FETCH_BYTES = 1 << 20
UNPACKED_BYTES = 8 << 20
_BACKOFF_SECONDS = 0.2
_GONE_SECONDS = 2  # a broker may learn of a new topic later than the one that told of it
_EARLIEST, _LATEST = -2, -1
_NOTHING = Batch.of([])


class Fetched(NamedTuple):
    batch: Batch
    next_offset: int  # past transaction markers and aborted records too
    stored_bytes: int  # what the batches take in the log
    end: int  # the last stable offset, where the committed records end
    epochs: Epochs = ()  # the leader epochs that wrote the batches


@dataclass
class PartitionReader:
    """A request that fails is tried again for `retry_seconds`, after looking up the leader anew.

    From its first request on, it reads the topic with that `topic_id`, or raises `TopicGoneError`.
    """

    client: Client
    topic: str
    partition: int
    retry_seconds: float = RETRY_SECONDS
    topic_id: bytes | None = None
    leader_epoch: int = NO_EPOCH  # of the leader that was last asked
    _leader: Leader | None = None
    _rest: tuple[int, int, Callable[[], Unpacked]] | None = None  # of a large batch: from where, and the end

    def __str__(self) -> str:
        return f"{self.topic}/{self.partition}"

    @property
    def midway(self) -> bool:
        """Whether the last fetch stopped within a large batch, the rest of which is held for the next."""
        return self._rest is not None

    async def bounds(self) -> tuple[int, int]:
        """The log start offset, and the last stable offset."""
        return await self._list_offset(_EARLIEST), await self._list_offset(_LATEST)

    async def high_watermark(self) -> int:
        """Where the log ends, open transactions included."""
        return await self._list_offset(_LATEST, READ_UNCOMMITTED)

    async def fetch(
        self, offset: int, wait: float = 0, min_bytes: int = 1, max_bytes: int = FETCH_BYTES
    ) -> Fetched:
        """Read from `offset`, waiting up to `wait` seconds for `min_bytes` to be there.

        It may bring nothing, even before the end. It stops unpacking once it has `UNPACKED_BYTES`.
        """
        rest, self._rest = self._rest, None
        if rest and rest[0] == offset:
            return self._hand_over(rest[2](), rest[1])

        async def ask(leader: Leader) -> Fetched:
            place = Place(self.topic, self.topic_id or NO_ID, self.partition, leader.epoch, offset, max_bytes)
            while not (answer := await fetching.fetch(self.client, leader.node, place, wait, min_bytes)):
                await asyncio.sleep(_BACKOFF_SECONDS)  # and the client waits out the throttle
            raise_for_code(answer.code, self.topic)
            if not answer.data:
                return Fetched(_NOTHING, offset, 0, answer.end)
            return self._hand_over(unpack(answer.data, offset, answer.aborted, UNPACKED_BYTES), answer.end)

        return await self._ask_leader(ask)

    def _hand_over(self, part: Unpacked, end: int) -> Fetched:
        self._rest = (part.next_offset, end, part.rest) if part.rest else None
        return Fetched(part.batch, part.next_offset, part.stored_bytes, end, part.epochs)

    async def read(self, start: int, end: int, max_bytes: int = FETCH_BYTES) -> AsyncIterator[Batch]:
        """The records from offset `start` up to `end`."""
        wait = 0.0
        while start < end:
            fetched = await self.fetch(start, wait, max_bytes=max_bytes)
            wait, start = _BACKOFF_SECONDS * (fetched.next_offset == start), fetched.next_offset
            yield fetched.batch.cut(0, int(fetched.batch.offsets.searchsorted(end)))

    async def holds_records(self, start: int, end: int) -> bool:
        """Whether these offsets hold more than transaction markers and aborted records."""
        async for batch in self.read(start, end):
            if len(batch):
                return True
        return False

    async def committed(self, group: str) -> int | None:
        """The group's committed offset in this partition, if it has one."""
        offset, _ = await committed_offset(self.client, group, self.topic, self.partition, self.retry_seconds)
        return offset

    async def common_end(self, epochs: Epochs, position: int) -> int:
        """How far the log is still the one that was read up to `position`, and written in these `epochs`.

        This is how a follower finds where to truncate (KIP-279). It is `position` unless records were lost.
        """
        end = position
        for epoch, first in reversed(epochs):
            if first < position:
                try:
                    found, end = await self._epoch_end(epoch)
                except NotOfferedError:
                    break
                if found == epoch:
                    break
                start, _ = await self.bounds()
                if end >= position and not await self.holds_records(max(first, start), position):
                    break  # compaction has taken the whole epoch
                position = first
        return min(end, position)

    async def _epoch_end(self, epoch: int) -> tuple[int, int]:
        """The log's last epoch up to this one, and the offset that follows its records."""

        async def ask(leader: Leader) -> tuple[int, int]:
            request = EpochEnd(self.topic, self.partition, leader.epoch, epoch)
            code, _, found, end = (await self.client.send(leader.node, request)).topics[0][1][0]
            raise_for_code(code, self.topic)
            if end < 0:
                raise errors.NotLeaderForPartitionError(f"the leader of {self} knows no epoch {epoch}")
            return found, end

        return await self._ask_leader(ask)

    async def _list_offset(self, which: int, isolation: int = READ_COMMITTED) -> int:
        async def ask(leader: Leader) -> int:
            request = OffsetRequest(-1, isolation, [(self.topic, [(self.partition, which)])])
            _, code, *_, offset = (await self.client.send(leader.node, request)).topics[0][1][0]
            raise_for_code(code, self.topic)
            return int(offset)

        return await self._ask_leader(ask)

    async def _ask_leader(self, ask: Callable[[Leader], Awaitable[Result]]) -> Result:
        async def attempt() -> Result:
            leader, self._leader = self._leader, None
            leader = leader or await self._find_leader()
            self.leader_epoch = leader.epoch
            answer = await ask(leader)
            self._leader = leader
            return answer

        return await retrying(attempt, self.retry_seconds)

    async def _find_leader(self) -> Leader:
        deadline = time.monotonic() + (0 if self.topic_id == NO_ID else _GONE_SECONDS)
        topic = await self.client.describe(self.topic, 0 if self.topic_id is None else _BACKOFF_SECONDS)
        while self.topic_id is not None and not (topic.leaders and topic.id == self.topic_id):
            if time.monotonic() >= deadline:
                raise TopicGoneError(f"topic {self.topic!r} has been deleted")
            await asyncio.sleep(_BACKOFF_SECONDS)
            topic = await self.client.describe(self.topic, _BACKOFF_SECONDS)
        if self.partition not in topic.leaders:
            raise errors.UnknownTopicOrPartitionError(self.topic)
        self.topic_id = topic.id
        if topic.leaders[self.partition].node < 0:
            raise errors.LeaderNotAvailableError(str(self))
        return topic.leaders[self.partition]
