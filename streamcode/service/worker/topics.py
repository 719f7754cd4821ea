"""Creates the topics that a worker writes to, and refuses any that would lose data or is another's."""

import asyncio
import logging
import math
import time
from typing import NamedTuple

from aiokafka import errors

from streamcode.errors import KafkaError
from streamcode.service.frame_tail import ORIGIN_BYTES, content_of
from streamcode.service.kafka import topics
from streamcode.service.kafka.client import Client
from streamcode.service.kafka.group import commit_offset, committed_offset
from streamcode.service.kafka.reader import PartitionReader
from streamcode.service.kafka.topics import Durability
from streamcode.service.worker.settings import Settings

log = logging.getLogger("streamcode")

# Short segments, since the broker compacts only closed ones and recovery reads all that is left.
STATE_CONFIG = {
    "cleanup.policy": "compact",
    "segment.ms": "600000",
    "segment.bytes": str(64 << 20),
    "min.cleanable.dirty.ratio": "0.2",
}
# Frames that outlive their keyframe cannot be read, so that must be a small part of what is retained.
_KEYFRAMES_RETAINED = 10
_FRESH_SECONDS = 1
_PROBE_BYTES = 64 * 1024


class Limits(NamedTuple):
    partitions: int  # of the input
    frame_bytes: int  # the largest value that the frames topic takes
    value_bytes: int  # the largest that every topic written to takes
    keyframe_seconds: float  # the longest between keyframes that retention allows
    keyframe_bytes: float  # and the most bytes


class Outputs:
    """The topics that a worker writes to. Partitions that open together share one look at them."""

    def __init__(self, client: Client, settings: Settings) -> None:
        self._client, self._settings = client, settings
        self._lock = asyncio.Lock()
        self._prepared: tuple[float, Limits] | None = None
        self._owned: bytes | None = None  # the id of the frames topic that was found to be ours

    async def prepare(self, partitions: int) -> Limits:
        """Make the frames topic, and any of live forecasts, ready for an input of so many `partitions`."""
        oldest = time.monotonic() - _FRESH_SECONDS
        async with self._lock:
            if not self._prepared or self._prepared[0] < oldest or self._prepared[1].partitions != partitions:
                self._prepared = time.monotonic(), await self._prepare(partitions)
            return self._prepared[1]

    async def refuse_weaker(self) -> None:
        """Refuse topics that would not outlive the failures that the input does."""
        settings = self._settings
        for topic in (settings.output, settings.state_topic)[: 1 + settings.live.enabled]:
            found = await topics.durability(self._client, topic)
            if topic not in settings.allow_weaker and (
                lack := found.shortfall(await topics.durability_to_match(self._client, settings.input))
            ):
                raise KafkaError(
                    f"topic {topic!r} is less safe than {settings.input!r}: it has {lack}; "
                    f"mend that, or pass --allow-weaker {topic}"
                )

    async def _prepare(self, partitions: int) -> Limits:
        client, settings = self._client, self._settings
        least = await topics.durability_to_match(client, settings.input)
        config = await topics.create_if_missing(
            client, settings.output, partitions, topics.KEEP_FOR_EVER, least
        )
        topics.refuse_compacted(settings.output, config)
        for limit in ("retention.ms", "retention.bytes"):
            if int(config[limit]) >= 0 and not settings.allow_expiry:
                raise KafkaError(
                    f"topic {settings.output!r} deletes old frames ({limit}={config[limit]}); "
                    "set that to -1, or pass --allow-expiry"
                )
        frames = await client.describe(settings.output)
        if frames.id != self._owned:
            await self._settle_owner(len(frames.leaders))
            self._owned = frames.id
        await topics.ensure_topic(client, settings.output, partitions)
        others = await self._prepare_live(partitions, least) if settings.live.enabled else []
        largest = [topics.largest_value(each) for each in (config, *others)]
        ms, size = (int(config[limit]) / _KEYFRAMES_RETAINED for limit in ("retention.ms", "retention.bytes"))
        spacing = (each if each > 0 else math.inf for each in (ms / 1000, size))
        return Limits(partitions, largest[0] - ORIGIN_BYTES, min(largest), *spacing)

    async def _settle_owner(self, partitions: int) -> None:
        """The frames in any partition say whose the topic is. Until there are any, a claim does.

        The claim is the metadata of a group's offset, so Kafka deletes it with the topic.
        """
        client, settings = self._client, self._settings
        readers = [PartitionReader(client, settings.output, number) for number in range(partitions)]
        owners = {await _input_of(reader) for reader in readers} - {None}
        if not owners:
            place = settings.owner_group, settings.output, 0
            try:
                if not (await committed_offset(client, *place))[1]:
                    await commit_offset(client, *place, -1, settings.input)
                owners = {(await committed_offset(client, *place))[1] or None}
            except errors.GroupAuthorizationFailedError:
                log.warning("Without Read on group %s, the empty frames topic cannot be claimed.", place[0])
        for owner in owners:
            refuse_other_input(settings, owner)

    async def _prepare_live(self, partitions: int, least: Durability) -> list[topics.Config]:
        """Return the configurations of the topics that live forecasts write to."""
        client, name, live = self._client, self._settings.state_topic, self._settings.live
        await topics.ensure_topic(client, name, partitions, STATE_CONFIG, least)
        state = await topics.topic_config(client, name)
        if state["cleanup.policy"] != "compact":
            raise KafkaError(f"topic {name!r} holds state, so it needs cleanup.policy=compact")
        if live.forecast_input:
            await topics.ensure_topic(client, live.forecast_input, 1, None, least)
        written = filter(None, (live.forecast_output, live.score_topic))
        return [state] + [await topics.create_if_missing(client, topic, 1, None, least) for topic in written]


async def _input_of(frames: PartitionReader) -> str | None:
    """The topic that the partition's first keyframe or note names."""
    async for batch in frames.read(*await frames.bounds(), _PROBE_BYTES):
        for record in batch.records():
            if topic := content_of(frames, record).topic:
                return topic
    return None


def refuse_other_input(settings: Settings, owner: str | None) -> None:
    if owner not in (None, settings.input):
        raise KafkaError(f"topic {settings.output!r} holds the frames of {owner!r}; name another output")
