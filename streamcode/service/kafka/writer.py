"""An idempotent producer that waits for each batch's acknowledgement, and commits offsets in transactions.

Records are packed into batches here, in order, so that their size in the log is known.
"""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from typing import Any

from aiokafka import AIOKafkaProducer, TopicPartition, errors
from aiokafka.partitioner import DefaultPartitioner

from streamcode.codec.records.batch import Record
from streamcode.service.kafka.cluster import KAFKA_ERRORS, Cluster

BATCH_BYTES = 128 * 1024
COMMIT_SECONDS = 30


def valid_text(name: str) -> str:
    """Replace the bytes that were not UTF-8, which `name` holds as surrogates."""
    return name.encode(errors="surrogateescape").decode(errors="replace")


class Writer:
    """After any error its state is unknown: close it, and open another."""

    def __init__(self, producer: AIOKafkaProducer) -> None:
        self._producer = producer
        self._written: dict[tuple[str, int], int] = {}

    async def write(self, topic: str, partition: int | None, records: Iterable[Record]) -> int:
        """Write records in order, and return their size in the log before any compression.

        Without a partition, each goes where Kafka's Java client would put its key.
        """
        if partition is None:
            return sum([await self.write(topic, *part) for part in await self.by_key(topic, records)])
        size, batch = 0, self._producer.create_batch()
        for record in records:
            key, value, stamp = record.key, record.value, record.timestamp
            # aiokafka takes only UTF-8 names, as the protocol says, though brokers let others through.
            headers = [(valid_text(name), text) for name, text in record.headers] if record.headers else []
            while batch.append(timestamp=stamp, key=key, value=value, headers=headers) is None:
                size += await self._send(topic, partition, batch)
                batch = self._producer.create_batch()
        return size + (await self._send(topic, partition, batch) if batch.record_count() else 0)

    async def by_key(self, topic: str, records: Iterable[Record]) -> Iterable[tuple[int, list[Record]]]:
        """Group records by the partition that murmur2 of their key gives."""
        partitions = sorted(await self._producer.partitions_for(topic))
        if len(partitions) == 1:
            return [(0, list(records))]
        places: dict[bytes | None, int] = {None: 0}  # records without a key keep their order too
        parts = defaultdict(list)
        for record in records:
            if record.key not in places:
                places[record.key] = DefaultPartitioner()(record.key, partitions, partitions)
            parts[places[record.key]].append(record)
        return parts.items()

    async def _send(self, topic: str, partition: int, batch: Any) -> int:
        size: int = batch.size()
        async with asyncio.timeout(COMMIT_SECONDS):
            while partition not in await self._producer.partitions_for(topic):  # only just added
                await self._producer.client.force_metadata_update()
            # Awaited here, since aiokafka would commit a transaction that holds a rejected batch.
            stored = await (await self._producer.send_batch(batch, topic, partition=partition))
        if 0 <= stored.offset <= self._written.get((topic, partition), -1):
            raise errors.KafkaError(f"topic {topic!r} has lost records that were written to it")
        self._written[topic, partition] = stored.offset
        return size

    @asynccontextmanager
    async def transaction(self, group: str, topic: str, partition: int, offset: int) -> AsyncIterator[None]:
        """Commit what is written inside, and the group's offset in `topic`, as one."""
        offsets = {TopicPartition(topic, partition): offset}
        async with asyncio.timeout(COMMIT_SECONDS):  # aiokafka would retry for ever
            await self._producer.begin_transaction()
            yield
            await self._producer.send_offsets_to_transaction(offsets, group)
            await self._producer.commit_transaction()


@asynccontextmanager
async def open_writer(
    cluster: Cluster,
    transactional_id: str | None = None,
    compression: str | None = None,
    batch_bytes: int = BATCH_BYTES,
) -> AsyncIterator[Writer]:
    """Opening bumps the producer epoch of `transactional_id`, which fences any earlier writer with that id
    and settles the transaction that it left. `batch_bytes` is the most that the topics take in a batch.
    """
    producer = AIOKafkaProducer(
        **cluster.client_options(),
        enable_idempotence=True,
        transactional_id=transactional_id,
        transaction_timeout_ms=2 * COMMIT_SECONDS * 1000,
        compression_type=compression,
        max_batch_size=min(batch_bytes, BATCH_BYTES),
    )
    try:
        async with asyncio.timeout(COMMIT_SECONDS):
            await producer.start()
        yield Writer(producer)
    finally:
        # `stop` alone would wait for ever to deliver what a failed commit left behind.
        sender = producer._sender.sender_task
        while sender is not None and not sender.done():
            sender.cancel()
            await asyncio.wait([sender], timeout=0.05)
        with suppress(*KAFKA_ERRORS):
            await producer.stop()
