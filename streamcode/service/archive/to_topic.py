"""`restore --to-topic`: writes a partition's restored records to another topic, exactly once.

Each transaction also commits, for a group of its own, the offset reached in the frames topic. The same
command, run again, goes on from there.
"""

import hashlib
from collections.abc import AsyncIterator, Callable

from aiokafka.errors import MessageSizeTooLargeError

from streamcode.errors import KafkaError, OptionError
from streamcode.service.archive.decoding import Restored
from streamcode.service.archive.record_filter import RecordFilter
from streamcode.service.kafka.cluster import Cluster
from streamcode.service.kafka.reader import PartitionReader
from streamcode.service.kafka.topics import topic_config
from streamcode.service.kafka.writer import open_writer

# Decodes from an offset of the frames topic, and gives records with the offset that follows them.
Decoded = Callable[[int], AsyncIterator[tuple[int, list[Restored]]]]


def group_of(frames_topic: str, topic: str, wanted: RecordFilter) -> str:
    """Brokers keep offsets under this name, so the text that is hashed must never change."""
    text = f"Choice(series={wanted.series!r}, since={wanted.since}, until={wanted.until})"
    return f"streamcode-restore.{frames_topic}.{topic}.{hashlib.sha256(text.encode()).hexdigest()[:8]}"


async def copy_partition(
    cluster: Cluster, frames: PartitionReader, decoded: Decoded, topic: str, group: str, force: bool
) -> None:
    """Write what is `decoded` from `frames` to the same partition of `topic`, empty unless `force`."""
    number = frames.partition
    limit = int((await topic_config(frames.client, topic))["max.message.bytes"])
    async with open_writer(cluster, f"{group}.{number}", batch_bytes=limit) as writer:
        resume = await _resume(frames, PartitionReader(frames.client, topic, number), group, force)
        try:
            async for offset, parts in decoded(resume):
                async with writer.transaction(group, frames.topic, number, offset):
                    for part in parts:
                        await writer.write(topic, number, part.batch.records())
        except MessageSizeTooLargeError:
            raise KafkaError(
                f"a record is over the limit of {limit:,} bytes in topic {topic!r}; "
                "raise its max.message.bytes, and the same command goes on"
            ) from None


async def _resume(frames: PartitionReader, copy: PartitionReader, group: str, force: bool) -> int:
    start, end = await copy.bounds()
    holds_records = await copy.holds_records(start, end)
    # If the topic never held a record, the group's offset is left from a deleted one of the same name.
    if (holds_records or start) and (committed := await frames.committed(group)) is not None:
        return committed
    if holds_records and not force:
        raise OptionError(
            f"topic {copy.topic!r} holds records, and no note of a restore to go on with; "
            "name another, or pass --force to add to it"
        )
    return 0
