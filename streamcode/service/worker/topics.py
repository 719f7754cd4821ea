"""Creates the topics that a worker writes to, and refuses any whose configuration would lose data."""

import math
from typing import NamedTuple

from streamcode.errors import KafkaError
from streamcode.service.kafka import topics
from streamcode.service.kafka.cluster import Client
from streamcode.service.worker.settings import Settings

# Short segments, since the broker compacts only closed ones and recovery reads all that is left.
STATE_CONFIG = {
    "cleanup.policy": "compact",
    "segment.ms": "600000",
    "segment.bytes": str(64 << 20),
    "min.cleanable.dirty.ratio": "0.2",
}
# Frames that outlive their keyframe cannot be read, so that must be a small part of what is retained.
_KEYFRAMES_RETAINED = 10


class Limits(NamedTuple):
    frame_bytes: int  # the largest value that the frames topic takes
    value_bytes: int  # the largest that every topic written to takes
    keyframe_seconds: float  # the longest between keyframes that retention allows


async def prepare_topics(client: Client, settings: Settings, partitions: int) -> Limits:
    """Make the frames topic, and any of live forecasts, ready for an input of so many `partitions`."""
    config = await topics.create_if_missing(client, settings.output, partitions, topics.KEEP_FOR_EVER)
    topics.refuse_compacted(settings.output, config)
    for limit in ("retention.ms", "retention.bytes"):
        if int(config[limit]) >= 0 and not settings.allow_expiry:
            raise KafkaError(
                f"topic {settings.output!r} deletes old frames ({limit}={config[limit]}); "
                "set that to -1, or pass --allow-expiry"
            )
    await topics.ensure_topic(client, settings.output, partitions)
    others = await _prepare_live(client, settings, partitions) if settings.live.enabled else []
    largest = [int(each["max.message.bytes"]) - topics.RECORD_OVERHEAD for each in (config, *others)]
    retention = int(config["retention.ms"]) / 1000
    return Limits(largest[0], min(largest), retention / _KEYFRAMES_RETAINED if retention > 0 else math.inf)


async def _prepare_live(client: Client, settings: Settings, partitions: int) -> list[topics.Config]:
    """Return the configurations of the topics that live forecasts write to."""
    await topics.ensure_topic(client, settings.state_topic, partitions, STATE_CONFIG)
    state, live = await topics.topic_config(client, settings.state_topic), settings.live
    if state["cleanup.policy"] != "compact":
        raise KafkaError(f"topic {settings.state_topic!r} holds state, so it needs cleanup.policy=compact")
    if live.forecast_input:
        await topics.ensure_topic(client, live.forecast_input, 1)
    written = filter(None, (live.forecast_output, live.score_topic))
    return [state] + [await topics.create_if_missing(client, topic, 1, None) for topic in written]
