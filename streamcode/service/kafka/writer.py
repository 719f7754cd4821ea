"""An idempotent producer that waits for each batch's acknowledgement, and commits offsets in transactions.

Records are packed into batches here, in order, so that their size in the log is known. A writer is only a
producer id and its sequence numbers: the connections are the client's, however many writers there are.
"""

from collections import defaultdict
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from typing import Any

from aiokafka import errors
from aiokafka.partitioner import DefaultPartitioner
from aiokafka.protocol import transaction as requests
from aiokafka.protocol.produce import ProduceRequest
from aiokafka.record.default_records import DefaultRecordBatchBuilder

from streamcode.codec.records.batch import Record
from streamcode.service.kafka.client import GROUP, REQUEST_SECONDS, TRANSACTION, Client, Coordinator
from streamcode.service.kafka.cluster import Cluster
from streamcode.service.kafka.failures import raise_for_code, retrying
from streamcode.service.kafka.protocol import Topic

BATCH_BYTES = 128 * 1024
TRANSACTION_SECONDS = 60
_CODECS = (None, "gzip", "snappy", "lz4", "zstd")
_MAGIC, _ALL_REPLICAS, _SEQUENCES = 2, -1, 1 << 31
_METADATA_SECONDS = 60
_RETRY_METADATA_SECONDS = 0.2


def valid_text(name: str) -> str:
    """Replace the bytes that were not UTF-8, which `name` holds as surrogates."""
    return name.encode(errors="surrogateescape").decode(errors="replace")


def _partition_code(response: Any) -> int:
    return int(response.errors[0][1][0][1])


