"""`restore --to-topic`: writes a partition's restored records to another topic, exactly once.

Each transaction also commits, for a group of its own, the offset reached among the frames. The same command,
run again, goes on from there.
"""

import hashlib
from dataclasses import dataclass

from aiokafka.errors import MessageSizeTooLargeError

from streamcode.errors import KafkaError, OptionError
from streamcode.service.archive.record_filter import RecordFilter, Selection
from streamcode.service.archive.sources import Position, Source
from streamcode.service.archive.topic_source import TopicSource
from streamcode.service.kafka.cluster import Cluster
from streamcode.service.kafka.reader import PartitionReader
from streamcode.service.kafka.topics import KEEP_FOR_EVER, durability_to_match
from streamcode.service.kafka.writer import open_writer
from streamcode.service.publish.timestamps import keeping_timestamps, prepare_for_timestamps

COMPRESSION = "zstd"


def group_of(frames_topic: str, topic: str, wanted: RecordFilter) -> str:
    """Brokers keep offsets under this name, so the text that is hashed must never change."""
    text = f"Choice(series={wanted.series!r}, since={wanted.since}, until={wanted.until})"
    text += f"{wanted.since_offset}:{wanted.until_offset}" * wanted.by_offset
    return f"streamcode-restore.{frames_topic}.{topic}.{hashlib.sha256(text.encode()).hexdigest()[:8]}"


@dataclass(frozen=True)
class TopicCopy:
    """Copies what is selected from `source` to the same partitions of `topic`.

    That must be empty, or hold the records of an earlier run with this `source_id`, unless `force` is set.
    """

    cluster: Cluster
    source: Source
    source_id: str
    selection: Selection
    topic: str
    force: bool

    async def copy(self, number: int) -> None:
        topic, group = self.topic, group_of(self.source_id, self.topic, self.selection.wanted)
        # A group's offset needs a topic, and an archive's may be gone.
        noted = self.source.name if isinstance(self.source, TopicSource) else topic
        async with self.cluster.connect() as client:
            least = await durability_to_match(client, noted) if noted != topic else None
            # The records keep their timestamps, so the usual retention might delete them at once.
            config = await prepare_for_timestamps(
                client, topic, await self.source.partitions(), KEEP_FOR_EVER, least=least
            )
        limit = int(config["max.message.bytes"])
        async with open_writer(self.cluster, f"{group}.{number}", COMPRESSION, limit) as writer:
            async with self.cluster.connect() as client:
                readers = (PartitionReader(client, name, number) for name in (noted, topic))
                resume = await self._resume(*readers, group=group)
            try:
                async for delivery in self.source.deliveries(number, self.selection, Position(resume)):
                    if records := [record for part in delivery.parts for record in part.batch.records()]:
                        with keeping_timestamps(topic):
                            async with writer.transaction(group, noted, number, delivery.next_frame):
                                await writer.write(topic, number, records)
            except MessageSizeTooLargeError:
                raise KafkaError(
                    f"a record is over the limit of {limit:,} bytes in topic {topic!r}; "
                    "raise its max.message.bytes, and the same command goes on"
                ) from None

    async def _resume(self, noted: PartitionReader, copy: PartitionReader, *, group: str) -> int:
        start, end = await copy.bounds()
        holds_records = await copy.holds_records(start, end)
        # If the topic never held a record, the group's offset is left from a deleted one of the same name.
        if (holds_records or start) and (committed := await noted.committed(group)) is not None:
            return committed
        if holds_records and not self.force:
            raise OptionError(
                f"topic {copy.topic!r} holds records, and no note of a restore to go on with; "
                "name another, or pass --force to add to it"
            )
        return 0
