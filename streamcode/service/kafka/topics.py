"""Looking topics up, and creating them. No look-up here makes a broker create one by itself."""

import asyncio
import logging
import re
from collections.abc import Mapping
from typing import Any

from aiokafka import AIOKafkaClient, errors
from aiokafka.protocol.admin import CreatePartitionsRequest, CreateTopicsRequest, DescribeConfigsRequest
from aiokafka.protocol.metadata import MetadataRequest

from streamcode.errors import KafkaError, OptionError
from streamcode.service.kafka.cluster import REQUEST_SECONDS

log = logging.getLogger("streamcode")

_CLUSTER_DEFAULT = -1
_TOPIC_RESOURCE = 2


def check_answer(code: int, *details: object) -> None:
    if code:
        raise errors.for_code(code)(*filter(None, details))


async def _ask(client: AIOKafkaClient, request: Any) -> Any:
    return await client.send(client.get_random_node(), request)


async def leaders(client: AIOKafkaClient, topic: str) -> dict[int, int]:
    """The broker that leads each partition; empty if there is no such topic."""
    if not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", topic):
        raise OptionError(f"{topic!r} is no topic name: use letters, digits, '.', '_' and '-'")
    answer = await _ask(client, MetadataRequest([topic], allow_auto_topic_creation=False))
    client.cluster.update_metadata(answer)
    code, _, _, partitions = answer.topics[0][:4]
    if code == errors.UnknownTopicOrPartitionError.errno:
        return {}
    check_answer(code, topic)
    return {partition[1]: partition[2] for partition in partitions}


async def partition_count(client: AIOKafkaClient, topic: str) -> int:
    if count := len(await leaders(client, topic)):
        return count
    raise KafkaError(f"there is no topic {topic!r}")


async def topic_config(client: AIOKafkaClient, topic: str) -> dict[str, str]:
    answer = await _ask(client, DescribeConfigsRequest([(_TOPIC_RESOURCE, topic, None)], False))
    code, message, _, _, entries = answer.resources[0]
    check_answer(code, topic, message)
    return {entry[0]: entry[1] for entry in entries}


async def ensure_topic(
    client: AIOKafkaClient, topic: str, partitions: int, config: Mapping[str, str] | None = None
) -> int:
    """Give a topic at least so many partitions, and return how many it has.

    A missing one is created with `config` and the cluster's replication.
    """
    present = len(await leaders(client, topic))
    if present >= partitions:
        return present
    timeout = REQUEST_SECONDS * 1000
    if present:
        request = CreatePartitionsRequest([(topic, (partitions, None))], timeout, False)
    else:
        wanted: Any = (topic, partitions, _CLUSTER_DEFAULT, [], list((config or {}).items()))
        request = CreateTopicsRequest([wanted], timeout, False)
    _, code, message = (await client.send(client.cluster.controller.nodeId, request)).topic_errors[0]
    if not code:
        log.info("Topic %s %s %d partition(s).", topic, "now has" if present else "created, with", partitions)
    elif code not in (errors.TopicAlreadyExistsError.errno, errors.InvalidPartitionsError.errno):
        check_answer(code, f"cannot give {topic!r} {partitions} partition(s)", message)
    async with asyncio.timeout(REQUEST_SECONDS):  # also when another worker got there first
        while (present := len(await leaders(client, topic))) < partitions:
            await asyncio.sleep(0.05)
    return present
