"""Looking topics up, and creating them. No look-up here makes a broker create one by itself."""

import asyncio
import logging
import re
from contextlib import suppress

from aiokafka import errors
from aiokafka.admin import NewPartitions, NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.protocol.metadata import MetadataRequest

from streamcode.errors import KafkaError, OptionError
from streamcode.service.kafka.cluster import REQUEST_SECONDS, Client

log = logging.getLogger("streamcode")

Config = dict[str, str]

KEEP_FOR_EVER = {
    "cleanup.policy": "delete",
    "retention.ms": "-1",
    "retention.bytes": "-1",
    "compression.type": "producer",
}
RECORD_OVERHEAD = 128  # of `max.message.bytes`: a batch header, a record's framing and a frame key
_CLUSTER_REPLICATION = -1


def raise_for_code(code: int, *details: object) -> None:
    """Raise aiokafka's exception for a response's error code, unless that is 0."""
    if code:
        raise errors.for_code(code)(*filter(None, details))


async def leaders(client: Client, topic: str) -> dict[int, int]:
    """The broker that leads each partition; empty if there is no such topic."""
    if not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", topic):
        raise OptionError(f"{topic!r} is no topic name: use letters, digits, '.', '_' and '-'")
    response = await client.send(None, MetadataRequest([topic], allow_auto_topic_creation=False))
    code, _, _, partitions = response.topics[0][:4]
    if code == errors.UnknownTopicOrPartitionError.errno:
        return {}
    raise_for_code(code, topic)
    return {partition[1]: partition[2] for partition in partitions}


async def partition_count(client: Client, topic: str) -> int:
    if count := len(await leaders(client, topic)):
        return count
    raise KafkaError(f"there is no topic {topic!r}")


async def topic_config(client: Client, topic: str) -> Config:
    (response,) = await client.describe_configs([ConfigResource(ConfigResourceType.TOPIC, topic)])
    code, message, _, _, entries = response.resources[0]
    raise_for_code(code, topic, message)
    return {entry[0]: entry[1] for entry in entries}


async def ensure_topic(client: Client, topic: str, partitions: int, config: Config | None = None) -> None:
    """Give a topic at least so many partitions.

    A missing one is created with `config` and the cluster's replication.
    """
    present = len(await leaders(client, topic))
    if present >= partitions:
        return
    with suppress(errors.TopicAlreadyExistsError, errors.InvalidPartitionsError):  # another worker was first
        if present:
            await client.create_partitions({topic: NewPartitions(partitions)})
        else:
            wanted = NewTopic(topic, partitions, _CLUSTER_REPLICATION, {}, config)
            _, code, message = (await client.create_topics([wanted])).topic_errors[0]
            raise_for_code(code, f"cannot give {topic!r} {partitions} partition(s)", message)
        log.info("Topic %s %s %d partition(s).", topic, "now has" if present else "created, with", partitions)
    async with asyncio.timeout(REQUEST_SECONDS):  # brokers learn of it later than the controller
        while len(await leaders(client, topic)) < partitions:
            await asyncio.sleep(0.05)


async def create_if_missing(client: Client, topic: str, partitions: int, config: Config | None) -> Config:
    """Return the topic's configuration. One that exists is left as it is, however few its partitions."""
    if not await leaders(client, topic):
        await ensure_topic(client, topic, partitions, config)
    return await topic_config(client, topic)


def refuse_compacted(topic: str, config: Config) -> None:
    if "compact" in config["cleanup.policy"]:
        raise KafkaError(f"topic {topic!r} is compacted, which would lose frames; name a new topic")
