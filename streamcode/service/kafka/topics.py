"""Looking topics up, and creating them. No look-up here makes a broker create one by itself."""

import asyncio
import logging
import re
from contextlib import suppress
from functools import cache
from typing import NamedTuple, Self

from aiokafka import errors
from aiokafka.admin import NewPartitions, NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType

from streamcode.errors import KafkaError, OptionError
from streamcode.service.kafka.client import REQUEST_SECONDS, Client
from streamcode.service.kafka.failures import raise_for_code, retrying
from streamcode.service.kafka.protocol import NotOfferedError, Topic, TopicDefaults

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
_LEARNING_SECONDS = 5  # for every broker to learn of a new topic
_MIN_IN_SYNC, _UNCLEAN = "min.insync.replicas", "unclean.leader.election.enable"


class Durability(NamedTuple):
    """What decides whether a topic's records outlive a broker."""

    replicas: int = 1
    min_in_sync: int = 1
    clean: bool = False  # a replica that lacks records never becomes the leader

    @classmethod
    def of(cls, replicas: int, config: Config) -> Self:
        """A single replica is always in sync, so its elections say nothing."""
        clean = replicas > 1 and config.get(_UNCLEAN) != "true"
        return cls(replicas, min(replicas, int(config.get(_MIN_IN_SYNC, 1))), clean)

    def shortfall(self, wanted: Self) -> str | None:
        """In what this is weaker than `wanted`, if in anything."""
        if self.replicas < wanted.replicas:
            return f"a replication factor of {self.replicas}, not {wanted.replicas}"
        if self.min_in_sync < wanted.min_in_sync:
            return f"{_MIN_IN_SYNC}={self.min_in_sync}, not {wanted.min_in_sync}"
        return f"{_UNCLEAN}=true" if wanted.clean and not self.clean else None


async def describe(client: Client, topic: str) -> Topic:
    if not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", topic):
        raise OptionError(f"{topic!r} is no topic name: use letters, digits, '.', '_' and '-'")
    return await client.describe(topic)


async def leaders(client: Client, topic: str) -> dict[int, int]:
    """The broker that leads each partition; empty if there is no such topic."""
    return {number: leader.node for number, leader in (await describe(client, topic)).leaders.items()}


async def partition_count(client: Client, topic: str) -> int:
    if count := len(await leaders(client, topic)):
        return count
    raise KafkaError(f"there is no topic {topic!r}")


async def topic_config(client: Client, topic: str) -> Config:
    async def ask() -> Config:
        (response,) = await client.describe_configs([ConfigResource(ConfigResourceType.TOPIC, topic)])
        code, message, _, _, entries = response.resources[0]
        raise_for_code(code, topic, message)
        return {entry[0]: entry[1] for entry in entries}

    return await retrying(ask, _LEARNING_SECONDS)


async def durability(client: Client, topic: str) -> Durability:
    """That of the topic's weakest partition."""
    found = (await describe(client, topic)).leaders.values()
    return Durability.of(min((each.replicas for each in found), default=1), await topic_config(client, topic))


async def durability_to_match(client: Client, source: str) -> Durability:
    """What a copy of `source` needs. If an ACL hides its configuration, that is taken to be the usual one."""
    try:
        return await durability(client, source)
    except errors.TopicAuthorizationFailedError:
        replicas = min(
            (each.replicas for each in (await client.describe(source)).leaders.values()), default=1
        )
        majority = replicas // 2 + 1 if replicas > 2 else 1
        if replicas > 1:
            _warn_of_guess(source, majority)
        return Durability(replicas, majority, replicas > 1)


@cache  # so that it is said once
def _warn_of_guess(topic: str, min_in_sync: int) -> None:
    log.warning("Without DescribeConfigs on %s, its %s counts as %d.", topic, _MIN_IN_SYNC, min_in_sync)


def largest_value(config: Config) -> int:
    """The most bytes of one record's value that a topic takes, however badly they compress."""
    limit = int(config["max.message.bytes"]) - RECORD_OVERHEAD
    if config.get("compression.type", "producer") in ("producer", "uncompressed"):
        return limit
    return (limit - 64) * 6 // 7  # the broker compresses it, and snappy may add a sixth


async def ensure_topic(
    client: Client, topic: str, partitions: int, config: Config | None = None, least: Durability | None = None
) -> None:
    """Give a topic at least so many partitions.

    A missing one is created with `config`, and with the cluster's durability or `least`, whichever is more.
    """

    async def change() -> None:
        present = len(await leaders(client, topic))
        if present >= partitions:
            return
        if present:
            await client.create_partitions({topic: NewPartitions(partitions)})
        else:
            replicas, raised = await _at_least(client, topic, least or Durability())
            wanted = NewTopic(topic, partitions, 1, topic_configs={**(config or {}), **raised})
            wanted.replication_factor = replicas  # its constructor refuses the cluster's
            _, code, message = (await client.create_topics([wanted])).topic_errors[0]
            raise_for_code(code, f"cannot give {topic!r} {partitions} partition(s)", message)
        log.info("Topic %s %s %d partition(s).", topic, "now has" if present else "created, with", partitions)

    if len(await leaders(client, topic)) >= partitions:
        return
    with suppress(errors.TopicAlreadyExistsError, errors.InvalidPartitionsError):  # another worker was first
        await retrying(change)
    async with asyncio.timeout(REQUEST_SECONDS):  # brokers learn of it later than the controller
        while len(await leaders(client, topic)) < partitions:
            await asyncio.sleep(0.05)


async def _at_least(client: Client, topic: str, least: Durability) -> tuple[int, Config]:
    """The replication and configuration that make a new topic no weaker than `least` or the defaults."""
    if least.replicas == 1:
        return _CLUSTER_REPLICATION, {}
    replicas, defaults = 1, {}
    with suppress(NotOfferedError):
        *_, replicas, entries = (await client.send(None, TopicDefaults(topic))).topics[0]
        defaults = {name: value for name, value, *_ in entries or ()}
    # Stated even where it is the default, which may change.
    config = {_MIN_IN_SYNC: str(max(least.min_in_sync, int(defaults.get(_MIN_IN_SYNC, 1))))}
    if least.clean and defaults.get(_UNCLEAN) == "true":
        config[_UNCLEAN] = "false"
    return max(replicas, least.replicas), config


async def create_if_missing(
    client: Client, topic: str, partitions: int, config: Config | None, least: Durability | None = None
) -> Config:
    """Return the topic's configuration. One that exists is left as it is, however few its partitions."""
    if not await leaders(client, topic):
        await ensure_topic(client, topic, partitions, config, least)
    return await topic_config(client, topic)


def refuse_compacted(topic: str, config: Config) -> None:
    if "compact" in config["cleanup.policy"]:
        raise KafkaError(f"topic {topic!r} is compacted, which would lose frames; name a new topic")
