"""Reading one partition's committed records, a fetch at a time, as columns.

aiokafka's consumer makes a Python object of each record, which costs more than coding it. So the
requests go through its client, and a kernel unpacks the answers.
"""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

from aiokafka import AIOKafkaClient, errors
from aiokafka.client import CoordinationType
from aiokafka.protocol.commit import OffsetFetchRequest
from aiokafka.protocol.fetch import FetchRequest
from aiokafka.protocol.offset import OffsetRequest

from streamcode.codec.records.batch import Batch
from streamcode.service.kafka.cluster import REFUSALS, TROUBLE, Cluster
from streamcode.service.kafka.log_format import unpack
from streamcode.service.kafka.topics import check_answer, leaders

FETCH_BYTES = 1 << 20
RETRY_SECONDS = 0.2
_READ_COMMITTED = 1
_EARLIEST, _LATEST = -2, -1


@dataclass
class Fetched:
    batch: Batch
    next_offset: int  # past markers and aborted records too
    end: int  # where the partition's committed records end
    stored_bytes: int  # what the batches take in the log


class PartitionReader:
    """A request that fails is tried again for `patience` seconds."""

    def __init__(self, client: AIOKafkaClient, topic: str, partition: int, patience: float = 5) -> None:
        self.client, self.topic, self.partition = client, topic, partition
        self._patience = patience
        self._leader: int | None = None

    async def bounds(self) -> tuple[int, int]:
        """The first offset, and the one after the last committed record."""
        start, end = [
            (await self._ask(OffsetRequest(-1, _READ_COMMITTED, [(self.topic, [(self.partition, which)])])))[
                -1
            ]
            for which in (_EARLIEST, _LATEST)
        ]
        return start, end

    async def fetch(self, offset: int, wait: float = 0, enough: int = 1, most: int = FETCH_BYTES) -> Fetched:
        """Read from `offset`, waiting up to `wait` seconds for `enough` bytes to be there."""
        wanted = [(self.topic, [(self.partition, offset, most)])]
        request = FetchRequest(max(0, round(wait * 1000)), enough, most, _READ_COMMITTED, wanted)
        _, _, _, end, _, aborted, *_, data = await self._ask(request)
        batch, next_offset, stored_bytes = unpack(data or b"", offset, aborted or [])
        return Fetched(batch, next_offset, end, stored_bytes)

    async def read(self, start: int, end: int, most: int = FETCH_BYTES) -> AsyncIterator[Batch]:
        """The records from offset `start` up to `end`."""
        while start < end:
            fetched = await self.fetch(start, wait=RETRY_SECONDS, most=most)
            start = fetched.next_offset
            yield fetched.batch.cut(0, int(fetched.batch.offsets.searchsorted(end)))

    async def holds_records(self, start: int, end: int) -> bool:
        """Whether these offsets hold more than markers and aborted records."""
        async for batch in self.read(start, end):
            if len(batch):
                return True
        return False

    async def committed(self, group: str) -> int | None:
        """The group's offset in this partition, if it has one."""
        deadline = time.monotonic() + self._patience
        while True:
            try:
                coordinator = await self.client.coordinator_lookup(CoordinationType.GROUP, group)
                request = OffsetFetchRequest(group, [(self.topic, [self.partition])])
                answer = await self.client.send(coordinator, request)
                check_answer(answer.error_code, group)
                _, offset, _, code = answer.topics[0][1][0]
                check_answer(code, group)
                return None if offset < 0 else int(offset)
            except TROUBLE as error:
                await _pause_or_raise(error, deadline)

    async def _ask(self, request: Any) -> Any:
        """Send a request to the leader, and return its answer for this partition."""
        deadline = time.monotonic() + self._patience
        while True:
            try:
                if self._leader is None:
                    self._leader = (await leaders(self.client, self.topic)).get(self.partition)
                if self._leader is None:
                    raise errors.UnknownTopicOrPartitionError(self.topic)
                answer = (await self.client.send(self._leader, request)).topics[0][1][0]
                check_answer(answer[1], self.topic)
                return answer
            except TROUBLE as error:
                self._leader = None
                await _pause_or_raise(error, deadline)


async def _pause_or_raise(error: BaseException, deadline: float) -> None:
    if isinstance(error, (*REFUSALS, errors.OffsetOutOfRangeError)) or time.monotonic() >= deadline:
        raise error
    await asyncio.sleep(RETRY_SECONDS)


@asynccontextmanager
async def open_reader(
    cluster: Cluster, topic: str, partition: int, patience: float = 5
) -> AsyncIterator[PartitionReader]:
    """A reader with connections of its own, since a waiting fetch holds up all else on its connection."""
    async with cluster.connect() as client:
        yield PartitionReader(client, topic, partition, patience)
