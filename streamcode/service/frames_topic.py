"""The topic of frames: making sure that it keeps them, and finding places in it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from aiokafka import AIOKafkaClient

from streamcode.codec.records.batch import Record
from streamcode.codec.records.span import Span, span_of
from streamcode.errors import KafkaError
from streamcode.service.frame_keys import Horizon, Sender
from streamcode.service.kafka.reader import PartitionReader
from streamcode.service.kafka.topics import ensure_topic, leaders, topic_config

KEEP_FOR_EVER = {
    "cleanup.policy": "delete",
    "retention.ms": "-1",
    "retention.bytes": "-1",
    "compression.type": "producer",
}
RECORD_OVERHEAD = 128  # a batch header, a record's framing and our key
_PROBE_BYTES = 64 * 1024
_FIRST_WINDOW = 16
# Frames that outlive their keyframe cannot be read, so that must be a small part of what is retained.
_KEYFRAMES_RETAINED = 10


class Limits(NamedTuple):
    frame_bytes: int
    keyframe_seconds: float


def refuse_compacted(topic: str, config: dict[str, str]) -> None:
    if "compact" in config["cleanup.policy"]:
        raise KafkaError(f"topic {topic!r} is compacted, which would lose frames; name a new topic")


async def prepare(client: AIOKafkaClient, topic: str, partitions: int, may_expire: bool) -> Limits:
    """Create the topic if it is missing, and refuse one that would lose frames."""
    if not await leaders(client, topic):
        await ensure_topic(client, topic, partitions, KEEP_FOR_EVER)
    config = await topic_config(client, topic)
    refuse_compacted(topic, config)
    for limit in ("retention.ms", "retention.bytes"):
        if int(config[limit]) >= 0 and not may_expire:
            raise KafkaError(
                f"topic {topic!r} deletes old frames ({limit}={config[limit]}); "
                "set that to -1, or pass --allow-expiry"
            )
    await ensure_topic(client, topic, partitions)
    retention = int(config["retention.ms"]) / 1000
    keyframe_seconds = retention / _KEYFRAMES_RETAINED if retention > 0 else math.inf
    return Limits(int(config["max.message.bytes"]) - RECORD_OVERHEAD, keyframe_seconds)


@dataclass
class Tail:
    """The frames of a partition from a keyframe on, or all of them if retention has left no keyframe."""

    start: int
    frames: list[Record] = field(default_factory=list)
    horizon: Horizon = field(default_factory=Horizon)
    source: str | None = None
    last_offset: int | None = None  # of the input


def _is_keyframe(record: Record) -> bool:
    return record.key is not None and Sender.unpack(record.key) is None


def _span(reader: PartitionReader, record: Record) -> Span:
    span = None if Sender.unpack(record.key) else span_of(record.value or b"")
    if span is None:
        raise KafkaError(
            f"topic {reader.topic!r} holds a record that `serve` did not write "
            f"(partition {reader.partition}, offset {record.offset})"
        )
    return span


async def read_tail(reader: PartitionReader, start: int, end: int) -> Tail:
    """Read backwards from `end`, in windows that double, as far as the last keyframe."""
    frames: list[Record] = []
    window = _FIRST_WINDOW
    while end > start and not (frames and _is_keyframe(frames[0])):
        earlier: list[Record] = []
        async for batch in reader.read(max(start, end - window), end):
            for record in batch.records():
                if _span(reader, record).keyframe:
                    earlier.clear()
                earlier.append(record)
        frames, end, window = earlier + frames, end - window, 2 * window
    tail = Tail(frames[0].offset if frames else start, frames)
    for record in frames:
        span = _span(reader, record)
        if span.keyframe and record.key:
            tail.horizon, tail.source = Horizon.unpack(record.key), span.topic
        tail.horizon = tail.horizon.after(span)
        tail.last_offset = span.last_offset if span.records else tail.last_offset
    return tail


async def _next_keyframe(reader: PartitionReader, start: int, end: int) -> Record | None:
    async for batch in reader.read(start, end, _PROBE_BYTES):
        if keyframe := next(filter(_is_keyframe, batch.records()), None):
            return keyframe
    return None


async def _bisect(
    reader: PartitionReader, start: int, end: int, reached: Callable[[Horizon], bool]
) -> tuple[int, int]:
    """The last keyframe whose horizon has not `reached`, or `start`, and the first that has, or `end`."""
    low, high = start, end
    while low < high:
        middle = (low + high) // 2
        keyframe = await _next_keyframe(reader, middle, high)
        if keyframe is None:
            high = middle
        elif reached(Horizon.unpack(keyframe.key or b"")):
            high, end = middle, keyframe.offset
        else:
            start, low = keyframe.offset, keyframe.offset + 1
    return start, end


async def seek(
    reader: PartitionReader, start: int, end: int, since: int | None, until: int | None, resume: int = 0
) -> tuple[int, int]:
    """Narrow `start` and `end` to the offsets needed for event times from `since` to `until`, in ms.

    Frames before the offset `resume` are needed only as far back as their keyframe.
    """
    if (since, until) == (None, None) and resume <= start:
        return start, end
    try:
        horizon = (await read_tail(reader, start, end)).horizon
    except KafkaError:  # a sender's own topic, whose keys hold no horizons
        return start, end
    if horizon.nested:
        return start, end
    if resume > start:
        start = (await read_tail(reader, start, min(resume, end))).start
    if since is not None:
        start, _ = await _bisect(reader, start, end, lambda before: before.latest >= since)
    if until is not None:
        _, end = await _bisect(reader, start, end, lambda before: before.latest - horizon.lateness > until)
    return start, end