class Writer:
    """After any error its state is unknown: drop it, and start another. It does one thing at a time.

    Args:
        client: The connections.
        transactional_id: With one, it writes only inside `transaction`.
        compression: The codec of its batches.
        batch_bytes: The most that the topics take in a batch.
    """

    def __init__(
        self,
        client: Client,
        transactional_id: str | None = None,
        compression: str | None = None,
        batch_bytes: int = BATCH_BYTES,
    ) -> None:
        self._client, self._name = client, transactional_id
        self._coordinator = Coordinator(client, TRANSACTION, transactional_id or "")
        self._codec, self._batch_bytes = _CODECS.index(compression), min(batch_bytes, BATCH_BYTES)
        self._producer = -1, -1  # its id and epoch
        self._sequences = defaultdict[tuple[str, int], int](int)
        self._written: dict[tuple[str, int], int] = {}
        self._expected: dict[tuple[str, int], int] = {}
        self._enlisted: set[tuple[str, int]] = set()
        self._groups: dict[str, Coordinator] = {}

    async def start(self) -> None:
        """Get a producer id. That fences any earlier writer with this transactional id, and settles the
        transaction that it left.
        """
        request = requests.InitProducerIdRequest(self._name, TRANSACTION_SECONDS * 1000)

        async def ask() -> Any:
            if self._name:
                return await self._coordinator.ask(request)
            response = await self._client.send(None, request)
            raise_for_code(response.error_code)
            return response

        response = await retrying(ask)
        self._producer = response.producer_id, response.producer_epoch

    def expect(self, topic: str, partition: int, offset: int) -> None:
        """Make the next write to a partition fail unless it lands at `offset`."""
        self._expected[topic, partition] = offset

    def end_of(self, topic: str, partition: int) -> int:
        """The offset that follows the last record that this writer wrote to a partition."""
        return self._written[topic, partition] + 1

    async def write(self, topic: str, partition: int | None, records: Iterable[Record]) -> int:
        """Write records in order, and return their size in the log before any compression.

        Without a partition, each goes where Kafka's Java client would put its key.
        """
        if partition is None:
            return sum([await self.write(topic, *part) for part in await self.by_key(topic, records)])
        size, count, batch = 0, 0, self._new_batch()
        for record in records:
            key, value, stamp = record.key, record.value, record.timestamp
            # aiokafka takes only UTF-8 names, as the protocol says, though brokers let others through.
            headers = [(valid_text(name), text) for name, text in record.headers] if record.headers else []
            while batch.append(count, stamp, key, value, headers) is None:
                size += await self._send(topic, partition, batch, count)
                count, batch = 0, self._new_batch()
            count += 1
        return size + (await self._send(topic, partition, batch, count) if count else 0)

    async def by_key(self, topic: str, records: Iterable[Record]) -> Iterable[tuple[int, list[Record]]]:
        """Group records by the partition that murmur2 of their key gives."""
        partitions = sorted((await retrying(lambda: self._describe(topic, 0))).leaders)
        if len(partitions) == 1:
            return [(0, list(records))]
        places: dict[bytes | None, int] = {None: 0}  # records without a key keep their order too
        parts = defaultdict(list)
        for record in records:
            if record.key not in places:
                places[record.key] = DefaultPartitioner()(record.key, partitions, partitions)
            parts[places[record.key]].append(record)
        return parts.items()

    @asynccontextmanager
    async def transaction(
        self, group: str, topic: str, partition: int, offset: int, metadata: str = ""
    ) -> AsyncIterator[None]:
        """Commit what is written inside, and the group's offset in `topic` with its `metadata`, as one."""
        self._enlisted.clear()
        yield
        enlist = requests.AddOffsetsToTxnRequest(self._name, *self._producer, group)
        await retrying(lambda: self._coordinator.ask(enlist))
        offsets = [(topic, [(partition, offset, metadata)])]
        commit = requests.TxnOffsetCommitRequest(self._name, group, *self._producer, offsets)
        coordinator = self._groups.setdefault(group, Coordinator(self._client, GROUP, group))

        async def commit_offset() -> None:
            try:
                await coordinator.ask(commit, _partition_code)
            except errors.UnknownTopicOrPartitionError:  # a deleted topic has no offsets
                if partition in (await self._client.describe(topic)).leaders:
                    raise

        await retrying(commit_offset)
        await retrying(self._end_transaction)

    async def _end_transaction(self) -> None:
        try:
            await self._coordinator.ask(requests.EndTxnRequest(self._name, *self._producer, True))
        except TimeoutError:  # it may yet arrive, and would then commit part of the next transaction
            raise errors.KafkaError("a commit got no answer in time") from None

    def _new_batch(self) -> Any:
        transactional = self._name is not None
        return DefaultRecordBatchBuilder(_MAGIC, self._codec, transactional, -1, -1, 0, self._batch_bytes)

    async def _describe(self, topic: str, partition: int, max_age: float = _METADATA_SECONDS) -> Topic:
        found = await self._client.describe(topic, max_age)
        if partition not in found.leaders:
            found = await self._client.describe(topic)
        if partition not in found.leaders:
            raise errors.UnknownTopicOrPartitionError(topic)
        return found

    async def _send(self, topic: str, partition: int, batch: Any, count: int) -> int:
        place, size = (topic, partition), int(batch.size())
        if self._name and place not in self._enlisted:
            enlist = requests.AddPartitionsToTxnRequest(self._name, *self._producer, [(topic, [partition])])
            await retrying(lambda: self._coordinator.ask(enlist, _partition_code))
            self._enlisted.add(place)
        batch.set_producer_state(*self._producer, self._sequences[place])
        data = [(topic, [(partition, bytes(batch.build()))])]
        request = ProduceRequest(self._name, _ALL_REPLICAS, (REQUEST_SECONDS - 1) * 1000, data)
        ages = iter([_METADATA_SECONDS])

        async def produce() -> int:
            found = await self._describe(topic, partition, next(ages, _RETRY_METADATA_SECONDS))
            response = await self._client.send(found.leaders[partition].node, request, "write")
            _, code, offset, *_ = response.topics[0][1][0]
            raise_for_code(code, topic)
            return int(offset)

        offset = await retrying(produce)  # the broker knows a batch that comes twice by its sequence
        self._sequences[place] = (self._sequences[place] + count) % _SEQUENCES
        if 0 <= offset <= self._written.get(place, -1) or offset != self._expected.pop(place, offset):
            raise errors.KafkaError(f"{topic}/{partition} has lost or gained records since it was last seen")
        self._written[place] = offset + count - 1
        return size


@asynccontextmanager
async def open_writer(
    cluster: Cluster,
    transactional_id: str | None = None,
    compression: str | None = None,
    batch_bytes: int = BATCH_BYTES,
) -> AsyncIterator[Writer]:
    """A `Writer` that has been started, on the cluster's connections."""
    async with cluster.connect() as client:
        writer = Writer(client, transactional_id, compression, batch_bytes)
        await writer.start()
        yield writer
