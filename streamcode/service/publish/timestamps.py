"""Topics for records whose timestamps are data, which the broker must neither replace nor reject."""

from collections.abc import Iterator
from contextlib import contextmanager

from aiokafka import errors

from streamcode.errors import KafkaError
from streamcode.service.kafka.cluster import Client
from streamcode.service.kafka.topics import Config, Durability, ensure_topic, leaders, topic_config

_ANY = str(2**63 - 1)
_OWN = {"message.timestamp.type": "CreateTime"}
_LIMITS = ("message.timestamp.before.max.ms", "message.timestamp.after.max.ms")  # since Kafka 3.6


async def prepare_for_timestamps(
    client: Client,
    topic: str,
    partitions: int,
    config: Config,
    grow: bool = True,
    least: Durability | None = None,
) -> Config:
    """Return the configuration of a topic that keeps its records' timestamps, or refuse one that does not.

    A missing `topic` is created with so many `partitions`, `config`, no limit on timestamps, and at
    `least` that durability. One with fewer partitions is given more if it is to `grow`.
    """
    if not await leaders(client, topic):
        try:
            await ensure_topic(client, topic, partitions, config | _OWN | dict.fromkeys(_LIMITS, _ANY), least)
        except errors.InvalidConfigurationError:  # an older broker, which has no such limits by default
            await ensure_topic(client, topic, partitions, config | _OWN, least)
    found = await topic_config(client, topic)
    if found.get("message.timestamp.type") == "LogAppendTime":
        raise KafkaError(
            f"topic {topic!r} would replace every timestamp with the time of writing; "
            "set its message.timestamp.type to CreateTime, or name a new topic"
        )
    if grow:
        await ensure_topic(client, topic, partitions)
    return found


@contextmanager
def keeping_timestamps(topic: str) -> Iterator[None]:
    """Name the setting to change, if the broker rejects a timestamp that is written inside."""
    try:
        yield
    except errors.InvalidTimestampError:
        raise KafkaError(
            f"topic {topic!r} rejects a record's timestamp as too far from the present; "
            f"raise its {' and '.join(_LIMITS)}, or name a new topic"
        ) from None
