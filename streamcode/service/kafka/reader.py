"""Reads one partition with `read_committed` isolation, a Fetch request at a time, as columns.

aiokafka's consumer makes a Python object of each record, which costs more than coding it. So the
requests go straight to the partition's leader, and a kernel unpacks the responses.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from aiokafka import TopicPartition, errors
from aiokafka.protocol.fetch import FetchRequest
from aiokafka.protocol.offset import OffsetRequest

from streamcode.codec.records.batch import Batch
from streamcode.service.kafka.cluster import ACL_ERRORS, KAFKA_ERRORS, Client
from streamcode.service.kafka.log_format import unpack
from streamcode.service.kafka.topics import leaders, raise_for_code

FETCH_BYTES = 1 << 20
_BACKOFF_SECONDS = 0.2
_READ_COMMITTED = 1
_EARLIEST, _LATEST = -2, -1


class Fetched(NamedTuple):
    batch: Batch
    next_offset: int  # past transaction markers and aborted records too
    stored_bytes: int  # what the batches take in the log
    end: int  # the last stable offset, where the committed records end


@dataclass
class PartitionReader:
    """A request that fails is tried again for `retry_seconds`, after looking up the leader anew.

    A fetch that waits holds up all else on its connection, so a reader that waits needs a client of its own.
    """

    client: Client
    topic: str
    partition: int
    retry_seconds: float = 5
    _leader: int | None = None

    def __str__(self) -> str:
        return f"{self.topic}/{self.partition}"

    async def bounds(self) -> tuple[int, int]:
        """The log start offset, and the last stable offset."""
        return await self._list_offset(_EARLIEST), await self._list_offset(_LATEST)

    async def fetch(
        self, offset: int, wait: float = 0, min_bytes: int = 1, max_bytes: int = FETCH_BYTES
    ) -> Fetched:
        """Read from `offset`, waiting up to `wait` seconds for `min_bytes` to be there."""
        wanted = [(self.topic, [(self.partition, offset, max_bytes)])]
        request = FetchRequest(max(0, round(wait * 1000)), min_bytes, max_bytes, _READ_COMMITTED, wanted)
        _, _, _, end, _, aborted, *_, data = await self._retrying(self._ask_leader, request)
        return Fetched(*unpack(data or b"", offset, aborted or []), end)

    async def read(self, start: int, end: int, max_bytes: int = FETCH_BYTES) -> AsyncIterator[Batch]:
        """The records from offset `start` up to `end`."""
        while start < end:
            batch, start, _, _ = await self.fetch(start, _BACKOFF_SECONDS, max_bytes=max_bytes)
            yield batch.cut(0, int(batch.offsets.searchsorted(end)))

    async def holds_records(self, start: int, end: int) -> bool:
        """Whether these offsets hold more than transaction markers and aborted records."""
        async for batch in self.read(start, end):
            if len(batch):
                return True
        return False

    async def committed(self, group: str) -> int | None:
        """The group's committed offset in this partition, if it has one."""
        offset = await self._retrying(self._ask_coordinator, group)
        return None if offset < 0 else int(offset)

    async def _list_offset(self, which: int) -> int:
        request = OffsetRequest(-1, _READ_COMMITTED, [(self.topic, [(self.partition, which)])])
        return int((await self._retrying(self._ask_leader, request))[-1])

    async def _ask_coordinator(self, group: str) -> Any:
        partition = TopicPartition(self.topic, self.partition)
        offsets = await self.client.list_consumer_group_offsets(group, partitions=[partition])
        if partition not in offsets:  # all that aiokafka shows of an error that concerns the whole group
            raise errors.GroupCoordinatorNotAvailableError(group)
        return offsets[partition].offset

    async def _ask_leader(self, request: Any) -> Any:
        """Return the part of the response that is about this partition."""
        if self._leader is None:
            self._leader = (await leaders(self.client, self.topic)).get(self.partition)
        if self._leader is None:
            raise errors.UnknownTopicOrPartitionError(self.topic)
        response = (await self.client.send(self._leader, request)).topics[0][1][0]
        raise_for_code(response[1], self.topic)
        return response

    async def _retrying(self, ask: Callable[[Any], Awaitable[Any]], question: object) -> Any:
        deadline = time.monotonic() + self.retry_seconds
        while True:
            try:
                return await ask(question)
            except KAFKA_ERRORS as error:
                self._leader = None
                if (
                    isinstance(error, (*ACL_ERRORS, errors.OffsetOutOfRangeError))
                    or time.monotonic() >= deadline
                ):
                    raise
            await asyncio.sleep(_BACKOFF_SECONDS)
